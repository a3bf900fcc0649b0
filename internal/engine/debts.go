package engine

import "github.com/sluice-gateway/sluice/internal/limit"

// debt is what one key passed without the ledger, which has yet to hear of it. It is saved
// with the counts: they cannot tell the ledger which part of them it lacks.
type debt struct {
	Hash     uint64
	Key      string // in the ledger, and a hash too
	Spec     limit.Spec
	Excepted bool
	Missed   []limit.Spending
}

// debts lists those of ls, which are the state's leases or nil.
func (s *limitState) debts(ls *leases) (all []debt) {
	if ls == nil {
		return nil
	}
	s.table.Each(0, func(i int, _ *limit.Shard) {
		for _, l := range ls.byShard[i] {
			if l.Owes() {
				all = append(all, debt{l.hash, l.key, l.Quota().Spec, l.excepted, l.Missed()})
			}
		}
	})
	return all
}

// restoreDebt takes up a debt from a clock that was behind this one by shift. No call may be using the state yet.
func (s *limitState) restoreDebt(ledger *ledgerState, d *debt, shift, now int64) {
	s.makeLeases()
	l := s.newLease(ledger, d.Hash, d.Key)
	l.Follow(new(d.Spec.Quota()))
	l.excepted = d.Excepted
	l.usedAt = now
	for _, spent := range d.Missed {
		l.miss(spent.Permits, spent.At+shift)
	}
}
