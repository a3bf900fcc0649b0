package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// maxInterim bounds the 1xx answers to one request.
const maxInterim = 16

// errStale marks a pooled connection that the upstream closed just as it was
// used. That says nothing of the upstream's health.
var errStale = fmt.Errorf("after lying idle, %w", errUnanswered)

// h1Upstream is the upstream's side of an exchange in HTTP/1.1.
type h1Upstream struct {
	x          *exchange
	conn       *upstreamConn
	head       []byte
	body       h1Body
	keepAlive  bool
	answered   bool // the answer's header has come
	orphaned   bool // the answer is read on without its client
	holdsPlace bool // among upstreamFiles.streams: roundTrip takes it, and release gives it back

	sent bool  // the request has gone out, or is being uploaded
	err  error // that ended ask

	// Bound once: a method value made for each request would allocate.
	askFunc func(uintptr) bool
	watch   func() error
}

func (u *h1Upstream) init(x *exchange) {
	u.x = x
	u.askFunc = u.ask
	u.watch = u.checkClient
}

// checkClient ends a wait for the upstream if the client has left, unless the call is to run on.
func (u *h1Upstream) checkClient() error {
	if !u.x.left && !u.orphaned && !u.x.client.gone() {
		return nil
	}
	var runsOn bool
	if u.answered {
		runsOn = u.x.runOnForCost()
	} else {
		runsOn = u.x.clientLeft()
	}
	if !runsOn {
		return errClientGone
	}
	return nil
}

// outliveClient has no need of the context, as checkClient asks after it.
func (u *h1Upstream) outliveClient(context.Context) { u.orphaned = true }

// ask runs inside the socket's wait: first to send the request, then until the
// answer begins. Sent from there, it needs no read to learn that none has yet.
func (u *h1Upstream) ask(uintptr) bool {
	if u.sent {
		u.err = u.conn.in.peek(u.conn.sock, takeArrived)
		return u.err == nil || !errors.Is(u.err, errWouldBlock)
	}
	var held body
	u.x.memory.rest = u.x.held
	if len(u.x.held) > 0 {
		held = &u.x.memory
	}
	u.err = relay(u.conn.transport, u.head, held, u.x.req.length, false)
	u.sent = true
	return u.err != nil
}

func (u *h1Upstream) roundTrip(path string, fresh bool) error {
	x := u.x
	u.answered = false
	u.orphaned = false
	if x.req.proto == "HTTP/2.0" {
		if err := x.awaitStream(); err != nil {
			return err
		}
		u.holdsPlace = true
		x.triedAt = clock()
	}
	if !fresh {
		canRetry := x.req.idempotent() && !x.streamsBody()
		u.conn = x.endpoint.takeIdle(canRetry, x.triedAt)
	}
	reused := u.conn != nil
	if !reused {
		if err := u.dial(); err != nil {
			return err
		}
	}
	sock := u.conn.sock
	sock.readPatience = x.route.timeout
	sock.writePatience = x.route.timeout
	sock.watch = u.watch
	sock.watchedSince = x.triedAt
	u.head = u.appendHead(x.buf[:0], path)
	u.sent = x.streamsBody()
	if u.sent {
		head := slices.Grow(slices.Clone(u.head), smallBuffer) // its own, as the answer will use x.buf
		u.upload(head, x.req.body, x.req.length == unknownLength)
	}
	err := sock.await(u.askFunc)
	if err == nil {
		err = u.err
	}
	switch {
	case err == nil:
		return u.readAnswer()
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, errClientGone):
		return err
	case reused:
		return fmt.Errorf("%w: %w", errStale, err)
	}
	return fmt.Errorf("%w: %w", errUnanswered, err)
}

func (u *h1Upstream) dial() error {
	ctx, cancel := u.x.client.context()
	defer cancel()
	var err error
	u.conn, err = u.x.endpoint.dial(ctx, u.x.route.connectTimeout)
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil:
		return unsentError{err}
	case !errors.Is(err, errNoFiles):
		u.x.blameEndpoint()
	}
	return errClientGone
}

func (u *h1Upstream) appendHead(buf []byte, path string) []byte {
	x, r := u.x, &u.x.req
	buf = append(buf, r.method...)
	buf = append(buf, ' ')
	buf = append(buf, path...)
	buf = append(buf, x.query...)
	buf = append(buf, " HTTP/1.1\r\n"...)
	buf = appendField(buf, "Host", x.upstreamHost())
	buf = x.outbound.appendTo(buf)
	switch {
	case r.upgrade != "":
		buf = appendUpgrade(buf, r.upgrade)
	case r.length == unknownLength:
		buf = append(buf, "Transfer-Encoding: chunked\r\n"...)
	case r.declared || r.method == http.MethodPost || r.method == http.MethodPut:
		buf = appendLength(buf, r.length)
	}
	return append(buf, "\r\n"...)
}

