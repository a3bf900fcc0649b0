package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
)

const (
	// lastCall is how long an idle connection may still bring a request once draining has begun.
	lastCall = 250 * time.Millisecond
	// lingerTime is how long a closing connection goes on reading.
	lingerTime = 2 * time.Second
	// surplusPatience is how long a connection that is only there to be refused may keep its file waiting.
	surplusPatience = time.Second
)

// peer is the other end of a client's connection.
type peer struct {
	addr    netip.Addr
	text    string
	scheme  string
	trusted bool
	// outlived counts its HTTP/2 requests that ran on after they were reset.
	outlived atomic.Int32
}

func (p *peer) identify(remote net.Addr, scheme string, proxies request.Proxies) {
	p.scheme = scheme
	if tcp, ok := remote.(*net.TCPAddr); ok {
		p.addr = tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	p.text = p.addr.String()
	p.trusted = proxies.Trusts(p.addr)
}

// clientConn is a client's connection. While idle it holds no buffers.
type clientConn struct {
	*server
	sock      *socket
	transport net.Conn // sock, or TLS over it
	peer      peer
	surplus   bool // past the cap on connections

	current *h1Client // borrowed by acquire while there is a request, and given back by release
	served  bool      // it has had a request
	bulky   bool      // the last had a body that only a large buffer takes in one read, as the next may
	ended   bool      // it takes no more
	unread  bool      // the client may still be sending
}

func (c *clientConn) serve() {
	defer func() {
		if cause := recover(); cause != nil {
			c.logPanic(cause)
		}
		_ = c.transport.Close() // nobody is left to tell
		c.forget(c)
	}()
	c.sock.writePatience = c.patience()
	c.sock.until = clock() + c.patience()
	scheme := "http"
	if c.serverTLS != nil {
		scheme = "https"
	}
	c.peer.identify(c.sock.RemoteAddr(), scheme, c.opts.TrustedProxies)
	ready := true
	if c.serverTLS != nil {
		ready = c.handshake()
	}
	if ready {
		c.serveRequests()
	}
	if c.current != nil {
		c.release()
	}
	if c.unread {
		c.linger()
	}
}

// patience is how long the client has to send a header, or to read on.
func (c *clientConn) patience() time.Duration {
	if c.surplus {
		return min(c.opts.ClientTimeout, surplusPatience)
	}
	return c.opts.ClientTimeout
}

func (c *clientConn) serveRequests() {
	onReadable := c.onReadable // bound once, as each method value allocates
	hadLastCall := false
	for !c.ended {
		err := c.sock.await(onReadable)
		switch {
		case err != nil, c.ended:
			return
		case c.current == nil && hadLastCall:
			return
		case c.current == nil: // draining, but a request may be on its way
			hadLastCall = true
			c.sock.until = clock() + lastCall
			_ = c.sock.await(c.hasRequest) // either way, the loop looks once more
			c.sock.until = never
		case !c.served && !c.surplus && c.current.opensHTTP2():
			c.serveHTTP2()
			return
		default:
			c.serveCurrent()
		}
	}
}

// onReadable runs inside the socket's wait, and returns true to leave it.
//
// It serves there each request that has arrived whole. The wait then remembers
// whether more has come, which saves the read that would find nothing. It cannot
// tell of a half-close that came with the request: the idle timeout sees to that.
func (c *clientConn) onReadable(uintptr) bool {
	c.sock.emptied = false // only a read within this wait counts
	mode := takeArrived
	for c.peek(mode) {
		if !c.served || !c.current.arrivedWhole() {
			return true
		}
		c.serveCurrent()
		if c.ended {
			return true
		}
		mode = takeArrived
		if c.sock.emptied {
			mode = takeNothing
		}
	}
	return c.ended || c.draining.Load()
}

func (c *clientConn) hasRequest(uintptr) bool { return c.peek(takeArrived) || c.ended }

// peek reports whether a request has begun. It keeps c.current, and its buffers, only if so.
func (c *clientConn) peek(mode readMode) bool {
	if c.current == nil {
		c.acquire()
	}
	if c.bulky && mode == takeArrived {
		c.current.in.expectMuch()
	}
	err := c.current.in.peek(c.sock, mode)
	if err != nil {
		c.ended = !errors.Is(err, errWouldBlock)
		c.release()
	}
	return err == nil
}

func (c *clientConn) serveCurrent() {
	reusable := c.current.serve()
	c.served = true
	c.ended = !reusable
	c.bulky = c.current.x.req.length > smallBuffer && c.current.x.req.length <= maxHeld
	c.current.in.shrink()
	c.sock.readPatience = c.opts.IdleTimeout
}

func (g *Gateway) logPanic(cause any) {
	g.opts.Log.Error("a request caused a panic", "panic", cause, "stack", string(debug.Stack()))
}

func (c *clientConn) handshake() bool {
	config := c.serverTLS
	if c.surplus { // the refusal is in HTTP/1.1
		config = config.Clone()
		config.NextProtos = nil
	}
	secure := tls.Server(c.sock, config)
	err := secure.HandshakeContext(context.Background())
	var notTLS tls.RecordHeaderError
	switch {
	case err == nil:
		c.transport = secure
	case errors.As(err, &notTLS) && notTLS.Conn != nil:
		c.acquire()
		c.current.reject(errNeedsTLS)
	default:
		c.opts.Log.Debug("TLS handshake failed", "client", c.peer.text, "error", err)
	}
	return err == nil
}

// linger reads on for a while before a close. Closing with input unread would
// reset the connection, and the client might never see its answer.
func (c *clientConn) linger() {
	closeWrite(c.transport)
	c.sock.until = clock() + lingerTime
	_, _ = io.Copy(io.Discard, c.sock) // however it ends, closing is next
}

// outlived has nothing to do, as no other request waits behind this one.
func (c *clientConn) outlived() {}

// context ends when the client hangs up.
func (c *clientConn) context() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		began := clock()
		for sleep(ctx, watchGap(clock()-began)) {
			if c.sock.hungUp() {
				return
			}
		}
	}()
	return ctx, cancel
}
