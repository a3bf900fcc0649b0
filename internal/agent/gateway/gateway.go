// Package gateway is the reverse proxy that enforces an app's rules.
//
// HTTP/1.1 is read by fasthttp's parsers and HTTP/2 by net/http, on either
// side; what happens in between is written once, in exchange. Bodies stream in
// constant memory, and a request goes out a second time only when that is safe.
// The price of an HTTP/1.1 path with no spare goroutine or timer is that a
// caller who hangs up is noticed by polling: in 50 ms at first, 1 s at worst.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/pemfile"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Options configure a Gateway. Only Engine is required.
type Options struct {
	Engine *engine.Engine
	// Resolver finds the instances of lb:// upstreams.
	Resolver       Resolver
	TrustedProxies engine.Proxies

	CertFile, KeyFile string // serve TLS; read again when they change
	UpstreamCAFile    string // trusted for upstreams, beside the system's authorities

	MaxConnections int           // default: what the limit on open files allows
	ClientTimeout  time.Duration // for a header to arrive, or a stalled client to go on; default 30s
	IdleTimeout    time.Duration // between requests on a connection; default 2m
	DrainTimeout   time.Duration // for requests to end once Serve's context has; default 25s

	AccessLog io.Writer // gets a line of JSON for each request
	Log       *slog.Logger

	// Tests stand in for the system here.
	connectionsAllowed int
	lookUpHost         func(ctx context.Context, host string) ([]netip.Addr, error)
	lookUpEvery        time.Duration
}

// Resolver is a service registry.
type Resolver interface {
	// WatchService calls update with the weight of each healthy instance, by
	// URL, at first and after each change, until ctx ends. It may block.
	WatchService(ctx context.Context, service string, update func(weights map[string]float64))
}

// Gateway proxies requests by the rules last applied.
type Gateway struct {
	opts      Options
	serverTLS *tls.Config
	clientTLS *tls.Config
	h2        *http.Transport
	accessLog *accessLog
	files     *upstreamFiles
	loaded    atomic.Bool
	runningOn atomic.Int64 // calls whose callers have left

	// serving ends when the drain begins, and patient when the drain's time is up.
	serving, patient          context.Context
	stopServing, losePatience context.CancelFunc

	mu        sync.Mutex
	upstreams directory
}

// New returns a gateway that answers 503 until the first Apply.
func New(opts Options) (*Gateway, error) {
	opts.ClientTimeout = cmp.Or(opts.ClientTimeout, 30*time.Second)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, 2*time.Minute)
	opts.DrainTimeout = cmp.Or(opts.DrainTimeout, 25*time.Second)
	opts.connectionsAllowed = cmp.Or(opts.connectionsAllowed, connectionsAllowed())
	opts.MaxConnections = cmp.Or(opts.MaxConnections, opts.connectionsAllowed)
	opts.lookUpEvery = cmp.Or(opts.lookUpEvery, lookUpEvery)
	if opts.lookUpHost == nil {
		opts.lookUpHost = lookUpHost
	}
	opts.Log = cmp.Or(opts.Log, slog.Default())
	g := &Gateway{opts: opts, accessLog: newAccessLog(opts.AccessLog, opts.Log)}
	g.serving, g.stopServing = context.WithCancel(context.Background())
	g.patient, g.losePatience = context.WithCancel(context.Background())
	g.files = newUpstreamFiles(max(opts.connectionsAllowed, opts.MaxConnections), g.closeIdle)
	var err error
	if g.serverTLS, err = pemfile.ServerTLS(opts.CertFile, opts.KeyFile, opts.Log); err != nil {
		return nil, err
	}
	if g.clientTLS, err = upstreamTLS(opts.UpstreamCAFile); err != nil {
		return nil, err
	}
	g.h2 = newH2Transport(g.clientTLS)
	return g, nil
}

// Apply puts a valid set in force, routes and protections together, or changes
// nothing. Upstreams that stay keep their connections and their health.
func (g *Gateway) Apply(set *rules.Set) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := directory{}
	table, err := compileRoutes(set.Routes, func(address string) (upstream, error) {
		return next.adopt(address, g.upstreams, g)
	})
	if err == nil {
		err = g.opts.Engine.ApplyWith(set, table)
	}
	if err != nil {
		next.closeExcept(g.upstreams)
		return err
	}
	g.upstreams.closeExcept(next)
	g.upstreams = next
	g.loaded.Store(true)
	return nil
}

func (g *Gateway) closeIdle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.upstreams.closeIdle()
}

func (g *Gateway) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.upstreams.closeExcept(nil)
	g.h2.CloseIdleConnections()
	g.accessLog.flush()
}
