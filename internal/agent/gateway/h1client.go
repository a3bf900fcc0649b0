package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// maxDiscard is the most of an unwanted body that is read to keep its connection.
const maxDiscard = 256 << 10

// h1Client is a client's side of an exchange in HTTP/1.
type h1Client struct {
	*clientConn
	x         exchange
	in        h1Reader
	header    fasthttp.RequestHeader
	body      h1Body
	keepAlive bool
	parsed    bool     // arrivedWhole has read the header already
	problem   *failure // why what was parsed is no request
}

var h1Clients = sync.Pool{New: func() any {
	c := &h1Client{in: newH1Reader(nil)}
	c.header.DisableNormalizing()
	c.x.init(c)
	return c
}}

func (c *clientConn) acquire() {
	c.current = h1Clients.Get().(*h1Client)
	c.current.clientConn = c
	c.current.parsed = false
	c.current.in.reset(c.transport)
}

func (c *clientConn) release() {
	c.current.in.dropLarge()
	c.current.clientConn = nil
	h1Clients.Put(c.current)
	c.current = nil
}

func (c *h1Client) opensHTTP2() bool {
	return bytes.HasPrefix(c.in.buffered(), []byte("PRI * HTTP/2"))
}

// arrivedWhole reports whether the request can be served with no further read. It parses the header, if all of that has come.
func (c *h1Client) arrivedWhole() bool {
	if !startsWithHeader(c.in.buffered()) {
		return false
	}
	c.sock.mode = takeNothing // a wait inside a wait would never end
	c.problem = c.readRequest()
	c.parsed = true
	c.sock.mode = waitForData
	r := &c.x.req
	return c.problem == nil && r.upgrade == "" && r.length != unknownLength && r.length <= int64(c.in.Buffered())
}

func startsWithHeader(data []byte) bool {
	if data[0] <= ' ' { // blank lines before a request could be taken for its end
		return false
	}
	end := []byte("\r\n\r\n")
	return bytes.HasSuffix(data, end) || bytes.Contains(data, end) // the first is quicker, and usual
}

// serve handles one request, and reports whether the connection can take another.
func (c *h1Client) serve() bool {
	c.sock.readPatience = never
	if !c.parsed {
		c.sock.until = clock() + c.patience()
		c.problem = c.readRequest()
		c.sock.until = never
	}
	c.parsed = false
	if c.problem == nil && c.surplus {
		c.problem = errTooManyConnections
	}
	if c.problem != nil {
		c.reject(c.problem)
		return false
	}
	whole := c.x.run(c.Gateway, &c.peer)
	if !whole {
		if !c.header.IsHTTP11() { // to it, a plain close would end the answer
			c.sock.resetOnClose()
			c.transport = c.sock
		}
		return false
	}
	c.unread = c.hasUnreadBody()
	if c.unread && c.keepAlive {
		c.unread = c.discardBody() != nil
	}
	if !c.keepAlive && c.in.Buffered() > 0 {
		c.unread = true
	}
	return c.keepAlive && !c.unread
}

func (c *h1Client) hasUnreadBody() bool { return c.x.req.body != nil && !c.body.ended.Load() }

// canDiscardBody reports whether the request's body is short, and sure to come unasked.
func (c *h1Client) canDiscardBody() bool {
	r := &c.x.req
	return r.length != unknownLength && r.length <= maxDiscard && !r.expectsContinue()
}

func (c *h1Client) discardBody() error {
	c.sock.until = clock() + c.patience()
	_, err := io.Copy(io.Discard, &c.body)
	c.sock.until = never
	return err
}

// reject answers what is not fit to be a request.
func (c *h1Client) reject(problem *failure) {
	if errors.Is(problem, errClientGone) {
		return
	}
	c.keepAlive = false
	c.x.req = requestMessage{fields: c.x.req.fields[:0]}
	c.x.begin(c.Gateway, &c.peer)
	c.unread = c.x.fail(problem)
	c.accessLog.record(&c.x)
}

// parseFailure is the answer to a header that fasthttp could not read.
func parseFailure(err error) *failure {
	switch {
	case tooLarge(err):
		return errHeaderTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errClientTimeout
	case errors.Is(err, io.EOF):
		return errClientGone
	case errors.Is(err, fasthttp.ErrDuplicateContentLength), errors.Is(err, fasthttp.ErrUnsupportedTransferEncoding):
		return errAmbiguous
	}
	return errMalformed
}

