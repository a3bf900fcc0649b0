package decide

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// The headers in which a proxy describes the original request.
const (
	methodHeader = "X-Forwarded-Method"
	hostHeader   = "X-Forwarded-Host"
	uriHeader    = "X-Forwarded-Uri"
)

// nginx takes only 401 and 403 for refusals, and drops their bodies. These headers carry the real ones.
const (
	statusHeader = "X-Sluice-Status"
	bodyHeader   = "X-Sluice-Body"
	// maxBodyInHeader leaves room for the other headers in the 4 KiB that nginx reads.
	maxBodyInHeader = 1 << 10
)

var badTarget = &engine.Refusal{
	Status: http.StatusBadRequest, ContentType: "application/json",
	Body: []byte(`{"code":400,"message":"The method, path or host is not valid."}`),
}

// auth decides the request that a proxy describes.
func (s *Server) auth(x gateway.Exchange) bool {
	if peer, trusted := x.Peer(); !trusted {
		return s.misconfigured(x, http.StatusForbidden, peer.String()+" is not among the --trusted-proxies of sluice decide")
	}
	live := s.live.Load()
	var stated [3]string
	for i, part := range [...]struct {
		header   string
		required bool
	}{{methodHeader, live.readsMethod}, {hostHeader, live.readsHost}, {uriHeader, true}} {
		values := x.Header(part.header)
		if len(values) == 1 {
			stated[i] = values[0]
		}
		if len(values) > 1 || (part.required && stated[i] == "") {
			return s.misconfigured(x, http.StatusBadRequest, "the proxy must describe the original request in one "+part.header+" header")
		}
	}
	// Another status is no error: Caddy passes on the end user's own query.
	forNginx := parameter(x.Query(), "status") == "403"
	if !x.Restate(stated[0], stated[1], stated[2]) {
		x.AddHeader("Content-Type", badTarget.ContentType)
		return refuse(x, badTarget, forNginx)
	}

	s.unheard.note(rules.AllTraffic, rules.ForwardAuth)
	call := x.Call()
	verdict := s.engine.Advise(call, x.Request(), x.Began())
	if !x.Await(call, verdict) {
		call.Finish(engine.Ignored, engine.Now())
		return x.Abandon()
	}
	call.Headers(x.AddHeader)
	if verdict.Refusal != nil {
		return refuse(x, verdict.Refusal, forNginx)
	}
	call.LetGo(engine.Now())
	return x.Answer(http.StatusOK, nil)
}

func refuse(x gateway.Exchange, refusal *engine.Refusal, forNginx bool) bool {
	x.RefusedBy(refusal.Rule)
	status := refusal.Status
	if status < http.StatusMultipleChoices { // a proxy would take it for a pass
		status = http.StatusTooManyRequests
	}
	if !forNginx {
		return x.Answer(status, refusal.Body)
	}
	x.AddHeader(statusHeader, strconv.Itoa(status))
	if fitsHeader(refusal) {
		x.AddHeader(bodyHeader, request.View(refusal.Body))
	}
	return x.Answer(http.StatusForbidden, nil) // nginx closes a connection that brings a body
}

func fitsHeader(refusal *engine.Refusal) bool {
	isControl := func(r rune) bool { return r < ' ' || r == 0x7f }
	return refusal.ContentType == "application/json" && len(refusal.Body) <= maxBodyInHeader && !bytes.ContainsFunc(refusal.Body, isControl)
}
