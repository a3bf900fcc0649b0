package engine

import (
	"math"
	"net/http"
	"reflect"
	"slices"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

type systemState struct {
	lockRank uint64
	shedder  *limit.Shedder
	weights  *weights
	shares   *limit.Shares // under the shedder's lock

	definition *rules.System // as of the last release, and for Apply alone
}

type systemRule struct {
	rule
	*systemState
	bounds limit.Bounds
	fair   *fairRule
}

// admission is a system rule's leave for a call.
type admission struct {
	*systemRule
	limit.Admission // set once the call has passed every rule
}

func (c *compiler) addSystem(s *rules.System, all []*rules.System) {
	if s.Mode == rules.Off {
		return
	}
	identity := c.identities.Of(s.Name)
	state := c.old.systemStates[identity]
	if state == nil {
		state = c.renamedSystem(s, all)
	}
	if state == nil {
		state = &systemState{lockRank: c.newLockRank(), shedder: limit.NewShedder(), shares: new(limit.Shares)}
	}
	state.definition = s
	c.systemStates[identity] = state
	const message = "The service is overloaded. Try again later."
	refusal := newRefusal(s.Name, rules.KindSystem, http.StatusServiceUnavailable, message, rules.Answer{})
	r := &systemRule{rule: c.newRule(s.Mode, refusal), systemState: state, bounds: limit.Bounds{
		CPU: bound(s.MaxCPU), Load: bound(s.MaxLoad), QPS: bound(s.MaxQPS),
		Concurrency: bound(s.MaxConcurrency), Latency: bound(s.MaxLatency),
	}}
	r.fair = c.newFairRule(&r.rule, s.FairBy, &state.weights, 0)
	c.system = append(c.system, r)
}

// renamedSystem takes over the state of a rule that is gone and differs from s only by name, as followRenames does for limits.
func (c *compiler) renamedSystem(s *rules.System, all []*rules.System) *systemState {
	for identity, state := range c.old.systemStates {
		stays := slices.ContainsFunc(all, func(other *rules.System) bool { return c.identities.Of(other.Name) == identity })
		renamed := *state.definition
		renamed.Name = s.Name
		if !stays && reflect.DeepEqual(&renamed, s) {
			delete(c.old.systemStates, identity)
			return state
		}
	}
	return nil
}

func bound[T ~int | ~int64 | ~float64](value *T) float64 {
	if value == nil {
		return math.Inf(1)
	}
	return float64(*value)
}

// askSystem comes last, so that only what all other rules admit counts as demand.
func (c *Call) askSystem(now int64) {
	priority, ofLimits := c.priority(), len(c.fairClaims)
	for _, r := range c.release.system {
		r.shedder.Lock(now) // until the last loop, so that all admit the call or none does
		var wait int64
		if r.fair == nil {
			wait = r.shedder.Offer(&r.bounds, priority)
		} else {
			wait = c.offerFairly(r, priority)
		}
		if wait != 0 {
			c.refuse(&r.rule, wait)
			continue
		}
		c.admit(&r.rule)
		c.admittedBy = append(c.admittedBy, admission{systemRule: r})
	}
	if c.verdict.Refusal == nil {
		for i, r := range c.admittedBy {
			c.admittedBy[i].Admission = r.shedder.Admit(&r.bounds, priority, c.queueTime())
		}
	}
	c.countDemand(ofLimits)
	for _, r := range c.release.system {
		r.shedder.Unlock()
	}
}

// queueTime is the Wait that the verdict will have once the claims are charged.
func (c *Call) queueTime() (wait int64) {
	for i := range c.claims {
		if cl := &c.claims[i]; !cl.shadow {
			wait = max(wait, cl.result.Wait)
		}
	}
	return wait
}

func (c *Call) tellSystem(outcome Outcome, latency, now int64) {
	for _, r := range c.admittedBy {
		r.shedder.Lock(now)
		if outcome == Ignored {
			r.shedder.Abandon(&r.bounds, r.Admission, latency)
		} else {
			r.shedder.Observe(&r.bounds, r.Admission, latency)
		}
		r.shedder.Unlock()
	}
}

func (c *Call) leaveSystem(now int64) {
	for _, r := range c.admittedBy {
		r.shedder.Lock(now)
		r.shedder.Leave()
		r.shedder.Unlock()
	}
}

// priority is the highest among the call's groups that set one.
func (c *Call) priority() limit.Priority {
	priority := limit.Normal
	for i := range c.members {
		in := &c.members[i]
		// A path such as /checkout/..%2Fsearch must not buy a place at the front.
		unearned := in.priority == limit.High && (in.anyCase || c.paths.Climbs)
		if in.isGroup && in.priority != limit.Normal && priority != limit.High && !unearned {
			priority = in.priority
		}
	}
	return priority
}
