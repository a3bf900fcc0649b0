package engine

import (
	"net/netip"
	"slices"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// notZero is a bit that is set in every hash that goes to a table. It is above those that pick the shard.
const notZero = 1 << 8

// claim is what a call asks of one count of one limit.
type claim struct {
	limitUse
	hash     uint64 // of the key, which names the count
	order    uint64 // in which locks are taken
	quota    *limit.Quota
	n        float64 // permits
	shard    *limit.Shard
	lane     *limit.Lane // if set, it is locked and charged in the shard's place
	result   limit.Result
	turn     int64 // when a leaky bucket lets the call go
	tab      *tab  // set only for a limit with counting
	*sharing       // set only for a cluster limit

	lacksTier bool // quota is not final until readTier
	tierFrom  *TierTable
	tierAsked tierQuestion
}

// isExcepted reports whether the claim is held to another quota than the limit's own.
func (cl *claim) isExcepted() bool { return cl.quota != &cl.limitRule.quota }

// gatherClaims works out which counts the call touches, and takes no lock for it.
func (c *Call) gatherClaims(in *member, now int64) {
	// Each claim is filled in where it lies: copying one costs as much as deciding it.
	at := len(c.claims)
	claims := slices.Grow(c.claims, len(in.limits))[:at+len(in.limits)]
	for _, use := range in.limits {
		cl := &claims[at]
		cl.limitUse = use
		cl.quota = &use.quota
		cl.n = c.cost * use.cost
		cl.hash = 0
		cl.lane = nil
		cl.lacksTier = false
		if use.simple {
			cl.hash = c.simpleHash(use.limitRule, in)
		}
		if cl.hash == 0 {
			applies := c.completeClaim(cl, in, now)
			if !applies {
				continue
			}
		}
		cl.hash |= notZero
		cl.shard = use.table.Used(cl.hash)
		if cl.shard == nil {
			cl.shard = use.table.Shard(cl.hash)
		}
		cl.order = use.lockRank*limit.Shards + limit.ShardIndex(cl.hash)
		at++
	}
	c.claims = claims[:at]
}

// completeClaim is the long way, for what simpleHash cannot do. It reports whether the limit applies.
func (c *Call) completeClaim(cl *claim, in *member, now int64) bool {
	if cl.checks() {
		if !c.keyIsGiven && !c.isForCaller(cl.limitRule, in) {
			return false
		}
		hasCount := c.identify(cl, in)
		if !hasCount {
			return false
		}
	} else {
		cl.n = c.cost
	}
	if cl.warmth != nil {
		c.scaled = append(c.scaled, cl.quota.Scaled(cl.warmth.Fraction(cl.warmUp, now), cl.n))
		cl.quota = &c.scaled[len(c.scaled)-1]
	}
	if cl.counting != nil {
		c.openTab(cl, in, now)
	}
	if cl.cluster != nil {
		c.leaveToClients(cl)
		c.sharings = append(c.sharings, sharing{in: in, givenKey: c.givenKey})
		cl.sharing = &c.sharings[len(c.sharings)-1]
	}
	return true
}

// simpleHash is a short cut through identify. It gives zero if the key is missing.
func (c *Call) simpleHash(r *limitRule, in *member) uint64 {
	if len(r.key) == 0 {
		return notZero
	}
	return c.partHash(&r.hasher, r.key, in)
}

// partHash hashes the value of a key of one part. It gives zero if that is missing.
func (c *Call) partHash(h *hasher, k key, in *member) uint64 {
	part := &k[0]
	if part.source == fromIP {
		client := c.client()
		if !client.IsValid() {
			return 0
		}
		return h.client(client)
	}
	value := part.value(c, in)
	if value == "" {
		return 0
	}
	if part.hasSpellings() {
		value = c.canonical(k, value)
	}
	return h.text(value)
}

// isForCaller reports whether the call has the origin and the chain that r names.
func (c *Call) isForCaller(r *limitRule, in *member) bool {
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
	hasCount := c.identifyByKey(cl, in)
	if !hasCount {
		return false
	}
	r := cl.limitRule
	if r.perMatch {
		cl.hash = r.hasher.mix(cl.hash, r.hasher.text(in.id))
	}
	if r.origin == rules.OriginOther && r.role&charges != 0 {
		cl.hash = r.hasher.mix(cl.hash, r.hasher.text(c.origin()))
	}
	return true
}

func (c *Call) identifyByKey(cl *claim, in *member) bool {
	if len(cl.key) == 0 {
		return true
	}
	if cl.key.isOnly(fromIP) && c.keyClient().IsValid() {
		hasCount := c.identifyByClient(cl, c.keyClient())
		if hasCount && cl.tiers != nil {
			c.applyClientTier(cl, in, c.keyClient())
		}
		return hasCount
	}
	value := c.keyValue(cl.key, in)
	if value == "" {
		return c.identifyKeyless(cl, in)
	}
	hasCount := c.identifyByValue(cl, value)
	if hasCount && cl.tiers != nil {
		c.applyTier(cl, in, value)
	}
	return hasCount
}

func (c *Call) identifyByValue(cl *claim, value string) bool {
	canonical := c.canonical(cl.key, value)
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

func (c *Call) identifyByClient(cl *claim, client netip.Addr) bool {
	if cl.keyFilter != nil {
		c.keyText = client.AppendTo(c.keyText[:0])
		if !cl.keyFilter.passes(request.View(c.keyText)) {
			return false
		}
	}
	cl.hash = cl.hasher.client(client)
	if cl.exceptions == nil {
		return true
	}
	if e, ok := cl.exceptions.findAddr(client); ok {
		cl.quota = &e.quota
		if e.withinSite {
			cl.hash = cl.hasher.mix(cl.hash, 1) // any other count than the site's
		}
	}
	return true
}

// identifyKeyless does what the rule's missing says, which may be to refuse the call.
func (c *Call) identifyKeyless(cl *claim, in *member) bool {
	if c.cannotCarry(cl.key, in) {
		return false
	}
	switch cl.missing {
	case rules.MissingSkip:
		return false
	case rules.MissingReject:
		c.refuseWith(&cl.rule, cl.keyless)
		return false
	case rules.MissingIP:
		cl.hash = cl.hasher.client(c.client())
	case rules.MissingShared:
	}
	return true
}

// keyValue is the value of k: what Ask was given, or else what the request holds.
func (c *Call) keyValue(k key, in *member) string {
	switch {
	case !c.keyIsGiven || len(k) == 0:
		return k.value(c, in)
	case k.isOnly(fromIP) && c.keyClient().IsValid():
		return string(appendClient(nil, c.keyClient()))
	default:
		return c.givenKey
	}
}

// keyClient is keyValue for a key that is the client's address alone.
func (c *Call) keyClient() netip.Addr {
	if c.keyIsGiven {
		return request.ParseAddr(c.givenKey)
	}
	return c.client()
}
