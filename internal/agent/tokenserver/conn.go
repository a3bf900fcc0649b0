package tokenserver

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

const (
	// A client pings as it connects. After that it may be silent for good, and
	// keep-alive probes find one that is gone.
	firstFrameWithin = 10 * time.Second
	writeWithin      = 5 * time.Second
	maxUnsent        = 4096 // bytes
)

var errNotSentinel = errors.New("not Sentinel's token protocol")

// conn is one client. It has one reader at a time, and only that uses in and the fields after it.
type conn struct {
	*Server
	socket net.Conn
	forget func() bool

	in        *bufio.Reader
	spoke     bool
	namespace string
	clients   *atomic.Int64 // connected under that namespace
}

func (s *Server) newConn(ctx context.Context, socket net.Conn) *conn {
	// These fail only on a closed socket, as the first read then does.
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true})
	}
	_ = socket.SetReadDeadline(time.Now().Add(firstFrameWithin))
	return &conn{
		Server: s, socket: socket, in: bufio.NewReaderSize(socket, 2*maxFrame), clients: s.count("", 1),
		forget: context.AfterFunc(ctx, func() { _ = socket.Close() }),
	}
}

// A reader decides a connection's requests in turn, and sends together the
// answers to those that came together. When a request has to wait,
// the reader stays with it and leaves the connection to a new one.
type reader struct {
	*conn
	call     engine.Call
	request  request
	unsent   []byte
	relieved bool
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (c *conn) read() {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.conn, r.relieved = c, false
	r.call.Patience, r.call.OnWait = c.patience, r.standAside
	for {
		payload, err := readFrame(c.in)
		if err != nil {
			r.flush()
			c.close(err)
			return
		}
		answer := r.answer(payload) // which may flush
		r.unsent = answer.appendTo(r.unsent, &r.request)
		if r.relieved {
			r.flush()
			c.waiting.Release(1)
			return
		}
		if !hasFrame(c.in) || len(r.unsent) >= maxUnsent {
			r.flush()
		}
	}
}

func (r *reader) answer(payload []byte) reply {
	if !r.spoke {
		r.spoke = true
		_ = r.socket.SetReadDeadline(time.Time{}) // a closed socket fails the next read
	}
	switch {
	case !r.request.parse(payload):
		return reply{status: statusBadRequest}
	case r.request.kind == ping:
		r.count(r.namespace, -1)
		r.namespace = r.request.namespace
		r.clients = r.count(r.namespace, 1)
		return reply{status: statusOK, count: r.clients.Load()}
	default:
		return r.decide()
	}
}

func (r *reader) standAside() {
	r.flush()
	if !r.relieved && r.waiting.TryAcquire(1) {
		r.relieved = true
		r.running.Go(r.read)
	}
}

// holdBack returns once a client is likely to wait for the answer to a request that came at that time.
func (r *reader) holdBack(arrival int64) {
	left := min(soonestGrant, r.patience) - time.Duration(engine.Now()-arrival)
	if left <= 0 {
		return
	}
	r.standAside()
	if r.relieved {
		time.Sleep(left)
	}
}

// flush needs no lock, as a socket finishes one write before it starts another.
func (r *reader) flush() {
	if len(r.unsent) == 0 {
		return
	}
	err := r.socket.SetWriteDeadline(time.Now().Add(writeWithin))
	if err == nil {
		_, err = r.socket.Write(r.unsent)
	}
	if r.unsent = r.unsent[:0]; err != nil {
		_ = r.socket.Close() // which ends the connection's reader
	}
}

func (c *conn) close(why error) {
	if errors.Is(why, errNotSentinel) {
		c.complain("closed a connection", "client", c.socket.RemoteAddr(), "error", why)
	}
	c.forget()
	c.count(c.namespace, -1)
	c.connections.Release(1)
	_ = c.socket.Close()
}
