// Package guard enforces an app's Sluice rules inside a Go service: on the
// requests that it serves, the ones that it sends, and any other call.
//
// Every decision is made in the process, so no call waits on the console. The
// price is that a service with no rules yet, from its console or its snapshot,
// cannot tell who may call it. It refuses every call until they come, unless it
// has a FallbackRuleFile; Ready says so, for a readiness probe.
//
// gRPC, Nacos, Redis and Prometheus are in packages below this one, so that a
// service links only those that it asks for.
package guard

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// firstRulesWithin is how long New waits for rules when there is no snapshot.
const firstRulesWithin = 3 * time.Second

// Config names the service's app, and says where its rules come from.
type Config struct {
	// App is the rule set to enforce, and the origin that the service gives when
	// it calls others.
	App string
	// Console is the console's URL, and Token the one that it issued for App.
	Console, Token string
	// Trust is the console's signing key. If empty, it is learnt from the console.
	Trust string
	// RuleFile is watched and enforced in place of the console's releases.
	RuleFile string
	// FallbackRuleFile is enforced while there is no snapshot and no release has arrived.
	// Without it every call is refused meanwhile. A file that holds {} refuses none.
	FallbackRuleFile string
	// DataDir keeps the last release, what limits have counted, and the instance's name.
	// Instances may share one. The default is in the user's cache folder, but a service
	// with a RuleFile and neither Console nor Address has none.
	DataDir string
	// Address is the host:port that the service listens on, for the console to show.
	Address string
	// Labels, such as {"zone": "a"}, are what a canary can choose the instance by.
	Labels map[string]string
	// TrustedProxies are the addresses or CIDRs whose X-Forwarded-For is believed.
	TrustedProxies []string
	// JWTSecret verifies tokens that are signed with a shared secret, for keys such as jwt:sub.
	JWTSecret string
	// Log is slog.Default() if nil.
	Log *slog.Logger
}

// FromEnv returns app's Config from the variables that the gateway reads too:
// SLUICE_CONSOLE, SLUICE_TOKEN, SLUICE_TRUST, SLUICE_RULES, SLUICE_FALLBACK_RULES,
// SLUICE_JWT_SECRET, SLUICE_DATA, SLUICE_LABEL and SLUICE_TRUSTED_PROXIES.
func FromEnv(app string) Config {
	return Config{
		App:              app,
		Console:          os.Getenv("SLUICE_CONSOLE"),
		Token:            os.Getenv("SLUICE_TOKEN"),
		Trust:            os.Getenv("SLUICE_TRUST"),
		RuleFile:         os.Getenv("SLUICE_RULES"),
		FallbackRuleFile: os.Getenv("SLUICE_FALLBACK_RULES"),
		DataDir:          os.Getenv("SLUICE_DATA"),
		Labels:           wire.SplitLabels(os.Getenv("SLUICE_LABEL")),
		JWTSecret:        os.Getenv("SLUICE_JWT_SECRET"),
		TrustedProxies:   strings.Fields(strings.ReplaceAll(os.Getenv("SLUICE_TRUSTED_PROXIES"), ",", " ")),
	}
}

// Extension is an optional part of a Guard, made by a package below this one.
type Extension = agent.Extension

// Guard is one instance of an app. It is safe for concurrent use.
type Guard struct {
	app     string
	engine  *engine.Engine
	proxies request.Proxies
	agent   *agent.Agent
	// nested says that a rule needs to know where a call was entered from.
	nested atomic.Bool
	// hasRules says that the rules are known, even if there are none.
	hasRules atomic.Bool
}

// New starts an instance. With no snapshot to start from it waits up to three
// seconds for its rules; a console that is away for longer is no error, but
// calls are refused until it is back. Cluster limits can take some seconds more.
func New(cfg Config, extensions ...Extension) (*Guard, error) {
	proxies, err := request.ParseProxies(cfg.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("guard: %w", err)
	}
	g := &Guard{app: cfg.App, engine: engine.New(), proxies: proxies}
	log := cmp.Or(cfg.Log, slog.Default())
	g.agent, err = agent.Start(agent.Config{
		App: cfg.App, Kind: agent.Service, Address: cfg.Address, Labels: maps.Clone(cfg.Labels),
		Console: cfg.Console, Token: cfg.Token, Trust: cfg.Trust, RuleFile: cfg.RuleFile, DataDir: cfg.DataDir,
		FallbackFile: cfg.FallbackRuleFile, Engine: g.engine, Enforce: g.enforce, JWTSecret: cfg.JWTSecret, Log: log,
	}, extensions...)
	if err != nil {
		return nil, fmt.Errorf("guard: %w", err)
	}
	g.awaitRules(log)
	if cfg.RuleFile == "" && cfg.FallbackRuleFile == "" && g.hasRules.Load() {
		log.Warn("with no FallbackRuleFile, a new instance refuses every call while no release can reach it", "app", cfg.App)
	}
	return g, nil
}

func (g *Guard) awaitRules(log *slog.Logger) {
	select {
	case <-g.agent.Loaded():
		return
	case <-time.After(firstRulesWithin):
	}
	g.agent.AwaitApplying() // rules may have come, and be waiting for the other instances
	select {
	case <-g.agent.Loaded():
		return
	default:
	}
	switch {
	case !g.hasRules.Load():
		log.Error("every call is refused until rules arrive; a FallbackRuleFile would stand in for them", "why", g.Ready())
	case g.agent.Rules().UsesTierTable():
		log.Warn("every key gets the plain threshold until the tier table arrives")
	default:
		log.Warn("the app has no release yet, so nothing is refused", "app", g.app)
	}
}

func (g *Guard) enforce(set *rules.Set) error {
	if err := g.engine.Apply(set); err != nil {
		return err
	}
	g.nested.Store(slices.ContainsFunc(set.Limits, func(l *rules.Limit) bool { return l.Chain != "" }))
	g.hasRules.Store(true)
	return nil
}

// Origin is the header by which this service names itself to those it calls.
func (g *Guard) Origin() (header, app string) { return g.engine.OriginHeader(), g.app }

// Ready returns nil while rules are in force and Drain has not been called, or
// else why not.
func (g *Guard) Ready() error { return g.agent.Ready() }

// Drain begins a clean stop: Ready fails and a registration in Nacos is
// withdrawn, while the rules stay in force for the requests that still arrive.
func (g *Guard) Drain() { g.agent.Drain() }

// Close saves what limits have counted, and sends the last counts to the console,
// waiting a few seconds at most. Call it after the last request has ended.
func (g *Guard) Close() { g.agent.Close() }
