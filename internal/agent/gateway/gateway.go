// Package gateway is the reverse proxy that enforces an app's rules.
//
// One request with its answer is an exchange. It has a client's side and an
// upstream's side, each in HTTP/1 (parsed by fasthttp) or HTTP/2 (by net/http);
// what happens between them is written once. A request passes through:
//
//  1. server.go accepts a connection (deferral.go), and clientconn.go waits on it. One that
//     speaks HTTP/2 is lent to net/http by h2server.go.
//  2. h1client.go or h2client.go reads the header into a requestMessage (message.go).
//  3. exchange.go asks the engine, which sees the request through facts.go, for a
//     route (route.go) and a verdict. failure.go and cors.go give the gateway's own answers.
//  4. forward.go prepares the header (headers.go), picks an endpoint (balancer.go,
//     names.go, endpoint.go, silence.go) and decides on retries.
//  5. h1upstream.go or h2upstream.go sends the request and reads the answer's header.
//     A long body goes out meanwhile (upload.go). If the client leaves, see hangup.go.
//  6. answer.go passes the answer on (relay.go) and tells the engine how the call
//     ended. accesslog.go writes its line.
//
// Below them, socket.go has the timeouts of both sides, and files.go shares out open files.
//
// Bodies stream in constant memory, and a request goes out a second time only
// when that is safe. The price of an HTTP/1.1 path with no spare goroutine or timer
// is that a client who hangs up is noticed by polling: in 50 ms at first, 1 s at worst.
//
// Locks are taken in the order Gateway.mu, pool.mu, endpoint.mu. Where upstreams
// nest, the lock of the outer pool or balancer comes first.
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
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Options configure a Gateway. Only Engine is required.
type Options struct {
	Engine *engine.Engine
	// Front, if set, answers every request, and nothing is proxied.
	Front Front
	// Resolver finds the instances of lb:// upstreams.
	Resolver       Resolver
	TrustedProxies request.Proxies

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
	busyAccepts        int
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
	opts        Options
	serverTLS   *tls.Config
	upstreamTLS *tls.Config
	h2          *http.Transport
	accessLog   *accessLog
	files       *upstreamFiles
	deferral    deferral
	loaded      atomic.Bool
	retired     atomic.Bool  // connections are not kept alive
	runningOn   atomic.Int64 // calls whose clients have left

	// serving ends when the drain begins, and patient when the drain's time is up.
	serving, patient          context.Context
	stopServing, losePatience context.CancelFunc

	mu        sync.Mutex // guards upstreams, and lets one Apply run at a time
	upstreams directory
}

const (
	defaultClientTimeout = 30 * time.Second
	defaultIdleTimeout   = 2 * time.Minute  // over the minute that many balancers in front allow, so that they close first
	defaultDrainTimeout  = 25 * time.Second // under the 30 s after which Kubernetes kills a pod
)

// New returns a gateway that answers 503 until the first Apply.
func New(opts Options) (*Gateway, error) {
	opts.ClientTimeout = cmp.Or(opts.ClientTimeout, defaultClientTimeout)
	opts.IdleTimeout = cmp.Or(opts.IdleTimeout, defaultIdleTimeout)
	opts.DrainTimeout = cmp.Or(opts.DrainTimeout, defaultDrainTimeout)
	opts.connectionsAllowed = cmp.Or(opts.connectionsAllowed, connectionsAllowed())
	opts.MaxConnections = cmp.Or(opts.MaxConnections, opts.connectionsAllowed)
	opts.busyAccepts = cmp.Or(opts.busyAccepts, busyAccepts)
	opts.lookUpEvery = cmp.Or(opts.lookUpEvery, lookUpEvery)
	if opts.lookUpHost == nil {
		opts.lookUpHost = lookUpHost
	}
	opts.Log = cmp.Or(opts.Log, slog.Default())
	g := &Gateway{opts: opts, accessLog: newAccessLog(opts.AccessLog, opts.Log)}
	g.deferral.busy = opts.busyAccepts
	g.serving, g.stopServing = context.WithCancel(context.Background())
	g.patient, g.losePatience = context.WithCancel(context.Background())
	g.files = newUpstreamFiles(max(opts.connectionsAllowed, opts.MaxConnections), g.closeIdle)
	var err error
	g.serverTLS, err = pemfile.ServerTLS(opts.CertFile, opts.KeyFile, opts.Log)
	if err != nil {
		return nil, err
	}
	g.upstreamTLS, err = upstreamTLS(opts.UpstreamCAFile)
	if err != nil {
		return nil, err
	}
	g.h2 = newH2Transport(g.upstreamTLS)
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

// Retire ends each HTTP/1 connection with its next answer. Its client then connects again, through its load
// balancer, and is not sending on it when the port closes. HTTP/2 has a way to close that loses no request.
//
// It returns how long the port must still stay open, for connections that the kernel has kept back.
func (g *Gateway) Retire() time.Duration {
	g.retired.Store(true)
	return g.deferral.end(clock())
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