// upload sends head and src aside, so that an answer is seen whenever it comes. A tunnel has no head.
func (u *h1Upstream) upload(head []byte, src body, chunked bool) {
	conn := u.conn
	length := u.x.req.length
	tunnel := len(head) == 0
	conn.sock.writePatience = u.x.route.idleTimeout
	var dst io.Writer = conn.transport
	if !tunnel {
		dst = uploadWriter{conn}
		conn.sock.sending.Store(true)
	}
	u.x.startUpload(func() error {
		return relay(dst, head, src, length, chunked)
	}, func(clientFailed bool, _ error) {
		conn.sock.sending.Store(false)
		if clientFailed {
			conn.sock.interrupt()
		} else if tunnel {
			closeWrite(conn.transport)
			time.AfterFunc(lingerTime, conn.sock.interrupt) // for an upstream that does not take the hint
		}
	})
}

// uploadWriter lets the wait for the answer time out while it is the upstream that holds up an upload.
type uploadWriter struct{ *upstreamConn }

func (w uploadWriter) Write(p []byte) (int, error) {
	w.sock.noteWrite()
	w.sock.sending.Store(false)
	defer w.sock.sending.Store(true)
	return w.transport.Write(p)
}

func (u *h1Upstream) flow() flow {
	sock := u.conn.sock
	return flow{blocked: !sock.sending.Load(), still: clock() - time.Duration(sock.wroteAt.Load()), closed: sock.hungUp()}
}

func (u *h1Upstream) readAnswer() error {
	x, h := u.x, &u.conn.header
	for range maxInterim {
		if err := u.conn.in.parse(h.Read); err != nil {
			return headerError(err)
		}
		res := &x.res
		*res = responseMessage{status: h.StatusCode(), length: max(int64(h.ContentLength()), unknownLength), fields: res.fields[:0]}
		for name, value := range h.All() {
			res.fields = append(res.fields, field{view(name), view(value)})
		}
		var hop hop
		res.fields, hop = res.fields.endToEnd()
		switch {
		case res.status < http.StatusContinue:
			return fmt.Errorf("the answer's status is %d", res.status)
		case res.status == http.StatusSwitchingProtocols:
			return u.openTunnel(hop.upgrade)
		case res.status < http.StatusOK:
			if err := x.inform(res.status, res.fields); err != nil {
				return err
			}
			continue
		}
		u.answered = true
		u.keepAlive = !h.ConnectionClose()
		if x.req.allowsBody(res.status) && res.length != 0 {
			res.body = u.body.open(&u.conn.in, u.conn.sock, res.length, hop.coded)
			u.keepAlive = u.keepAlive && (res.length > 0 || hop.coded)
			u.conn.sock.readPatience = x.route.idleTimeout
		}
		return nil
	}
	return fmt.Errorf("over %d interim answers", maxInterim)
}

// headerError keeps the cause but not fasthttp's text, which quotes the header, cookies and all.
func headerError(err error) error {
	for _, cause := range []error{os.ErrDeadlineExceeded, errClientGone, io.EOF} {
		if errors.Is(err, cause) {
			return fmt.Errorf("reading the answer's header: %w", cause)
		}
	}
	if tooLarge(err) {
		return errors.New("the answer's header is over 64 KiB")
	}
	return errors.New("the answer's header is not valid HTTP/1.1")
}

// openTunnel turns both directions into bodies that last until their connection closes.
func (u *h1Upstream) openTunnel(protocol string) error {
	x := u.x
	if x.req.upgrade == "" || !strings.EqualFold(protocol, x.req.upgrade) {
		return fmt.Errorf("the upstream switched to %q unasked", protocol)
	}
	u.keepAlive = false
	if x.left {
		return nil
	}
	u.conn.sock.readPatience = x.route.idleTimeout
	u.conn.sock.watch = nil // the upload sees a hang-up
	x.res.upgrade = protocol
	x.res.length = unknownLength
	x.res.body = u.body.open(&u.conn.in, u.conn.sock, unknownLength, false)
	x.client.setPatience(never) // the upstream's side sees both directions
	u.upload(make([]byte, 0, smallBuffer), x.client.tunnel(), false)
	return nil
}

func (u *h1Upstream) interrupt() {
	if u.x.upload != nil && u.conn != nil && !u.x.upload.ended() {
		u.keepAlive = false
		_ = u.conn.sock.Close() // release has no more use for it
	}
}

func (u *h1Upstream) release(reusable bool) {
	if u.holdsPlace {
		u.holdsPlace = false
		defer u.x.g.files.streams.Release(1)
	}
	if u.conn == nil {
		return
	}
	u.conn.sock.watch = nil
	u.conn.in.shrink()
	if reusable && u.keepAlive && u.conn.drained() {
		u.x.endpoint.putIdle(u.conn)
	} else {
		u.conn.close()
	}
	u.conn = nil
}
