package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// An endpoint that fails this many times in a row is passed over for restTime.
	failuresToRest = 3
	restTime       = 10 * time.Second
	// longestRest bounds a rest that waits for a call which runs on, whatever the route's timeout.
	longestRest = time.Minute
	// shortRest is the most that is left of a rest once the endpoint has shown that it is only slow.
	shortRest = time.Second

	justUsed     = 5 * time.Millisecond // so lately that the upstream has hardly had time to close it
	maxIdleConns = 1024                 // for each endpoint: what a burst leaves beyond that is closed
	maxIdleTime  = 50 * time.Second     // under the minute that many servers allow
	reapEvery    = maxIdleTime / 10     // so that the reaper's delay stays within that minute too
)

var errKeptWaiting = errors.New("its callers give up waiting for an answer")

// serverName is what an upstream's URL says, which all the addresses of its host share.
type serverName struct {
	name, port string
	host       string // for the Host field
	h2c        bool
	tls        *tls.Config
	h2         *http.Transport
	files      *upstreamFiles
	log        *slog.Logger

	addresses atomic.Int32  // how many the name has; zero if it is an address itself
	suspect   chan struct{} // asks for a look-up
}

func (g *Gateway) newServerName(u *url.URL) *serverName {
	n := &serverName{
		name: u.Hostname(), port: cmp.Or(u.Port(), "80"), host: u.Host, h2c: u.Scheme == "h2c",
		h2: g.h2, files: g.files, log: g.opts.Log,
	}
	if u.Scheme == "https" {
		n.port = cmp.Or(u.Port(), "443")
		n.tls = g.upstreamTLS.Clone()
		n.tls.ServerName = n.name
		n.h2 = newH2Transport(n.tls) // a shared one would verify the address, and not the name
	}
	return n
}

// endpoint is one upstream server: its health, and its idle HTTP/1.1 connections.
type endpoint struct {
	*serverName
	address  string // host:port
	fallback string // the same server's IPv6 address, if it has both

	failures  atomic.Int32 // in a row
	restUntil atomic.Int64 // by clock; zero while it is healthy
	loggedAt  atomic.Int64
	silence   silence

	mu     sync.Mutex      // guards the fields below
	idle   []*upstreamConn // the longest idle first
	reaper *time.Timer     // runs while any is idle
	closed bool
}

type upstreamConn struct {
	sock      *socket
	transport net.Conn // sock, or TLS over it
	in        h1Reader
	header    fasthttp.ResponseHeader
	idleSince time.Duration
}

// drained reports whether nothing was read beyond the last answer. It would be taken for the next one.
func (c *upstreamConn) drained() bool {
	return errors.Is(c.in.peek(c.sock, takeNothing), errWouldBlock)
}

// close skips TLS's goodbye, which could block.
func (c *upstreamConn) close() { _ = c.sock.Close() }

func (e *endpoint) dial(ctx context.Context, timeout time.Duration) (*upstreamConn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sock, err := e.files.dial(ctx, e.address, e.fallback)
	if err != nil {
		return nil, err
	}
	c := &upstreamConn{sock: sock, transport: sock}
	if e.tls != nil {
		secure := tls.Client(sock, e.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, err
		}
		c.transport = secure
	}
	c.in = newH1Reader(c.transport)
	c.header.DisableNormalizing()
	c.header.SetNoDefaultContentType(true)
	return c, nil
}

// takeIdle returns a connection that the upstream is not known to have closed, or nil.
// A request that can be sent again takes one just used without asking the kernel.
func (e *endpoint) takeIdle(canRetry bool, now time.Duration) *upstreamConn {
	for {
		c := e.popIdle()
		if c == nil {
			return nil
		}
		worthTheRisk := canRetry && now-c.idleSince < justUsed
		if worthTheRisk || !c.sock.disturbed() {
			return c
		}
		c.close()
	}
}

