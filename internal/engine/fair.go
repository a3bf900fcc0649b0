package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file shares out the totals of limits and system rules that have fairBy.

// maxTotalsPerShard bounds the memory of a limit that has a total for each resource or origin, which callers can make up.
const maxTotalsPerShard = 32

// fairTotals has the line for each total of one limit, under the lock of that total's shard.
type fairTotals [limit.Shards][]fairTotal

type fairTotal struct {
	hash   uint64
	usedAt int64
	shares *limit.Shares
}

// of returns a total's line. With no room for another, it takes over the one that has been unused longest.
func (f *fairTotals) of(hash uint64, now int64) *limit.Shares {
	totals := &f[limit.ShardIndex(hash)]
	var stalest *fairTotal
	for i := range *totals {
		t := &(*totals)[i]
		if t.hash == hash {
			t.usedAt = now
			return t.shares
		}
		if stalest == nil || t.usedAt < stalest.usedAt {
			stalest = t
		}
	}
	if len(*totals) < maxTotalsPerShard {
		shares := new(limit.Shares)
		*totals = append(*totals, fairTotal{hash, now, shares})
		return shares
	}
	stalest.hash, stalest.usedAt = hash, now
	*stalest.shares = limit.Shares{}
	return stalest.shares
}

// fairLimit is the part of a limit with fairBy.
type fairLimit struct {
	*fairRule
	totals *fairTotals
	memory time.Duration
}

// fairClaim is a call's place in the line for one total.
type fairClaim struct {
	shares *limit.Shares
	at     limit.Standing
	n      float64
	fits   bool
}

// makeFair comes after the limit's quota is set.
func (c *compiler) makeFair(r *limitRule, l *rules.Limit) {
	memory := r.quota.Memory()
	byKeys := c.newFairRule(&r.rule, l.FairBy, &r.weights, memory)
	if byKeys == nil {
		return
	}
	if r.totals == nil {
		r.totals = new(fairTotals)
	}
	r.fair = &fairLimit{byKeys, r.totals, memory}
}

// weighClaims weighs the call for each rule that will need it, before any lock is taken.
func (c *Call) weighClaims(now int64) {
	for i := range c.claims {
		if cl := &c.claims[i]; cl.fair != nil {
			c.weigh(cl.fair.fairRule, c.memberUnder(cl.limitRule), cl.n, now)
		}
	}
	if !c.inbound {
		return
	}
	for _, r := range c.release.system {
		if r.fair != nil {
			c.weigh(r.fair, &c.members[0], 1, now)
		}
	}
}

// checkFairly turns the total's answer into a refusal if the call must leave the room to others. The claim must be locked.
func (c *Call) checkFairly(cl *claim, result *limit.Result, now int64) {
	// A token server is not told who calls. A claim that lacks permits is checked again.
	if c.keyIsGiven || (cl.cluster != nil && cl.lacks > 0) || cl.quota.Never(cl.n) {
		return
	}
	f := c.addFairClaim(cl.fair.totals.of(cl.hash, now), cl.n)
	f.shares.Stand(&f.at, c.priority(), &c.weighingOf(&cl.rule).weight, cl.fair.memory, now)
	if !result.OK {
		f.shares.RanOut()
		return
	}
	var room limit.Room
	switch {
	case cl.cluster == nil:
		room.Measure(cl.quota, result)
	case cl.paid == fromLease:
		room.Measure(cl.quota, result)
		room.Among(c.engine.peerCount(now))
	default:
		room.Measure(&cl.share, result)
	}
	if f.shares.Yields(&f.at, &room) {
		*result = limit.Result{Wait: cl.quota.YieldFor(), Reset: result.Reset}
		if cl.cluster != nil {
			cl.yielded = true
		}
		return
	}
	f.fits = true
}

// offerFairly is Shedder.Offer for a rule with fairBy. The shedder must be locked.
func (c *Call) offerFairly(r *systemRule, priority limit.Priority) (wait int64) {
	f := c.addFairClaim(r.shares, 1)
	wait = r.shedder.OfferFairly(&r.bounds, priority, r.shares, &f.at, &c.weighingOf(&r.rule).weight)
	f.fits = wait == 0
	return wait
}

func (c *Call) addFairClaim(shares *limit.Shares, n float64) *fairClaim {
	c.fairClaims = append(c.fairClaims, fairClaim{})
	f := &c.fairClaims[len(c.fairClaims)-1]
	f.shares, f.n = shares, n
	return f
}

// countDemand tells the lines from that place on what became of the call, under the locks of their totals.
// A call that another rule refuses is no demand: no room need be kept for it.
func (c *Call) countDemand(from int) {
	for i := from; i < len(c.fairClaims); i++ {
		f := &c.fairClaims[i]
		if c.refuser == nil || (!f.fits && !c.isRefusedOutright()) {
			f.shares.Count(&f.at, f.n, f.fits)
		}
	}
	c.fairClaims = c.fairClaims[:from]
}

// isRefusedOutright reports whether a rule without fairBy refuses the call.
func (c *Call) isRefusedOutright() bool {
	for i := range c.claims {
		if cl := &c.claims[i]; !cl.result.OK && !cl.shadow && cl.fair == nil {
			return true
		}
	}
	return c.weighingOf(c.refuser) == nil
}
