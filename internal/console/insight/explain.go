package insight

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/token"
)

// Explain says what a request would meet in a draft or, if that is nil, in the live release and on its canary.
func (s *Service) Explain(ctx context.Context, actor record.Actor, name string, p record.Probe, draft *rules.Set) (record.Explanation, error) {
	app, live, err := s.liveApp(ctx, actor, name)
	if err != nil {
		return record.Explanation{}, err
	}
	explain := func(set *rules.Set, with *explainer) (record.Explanation, error) {
		x, err := s.explainIn(ctx, app, set, with, p)
		x.Draft = draft != nil
		if err != nil || x.Draft {
			return x, err
		}
		x.Version = live.Version
		err = s.markKnownRefusals(ctx, app, live, &x)
		return x, err
	}
	x, err := explain(cmp.Or(draft, live.Set), &s.explainer)
	if err != nil || x.Draft {
		return x, err
	}
	plan, tried, err := s.control.LiveCanary(ctx, app, live)
	if plan == 0 {
		return x, err
	}
	x.Canary = plan
	onCanary, err := explain(tried, new(explainer)) // the stable rules stay compiled
	if err == nil && !meetAlike(x, onCanary) {
		x.OnCanary = &onCanary
	}
	return x, err
}

func (s *Service) explainIn(ctx context.Context, app record.App, set *rules.Set, with *explainer, p record.Probe) (record.Explanation, error) {
	x := record.Explanation{Set: set}
	entry, err := entryOf(p)
	if err != nil {
		return x, err
	}
	e, err := with.compiled(set)
	if err != nil {
		return x, err
	}
	if !entry.Inbound { // as the request that it serves would say
		entry.Origin = new(engine.Call).FirstHeader(entry.Request, e.OriginHeader())
	}
	x.Explanation, err = s.explainWithTiers(ctx, app, e, entry)
	if err != nil {
		return x, err
	}
	x.Unverified = meetsToken(x)
	x.Unrouted = p.Resource == "" && x.Route == "" && !x.Malformed
	return x, nil
}

// meetAlike reports whether a request meets the same rules in two sets, and to the same effect.
func meetAlike(a, b record.Explanation) bool {
	met := append([]string{a.Route}, a.Groups...)
	for _, m := range a.Rules {
		met = append(met, m.Rule)
	}
	differs := func(name string) bool { return name != "" && !rules.Equal(a.Set.Find(name), b.Set.Find(name)) }
	return reflect.DeepEqual(a.Explanation, b.Explanation) && !slices.ContainsFunc(met, differs)
}

// explainer keeps the last rule set compiled, as someone tries one request after another.
type explainer struct {
	mu     sync.Mutex
	set    *rules.Set
	engine *engine.Engine
	uses   int

	lendingTiers sync.Mutex // held while an engine has one app's tier table
}

func (x *explainer) compiled(set *rules.Set) (*engine.Engine, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	// An engine tells only so many names from code apart.
	if x.uses++; x.set != set || x.uses >= engine.MaxResources {
		fresh := engine.New()
		fresh.UseTokens(token.Trusting()) // the console has no secret, and fetches nothing that a rule file names
		if err := fresh.Apply(set); err != nil {
			return nil, err
		}
		x.set, x.engine, x.uses = set, fresh, 0
	}
	return x.engine, nil
}

type probeRequest struct {
	request.Std
	atGateway bool
	path      string
	client    netip.Addr
	args      []string
	body      string
}

func (r *probeRequest) Path() string       { return r.path }
func (r *probeRequest) Client() netip.Addr { return r.client }

// HeaderValues allows, at a gateway, for the upstreams that read a name in other ways.
func (r *probeRequest) HeaderValues(wanted string, to *request.Values) {
	r.Std.HeaderValues(wanted, to)
	for name, values := range r.R.Header {
		if r.atGateway && name != wanted {
			for _, value := range values {
				to.AddField(name, value, wanted)
			}
		}
	}
}

func (r *probeRequest) Arg(i int) (string, bool) {
	if i < 0 {
		i += len(r.args)
	}
	if i < 0 || i >= len(r.args) {
		return "", false
	}
	return r.args[i], true
}

func entryOf(p record.Probe) (engine.Entry, error) {
	r := &http.Request{Method: strings.ToUpper(cmp.Or(strings.TrimSpace(p.Method), http.MethodGet)), URL: new(url.URL), Header: http.Header{}}
	req := &probeRequest{Std: request.Std{R: r}, atGateway: p.Resource == "", args: p.Args}
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return engine.Entry{}, fault.Field("method", "%q is not an HTTP method", p.Method)
	}
	// The path stays as it was typed, for the engine to judge as it would at a gateway.
	target, _, _ := strings.Cut(strings.TrimSpace(p.URL), "#")
	target, r.URL.RawQuery, _ = strings.Cut(target, "?")
	if scheme, rest, absolute := strings.Cut(target, "://"); absolute && !strings.Contains(scheme, "/") {
		r.Host, target, _ = strings.Cut(rest, "/")
		target = "/" + target
	}
	if req.path = target; !strings.HasPrefix(target, "/") && (target != "" || p.Resource == "") {
		return engine.Entry{}, fault.Field("url", "give a path such as /api/order/1, or a whole URL")
	}
	for name, value := range p.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return engine.Entry{}, fault.Field("headers", "%q is not a header's name; write each header as Name: value", name)
		}
		for line := range strings.SplitSeq(strings.TrimSpace(value), "\n") {
			r.Header.Add(name, strings.TrimSpace(line))
		}
	}
	req.setBody(p.Body)
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	if client := strings.TrimSpace(p.Client); client != "" {
		var err error
		if req.client, err = netip.ParseAddr(client); err != nil {
			return engine.Entry{}, fault.Field("client", "%q is not an IP address", client)
		}
	}
	return engine.Entry{Resource: p.Resource, Chain: cmp.Or(p.Chain, p.Resource), Inbound: target != "", HTTP: target != "", Request: req}, nil
}
