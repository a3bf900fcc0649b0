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
func (f *facts) Body(wait request.Wait) *request.Held { return f.x.readAhead(wait, f.x.req.length) }

// Start implements request.Streamed.
func (f *facts) Start(wait request.Wait) *request.Held { return f.x.readAhead(wait, request.StartOnly) }

// Length implements request.Streamed.
func (f *facts) Length() int64 { return f.x.req.length }

func (x *exchange) readAhead(wait request.Wait, length int64) *request.Held {
	switch {
	case x.req.body == nil || x.verdict != nil || x.g.opts.Front != nil:
		return nil
	case x.ahead != nil:
		return x.ahead.Held
	case wait == request.Briefly:
		return x.glanceAtBody(length)
	}
	source := &aheadSource{x: x, body: x.req.body}
	if wait == request.Strictly {
		source.deadline = clock() + request.BodyWithin
	}
	held := request.Hold(source, length)
	source.passedOn = true
	return x.keepAhead(held)
}

// glanceAtBody may leave a read under way, which then has the patience that the route would have given it.
func (x *exchange) glanceAtBody(length int64) *request.Held {
	if x.req.upgrade != "" { // the tunnel will need the connection to itself
		return nil
	}
	patience := x.g.opts.ClientTimeout
	if route := x.chosenRoute(); route != nil {
		patience = x.bodyPatience(route)
	}
	x.client.setPatience(patience)
	if length <= request.MaxBody {
		x.askForBody()
	}
	return x.keepAhead(request.HoldBriefly(x.req.body, length))
}

func (x *exchange) keepAhead(held *request.Held) *request.Held {
	x.ahead = &aheadBody{held, x.req.body}
	x.req.body = x.ahead
	return held
}

// askForBody answers a client that waits to be asked.
func (x *exchange) askForBody() {
	if x.req.expectsContinue() {
		x.req.fields = x.req.fields.without("Expect") // or the upstream would say so again
		x.informed = true
		_ = x.client.inform(http.StatusContinue, nil) // the read will find a client gone
	}
}

// setPatience leaves alone a read that is under way.
func (x *exchange) setPatience(d time.Duration) {
	if x.ahead == nil || !x.ahead.IsReading() {
		x.client.setPatience(d)
	}
}

// releaseBody comes after any upload has stopped.
func (x *exchange) releaseBody() {
	if x.ahead == nil {
		return
	}
	if x.ahead.IsReading() {
		x.client.stopReading(x.ahead.ReadEnded())
	}
	x.ahead.Release()
	x.req.body = x.ahead.source // the pooled exchange must not keep the bytes
	x.ahead = nil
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
	x.askForBody()
	patience := x.g.opts.ClientTimeout
	if s.deadline != 0 {
		patience = min(patience, max(s.deadline-clock(), time.Nanosecond))
	}
	x.client.setPatience(patience)
	return s.body.Read(p)
}
