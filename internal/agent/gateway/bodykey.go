package gateway

import (
	"net/http"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
)

// aheadBody is a request's body that was read ahead for a rule. The upstream gets it as it came.
type aheadBody struct {
	*request.Held
	source body
}

func (b *aheadBody) waiting() int     { return b.Buffered() }
func (b *aheadBody) trailers() fields { return b.source.trailers() }

// RawQuery implements request.Bodied.
func (f *facts) RawQuery() string { return strings.TrimPrefix(f.x.query, "?") }

// Body implements request.Bodied. Once the request is decided, its body is the upstream's.
// That of a call to a Front is not the body of the request that it asks about.
func (f *facts) Body(mayBreakOff bool) *request.Held {
	x := f.x
	if x.req.body == nil || x.verdict != nil || x.g.opts.Front != nil {
		return nil
	}
	if x.ahead == nil {
		source := &aheadSource{x: x, body: x.req.body}
		if mayBreakOff {
			source.deadline = clock() + request.BodyWithin
		}
		x.ahead = &aheadBody{request.Hold(source, x.req.length), x.req.body}
		source.passedOn = true
		x.req.body = x.ahead
	}
	return x.ahead.Held
}

// releaseBody comes after any upload has stopped.
func (x *exchange) releaseBody() {
	if x.ahead != nil {
		x.ahead.Release()
		x.req.body = x.ahead.source // the pooled exchange must not keep the bytes
		x.ahead = nil
	}
}

// aheadSource reads a body before the request has a route, whose timeouts would apply.
type aheadSource struct {
	x        *exchange
	body     body
	deadline time.Duration // zero if only a silence ends the wait
	passedOn bool          // the rest is read for the upstream, with the route's patience
}

func (s *aheadSource) Read(p []byte) (int, error) {
	if s.passedOn {
		return s.body.Read(p)
	}
	x := s.x
	if x.req.expectsContinue() {
		x.req.fields = x.req.fields.without("Expect") // or the upstream would say so again
		x.informed = true
		_ = x.client.inform(http.StatusContinue, nil) // the read will find a client gone
	}
	patience := x.g.opts.ClientTimeout
	if s.deadline != 0 {
		patience = min(patience, max(s.deadline-clock(), time.Nanosecond))
	}
	x.client.setPatience(patience)
	return s.body.Read(p)
}
