package engine

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// An instance that has lost the ledger is a stray. The others may still have it, and would then pass what the stray
// passes too. So a stray says so in the log with each report, and for as long as one does, all decide by the console.

// strayLasts outlasts a few missed reports, and the stray's telling the ledger what it has missed.
const strayLasts = int64(5 * time.Second)

// noteStraying goes before each report. It needs u.mu.
func (u *usage) noteStraying(isStray bool, now int64) {
	if !isStray {
		u.straySince.Store(0)
		return
	}
	u.straySince.CompareAndSwap(0, now)
	at := now + u.ahead.Load()
	for _, p := range u.pools {
		if p.fed.isLive() && p.fed.rule.cluster.follows && p.fed.rule.cluster.outage == rules.OutageShare {
			spent := limit.Slotted{Slot: p.fed.rule.quota.Slot(at), Spending: limit.Spending{At: at, Permits: 1}}
			p.spend(&wire.CountID{wire.CountOfStray}, spent)
		}
	}
}

// isUnheardStray reports whether this instance has lost the ledger, and the others may not know.
func (e *Engine) isUnheardStray(now int64) bool {
	ledger, since := e.ledger.Load(), e.usage.straySince.Load()
	return ledger != nil && ledger.isAway() && (since == 0 || now < since+othersAnswer)
}

// hasStray reports whether some instance has lately decided the limit without the ledger.
func (e *Engine) hasStray(r *limitRule, now int64) bool {
	return r.cluster.follows && r.cluster.outage == rules.OutageShare && now+e.usage.ahead.Load() < r.cluster.pool.strayAt.Load()+strayLasts
}
