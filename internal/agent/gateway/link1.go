package gateway

import (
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

// link1 is the upstream's side of an exchange in HTTP/1.1.
type link1 struct {
	x         *exchange
	conn      *upstreamConn
	head      []byte
	body      wireBody
	keepAlive bool
	answered  bool // the answer's header has come
	isStream  bool // it holds one of the places for HTTP/2 requests

	sent bool
	err  error // that ended ask

	// Bound once: a method value made for each request would allocate.
	askFunc func(uintptr) bool
	watch   func() error
}

func (l *link1) init(x *exchange) {
	l.x, l.askFunc = x, l.ask
	l.watch = func() error {
		if (x.left || x.caller.gone()) && (l.answered || !x.callerLeft()) {
			return errCallerGone
		}
		return nil
	}
}

// ask runs inside the socket's wait: first to send the request, then until the
// answer begins. Sent from there, it needs no read to learn that none has yet.
func (l *link1) ask(uintptr) bool {
	if l.sent {
		l.err = l.conn.in.peek(l.conn.sock, takeArrived)
		return l.err == nil || !errors.Is(l.err, errWouldBlock)
	}
	var held body
	if l.x.memory.rest = l.x.held; len(l.x.held) > 0 {
		held = &l.x.memory
	}
	l.sent, l.err = true, relay(l.conn.stream, l.head, held, l.x.req.length, false)
	return l.err != nil
}

func (l *link1) roundTrip(path string, fresh bool) error {
	x, now := l.x, l.x.triedAt
	l.answered = false
	if x.req.proto == "HTTP/2.0" {
		if err := x.awaitStream(); err != nil {
			return err
		}
		l.isStream, now = true, clock()
		x.triedAt = now
	}
	if !fresh {
		l.conn = x.endpoint.takeIdle(x.req.idempotent() && !x.streams(), now)
	}
	reused := l.conn != nil
	if !reused {
		if err := l.dial(); err != nil {
			return err
		}
	}
	sock := l.conn.sock
	sock.readPatience, sock.writePatience = x.route.timeout, x.route.timeout
	sock.watch, sock.watchedSince = l.watch, now
	l.head = l.appendHead(x.buf[:0], path)
	if l.sent = x.streams(); l.sent {
		l.stream(slices.Grow(slices.Clone(l.head), smallBuffer), x.req.body, x.req.length == unknownLength)
	}
	err := sock.await(l.askFunc)
	if err == nil {
		err = l.err
	}
	switch {
	case err == nil:
		return l.readAnswer()
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, errCallerGone):
		return err
	case reused:
		return fmt.Errorf("%w: %w", errStale, err)
	}
	return fmt.Errorf("%w: %w", errUnanswered, err)
}

func (l *link1) dial() error {
	ctx, cancel := l.x.caller.context()
	defer cancel()
	var err error
	l.conn, err = l.x.endpoint.dial(ctx, l.x.route.connectTimeout)
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil:
		return unsentError{err}
	case !errors.Is(err, errNoFiles):
		l.x.blameEndpoint()
	}
	return errCallerGone
}

func (l *link1) appendHead(buf []byte, path string) []byte {
	x, r := l.x, &l.x.req
	buf = append(append(buf, r.method...), ' ')
	buf = append(append(buf, path...), x.query...)
	buf = appendField(append(buf, " HTTP/1.1\r\n"...), "Host", x.upstreamHost())
	switch buf = x.outbound.appendTo(buf); {
	case r.upgrade != "":
		buf = appendUpgrade(buf, r.upgrade)
	case r.length == unknownLength:
		buf = append(buf, "Transfer-Encoding: chunked\r\n"...)
	case r.declared || r.method == http.MethodPost || r.method == http.MethodPut:
		buf = appendLength(buf, r.length)
	}
	return append(buf, "\r\n"...)
}

