package engine

import (
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A key has one count under a limit, whatever its tier. The tier only picks the quota that the
// count is held to, so a change of tier keeps what is spent.

// TierSource is an app's tier table.
type TierSource interface {
	// Tier returns the tier of a key's value, or "". It must not keep the value.
	Tier(value string) string
}

// tierState is the engine's view of the tier table. It outlives releases.
type tierState struct {
	source  atomic.Pointer[TierSource]
	held    atomic.Pointer[TierTable] // the source, if it is one
	trouble atomic.Pointer[string]
}

// SetTierTable puts a table in force for the limits that have tiers and no tierBy.
func (e *Engine) SetTierTable(table TierSource) {
	held, _ := table.(*TierTable)
	e.tierTable.held.Store(held)
	e.tierTable.source.Store(&table)
}

// SetTierTrouble says why the table may not be the console's, or with "" that it is. States reports it.
func (e *Engine) SetTierTrouble(detail string) { e.tierTable.trouble.Store(&detail) }

// tierTrouble is "" unless r needs the table, and that is missing or in doubt.
func (e *Engine) tierTrouble(r *limitRule) string {
	if r.tiers == nil || r.tiers.by != nil {
		return ""
	}
	if e.tierTable.source.Load() == nil {
		return wire.TierTableMissing
	}
	if trouble := e.tierTable.trouble.Load(); trouble != nil {
		return *trouble
	}
	return ""
}

// tiering is the tiers of one limit.
type tiering struct {
	by     key // of one part; nil for the table
	quotas map[string]*limit.Quota
}

// setTiers follows setQuotas.
func (r *limitRule) setTiers(l *rules.Limit) {
	if len(l.Tiers) == 0 {
		return
	}
	r.tiers = &tiering{quotas: make(map[string]*limit.Quota, len(l.Tiers))}
	if l.TierBy != "" {
		r.tiers.by = newKey([]rules.Key{l.TierBy})
	}
	spec := r.quota.Spec
	for name, threshold := range l.Tiers {
		spec.Threshold = threshold
		r.tiers.quotas[name] = new(spec.Quota())
		r.noteSlowest(spec)
	}
	if spec.Algorithm == limit.TokenBucket && r.slowest.Threshold > 0 {
		// A key that moves down a tier refills at the lower rate, and that bucket would not be full yet.
		slowest := r.slowest.Quota()
		const atMost = float64(366 * 24 * time.Hour) // so that no instant overflows
		for _, quota := range append(slices.Collect(maps.Values(r.tiers.quotas)), &r.quota) {
			quota.Linger = time.Duration(min(slowest.Capacity()/slowest.Threshold*float64(spec.Window), atMost))
		}
	}
}

// nameOf returns the tier that has the quota, or "".
func (t *tiering) nameOf(quota *limit.Quota) string {
	if t == nil {
		return ""
	}
	for name, q := range t.quotas {
		if q == quota {
			return name
		}
	}
	return ""
}

// highest is for a claim that is a list, such as groups: its issuer vouches for each, and those that are no tier say nothing.
func (t *tiering) highest(names []string) (best *limit.Quota) {
	for _, name := range names {
		if quota := t.quotas[name]; quota != nil && (best == nil || quota.Threshold > best.Threshold) {
			best = quota
		}
	}
	return best
}

// applyTier holds a claim to the quota of its key's tier, unless an exception has given it another.
func (c *Call) applyTier(cl *claim, in *member, value string) {
	if cl.isExcepted() {
		return
	}
	switch {
	case cl.tiers.by != nil:
		cl.holdTo(c.quotaOfNamedTier(cl.limitRule, in))
	case c.tiersCanWait && cl.tierCanWait():
		c.askTier(cl, value)
	default:
		cl.holdTo(cl.tiers.quotas[c.tierInTable(cl.key, value)])
	}
}

// holdTo leaves the claim's quota as it is for nil.
func (cl *claim) holdTo(quota *limit.Quota) {
	if quota != nil {
		cl.quota = quota
	}
}

// tierCanWait reports whether one look-up tells the tier, and nothing reads the claim's quota before its count is locked.
func (cl *claim) tierCanWait() bool {
	return cl.warmth == nil && cl.counting == nil && cl.fair == nil && cl.adaptive == nil && !cl.key.hasSpellings()
}

// askTier leaves the read of the table to lockClaims, where its cache miss overlaps that of the count.
func (c *Call) askTier(cl *claim, value string) {
	table := c.engine.tierTable.held.Load()
	if table == nil {
		cl.holdTo(cl.tiers.quotas[c.tierInTable(cl.key, value)])
		return
	}
	cl.tierFrom = table
	cl.lacksTier = true
	table.ask(&cl.tierAsked, value)
}

func (cl *claim) readTier() {
	cl.lacksTier = false
	cl.holdTo(cl.tiers.quotas[cl.tierFrom.answer(&cl.tierAsked)])
	cl.tierFrom = nil // a pooled call must not keep an old table
}

// applyClientTier is applyTier for a key that is the client's address.
func (c *Call) applyClientTier(cl *claim, in *member, client netip.Addr) {
	c.keyText = appendClient(c.keyText[:0], client)
	c.applyTier(cl, in, request.View(c.keyText))
}

func (c *Call) tierInTable(k key, value string) string {
	source := c.engine.tierTable.source.Load()
	if source == nil {
		return ""
	}
	tier := (*source).Tier(value)
	if tier == "" && k.hasSpellings() {
		if canonical := c.canonical(k, value); canonical != value {
			return (*source).Tier(canonical)
		}
	}
	return tier
}

// quotaOfNamedTier reads tierBy. Of several readings it takes the lowest, so that a caller gains nothing by adding one.
func (c *Call) quotaOfNamedTier(r *limitRule, in *member) *limit.Quota {
	if in.reading != nil { // which is one of the limit's key, and says nothing of tierBy
		plain := *in
		plain.reading = nil
		return c.quotaOfNamedTier(r, &plain)
	}
	quota := r.tiers.quotas[r.tiers.by.value(c, in)]
	if !c.ambiguous {
		return quota
	}
	if r.tiers.by.isOnly(fromJWT) {
		return r.tiers.highest(r.tiers.by[0].values(c, in))
	}
	if quota == nil {
		quota = &r.quota
	}
	for _, name := range r.tiers.by[0].values(c, in)[1:] {
		other := r.tiers.quotas[name]
		if other == nil {
			other = &r.quota
		}
		if other.Threshold < quota.Threshold {
			quota = other
		}
	}
	return quota
}
