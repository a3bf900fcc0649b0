package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var breakerStates = map[limit.BreakerState]string{limit.Open: wire.StateOpen, limit.HalfOpen: wire.StateHalfOpen}

// States lists the rules that are not in their ordinary state, by name. The list
// stays equal for as long as no state changes.
func (e *Engine) States(now int64) []wire.RuleState {
	rel := e.current.Load()
	states := append(rel.tokenStates(), rel.bodyStates()...)
	for _, r := range rel.limits {
		if state, detail := e.stateOfLimit(r, now); state != "" {
			states = append(states, wire.RuleState{Rule: r.name, State: state, Detail: detail})
		}
	}
	for _, r := range rel.breakers {
		for resource, breaker := range r.byResource.Range {
			if state := breaker.(*limit.Breaker).State(&r.trip, now); state != limit.Closed {
				states = append(states, wire.RuleState{Rule: r.name, Resource: resource.(string), State: breakerStates[state]})
			}
		}
	}
	for _, r := range rel.system {
		r.shedder.Lock(now)
		if r.shedder.Shedding() {
			states = append(states, wire.RuleState{Rule: r.name, State: wire.StateShedding})
		}
		r.shedder.Unlock()
	}
	slices.SortStableFunc(states, func(a, b wire.RuleState) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Resource, b.Resource))
	})
	// A rule has one state: that its tokens are not verified comes before how it counts.
	return slices.CompactFunc(states, func(a, b wire.RuleState) bool { return a.Rule == b.Rule && a.Resource == b.Resource })
}

var outageDetails = map[rules.Outage]string{
	rules.OutageShare:  "Redis is away or slow, so each instance keeps to its recent share of the limit.",
	rules.OutageOpen:   "Redis is away or slow, and the rule lets everything pass meanwhile.",
	rules.OutageClosed: "Redis is away or slow, and the rule refuses everything meanwhile.",
}

// aloneShows is how long a limit shows as degraded after a decision without the ledger, so that a report is sure to catch it.
const aloneShows = int64(2 * time.Second)

// OnlyInstance is the detail of a cluster limit on an instance that knows of no other.
const OnlyInstance = "There is no Redis. This is the only instance, so it enforces the whole limit exactly."

func (e *Engine) stateOfLimit(r *limitRule, now int64) (state, detail string) {
	ledger := e.ledger.Load()
	leased := r.cluster != nil && ledger != nil
	switch {
	case e.tierTrouble(r) != "":
		return wire.StateDegraded, e.tierTrouble(r)
	case r.counting != nil && r.counting.ban != nil && r.counting.ban.table.isFull():
		return wire.StateDegraded, "There are too many bans to begin another, so further keys are only held to the threshold."
	case leased && ledger.isAway() && r.cluster.follows && r.cluster.pool.hasLedgerElsewhere(now+e.usage.ahead.Load()):
		return wire.StateDegraded, "This instance has lost Redis and others have not, so it refuses a small quota and keys that are running out."
	case leased && (ledger.isAway() || now-r.cluster.aloneAt.Load() < aloneShows):
		return wire.StateDegraded, outageDetails[r.cluster.outage]
	case leased && ledger.onProbation(r.quota.Span(), now):
		return wire.StateDegraded, "Redis is back but missed some traffic, so each instance still keeps to its share for a few seconds."
	case r.cluster != nil && r.cluster.pool != nil && now-r.cluster.pool.crowdedAt.Load() < aloneShows:
		return wire.StateDegraded, "There are too many keys, so the console does not hold the usage of further ones."
	case leased:
		return "", ""
	case r.cluster != nil && r.cluster.pool != nil && now-r.cluster.pool.unheardAt.Load() < aloneShows:
		return wire.StateDegraded, "There is no Redis, and the console is away or slow, so the instances cannot agree on a key's last requests."
	case r.cluster != nil && e.permitsLeftApart(r, &r.quota, now) > 0:
		return wire.StateDegraded, "Some instances have only Nacos. They report no usage, so their shares of the quota are left to them."
	case r.cluster != nil && r.cluster.follows && e.peerCount(now) == 1:
		return wire.StateSplit, OnlyInstance
	case r.cluster != nil && r.cluster.follows && r.alwaysBids(&r.quota, e.bidders(now)):
		return wire.StateSplit, "There is no Redis, so each request waits a moment for the console, which keeps the limit exact."
	case r.cluster != nil && r.cluster.follows:
		return wire.StateSplit, "There is no Redis, so the instances share this quota through the console, a second or two late."
	case r.table.Crowded(now):
		return wire.StateDegraded, "There are too many keys to count in full, so those that have spent least may be forgotten."
	case r.cluster == nil:
		return "", ""
	case e.peerCount(r.quota.Horizon(now)) == 1:
		return wire.StateSplit, OnlyInstance
	case e.peerCount(now) == 1:
		return wire.StateSplit, "There is no Redis. This is now the only instance, but what the others spent still counts."
	default:
		return wire.StateSplit, "There is no Redis, so the instances split the limit evenly."
	}
}
