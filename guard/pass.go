package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Refusal is the error of a call that a rule did not let through.
type Refusal struct {
	Resource   string
	Rule       string
	Kind       string        // limit, breaker, access or system; empty, as Rule is, if no rule refused
	Status     int           // the HTTP status that stands for it
	RetryAfter time.Duration // zero if waiting is no help
	// Body is the rule's own refusal or fallback answer, or else the standard JSON.
	Body string
	// HeavyKey is the entry of the rule's fairBy, such as "ip", by which the caller
	// is among those that send most. It is empty if the refusal has another reason.
	HeavyKey string
	// BannedUntil is when the ban that refused the call ends. It is zero if the refusal is no ban.
	BannedUntil time.Time

	verdict engine.Verdict
}

func newRefusal(resource string, v *engine.Verdict) *Refusal {
	refusal := &Refusal{
		Resource: resource, Rule: v.Refusal.Rule, Kind: string(v.Refusal.Kind), Status: v.Refusal.Status,
		RetryAfter: v.RetryAfter, Body: string(v.Refusal.Body), HeavyKey: string(v.HeavyKey), verdict: *v,
	}
	if v.BannedUntil != 0 {
		refusal.BannedUntil = time.Unix(v.BannedUntil, 0)
	}
	return refusal
}

// noRules is the verdict on every call until the rules are known, since one of them may be an allow list.
var noRules = engine.Verdict{Refusal: engine.NoRules, RetryAfter: time.Second}

func (r *Refusal) Error() string {
	if r.verdict.Refusal == engine.NoRules {
		return r.Resource + " was refused, as no rules have arrived yet"
	}
	text := fmt.Sprintf("%s was refused by %s rule %q", r.Resource, r.Kind, r.Rule)
	if r.HeavyKey != "" {
		text += fmt.Sprintf(", as its %s is among those that send most", r.HeavyKey)
	}
	if !r.BannedUntil.IsZero() {
		text += ", which bans its key until " + r.BannedUntil.UTC().Format(time.RFC3339)
	}
	return text
}

// Entry describes a call to Enter. Only Resource is required.
type Entry struct {
	Resource string
	// Args are what keys such as arg:0 read.
	Args []string
	// Cost is the number of permits that the call takes; 0 means 1.
	Cost int
	// Inbound marks work that comes from outside, such as a queue's message. Only
	// that counts in the app's total, and is subject to system rules and to "*".
	Inbound bool
	// Header and Peer are an inbound call's metadata and socket peer, from which
	// its origin, its client address and header keys are read.
	Header http.Header
	Peer   netip.AddrPort
}

// scope is what a call passes down, through its context, to the calls within it.
type scope struct {
	chain   string // the resource at which the outermost call entered
	origin  string
	inbound bool
	request request.Request
}

// Each Guard has scopes of its own, as one process may hold several.
type scopeKey struct{ *Guard }

var outermost = &scope{request: request.None{}}

func (g *Guard) scopeOf(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{g}).(*scope); ok {
		return s
	}
	return outermost
}

// withArgs adds a call's arguments to the request that it serves.
type withArgs struct {
	request.Request
	args []string
}

func (w *withArgs) Arg(i int) (string, bool) {
	if i < 0 {
		i += len(w.args)
	}
	if i < 0 || i >= len(w.args) {
		return "", false
	}
	return w.args[i], true
}

// Pass is an admitted call.
type Pass struct {
	call    engine.Call
	verdict *engine.Verdict
	request withArgs
	said    *statement // nil unless a limit reads the answer
}

// Only passes that never leave this package are reused.
var passes = sync.Pool{New: func() any { return new(Pass) }}

// Enter asks to begin a call, for adapters to other frameworks; Do is simpler.
// It waits if a rule paces or queues the call. The error is a *Refusal or, if ctx ended
// meanwhile, ctx's. Otherwise the call runs under the returned context, and must
// end with Done.
func (g *Guard) Enter(ctx context.Context, e Entry) (context.Context, *Pass, error) {
	var req request.Request
	if e.Header != nil || e.Peer.IsValid() {
		req = g.metadata(e)
	}
	p := new(Pass)
	ctx, err := g.enter(ctx, p, &engine.Entry{Resource: e.Resource, Cost: e.Cost, Inbound: e.Inbound, Request: req}, e.Args)
	if err != nil {
		return ctx, nil, err
	}
	return ctx, p, nil
}