// stream sends head and src aside, so that an answer is seen whenever it comes.
func (l *link1) stream(head []byte, src body, chunked bool) {
	conn, length, tunnel := l.conn, l.x.req.length, len(head) == 0
	conn.sock.writePatience = l.x.route.idleTimeout
	var dst io.Writer = conn.stream
	if !tunnel {
		dst = uploadWriter{conn}
		conn.sock.sending.Store(true)
	}
	l.x.startUpload(func() error {
		return relay(dst, head, src, length, chunked)
	}, func(callerFailed bool, _ error) {
		conn.sock.sending.Store(false)
		if callerFailed {
			conn.sock.interrupt()
		} else if tunnel {
			closeWrite(conn.stream)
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
	return w.stream.Write(p)
}

func (l *link1) flow() flow {
	sock := l.conn.sock
	return flow{blocked: !sock.sending.Load(), still: clock() - time.Duration(sock.wroteAt.Load()), closed: sock.hungUp()}
}

func (l *link1) readAnswer() error {
	x, h := l.x, &l.conn.header
	for range maxInterim {
		if err := l.conn.in.parse(h.Read); err != nil {
			return headerError(err)
		}
		res := &x.res
		*res = response{status: h.StatusCode(), length: max(int64(h.ContentLength()), unknownLength), fields: res.fields[:0]}
		for name, value := range h.All() {
			res.fields = append(res.fields, field{view(name), view(value)})
		}
		var hop hop
		res.fields, hop = res.fields.endToEnd()
		switch {
		case res.status < http.StatusContinue:
			return fmt.Errorf("the answer's status is %d", res.status)
		case res.status == http.StatusSwitchingProtocols:
			return l.openTunnel(hop.upgrade)
		case res.status < http.StatusOK:
			if err := x.inform(res.status, res.fields); err != nil {
				return err
			}
			continue
		}
		l.answered = true
		l.keepAlive = !h.ConnectionClose()
		if x.req.allowsBody(res.status) && res.length != 0 {
			res.body = l.body.open(&l.conn.in, l.conn.sock, res.length, hop.coded)
			l.keepAlive = l.keepAlive && (res.length > 0 || hop.coded)
			l.conn.sock.readPatience = x.route.idleTimeout
		}
		return nil
	}
	return fmt.Errorf("over %d interim answers", maxInterim)
}

// headerError keeps the cause but not fasthttp's text, which quotes the header, cookies and all.
func headerError(err error) error {
	for _, cause := range []error{os.ErrDeadlineExceeded, errCallerGone, io.EOF} {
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
func (l *link1) openTunnel(protocol string) error {
	x := l.x
	if x.req.upgrade == "" || !strings.EqualFold(protocol, x.req.upgrade) {
		return fmt.Errorf("the upstream switched to %q unasked", protocol)
	}
	l.keepAlive = false
	if x.left {
		return nil
	}
	l.conn.sock.readPatience, l.conn.sock.watch = x.route.idleTimeout, nil // the upload sees a hang-up
	x.res.upgrade, x.res.length = protocol, unknownLength
	x.res.body = l.body.open(&l.conn.in, l.conn.sock, unknownLength, false)
	x.caller.setPatience(never) // the upstream's side sees both directions
	l.stream(make([]byte, 0, smallBuffer), x.caller.tunnel(), false)
	return nil
}

func (l *link1) interrupt() {
	if u := l.x.upload; u != nil && l.conn != nil && !u.ended() {
		l.keepAlive = false
		_ = l.conn.sock.Close() // release has no more use for it
	}
}

func (l *link1) release(reusable bool) {
	if l.isStream {
		l.isStream = false
		defer l.x.g.files.streams.Release(1)
	}
	if l.conn == nil {
		return
	}
	l.conn.sock.watch = nil
	l.conn.in.shrink()
	// Bytes beyond the answer would be taken for the next one.
	if reusable && l.keepAlive && errors.Is(l.conn.in.peek(l.conn.sock, takeNothing), errWouldBlock) {
		l.x.endpoint.putIdle(l.conn)
	} else {
		l.conn.close()
	}
	l.conn = nil
}
