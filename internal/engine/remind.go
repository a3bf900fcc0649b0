package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
)

// The ledger can lack what an instance has admitted: while it was away, before the limit
// had scope cluster or this window, or because it has lost the count. A key's next request
// would tell it, but that may go to another instance. So leases also report unasked.

// remindersPerShard paces the reports of one limit to about 5,000 a second.
const remindersPerShard = 64

// beginRound has every lease tell the ledger what its key has spent here.
func (ls *leases) beginRound() {
	ls.round.Add(1)
	ls.due.Store(true)
}

// remind sends the next reports that are due. lost says that the ledger has lost its contents.
func (e *Engine) remind(ledger *ledgerState, lost bool, now int64) {
	for _, r := range e.current.Load().limits {
		if r.cluster == nil {
			continue
		}
		if lost && r.quota.Long() {
			r.cluster.beginRound()
		}
		if ledger.isAway() {
			continue
		}
		due := r.cluster.due.Swap(false)
		if due {
			r.table.Each(now, func(i int, shard *limit.Shard) { r.remindShard(ledger, i, shard, now) })
		}
	}
}

func (r *limitRule) remindShard(ledger *ledgerState, index int, shard *limit.Shard, now int64) {
	// The table has only hashes, so a lease can be made without a request only for a limit with one count.
	if r.hasOneCount() && len(shard.Spent(notZero, &r.quota)) > 0 {
		if r.cluster.byShard[index][notZero] == nil {
			l := r.newLease(ledger, notZero, "")
			l.usedAt = now
			if r.cluster.pool != nil {
				l.linkToOnlyCount(r.cluster.pool)
			}
		}
	}
	sent, round := 0, r.cluster.round.Load()
	for _, l := range r.cluster.byShard[index] {
		if l.round == round && !l.Owes() {
			continue
		}
		r.cluster.due.Store(true) // until it is answered
		if l.isBusy() || l.failing(now) {
			continue
		}
		spec := r.quota.Spec
		if l.excepted {
			spec.Threshold = l.Quota().Threshold
		}
		if spec.Threshold == 0 {
			l.round = round
			continue
		}
		l.follow(r, new(spec.Quota()), l.excepted)
		l.send(new(l.Settle(now)), now)
		sent++
		if sent == remindersPerShard {
			return
		}
	}
}