// popIdle takes the connection that was used last, or returns nil.
func (e *endpoint) popIdle() *upstreamConn {
	e.mu.Lock()
	defer e.mu.Unlock()
	last := len(e.idle) - 1
	if last < 0 {
		return nil
	}
	c := e.idle[last]
	e.idle[last] = nil
	e.idle = e.idle[:last]
	return c
}

func (e *endpoint) putIdle(c *upstreamConn) {
	c.idleSince = clock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || len(e.idle) >= maxIdleConns || e.files.waiting.Load() > 0 {
		c.close()
		return
	}
	e.idle = append(e.idle, c)
	if e.reaper == nil {
		e.reaper = time.AfterFunc(reapEvery, e.reap)
	}
}

func (e *endpoint) reap() {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := clock()
	e.idle = slices.DeleteFunc(e.idle, func(c *upstreamConn) bool {
		spent := e.closed || now-c.idleSince > maxIdleTime || c.sock.disturbed()
		if spent {
			c.close()
		}
		return spent
	})
	if e.reaper != nil {
		e.reaper.Stop()
	}
	e.reaper = nil
	if len(e.idle) > 0 {
		e.reaper = time.AfterFunc(reapEvery, e.reap)
	}
}

func (e *endpoint) closeIdle() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.idle {
		c.close()
	}
	e.idle = nil
}

// close lets requests under way finish, and keeps no connection after them.
func (e *endpoint) close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.reap()
	if e.tls != nil {
		e.h2.CloseIdleConnections()
	}
}

func (e *endpoint) succeeded() {
	if e.failures.Load() != 0 || e.restUntil.Load() != 0 {
		e.failures.Store(0)
		e.restUntil.Store(0)
	}
}

// answeredLate notes an answer whose client had left. That is no sign of health, but worth an early probe.
func (e *endpoint) answeredLate() {
	until, soon := e.restUntil.Load(), int64(clock()+shortRest)
	if until > soon {
		e.restUntil.CompareAndSwap(until, soon)
	}
}

// unreachable notes a failure to connect. The name may have moved, and its other addresses can stand in at once.
func (e *endpoint) unreachable() {
	if e.addresses.Load() > 1 {
		e.restUntil.Store(int64(clock() + restTime))
	}
	select {
	case e.suspect <- struct{}{}:
	default:
	}
}

func (e *endpoint) failed(err error) {
	inARow := e.failures.Add(1)
	if inARow >= failuresToRest {
		e.restUntil.Store(int64(clock() + restTime))
	}
	e.logFailure(err)
}

// keptWaiting notes a client who left unanswered. That is how a server that hangs
// shows, if clients have less patience than the route's timeout. One alone is no news.
func (e *endpoint) keptWaiting(rest time.Duration) {
	inARow := e.failures.Add(1)
	if inARow >= failuresToRest {
		e.restUntil.Store(int64(clock() + rest))
		e.logFailure(errKeptWaiting)
	}
}

// logFailure writes a line a second at most: an outage must not flood the log.
func (e *endpoint) logFailure(err error) {
	last, now := e.loggedAt.Load(), int64(clock())
	if last != 0 && now-last <= int64(time.Second) {
		return
	}
	won := e.loggedAt.CompareAndSwap(last, now)
	if won {
		e.log.Warn("an upstream failed", "upstream", e.address, "inARow", e.failures.Load(), "error", err)
	}
}

func (e *endpoint) choose(want preference) *endpoint {
	if !e.offers(want) {
		return nil
	}
	// After a rest, one request is the probe. A whole share would be lost each time to a server that still hangs.
	if want.healthy && e.restUntil.Load() != 0 {
		e.restUntil.Store(int64(clock() + restTime))
	}
	return e
}

func (e *endpoint) offers(want preference) bool {
	if e == want.not || want.scarce.excludes(&e.silence) {
		return false
	}
	until := e.restUntil.Load()
	return !want.healthy || until == 0 || until < int64(clock())
}
