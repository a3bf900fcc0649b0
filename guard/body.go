package guard

import (
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
)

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
	held := b.Unread()
	if held == nil {
		return nil
	}
	held.ReadWhole(wait)
	if wait == request.Strictly && held.IsReading() {
		b.breakOff()
	}
	return held
}

// breakOff keeps the server from waiting on for a body that is refused as too slow.
func (b *bodiedRequest) breakOff() {
	err := http.NewResponseController(b.w).SetReadDeadline(time.Now())
	if err == nil { // a wrapper with no Unwrap leaves it to the server
		<-b.held.ReadEnded()
	}
}

// Length implements request.Streamed.
func (b *bodiedRequest) Length() int64 {
	if b.R.ContentLength == 0 && b.R.Body != nil && b.R.Body != http.NoBody { // other code has put it there
		return -1
	}
	return b.R.ContentLength
}

// Unread implements request.Streamed.
func (b *bodiedRequest) Unread() *request.Held {
	if b.decided || b.R.Body == nil || b.R.Body == http.NoBody || len(b.R.PostForm) > 0 {
		return nil
	}
	if b.held == nil {
		source := request.Source{Reader: b.R.Body, Length: b.Length()}
		if strings.EqualFold(b.R.Header.Get("Expect"), "100-continue") {
			source.Ask = func() {} // net/http asks at the first read
		}
		b.held = request.NewHeld(source)
	}
	return b.held
}

// isBlocked reports whether a read ahead has outlasted its wait in HTTP/1, where it holds net/http's lock on the body.
func (b *bodiedRequest) isBlocked() bool {
	return b.held != nil && b.held.IsReading() && b.R.ProtoMajor == 1
}

// closeIfBlocked comes before an answer's header. To keep the connection, net/http would wait for that
// lock first; or in full duplex it would break the read off, and take the rest of the body for a request.
func (b *bodiedRequest) closeIfBlocked() {
	if b.isBlocked() {
		b.w.Header().Set("Connection", "close")
	}
}

// handOver gives r, which is the handler's own copy, all of the body.
func (b *bodiedRequest) handOver(r *http.Request) *http.Request {
	b.decided = true
	if b.held != nil {
		r.Body = handedBody{b.held, r.Body, b}
	}
	return r
}

// handedBody is a body that was read ahead, as its handler gets it.
type handedBody struct {
	io.Reader
	source io.Closer
	of     *bodiedRequest
}

func (h handedBody) Close() error {
	if h.of.isBlocked() { // the server closes it after the answer
		return nil
	}
	return h.source.Close()
}

func (b *bodiedRequest) release() {
	if b.held != nil {
		b.held.Release()
	}
}
