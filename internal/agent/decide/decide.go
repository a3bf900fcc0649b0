// Package decide answers "may this pass?" for other proxies and for code, and proxies nothing.
//
// It runs on the gateway's server, whose bounds on connections, headers and time it shares.
// auth.go serves forward auth, envoy.go Envoy's rate limit service, and check.go and
// tickets.go code in any language. Only code says how a call ended: unheard.go
// reports the rules that the other two therefore cannot enforce.
package decide

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// TokenHeader carries the callers' token where Authorization is the end user's.
const TokenHeader = "X-Sluice-Token"

// Options configure a Server. Only Engine is required, and TrustedProxies defaults to loopback.
type Options struct {
	gateway.Options

	Token         string        // that each caller must show, if set
	TicketTimeout time.Duration // for /done to follow /check; default 1m
	MaxTickets    int           // out at once; default 100,000
	EnvoyHeaders  bool          // have Envoy add RateLimit-* headers to its answers
}

const (
	defaultTicketTimeout = time.Minute
	defaultMaxTickets    = 100_000 // a few hundred megabytes at worst
	warnEvery            = time.Minute
)

var loopback = request.Proxies{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

const (
	noRules    = "sluice decide is not ready: no rules have arrived yet; its log and /readyz say why"
	lacksToken = "the call to sluice decide lacks its --caller-token"
)

// Server decides by the rules last applied.
type Server struct {
	*gateway.Gateway
	opts     Options
	engine   *engine.Engine
	tickets  tickets
	unheard  unheard
	stray    *grpc.Server // for gRPC calls on a connection that began with something else
	stopping chan struct{}
	retired  atomic.Bool
	warnedAt atomic.Int64

	live     atomic.Pointer[release] // nil until the first Apply
	applying sync.Mutex              // orders the writers of live
}

// release is a rule set, with what the fronts need to know of it.
type release struct {
	set                    *rules.Set
	readsMethod, readsHost bool
	overrides              []*rules.Limit // see overrideLimit
}

// New returns a server that answers 503 until the first Apply.
func New(opts Options) (*Server, error) {
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if len(opts.TrustedProxies) == 0 {
		opts.TrustedProxies = loopback
	}
	s := &Server{opts: opts, engine: opts.Engine, stopping: make(chan struct{})}
	s.tickets.timeout = cmp.Or(opts.TicketTimeout, defaultTicketTimeout)
	s.tickets.issuer = rand.Text()[:issuerLength]
	s.tickets.atMost = cmp.Or(opts.MaxTickets, defaultMaxTickets)
	s.stray = s.newGRPCServer()
	opts.Front = s
	var err error
	s.Gateway, err = gateway.New(opts.Options)
	return s, err
}

// Serve answers on ln until ctx ends, and lets calls finish. Tickets that are still out then end as abandoned.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	defer s.tickets.abandonAll()
	return s.Gateway.Serve(ctx, ln)
}

// Retire sends callers elsewhere before the port closes: it ends HTTP/1 connections, and fails gRPC's health check.
// It returns how long the port must still stay open.
func (s *Server) Retire() time.Duration {
	s.retired.Store(true)
	return s.Gateway.Retire()
}

// Apply puts a valid set in force, or changes nothing.
func (s *Server) Apply(set *rules.Set) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	next := &release{set: set}
	if last := s.live.Load(); last != nil {
		next.overrides = last.overrides
	}
	for _, r := range set.Routes {
		next.noteMatch(r.Match)
	}
	for _, g := range set.Groups {
		next.noteMatch(g.Match)
	}
	next.readsHost = next.readsHost || slices.ContainsFunc(set.All(), rules.FromHost.ReadBy)
	err := s.enforce(next)
	s.States() // for its log
	return err
}

func (r *release) noteMatch(m rules.Match) {
	r.readsMethod = r.readsMethod || len(m.Methods) > 0
	r.readsHost = r.readsHost || len(m.Hosts) > 0
}

// enforce needs s.applying.
func (s *Server) enforce(next *release) error {
	enforced := *next.set
	enforced.Limits = slices.Clone(enforced.Limits)
	for _, override := range next.overrides {
		l := *override
		l.Mode = enforced.Settings.EnvoyOverrides
		enforced.Limits = append(enforced.Limits, &l)
	}
	if err := s.engine.Apply(&enforced); err != nil {
		return err
	}
	s.live.Store(next)
	return nil
}

// Answer implements gateway.Front.
func (s *Server) Answer(x gateway.Exchange) bool {
	var serve func(*Server, gateway.Exchange) bool
	path := x.Request().Path()
	switch path {
	case "/auth":
		serve = (*Server).auth
	case "/check":
		serve = (*Server).check
	case "/done":
		serve = (*Server).done
	default:
		return x.Fail(http.StatusNotFound, "sluice decide serves /auth, /check, /done and Envoy's rate limit service")
	}
	switch {
	case !s.hasToken(x):
		return s.misconfigured(x, http.StatusUnauthorized, lacksToken)
	case path != "/auth" && x.Request().Method() != http.MethodPost:
		x.AddHeader("Allow", http.MethodPost)
		return x.Fail(http.StatusMethodNotAllowed, path+" takes POST, with a JSON body")
	case s.live.Load() == nil:
		return x.Fail(http.StatusServiceUnavailable, noRules)
	}
	return serve(s, x)
}

// hasToken also looks in the query, as Traefik can add no header to the call that its upstream would not get too.
func (s *Server) hasToken(x gateway.Exchange) bool {
	return s.opts.Token == "" ||
		slices.ContainsFunc(x.Header(TokenHeader), s.isToken) ||
		slices.ContainsFunc(x.Header("Authorization"), s.isBearer) ||
		s.isToken(parameter(x.Query(), "token"))
}

func (s *Server) isToken(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(s.opts.Token)) == 1
}

func (s *Server) isBearer(authorization string) bool {
	scheme, token, _ := strings.Cut(authorization, " ")
	return strings.EqualFold(scheme, "Bearer") && s.isToken(token)
}

// parameter is the first of that name. A plus stays one, as in a token of base64 that was pasted into a URL.
func parameter(query, wanted string) string {
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); name == wanted {
			value, _ = url.PathUnescape(value) // empty if it is malformed
			return value
		}
	}
	return ""
}

// misconfigured fails a call for a fault that its proxy may not show to anyone.
func (s *Server) misconfigured(x gateway.Exchange, status int, message string) bool {
	peer, _ := x.Peer()
	s.warn(message, "caller", peer)
	return x.Fail(status, message)
}

// warn logs once a minute at most.
func (s *Server) warn(message string, args ...any) {
	now, last := engine.Now(), s.warnedAt.Load()
	if now-last < int64(warnEvery) {
		return
	}
	isFirst := s.warnedAt.CompareAndSwap(last, now)
	if isFirst {
		s.opts.Log.Warn(message, args...)
	}
}