// readRequest fills in x.req.
func (c *h1Client) readRequest() *failure {
	h := &c.header
	if err := c.in.parse(h.Read); err != nil {
		return parseFailure(err)
	}
	raw := h.RawHeaders()
	if len(raw) > MaxHeaderBytes {
		return errHeaderTooLarge
	}
	r := &c.x.req
	*r = requestMessage{method: view(h.Method()), target: view(h.RequestURI()), proto: view(h.Protocol()), fields: r.fields[:0]}
	// fasthttp forgives folded lines, bare line feeds and spaces in names. A
	// proxy in front may have read those another way, so they are refused.
	lines := bytes.Count(raw, []byte{'\n'}) // first, as unfolding rewrites raw
	tidy := lines == bytes.Count(raw, []byte{'\r'})
	for name, value := range h.AllInOrder() { // All would merge cookies and reorder fields
		r.fields = append(r.fields, field{view(name), view(value)})
		tidy = tidy && bytes.IndexByte(name, ' ') < 0
	}
	folded := lines > len(r.fields)+1 // one for the blank line
	if !tidy || folded {
		return errAmbiguous
	}
	var hop hop
	r.fields, hop = r.fields.endToEnd()
	switch {
	case !h.IsHTTP11() && r.proto != "HTTP/1.0":
		return errMalformed
	case hop.coded && (hop.counted || !strings.EqualFold(hop.coding, "chunked")):
		return errAmbiguous
	case hop.coded:
		r.length = unknownLength
	case hop.counted:
		r.length = int64(h.ContentLength())
		r.declared = true
	}
	if r.length != 0 {
		r.body = c.body.open(&c.in, c.sock, r.length, r.length == unknownLength)
	} else if h.IsHTTP11() && strings.EqualFold(hop.upgrade, "websocket") {
		// Other upgrades are dropped: a tunnel of h2c would carry requests past every rule.
		r.upgrade = hop.upgrade
	}
	r.host = hop.host
	r.acceptsTrailers = hop.trailers
	c.keepAlive = !hop.close && (h.IsHTTP11() || hop.keepAlive)
	return nil
}

func (c *h1Client) appendHead(status int, fs fields) []byte {
	buf := c.x.buf[:0]
	buf = append(buf, "HTTP/1.1 "...)
	buf = strconv.AppendInt(buf, int64(status), 10)
	buf = append(buf, ' ')
	buf = append(buf, http.StatusText(status)...)
	buf = append(buf, "\r\n"...)
	return fs.appendTo(buf)
}

func (c *h1Client) inform(status int, fs fields) error {
	if !c.header.IsHTTP11() {
		return nil
	}
	_, err := c.transport.Write(append(c.appendHead(status, fs), "\r\n"...))
	return err
}

func (c *h1Client) answer(res *responseMessage) error {
	buf := c.appendHead(res.status, res.fields)
	chunked := false
	switch {
	case res.upgrade != "", res.status == http.StatusNoContent:
	case res.length != unknownLength:
		buf = appendLength(buf, res.length)
	case res.body == nil:
	case c.header.IsHTTP11():
		buf = append(buf, "Transfer-Encoding: chunked\r\n"...)
		chunked = true
	default: // in HTTP/1.0 only the close can end such a body
		c.keepAlive = false
	}
	if c.hasUnreadBody() && !c.canDiscardBody() {
		c.keepAlive = false
	}
	c.keepAlive = c.keepAlive && res.upgrade == "" && !c.retired.Load()
	switch {
	case res.upgrade != "":
		buf = appendUpgrade(buf, res.upgrade)
	case !c.keepAlive:
		buf = append(buf, "Connection: close\r\n"...)
		c.sock.closing = res.arrivedWhole()
	case !c.header.IsHTTP11():
		buf = append(buf, "Connection: keep-alive\r\n"...)
	}
	return relay(c.transport, append(buf, "\r\n"...), res.body, res.length, chunked)
}

func (c *h1Client) tunnel() body { return c.body.open(&c.in, c.sock, unknownLength, false) }

func (c *h1Client) gone() bool { return c.sock.hungUp() }

func (c *h1Client) setPatience(d time.Duration) { c.sock.readPatience = d }

func (c *h1Client) stopReading(stopped <-chan struct{}) {
	c.sock.interrupt()
	<-stopped
	c.sock.resume()
}