func (g *Guard) metadata(e Entry) request.Request {
	r := &http.Request{Header: e.Header, Host: e.Header.Get(":authority"), RemoteAddr: e.Peer.String(), URL: &url.URL{Path: e.Resource}}
	return &request.Std{R: r, Proxies: g.proxies}
}

// enter fills in e from the call that it is within, and decides it. The rare
// turns are functions of their own, to keep this one's frame small.
func (g *Guard) enter(ctx context.Context, p *Pass, e *engine.Entry, args []string) (context.Context, error) {
	if !g.hasRules.Load() {
		p.verdict, p.said = &noRules, nil
		return ctx, newRefusal(e.Resource, p.verdict)
	}
	outer := g.scopeOf(ctx)
	e.Chain, e.Origin = outer.chain, outer.origin
	if outer.inbound { // a request counts once, however many layers guard it
		e.Inbound, e.HTTP = false, false
	}
	if e.Request == nil {
		e.Request = outer.request
	}
	if e.Inbound || outer == outermost && g.nested.Load() {
		ctx = g.openScope(ctx, p, e)
	}
	if len(args) > 0 {
		p.request.Request, p.request.args = e.Request, append(p.request.args[:0], args...)
		e.Request = &p.request
	}
	p.verdict = g.engine.Enter(&p.call, e, engine.Now())
	p.said = nil
	if p.verdict.Queued {
		p.call.Await(ctx)
		if ctx.Err() != nil {
			p.Done(Ignored)
			return ctx, ctx.Err()
		}
	}
	switch {
	case p.verdict.Refusal != nil:
		return ctx, newRefusal(e.Resource, p.verdict)
	case p.verdict.Wait > 0:
		if err := p.queue(ctx); err != nil {
			return ctx, err
		}
	}
	if p.call.AwaitsAnswer() {
		ctx = p.listen(ctx)
	}
	return ctx, nil
}

func (g *Guard) openScope(ctx context.Context, p *Pass, e *engine.Entry) context.Context {
	origin := e.Origin
	if e.Inbound { // the engine reads the header for itself, with any repeats
		e.Origin, origin = "", p.call.FirstHeader(e.Request, g.engine.OriginHeader())
	}
	return context.WithValue(ctx, scopeKey{g}, &scope{cmp.Or(e.Chain, e.Resource), origin, e.Inbound, e.Request})
}

func (p *Pass) queue(ctx context.Context) error {
	select {
	case <-time.After(p.verdict.Wait):
		return nil
	case <-ctx.Done():
		p.Done(Ignored)
		return ctx.Err()
	}
}

// Outcome is how a call went, as breakers see it.
type Outcome = engine.Outcome

// The outcomes. Ignored says nothing of the resource's health, as when the
// caller hung up.
const (
	Success = engine.Success
	Failure = engine.Failure
	Ignored = engine.Ignored
)

// OutcomeOf is the outcome of a call that returned err. A cancellation, and a
// refusal further in, are Ignored; a timeout is a Failure.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Success
	}
	if _, refused := errors.AsType[*Refusal](err); refused || errors.Is(err, context.Canceled) {
		return Ignored
	}
	return Failure
}

// Answered settles a stream's latency and outcome early, at its first answer.
// It keeps its place under concurrency limits until Done, but not under adaptive ones.
func (p *Pass) Answered(outcome Outcome) { p.call.Answered(outcome, engine.Now()) }

// Done ends the call. Calling it again does nothing. A Pass is for one goroutine
// at a time.
func (p *Pass) Done(outcome Outcome) {
	if p.call.AwaitsAnswer() {
		p.charge(answerOf(outcome))
	}
	p.call.Finish(outcome, engine.Now())
}
