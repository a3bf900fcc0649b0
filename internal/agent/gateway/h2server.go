package gateway

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const h2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// handover is a listener that passes net/http the connections found to speak HTTP/2.
type handover struct {
	addr  net.Addr
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func newHandover(addr net.Addr) *handover {
	h := &handover{addr: addr, conns: make(chan net.Conn)}
	h.open, h.close = context.WithCancel(context.Background())
	return h
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case c := <-h.conns:
		return c, nil
	case <-h.open.Done():
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.close()
	return nil
}

func (h *handover) Addr() net.Addr { return h.addr }

type h2ConnKey struct{}

func (s *server) newH2Server() *http.Server {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           http.HandlerFunc(s.serveH2Request),
		Protocols:         &protocols,
		ReadHeaderTimeout: s.opts.ClientTimeout,
		IdleTimeout:       s.opts.IdleTimeout,
		MaxHeaderBytes:    2 * MaxHeaderBytes, // past this it drops the connection; short of it we say 431
		HTTP2:             &http.HTTP2Config{SendPingTimeout: s.opts.IdleTimeout},
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, h2ConnKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			c.(*h2ClientConn).watchStreams(state == http.StateActive, s.opts.ClientTimeout)
		},
	}
}

// serveHTTP2 lends the connection to net/http, and writes for it until it is closed.
func (c *clientConn) serveHTTP2() {
	// The preface is awaited here, under the timeout for a header.
	if _, err := c.current.in.Peek(len(h2Preface)); err != nil {
		return
	}
	start := bytes.NewReader(bytes.Clone(c.current.in.buffered()))
	c.release()
	in, isGRPC := io.MultiReader(start, c.transport), false
	if c.opts.Front != nil {
		var err error
		in, isGRPC, err = c.readOpening(in)
		if err != nil {
			return
		}
	}
	c.sock.until = never
	if isGRPC {
		c.lendToGRPC(in)
		return
	}
	if c.serverTLS == nil { // TLS has a buffer. With none, net/http would make two system calls for each frame.
		in = bufio.NewReaderSize(in, smallBuffer)
	}
	lent := &h2ClientConn{batchedConn: newBatchedConn(c.transport), peer: &c.peer, in: in}
	lent.endWatch.activeAt = lent.handlingAt
	lent.endWatch.expire = func() { _ = lent.Close() } // never fails
	select {
	case c.h2Conns.conns <- lent:
		lent.writeAll()
	case <-c.h2Conns.open.Done():
	}
}

// h2ClientConn is a client's connection, decrypted, as net/http sees it.
type h2ClientConn struct {
	*batchedConn
	in   io.Reader
	peer *peer

	handlers  atomic.Int32 // that are running
	handledAt atomic.Int64 // when the last one returned
	endWatch  watchdog
}

func (c *h2ClientConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// watchStreams closes a connection whose streams stay open with no handler left. net/http sends an answer's
// end after its handler has returned, and would wait for ever for a client that gives it no window.
// A deadline for each stream would cost every request a timer, and a message to the connection's goroutine.
func (c *h2ClientConn) watchStreams(anyOpen bool, patience time.Duration) {
	if anyOpen {
		c.endWatch.start(patience)
	} else {
		c.endWatch.stop()
	}
}

func (c *h2ClientConn) beginHandler() { c.handlers.Add(1) }

func (c *h2ClientConn) endHandler() {
	c.handledAt.Store(int64(clock()))
	c.handlers.Add(-1)
}

// handlingAt is when a handler last ran.
func (c *h2ClientConn) handlingAt() int64 {
	if c.handlers.Load() > 0 {
		return int64(clock())
	}
	return c.handledAt.Load()
}
