package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// h2Client is a client's side of an exchange in HTTP/2.
type h2Client struct {
	x    exchange
	w    http.ResponseWriter
	r    *http.Request
	body h2RequestBody
	left int64 // of the answer's body

	writeWatch watchdog
}

var h2Clients = sync.Pool{New: func() any {
	c := new(h2Client)
	c.x.init(c)
	c.writeWatch.expire = c.failWrite
	c.body.watch.activeAt = c.body.wroteAt.Load
	c.body.watch.expire = c.closeBody
	return c
}}

func (s *server) serveH2Request(w http.ResponseWriter, r *http.Request) {
	if !s.streams.TryRLock() {
		panic(http.ErrAbortHandler) // the drain is over, and its connection closed
	}
	defer s.streams.RUnlock()
	conn := r.Context().Value(h2ConnKey{}).(*h2ClientConn)
	conn.beginHandler()
	defer conn.endHandler()
	if front := s.opts.Front; front != nil && isGRPCType(r.Header.Get("Content-Type")) && isGRPCPath(r.URL.Path) {
		front.ServeHTTP(w, r)
		return
	}
	c := h2Clients.Get().(*h2Client)
	c.w, c.r, c.body.r = w, r, r
	c.readRequest()
	whole := c.x.run(s.Gateway, conn.peer)
	c.w, c.r, c.body.r = nil, nil, nil
	h2Clients.Put(c)
	if !whole {
		panic(http.ErrAbortHandler) // net/http's way to reset a stream
	}
}

// readRequest fills in x.req.
func (c *h2Client) readRequest() {
	r, req := c.r, &c.x.req
	*req = requestMessage{
		method: r.Method, target: r.RequestURI, host: r.Host, proto: r.Proto,
		length: r.ContentLength, fields: req.fields[:0],
	}
	var hop hop
	req.fields, hop = req.fields.withHeader(r.Header).withTrailerNames(r.Trailer).endToEnd()
	req.declared = hop.counted
	req.acceptsTrailers = hop.trailers
	if r.ContentLength != 0 {
		req.body = &c.body
	}
}

func (c *h2Client) inform(status int, fs fields) error {
	fs.addTo(c.w.Header(), h2Key)
	c.w.WriteHeader(status)
	clear(c.w.Header())
	return nil
}

func (c *h2Client) answer(res *responseMessage) error {
	h := c.w.Header()
	h["Content-Type"] = nil // or net/http would guess one
	res.fields.addTo(h, h2Key)
	c.left = res.length
	if res.length != unknownLength && res.status != http.StatusNoContent {
		h["Content-Length"] = []string{strconv.FormatInt(res.length, 10)}
	}
	c.w.WriteHeader(res.status)
	if res.body == nil {
		return nil
	}
	if res.body.waiting() == 0 { // the header does not wait for the body
		if _, err := c.Write(nil); err != nil {
			return err
		}
	}
	if err := relay(c, c.x.buf[:0], res.body, res.length, false); err != nil {
		return err
	}
	res.body.trailers().addTo(h, h2TrailerKey)
	return nil
}

// Write sends a piece of the answer at once, unless it is the last: that goes out with
// the stream's end, under the connection's watchStreams.
func (c *h2Client) Write(p []byte) (int, error) {
	last := c.left == int64(len(p))
	c.left -= int64(len(p))
	if last && len(p) < smallBuffer {
		return c.w.Write(p)
	}
	c.writeWatch.start(c.x.g.opts.ClientTimeout)
	defer c.writeWatch.stop()
	n, err := c.w.Write(p)
	if err == nil && !last {
		err = http.NewResponseController(c.w).Flush()
	}
	if c.r.ContentLength != 0 {
		c.body.wroteAt.Store(int64(clock()))
	}
	return n, err
}

func (c *h2Client) failWrite() {
	_ = http.NewResponseController(c.w).SetWriteDeadline(epoch) // HTTP/2 supports it
}

func (c *h2Client) tunnel() body { return nil }

func (c *h2Client) gone() bool { return c.r.Context().Err() != nil }

// maxOutlived is a fifth of the streams that net/http serves at once on a connection.
const maxOutlived = 50

// outlived moves the client to a new connection, by GOAWAY, before calls that run on can
// fill this one: the client takes their streams for free, and its new ones would wait.
func (c *h2Client) outlived() {
	outlived := c.x.peer.outlived.Add(1)
	if outlived == maxOutlived {
		c.w.Header().Set("Connection", "close")
		_ = http.NewResponseController(c.w).Flush() // the stream is reset, so only the GOAWAY goes out
	}
}

func (c *h2Client) context() (context.Context, context.CancelFunc) {
	return c.r.Context(), func() {}
}

func (c *h2Client) setPatience(d time.Duration) { c.body.patience = d }

func (c *h2Client) stopReading(stopped <-chan struct{}) {
	c.closeBody()
	<-stopped
}

func (c *h2Client) closeBody() { _ = c.r.Body.Close() } // never fails

// h2RequestBody is the body of an HTTP/2 request.
type h2RequestBody struct {
	r        *http.Request
	patience time.Duration // longest silence in both directions
	wroteAt  atomic.Int64
	watch    watchdog
}

func (b *h2RequestBody) Read(p []byte) (int, error) {
	b.watch.start(b.patience)
	n, err := b.r.Body.Read(p)
	expired := b.watch.stop()
	if err != nil && !errors.Is(err, io.EOF) && expired {
		err = os.ErrDeadlineExceeded
	}
	return n, err
}

func (b *h2RequestBody) waiting() int     { return 0 }
func (b *h2RequestBody) trailers() fields { return fields(nil).withHeader(b.r.Trailer) }
