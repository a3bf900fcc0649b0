package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// An instance that has lost the ledger is a stray. Its bids are worth nothing if the others still have the ledger, as they
// place none. So a stray says what it is with each report, and any instance that has the ledger answers in its own.

// noteStraying goes before each report. It needs u.mu.
func (u *usage) noteStraying(isStray bool, now int64) {
	word := wire.CountID{wire.CountOfLedger}
	if isStray {
		u.straySince.CompareAndSwap(0, now)
		word = wire.CountID{wire.CountOfStray}
	} else {
		u.straySince.Store(0)
	}
	at := now + u.ahead.Load()
	for _, p := range u.pools {
		if !p.fed.isLive() || !p.fed.rule.cluster.follows || p.fed.rule.cluster.outage != rules.OutageShare {
			continue
		}
		if isStray || at < p.strayAt.Load()+settlingTime {
			p.spend(&word, p.fed.rule.quota.Slotted(limit.Spending{At: at, Permits: 1}))
		}
	}
}

// hasLedgerElsewhere goes by the console's clock.
func (p *pool) hasLedgerElsewhere(now int64) bool { return now < p.ledgerAt.Load()+settlingTime }

// mayStrayAlone reports whether this instance has lost the ledger, and others have it or have yet to say.
func (e *Engine) mayStrayAlone(r *limitRule, now int64) bool {
	if ledger := e.ledger.Load(); ledger == nil || !ledger.isAway() {
		return false
	}
	since := e.usage.straySince.Load()
	askedAt := max(since, r.cluster.since+int64(UsageEvery)) // a new limit's first report asks again
	return since == 0 || now < askedAt+settlingTime || r.cluster.pool.hasLedgerElsewhere(now+e.usage.ahead.Load())
}
