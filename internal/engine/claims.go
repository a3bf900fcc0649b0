package engine

import (
	"net/netip"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// notZero is a bit that is set in every hash that goes to a table.
const notZero = 1 << 8

// claim is what a call asks of one count of one limit.
type claim struct {
	limitUse
	hash     uint64
	order    uint64 // in which locks are taken
	quota    *limit.Quota
	n        float64
	shard    *limit.Shard
	result   limit.Result
	turn     int64 // when a leaky bucket lets the call go
	*sharing       // set only for a cluster limit
}

// gatherClaims works out which counts the call touches, and takes no lock for it.
func (c *Call) gatherClaims(in *member, now int64) {
	// Each claim is filled in where it lies: copying one costs as much as deciding it.
	at := len(c.claims)
	claims := slices.Grow(c.claims, len(in.limits))[:at+len(in.limits)]
	for _, use := range in.limits {
		cl, r, hash := &claims[at], use.limitRule, uint64(0)
		cl.limitUse, cl.quota, cl.n = use, &r.quota, c.cost*r.cost
		if r.plain {
			hash = c.plainHash(r, in)
		}
		if hash == 0 {
			if cl.hash = 0; !c.refine(cl, in, now) {
				continue
			}
			hash = cl.hash
		}
		cl.hash, cl.shard = hash|notZero, r.table.Shard(hash)
		cl.order = r.lockRank*limit.Shards + limit.ShardIndex(hash)
		at++
	}
	c.claims = claims[:at]
}

// refine completes a claim on a limit that is not plain, and reports whether the limit applies.
func (c *Call) refine(cl *claim, in *member, now int64) bool {
	if cl.role&checks == 0 {
		cl.n = c.cost
	} else if !c.asked && !c.applies(cl.limitRule, in) || !c.identify(cl, in) {
		return false
	}
	if cl.warmth != nil {
		c.scaled = append(c.scaled, cl.quota.Scaled(cl.warmth.Fraction(cl.warmUp, now), cl.n))
		cl.quota = &c.scaled[len(c.scaled)-1]
	}
	if cl.cluster != nil {
		c.sharings = append(c.sharings, sharing{in: in, given: c.given})
		cl.sharing = &c.sharings[len(c.sharings)-1]
	}
	return true
}

// plainHash is a short cut through identify. It gives zero if the key is missing.
func (c *Call) plainHash(r *limitRule, in *member) uint64 {
	k := r.key
	if len(k) == 0 {
		return notZero
	}
	if k[0].source == fromIP {
		if client := c.client(); client.IsValid() {
			return r.hasher.client(client)
		}
	} else if value := k[0].value(c, in); value != "" {
		return r.hasher.text(c.canonical(k, value))
	}
	return 0
}

func (c *Call) applies(r *limitRule, in *member) bool {
	switch {
	case r.chain != "" && r.chain != c.chain:
		return false
	case r.origin == "":
		return true
	case r.origin == rules.OriginOther:
		return c.origin() != "" && !in.origins[c.origin()]
	default:
		return r.origin == c.origin()
	}
}

// identify picks the claim's count and quota, and reports whether the limit has one for the call.
func (c *Call) identify(cl *claim, in *member) bool {
	r := cl.limitRule
	switch {
	case len(r.key) == 0:
	case r.key.isOnly(fromIP) && c.keyClient().IsValid():
		if !cl.identifyClient(c, c.keyClient()) {
			return false
		}
	default:
		if value := c.keyValue(r.key, in); value == "" {
			if !c.identifyKeyless(cl, in) {
				return false
			}
		} else if !cl.identifyValue(value, c.canonical(r.key, value)) {
			return false
		}
	}
	if r.perMatch {
		cl.hash = r.hasher.mix(cl.hash, r.hasher.text(in.id))
	}
	if r.origin == rules.OriginOther && r.role&charges != 0 {
		cl.hash = r.hasher.mix(cl.hash, r.hasher.text(c.origin()))
	}
	return true
}

// keyValue is the value of k: what Ask was given, or else what the request holds.
func (c *Call) keyValue(k key, in *member) string {
	switch {
	case !c.asked || len(k) == 0:
		return k.value(c, in)
	case k.isOnly(fromIP) && c.keyClient().IsValid():
		return string(appendClient(nil, c.keyClient()))
	default:
		return c.given
	}
}

func (c *Call) keyClient() netip.Addr {
	if c.asked {
		return request.ParseAddr(c.given)
	}
	return c.client()
}

func (cl *claim) identifyValue(value, canonical string) bool {
	if cl.keyFilter != nil && !cl.keyFilter.passesKey(cl.key, value, canonical) {
		return false
	}
	cl.hash = cl.hasher.text(canonical)
	if cl.exceptions != nil {
		if e, ok := cl.exceptions.findSpelling(value, canonical); ok {
			cl.quota = &e.quota
		}
	}
	return true
}

func (cl *claim) identifyClient(c *Call, client netip.Addr) bool {
	if cl.keyFilter != nil {
		if c.keyText = client.AppendTo(c.keyText[:0]); !cl.keyFilter.passes(request.View(c.keyText)) {
			return false
		}
	}
	cl.hash = cl.hasher.client(client)
	if cl.exceptions != nil {
		if e, ok := cl.exceptions.findAddr(client); ok {
			if cl.quota = &e.quota; e.host {
				cl.hash = cl.hasher.mix(cl.hash, 1)
			}
		}
	}
	return true
}

func (c *Call) identifyKeyless(cl *claim, in *member) bool {
	if c.cannotCarry(cl.key, in) {
		return false
	}
	switch cl.missing {
	case rules.MissingSkip:
		return false
	case rules.MissingReject:
		if c.note(&cl.rule, false, 0) {
			c.verdict.Refusal = cl.keyless
		}
		return false
	case rules.MissingIP:
		cl.hash = cl.hasher.client(c.client())
	case rules.MissingShared:
	}
	return true
}

// checkClaims locks the call's counts and asks each. They stay locked until settleClaims.
func (c *Call) checkClaims(now int64) {
	claims := c.claims
	for i := 1; i < len(claims); i++ {
		for j := i; j > 0 && claims[j-1].order > claims[j].order; j-- {
			claims[j-1], claims[j] = claims[j], claims[j-1]
		}
	}
	var locked *limit.Shard
	for i := range claims {
		cl := &claims[i]
		if cl.shard != locked {
			locked = cl.shard
			locked.Lock(now)
		}
		locked.Prefetch(cl.hash)
	}
	for i := range claims {
		cl := &claims[i]
		if cl.role&checks == 0 {
			cl.result = limit.Result{OK: true}
			continue
		}
		var result limit.Result
		if cl.cluster == nil {
			result = cl.shard.Check(cl.hash, cl.quota, cl.n)
		} else {
			result = c.checkShared(cl, now)
		}
		if cl.result = result; c.note(&cl.rule, result.OK, result.Wait) {
			c.verdict.describe(cl)
		}
	}
}

// settleClaims charges the counts if the call passes, and unlocks them.
func (c *Call) settleClaims(now int64) {
	v, claims := &c.verdict, c.claims
	var tightest *claim
	for i := range claims {
		cl := &claims[i]
		passes := v.Refusal == nil && cl.result.OK
		if cl.cluster != nil {
			c.settleShared(cl, passes, now)
		}
		if passes {
			if cl.turn = cl.shard.Now() + cl.result.Wait; cl.role&charges != 0 && cl.cluster == nil {
				cl.shard.Take(cl.hash, cl.quota, cl.n)
				if cl.warmth != nil {
					cl.warmth.Admit(&cl.limitRule.quota, cl.n)
				}
			}
			if cl.role&checks != 0 && !cl.shadow {
				v.Wait = max(v.Wait, time.Duration(cl.result.Wait))
				if tightest == nil || cl.result.Remaining < tightest.result.Remaining {
					tightest = cl
				}
			}
		}
	}
	c.unlockClaims()
	if tightest != nil {
		v.describe(tightest)
	}
}

func (c *Call) unlockClaims() {
	var unlocked *limit.Shard
	for i := range c.claims {
		if shard := c.claims[i].shard; shard != unlocked {
			unlocked = shard
			shard.Unlock()
		}
	}
}

func (v *Verdict) describe(cl *claim) {
	v.Limited, v.Limit = true, int64(cl.quota.Capacity())
	v.Remaining, v.Reset = int64(cl.result.Remaining), time.Duration(cl.result.Reset)
}

// releaseClaims frees the call's concurrency and, if it left while queueing, its turns.
func (c *Call) releaseClaims(left bool, now int64) {
	for i := range c.claims {
		cl := &c.claims[i]
		if !cl.result.OK || cl.role&charges == 0 || !cl.inFlight && (!left || cl.result.Wait == 0) {
			continue
		}
		cl.shard.Lock(now)
		switch {
		case cl.inFlight:
			cl.shard.Release(cl.hash, cl.n)
		case cl.cluster == nil:
			cl.shard.Vacate(cl.hash, cl.quota, cl.n, cl.turn)
		case cl.source != fromLease:
			cl.shard.Vacate(cl.hash, &cl.share, cl.n, cl.turn)
		case cl.turn > now:
			cl.lease.Vacate(cl.n, cl.turn)
		}
		cl.shard.Unlock()
	}
}
