package gateway

import (
	"cmp"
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

// Body implements request.Bodied.
func (f *facts) Body(wait request.Wait) *request.Held {
	if held := f.Unread(); held != nil {
		return held.ReadWhole(wait)
	}
	return nil
}

// Length implements request.Streamed.
func (f *facts) Length() int64 { return f.x.req.length }

// Unread implements request.Streamed. Once the request is decided, its body is the upstream's.
// That of a call to a Front is not the body of the request that it asks about.
func (f *facts) Unread() *request.Held {
	x := f.x
	if x.req.body == nil || x.verdict != nil || x.g.opts.Front != nil {
		return nil
	}
	if x.ahead == nil {
		x.prepareToReadAhead()
	}
	return x.ahead.Held
}

// prepareToReadAhead gives reads the patience that the route would have, as one may be left under way for it.
func (x *exchange) prepareToReadAhead() {
	patience := x.g.opts.ClientTimeout
	if route := x.chosenRoute(); route != nil {
		patience = x.bodyPatience(route)
	}
	x.client.setPatience(patience)
	b, isH1 := x.req.body.(*h1Body)
	source := request.Source{Reader: x.req.body, Length: x.req.length, Arrived: isH1 && b.isBuffered()}
	if x.req.expectsContinue() && !source.Arrived {
		source.Ask = x.askForBody
	}
	x.ahead = &aheadBody{request.NewHeld(source), x.req.body}
	x.req.body = x.ahead
}

// askForBody answers a client that waits to be asked.
func (x *exchange) askForBody() {
	x.req.fields = x.req.fields.without("Expect") // or the upstream would say so again
	x.informed = true
	_ = x.client.inform(http.StatusContinue, nil) // the read will find a client gone
}

// setPatience leaves alone a read that is under way.
func (x *exchange) setPatience(d time.Duration) {
	if x.ahead == nil || !x.ahead.IsReading() {
		x.client.setPatience(d)
	}
}

// releaseBody comes after any upload has stopped, and before the access log.
func (x *exchange) releaseBody() {
	if x.ahead == nil {
		return
	}
	if x.ahead.IsReading() {
		x.client.stopReading(x.ahead.ReadEnded())
	}
	x.refusedBy = cmp.Or(x.refusedBy, x.ahead.CutOffBy())
	x.ahead.Release()
	x.req.body = x.ahead.source // the pooled exchange must not keep the bytes
	x.ahead = nil
}
