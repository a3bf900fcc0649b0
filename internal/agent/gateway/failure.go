package gateway

import (
	"encoding/json"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// failure is an answer of the gateway's own. Its message is safe to show anyone.
type failure struct {
	status  int
	message string
	body    []byte
}

func newFailure(status int, message string) *failure {
	body, _ := json.Marshal(map[string]any{"code": status, "message": message}) // cannot fail
	return &failure{status, message, append(body, '\n')}
}

func (f *failure) Error() string { return f.message }

// statusHungUp is only ever logged.
const statusHungUp = engine.StatusHungUp

// What the client is to blame for.
var (
	errMalformed      = newFailure(http.StatusBadRequest, "the request is not valid HTTP")
	errBadTarget      = newFailure(http.StatusBadRequest, "the request's method, path or host is not valid")
	errBadBody        = newFailure(http.StatusBadRequest, "the request's body is cut short or malformed")
	errLateMethod     = newFailure(request.ErrLateMethod.Status, request.ErrLateMethod.Message)
	errNeedsTLS       = newFailure(http.StatusBadRequest, "this port takes HTTPS, not plain HTTP")
	errNoRoute        = newFailure(http.StatusNotFound, "no route matches the request")
	errClientTimeout  = newFailure(http.StatusRequestTimeout, "the request did not arrive in time")
	errHeaderTooLarge = newFailure(http.StatusRequestHeaderFieldsTooLarge, "the request's header is over 64 KiB")
	errClientGone     = newFailure(statusHungUp, "the caller hung up")
	errAmbiguous      = newFailure(http.StatusBadRequest,
		"the request's framing is ambiguous: check Content-Length, Transfer-Encoding, Host, field names and line ends")
)

// What the gateway is.
var (
	errInternal           = newFailure(http.StatusInternalServerError, "the gateway failed on this request")
	errTooManyConnections = newFailure(http.StatusServiceUnavailable, "the gateway has too many connections")
	errNoRules            = newFailure(http.StatusServiceUnavailable,
		"the gateway is not ready: no rules have arrived yet; its log and /readyz say why")
)

// What the upstream is.
var (
	errUnreachable     = newFailure(http.StatusBadGateway, "the upstream cannot be reached")
	errBadUpstream     = newFailure(http.StatusBadGateway, "the upstream closed the connection or sent no valid answer")
	errNoInstance      = newFailure(http.StatusServiceUnavailable, "the route's service has no instance")
	errUpstreamTimeout = newFailure(http.StatusGatewayTimeout, "the upstream did not answer in time")
	errUploadStalled   = newFailure(http.StatusGatewayTimeout, "the upstream stopped reading the request's body")
)

// The gRPC status codes that the gateway sends or judges.
const (
	grpcUnknown           = "2"
	grpcDeadlineExceeded  = "4"
	grpcPermissionDenied  = "7"
	grpcResourceExhausted = "8"
	grpcUnimplemented     = "12"
	grpcInternal          = "13"
	grpcUnavailable       = "14"
	grpcDataLoss          = "15"
	grpcUnauthenticated   = "16"
)

// outcome holds against a resource only what its upstream is to blame for.
func (f *failure) outcome() engine.Outcome {
	if f.status > http.StatusInternalServerError && f != errTooManyConnections {
		return engine.Failure
	}
	return engine.Ignored
}

func (f *failure) grpcStatus() string {
	switch f.status {
	case http.StatusNotFound:
		return grpcUnimplemented
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return grpcDeadlineExceeded
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return grpcUnavailable
	}
	return grpcInternal
}

// outcome judges an upstream's answer by its header.
func (res *responseMessage) outcome(grpc bool) engine.Outcome {
	if res.status >= http.StatusInternalServerError || grpc && hasGRPCFailure(res.fields) {
		return engine.Failure
	}
	return engine.Success
}

func hasGRPCFailure(fs fields) bool {
	switch fs.get("Grpc-Status") {
	case grpcUnknown, grpcDeadlineExceeded, grpcInternal, grpcUnavailable, grpcDataLoss:
		return true
	}
	return false
}

// fail and refuse report whether the client got its answer.
func (x *exchange) fail(f *failure) bool {
	x.res.status = f.status
	if x.cause == nil {
		x.cause = f
	}
	x.added = append(x.added, field{"Content-Type", "application/json"})
	if f == errClientGone {
		return false
	}
	return x.answerLocally(f.status, f.body, f.grpcStatus(), f.message)
}

func (x *exchange) refuse(r *engine.Refusal) bool {
	x.refusedBy = r.Rule
	code := grpcResourceExhausted
	if r.Kind == rules.KindAccess {
		code = grpcPermissionDenied
	}
	if r.Status == http.StatusUnauthorized {
		code = grpcUnauthenticated
	}
	return x.answerLocally(r.Status, r.Body, code, r.Message)
}

func (x *exchange) answerLocally(status int, content []byte, grpcStatus, message string) bool {
	res := &x.res
	fs := res.fields[:0]
	fs = append(fs, x.added...)
	fs = append(fs, field{"Date", httpDate(x.began)})
	fs = x.editAnswer(fs)
	if x.req.isGRPC() { // its clients read the status from a header, and no body
		status = http.StatusOK
		content = nil
		fs = append(fs.without("Content-Type"),
			field{"Content-Type", "application/grpc"}, field{"Grpc-Status", grpcStatus}, field{"Grpc-Message", url.PathEscape(message)})
	}
	*res = responseMessage{status: status, length: int64(len(content)), fields: fs}
	if res.length > 0 && x.req.allowsBody(status) {
		x.memory.rest = content
		res.body = &x.memory
	}
	x.answering = true
	return x.client.answer(res) == nil
}

type formattedDate struct {
	second int64
	text   string
}

var lastDate atomic.Pointer[formattedDate]

func httpDate(unixNano int64) string {
	second := unixNano / int64(time.Second)
	date := lastDate.Load()
	if date == nil || date.second != second {
		date = &formattedDate{second, time.Unix(second, 0).UTC().Format(http.TimeFormat)}
		lastDate.Store(date)
	}
	return date.text
}
