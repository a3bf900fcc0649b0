package engine

import "time"

// decide asks the rules on the call's members: access lists, then breakers, limits and system protection.
func (c *Call) decide(now int64) *Verdict {
	if c.release.hasAccess {
		c.checkAccess()
	}
	if c.release.identity != nil {
		now = c.checkKeys(now)
	}
	// Those who are denied get no count in any limit.
	if c.verdict.Refusal != nil {
		return c.conclude(now)
	}
	for i := range c.members {
		switch in := &c.members[i]; {
		case in.descriptor != nil:
			c.gatherDescribed(in, now)
		case len(in.limits) > 0:
			c.tiersCanWait = true
			c.gatherClaims(in, now)
			c.tiersCanWait = false
		}
	}
	if c.ambiguous {
		c.gatherOtherClaims(now)
	}
	if c.release.hasFairBy {
		c.weighClaims(now)
	}
	if len(c.release.breakers) > 0 {
		c.askBreakers(now)
	}
	if c.release.hasAdaptive {
		return c.decideWithPlaces(now)
	}
	now = c.decideClaims(now)
	return c.conclude(now)
}

// hasOneCount reports whether the only rule on the call is a limit that counts all calls together.
func (c *Call) hasOneCount() bool {
	if c.inbound || len(c.members) != 1 {
		return false
	}
	r := c.members[0].resource
	return len(r.limits) == 1 && r.limits[0].hasLanes && len(r.access)+len(r.breakers)+len(r.keyChecks) == 0
}

// decideOneCount is a short cut for a call that passes: with no other rule to agree with, its count needs no claim.
func (c *Call) decideOneCount(now int64) *Verdict {
	r := c.members[0].limits[0].limitRule
	taken := r.table.Shard(notZero).TryTake(c.stripe, notZero, &r.quota, c.cost*r.cost, now)
	if !taken {
		return c.decide(now)
	}
	c.admit(&r.rule)
	return c.conclude(now)
}

// decideClaims checks all the claims and charges all or none, as one step under their locks.
// It returns the time at which it decided, which is later than now if it waited for the ledger.
func (c *Call) decideClaims(now int64) int64 {
	applied, objectors := len(c.applied), len(c.objectors)
	c.arrival = now
	c.sortClaims()
	for {
		c.lockClaims(now)
		c.checkClaims(now)
		if c.engine.sealed.Load() && c.verdict.Refusal == nil {
			c.refuseSealed()
		}
		// The ledger is asked only for a call that nothing else is known to refuse.
		if !c.lacking || c.verdict.Refusal != nil {
			if c.verdict.Refusal == nil && c.inbound && len(c.release.system) > 0 {
				c.askSystem(now)
			}
			c.chargeClaims(now)
			c.unlockClaims()
			return now
		}
		answers, deadline := c.askLedger(now)
		c.unlockClaims()

		c.awaitLedger(answers, time.Duration(deadline-now))
		now = Now()
		// Any count may have changed meanwhile, so forget what the limits said.
		c.applied = c.applied[:applied]
		c.objectors = c.objectors[:objectors]
	}
}

// conclude opens the call if it passes, and counts the verdict.
func (c *Call) conclude(now int64) *Verdict {
	v := &c.verdict
	c.open = v.Refusal == nil
	if !c.open {
		c.tellBreakers(Ignored, 0, now)
	}
	c.began = now + int64(v.Wait)
	if c.ambiguous {
		c.applied = distinct(c.applied)
		c.objectors = distinct(c.objectors)
	}
	c.countDecision()
	return v
}

// admit notes that r lets the call pass.
func (c *Call) admit(r *rule) { c.applied = append(c.applied, r.counter) }

// refuse notes that r holds the call off for wait, or for good if that is zero.
// It reports whether the verdict is now r's: one in shadow only objects, and another may outrank it.
func (c *Call) refuse(r *rule, wait int64) (isRefuser bool) {
	c.applied = append(c.applied, r.counter)
	if r.shadow {
		c.objectors = append(c.objectors, r)
		return false
	}
	retryAfter := time.Duration(wait)
	if !c.outranksRefuser(r, retryAfter) {
		return false
	}
	c.refuser = r
	c.verdict = Verdict{Refusal: r.refusal, RetryAfter: retryAfter}
	return true
}

// refuseWith is refuse for good, with another answer than the rule's usual one.
func (c *Call) refuseWith(r *rule, answer *Refusal) {
	isRefuser := c.refuse(r, 0)
	if isRefuser {
		c.verdict.Refusal = answer
	}
}

// outranksRefuser puts a refusal down to the rule that holds the call off longest, and among equals to the first.
func (c *Call) outranksRefuser(r *rule, retryAfter time.Duration) bool {
	const forGood = 0
	present := c.verdict.RetryAfter
	switch {
	case c.refuser == nil:
		return true
	case retryAfter == present:
		return r.position <= c.refuser.position
	case present == forGood:
		return false
	default:
		return retryAfter == forGood || retryAfter > present
	}
}
