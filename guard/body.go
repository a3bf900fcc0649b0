package guard

import (
	"io"
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
)

// bodyWithin is shorter in a test.
var bodyWithin = request.BodyWithin

// bodiedRequest lets rules read a request's body while it is being decided. Calls within the
// handler see the request without it, as the body is the handler's by then.
type bodiedRequest struct {
	routedRequest
	w       http.ResponseWriter
	held    *request.Held
	decided bool
}

// RawQuery implements request.Bodied.
func (b *bodiedRequest) RawQuery() string {
	switch {
	case b.decided:
		return ""
	case len(b.R.PostForm) > 0: // an earlier middleware has used the body up
		return b.R.URL.RawQuery + "&" + b.R.PostForm.Encode()
	}
	return b.R.URL.RawQuery
}

// Body implements request.Bodied.
func (b *bodiedRequest) Body(wait request.Wait) *request.Held {
	return b.readAhead(wait, b.R.ContentLength)
}

// Start implements request.Streamed.
func (b *bodiedRequest) Start(wait request.Wait) *request.Held {
	return b.readAhead(wait, request.StartOnly)
}

// Length implements request.Streamed.
func (b *bodiedRequest) Length() int64 {
	if b.R.ContentLength == 0 && b.R.Body != nil && b.R.Body != http.NoBody { // other code has put it there
		return -1
	}
	return b.R.ContentLength
}

func (b *bodiedRequest) readAhead(wait request.Wait, length int64) *request.Held {
	if b.decided || b.R.Body == nil || b.R.Body == http.NoBody || len(b.R.PostForm) > 0 {
		return nil
	}
	if b.held != nil {
		return b.held
	}
	if wait == request.Briefly {
		b.held = request.HoldBriefly(b.R.Body, length) // net/http ends a read that outlasts its handler
		return b.held
	}
	if wait == request.Strictly {
		defer b.breakOffLater()()
	}
	b.held = request.Hold(b.R.Body, length)
	return b.held
}

// breakOffLater sets a deadline only once it has passed, as that of the server's own ReadTimeout could not be put back.
func (b *bodiedRequest) breakOffLater() (cancel func()) {
	fired := make(chan struct{})
	timer := time.AfterFunc(bodyWithin, func() {
		defer close(fired)
		_ = http.NewResponseController(b.w).SetReadDeadline(time.Now()) // a wrapper with no Unwrap leaves it to the server
	})
	return func() {
		if !timer.Stop() {
			<-fired
		}
	}
}

// handOver gives r, which is the handler's own copy, all of the body.
func (b *bodiedRequest) handOver(r *http.Request) *http.Request {
	b.decided = true
	if b.held != nil {
		r.Body = struct {
			io.Reader
			io.Closer
		}{b.held, r.Body}
	}
	return r
}

func (b *bodiedRequest) release() {
	if b.held != nil {
		b.held.Release()
	}
}
