package engine

import (
	"slices"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// savedUsage lets an instance that restarts while the console is away go on from where it was.
type savedUsage struct {
	Ahead int64
	// Reports end with what was not in one yet, under the number that it was to get. If the
	// instance lived to send that number, the console has all of it and more, and skips this one.
	Reports []wire.UsageReport
	Pools   []savedPool
}

type savedPool struct {
	Identity string
	Keep     int64
	Fed      *feeding
	Hashers  []hasher
	Counts   [][]byte // a wire.UsageBatch's Spent for each shard
	Resets   map[wire.CountID]reset
}

// saveUsage returns nil for an engine with no console.
func (e *Engine) saveUsage(now int64) *savedUsage {
	u := e.usage
	if u == nil {
		return nil
	}
	// The next run will not know what is unsettled, so the others' like of it is saved as spent, until the console says better.
	others := e.peerCount(now) - 1
	if e.ledger.Load() != nil { // which would be raised to that
		others = 0
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	saved := &savedUsage{Ahead: u.ahead.Load(), Reports: slices.Concat(u.outbox, u.unsent(false))}
	for identity, p := range u.pools {
		one := savedPool{Identity: identity, Keep: p.keep, Fed: p.fed, Hashers: p.knownHashers(), Resets: map[wire.CountID]reset{}}
		p.each(func(_ int, s *poolShard) { one.add(s, others) })
		saved.Pools = append(saved.Pools, one)
	}
	return saved
}

func (to *savedPool) add(s *poolShard, others float64) {
	var b wire.UsageBatch
	add := func(id wire.CountID, spent limit.Slotted, times float64) {
		b.Add(wire.Spent{Count: id, Slot: spent.Slot / millisecond, At: spent.At / millisecond, Permits: int64(times * spent.Permits)})
	}
	for id, a := range s.accounts {
		if a.Reset != nil {
			to.Resets[id] = *a.Reset
		}
		for _, spent := range a.History {
			add(id, spent, 1)
		}
	}
	for id, t := range s.outlays {
		for _, own := range t.spent {
			if own.report > s.included && id[0] == wire.CountByName && own.Permits > 0 {
				add(id, own.Slotted, 1+others)
			} else if own.report > s.included {
				add(id, own.Slotted, 1)
			}
		}
	}
	to.Counts = append(to.Counts, b.Spent)
}

// restoreUsage takes up what saveUsage gave, whose Now was behind this one by shift.
func (e *Engine) restoreUsage(saved *savedUsage, shift int64) {
	u := e.usage
	if u == nil || saved == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ahead.Store(saved.Ahead - shift)
	u.outbox = saved.Reports
	for _, one := range saved.Pools {
		p := u.pool(one.Identity)
		p.keep = one.Keep
		p.fed = one.Fed
		p.hashers.Store(&one.Hashers)
		p.handovers.Add(1)
		for id, mark := range one.Resets {
			p.shard(&id).accounts[id] = &account{Reset: &mark}
		}
		for _, packed := range one.Counts {
			b := wire.UsageBatch{Spent: packed}
			for s := range b.All() {
				p.shard(&s.Count).accounts.take(&b, &s, true)
			}
		}
	}
}
