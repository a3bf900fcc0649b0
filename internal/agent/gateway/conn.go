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

	requestpkg "github.com/sluice-gateway/sluice/internal/request"
)

const (
	// lastCall is how long an idle connection may still bring a request once draining has begun.
	lastCall = 250 * time.Millisecond
	// lingerTime is how long a closing connection goes on reading.
	lingerTime = 2 * time.Second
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

func (p *peer) identify(remote net.Addr, scheme string, proxies requestpkg.Proxies) {
	p.scheme = scheme
	if tcp, ok := remote.(*net.TCPAddr); ok {
		p.addr = tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	p.text, p.trusted = p.addr.String(), proxies.Trusts(p.addr)
}

// conn is a client's connection. While idle it holds no buffers.
type conn struct {
	*server
	sock    *socket
	stream  net.Conn // sock, or TLS over it
	peer    peer
	surplus bool // past the cap on connections

	current *caller1
	served  bool // it has had a request
	ended   bool // it takes no more
	unread  bool // the client may still be sending
}

func (c *conn) serve() {
	defer func() {
		if cause := recover(); cause != nil {
			c.logPanic(cause)
		}
		_ = c.stream.Close() // nobody is left to tell
		c.forget(c)
	}()
	scheme := "http"
	c.sock.writePatience, c.sock.until = c.patience(), clock()+c.patience()
	if c.serverTLS != nil {
		scheme = "https"
	}
	c.peer.identify(c.sock.RemoteAddr(), scheme, c.opts.TrustedProxies)
	if c.serverTLS == nil || c.handshake() {
		c.serveRequests()
	}
	if c.current != nil {
		c.release()
	}
	if c.unread {
		c.linger()
	}
}

// patience is short for a connection that is only there to be refused.
func (c *conn) patience() time.Duration {
	if c.surplus {
		return min(c.opts.ClientTimeout, time.Second)
	}
	return c.opts.ClientTimeout
}

func (c *conn) serveRequests() {
	onReadable := c.onReadable
	for lastCalled := false; !c.ended && c.sock.await(onReadable) == nil; {
		switch {
		case c.ended:
		case c.current == nil && lastCalled:
			return
		case c.current == nil: // draining, but a request may be on its way
			c.sock.until, lastCalled = clock()+lastCall, true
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
func (c *conn) onReadable(uintptr) bool {
	c.sock.emptied = false // only a read within this wait counts
	for mode := takeArrived; c.peek(mode); {
		if !c.served || !c.current.arrivedWhole() {
			return true
		}
		if c.serveCurrent(); c.ended {
			return true
		}
		if mode = takeArrived; c.sock.emptied {
			mode = takeNothing
		}
	}
	return c.ended || c.draining.Load()
}

func (c *conn) hasRequest(uintptr) bool { return c.peek(takeArrived) || c.ended }

// peek reports whether a request has begun. It keeps c.current, and its buffers, only if so.
func (c *conn) peek(mode readMode) bool {
	if c.current == nil {
		c.acquire()
	}
	err := c.current.in.peek(c.sock, mode)
	if err != nil {
		c.ended = !errors.Is(err, errWouldBlock)
		c.release()
	}
	return err == nil
}

func (c *conn) serveCurrent() {
	c.served, c.ended = true, !c.current.serve()
	c.current.in.shrink()
	c.sock.readPatience = c.opts.IdleTimeout
}

func (g *Gateway) logPanic(cause any) {
	g.opts.Log.Error("a request caused a panic", "panic", cause, "stack", string(debug.Stack()))
}

func (c *conn) handshake() bool {
	config := c.serverTLS
	if c.surplus { // the refusal is in HTTP/1.1
		config = config.Clone()
		config.NextProtos = nil
	}
	secure := tls.Server(c.sock, config)
	err := secure.HandshakeContext(context.Background())
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		c.acquire()
		c.current.reject(errNeedsTLS)
	} else if err != nil {
		c.opts.Log.Debug("TLS handshake failed", "client", c.peer.text, "error", err)
	}
	if err == nil {
		c.stream = secure
	}
	return err == nil
}

// linger reads on for a while before a close. Closing with input unread would
// reset the connection, and the client might never see its answer.
func (c *conn) linger() {
	closeWrite(c.stream)
	c.sock.until = clock() + lingerTime
	_, _ = io.Copy(io.Discard, c.sock) // however it ends, closing is next
}

// outlived has nothing to do, as no other request waits behind this one.
func (c *conn) outlived() {}

// context ends when the client hangs up.
func (c *conn) context() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for began := clock(); sleep(ctx, watchGap(clock()-began)) && !c.sock.hungUp(); {
		}
	}()
	return ctx, cancel
}
