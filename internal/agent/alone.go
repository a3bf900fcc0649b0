package agent

import (
	"slices"
	"strings"
	"sync"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	perhapsAlone    = "There is no Redis, and no console to say whether there are other instances. This one allows the whole limit by itself."
	aloneOnFallback = "This instance is on fallback rules with no console and no Redis. " +
		"It knows nothing of what others have counted or banned, and allows the whole limit by itself."
	uncountedByNacos = "There is no console and no Redis, and Nacos does not count this instance, so the total may be exceeded. " +
		"It splits the limit by the last known number of instances. The cause: "
	quotaOnNacos = "There is no console and no Redis, so this instance keeps to an even share of the quota, and knows nothing of what others have spent. " +
		"It refuses a quota of less than a call for each instance."
	newOnNacos  = "There is no console and no Redis, so this new instance does not know what the others have spent in the present window."
	bansOnNacos = "There is no console and no Redis, so a ban holds only on the instance that began it. " +
		"Under scope cluster, each instance gives a key only its share of the tries."
)

// tellIfAlone has an instance that nothing can tell of others say so once, at its first cluster limit.
func (a *Agent) tellIfAlone() {
	if a.cfg.Console != "" || a.cfg.Nacos != nil || a.cfg.RedisInUse != nil {
		return
	}
	tell := sync.OnceFunc(func() {
		a.log.Info("this instance counts alone, with no console, Redis or Nacos: any other would allow the whole of each cluster limit again")
	})
	a.beforeClusterLimits(func(*rules.Set) { tell() })
}

// ruleStates adds to the engine's what only the agent knows: that there may be other instances, which it cannot share a limit with.
func (a *Agent) ruleStates(now state) []wire.RuleState {
	states := a.cfg.Engine.States(engine.Now())
	if a.cfg.RedisInUse != nil || a.Connected() || now.live == nil {
		return states
	}
	unshared := map[string]string{}
	for _, l := range now.live.rules.Limits {
		if why := a.whyUnshared(l, now); why != "" {
			unshared[l.Name] = why
		}
	}
	states = slices.DeleteFunc(states, func(s wire.RuleState) bool { return s.State == wire.StateSplit && unshared[s.Rule] != "" })
	isCounted := a.cfg.Nacos != nil && now.uncounted == ""
	for i, s := range states {
		if s.State == wire.StateDegraded {
			delete(unshared, s.Rule)
		}
		if s.Detail == engine.OnlyInstance && !isCounted {
			states[i].Detail = perhapsAlone
		}
	}
	for rule, why := range unshared {
		states = append(states, wire.RuleState{Rule: rule, State: wire.StateDegraded, Detail: why})
	}
	slices.SortStableFunc(states, func(a, b wire.RuleState) int { return strings.Compare(a.Rule, b.Rule) })
	return states
}

// whyUnshared is empty unless an instance with no Redis is likely one of several, and l does not hold across them.
func (a *Agent) whyUnshared(l *rules.Limit, now state) string {
	isCluster, bans := l.Scope == rules.Cluster, l.BanFor != 0
	switch {
	case l.Mode == rules.Off || (!isCluster && !bans):
		return ""
	case a.cfg.Nacos == nil && now.onFallback():
		return aloneOnFallback
	case !a.hasOnlyNacos(now):
		return ""
	case isCluster && now.uncounted != "":
		return uncountedByNacos + now.uncounted
	case l.IsQuota():
		return quotaOnNacos
	case bans:
		return bansOnNacos
	case isCluster && a.bringsFreshShare(l):
		return newOnNacos
	}
	return ""
}

// hasOnlyNacos is true too for an instance whose console has been away since it started.
func (a *Agent) hasOnlyNacos(now state) bool {
	consoleIsAway := now.onFallback() || now.problems[problemUplink] != ""
	return a.cfg.Nacos != nil && (a.cfg.Console == "" || (consoleIsAway && !a.metConsole.Load()))
}
