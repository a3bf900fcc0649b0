package agent

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// peersPatience is how long cluster limits wait for the first count: from the start, and again from
// a release in Nacos, which may have been slow with both.
const peersPatience = 2500 * time.Millisecond

// peersService is the service in Nacos that lists app's instances. With a rule file, an app can have any name.
func peersService(app string) string { return url.QueryEscape(app) + "-sluice-peers" }

// countsInNacos is false with Redis, which holds the totals and counts the instances itself.
func (c *Config) countsInNacos() bool { return c.Nacos != nil && c.RedisInUse == nil }

// joinPeers has the instance count the app's others in Nacos, and be counted, for as long as it may serve. It does so
// whatever the rules, so that a cluster limit in a later release is split from its first request.
// It comes after the saved count, and before any rules.
func (a *Agent) joinPeers() error {
	if !a.cfg.countsInNacos() {
		return nil
	}
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	a.renewPeersPatience()
	a.beforeClusterLimits(func(*rules.Set) {
		select {
		case <-settled:
		case <-time.After(time.Until(*a.peersDeadline.Load())):
		}
	})

	a.update(func(s *state) { s.uncounted = "no answer yet" })
	label := strings.TrimSpace(a.hello.Host + " " + a.cfg.Address)
	return a.cfg.Nacos.Join(peersService(a.cfg.App), label, a.cfg.Console == "", func(members, apart int, err error) {
		a.notePeers(members, apart, err)
		settle()
	})
}

func (a *Agent) renewPeersPatience() { a.peersDeadline.Store(new(time.Now().Add(peersPatience))) }

func (a *Agent) notePeers(members, apart int, err error) {
	a.cfg.Engine.SetListedPeers(members, apart, engine.Now())
	uncounted := ""
	if err != nil {
		uncounted = err.Error()
	}
	if a.state().uncounted != uncounted {
		a.update(func(s *state) { s.uncounted = uncounted })
	}
	switch {
	case err == nil:
		a.noteCounted(members)
		a.setProblem(problemPeers, nil)
	case members > 0 && hasClusterLimit(a.Rules()): // an outage is in the log already
		a.setProblem(problemPeers, fmt.Errorf("only a console can count this instance for cluster limits, as Nacos does not: %w", err))
	}
}

// beforeClusterLimits has prepare called before each set with a cluster limit goes into force.
func (a *Agent) beforeClusterLimits(prepare func(*rules.Set)) {
	enforce := a.cfg.Enforce
	a.cfg.Enforce = func(set *rules.Set) error {
		if hasClusterLimit(set) {
			prepare(set)
		}
		return enforce(set)
	}
}

func hasClusterLimit(set *rules.Set) bool { return slices.ContainsFunc(set.Limits, isClusterLimit) }

func isClusterLimit(l *rules.Limit) bool { return l.Scope == rules.Cluster && l.Mode != rules.Off }
