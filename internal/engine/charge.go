package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// This file has the steps of decideClaims, which holds the locks between lockClaims and unlockClaims.

// sortClaims puts the claims in lock order. They are few, and a library sort would cost more than deciding them.
func (c *Call) sortClaims() {
	claims := c.claims
	for i := 1; i < len(claims); i++ {
		for j := i; j > 0 && claims[j-1].order > claims[j].order; j-- {
			claims[j-1], claims[j] = claims[j], claims[j-1]
		}
	}
}

// lockClaims locks the shards of the sorted claims, each once, until unlockClaims.
func (c *Call) lockClaims(now int64) {
	var locked *limit.Shard
	for i := range c.claims {
		cl := &c.claims[i]
		if cl.hasLanes {
			cl.lane = cl.shard.LockShared(c.stripe, cl.quota, cl.n, now)
			continue
		}
		if cl.shard != locked {
			locked = cl.shard
			locked.Lock(now)
		}
		locked.Prefetch(cl.hash)
		if cl.lacksTier {
			cl.readTier()
		}
	}
}

func (c *Call) unlockClaims() {
	var unlocked *limit.Shard
	for i := range c.claims {
		switch cl := &c.claims[i]; {
		case cl.lane != nil:
			cl.lane.Unlock()
		case cl.shard != unlocked:
			unlocked = cl.shard
			unlocked.Unlock()
		}
	}
}

// checkClaims asks each count, and takes nothing. The claims must be locked.
func (c *Call) checkClaims(now int64) {
	c.lacking = false
	c.fairClaims = c.fairClaims[:0]
	for i := range c.claims {
		cl := &c.claims[i]
		if !cl.checks() {
			cl.result = limit.Result{OK: true}
			continue
		}
		if cl.isBanned() {
			c.refuseBanned(cl, now)
			continue
		}
		var result limit.Result
		switch {
		case cl.lane != nil:
			result = cl.lane.Check(cl.n)
		case cl.switched.Load() != nil:
			result = cl.checkBesideLimiter()
		case cl.cluster == nil:
			result = cl.shard.Check(cl.hash, cl.quota, cl.n)
		default:
			result = c.checkShared(cl, now)
		}
		if cl.fair != nil {
			c.checkFairly(cl, &result, now)
		}
		cl.result = result
		if result.OK {
			c.admit(&cl.rule)
			continue
		}
		isRefuser := c.refuse(&cl.rule, result.Wait)
		if isRefuser {
			c.verdict.describe(cl)
		}
	}
}

// chargeClaims charges the counts if the call passes, and completes its verdict. The claims must be locked.
func (c *Call) chargeClaims(now int64) {
	v := &c.verdict
	var tightest *claim
	for i := range c.claims {
		cl := &c.claims[i]
		passes := v.Refusal == nil && cl.result.OK // a rule in shadow is not charged for what it would refuse
		if cl.cluster != nil {
			c.chargeShared(cl, passes && cl.charges(), now)
		}
		if !passes {
			if cl.counting != nil {
				c.noteCharge(cl, false, now)
			}
			continue
		}
		if cl.result.Wait != 0 {
			cl.turn = cl.shard.Now() + cl.result.Wait
		}
		if cl.lane != nil {
			cl.lane.Take(now)
		} else if cl.charges() && cl.cluster == nil {
			cl.shard.Take(cl.hash, cl.quota, cl.n)
			if cl.hasLanes {
				cl.shard.OfferLanes(c.stripe, cl.hash, cl.quota, cl.n)
			}
			if cl.warmth != nil {
				cl.warmth.Admit(&cl.limitRule.quota, cl.n)
			}
		}
		if cl.counting != nil && cl.charges() {
			c.noteCharge(cl, true, now)
		}
		if cl.checks() && !cl.shadow {
			v.Wait = max(v.Wait, time.Duration(cl.result.Wait))
			if tightest == nil || cl.result.Remaining < tightest.result.Remaining {
				tightest = cl
			}
		}
	}
	if tightest != nil {
		v.describe(tightest)
	}
	if len(c.fairClaims) > 0 {
		c.countDemand(0)
	}
}

// describe gives the verdict the figures of one claim.
func (v *Verdict) describe(cl *claim) {
	v.Limited = true
	v.Limit = int64(cl.quota.Capacity())
	v.Remaining = int64(cl.result.Remaining)
	v.Reset = time.Duration(cl.result.Reset)
}

// wasCharged is for the claims of a call that passed.
func (cl *claim) wasCharged() bool { return cl.result.OK && cl.charges() }

// freeClaims frees the call's concurrency and, if it left while queueing, its turns.
func (c *Call) freeClaims(left bool, now int64) {
	for i := range c.claims {
		cl := &c.claims[i]
		leftQueue := left && cl.result.Wait != 0
		if (cl.inFlight || leftQueue) && cl.wasCharged() {
			cl.free(now)
		}
	}
}

func (cl *claim) free(now int64) {
	cl.shard.Lock(now)
	defer cl.shard.Unlock()
	switch {
	case cl.inFlight:
		cl.shard.Release(cl.hash, cl.n)
		cl.tellLimiter(now)
	case cl.cluster == nil:
		cl.shard.Vacate(cl.hash, cl.quota, cl.n, cl.turn)
	case cl.paid != fromLease:
		cl.shard.Vacate(cl.hash, &cl.share, cl.n, cl.turn)
	case cl.turn > now:
		cl.lease.Vacate(cl.n, cl.turn)
	}
}
