package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A pool is what all instances have spent under one cluster limit. It has two halves: accounts, which are a copy
// of what the console holds, and outlays, which are what this instance has spent lately. A key's usage is its
// account and the part of its outlay that has not come back from the console yet.
//
// pool_check.go, pool_stray.go, bids.go and banning_pool.go decide by a pool, pool_handover.go brings in what was spent before
// there was one, usage.go keeps it in step with the console, and usage_saved.go carries it over a restart.
type pool struct {
	shards [limit.Shards]poolShard
	// hashers are those of the instances that have handed over, and handovers changes with what they have.
	hashers   atomic.Pointer[[]hasher]
	handovers atomic.Int64
	crowdedAt atomic.Int64 // when a key last found no room
	unheardAt atomic.Int64 // when a call last needed a bid, and the console was too slow for one
	// strayAt and ledgerAt are when some instance last said that it has lost the ledger, or still has it, by the console's clock.
	strayAt, ledgerAt atomic.Int64
	*urgency

	// Under usage.mu.
	keep     int64 // how long a spending can matter
	fed      *feeding
	labelled bool
}

// poolShard is locked under a limit's shard, and nothing is locked under it.
type poolShard struct {
	mu       sync.Mutex
	accounts accounts
	outlays  map[wire.CountID]*outlay
	bids     map[*outlay][]*bid // that are yet to be judged, oldest first
	suspects map[*outlay]suspect
	sealed   int64 // the number of this instance's last report
	included int64 // of the last that is in accounts
	settled  int64 // of the last that all other instances have heard of, and answered with their own
	scratch  limit.History
}

// maxPooled bounds each half of a shard. Further keys are held to an even split.
const maxPooled = limit.MaxKeys / limit.Shards

func shardOf(id *wire.CountID) int { return int(id[1]) % limit.Shards }

func (p *pool) shard(id *wire.CountID) *poolShard { return &p.shards[shardOf(id)] }

// each visits the shards, each under its lock.
func (p *pool) each(visit func(index int, s *poolShard)) {
	for i := range p.shards {
		s := &p.shards[i]
		s.mu.Lock()
		visit(i, s)
		s.mu.Unlock()
	}
}

// account is one count as the console has it. Its fields are exported to be saved.
type account struct {
	History limit.History
	Reset   *reset
	asOf    int64 // the place in the log up to which History was loaded
}

// reset voids what a count had spent until At. It matters until Until.
type reset struct{ At, Until int64 }

func (a *account) voids(at int64) bool { return a.Reset != nil && at <= a.Reset.At }

type accounts map[wire.CountID]*account

// take applies one entry of a batch. loaded says that the batch is a page of totals, and not from the log.
func (all accounts) take(b *wire.UsageBatch, s *wire.Spent, loaded bool) {
	a := all[s.Count]
	if a == nil {
		if len(all) >= maxPooled && !b.Reset {
			return
		}
		a = new(account)
		all[s.Count] = a
	}
	at := s.At * millisecond
	isNews := loaded || b.Seq > a.asOf
	if loaded {
		a.asOf = b.Seq
	}
	switch {
	case b.Reset:
		a.Reset = &reset{at, at + b.Keep*millisecond}
		if isNews {
			a.History = nil
		}
	case isNews && !a.voids(at):
		a.History = a.History.Add(slotted(s))
	}
}

func slotted(s *wire.Spent) limit.Slotted {
	return limit.Slotted{Slot: s.Slot * millisecond, Spending: limit.Spending{At: s.At * millisecond, Permits: float64(s.Permits)}}
}

// forget drops what was spent until then, the times of spendings between seams, and the resets that are over at now.
func (all accounts) forget(then int64, seams []int64, now int64) {
	for id, a := range all {
		a.History = a.History.After(then).Merge(seams)
		if len(a.History) == 0 && (a.Reset == nil || a.Reset.Until < now) {
			delete(all, id)
		}
	}
}

const millisecond = int64(time.Millisecond)

// outlay is what this instance has spent under one key, until that is settled.
type outlay struct {
	id     wire.CountID
	label  wire.UsageLabel
	spent  []ownSpending // in the order of their reports
	usedAt int64

	// earlier is what the key spent before the limit had a pool, as of pool.handovers.
	earlier   limit.History
	handovers int64
}

type ownSpending struct {
	limit.Slotted
	report int64
}

const (
	// ownGrain is how closely an instance times what it spends, and so how cleanly a reset cuts.
	ownGrain = 250 * millisecond
	// mostUnsent bounds what a key holds while the console is away. Past it, spendings of one slot are merged.
	mostUnsent = 8
	// outlayIdle is how long a settled outlay is kept for the key's next request.
	outlayIdle = int64(5 * time.Second)
)

// outlayFor returns nil if there is no room for another. The shard must be locked.
func (s *poolShard) outlayFor(id *wire.CountID) (t *outlay, isNew bool) {
	t = s.outlays[*id]
	if t != nil || len(s.outlays) >= maxPooled {
		return t, false
	}
	if s.outlays == nil {
		s.outlays = map[wire.CountID]*outlay{}
	}
	t = &outlay{id: *id}
	s.outlays[*id] = t
	return t, true
}

// spend notes permits for the shard's next report. The shard must be locked.
func (s *poolShard) spend(t *outlay, spent limit.Slotted) {
	next := ownSpending{spent, s.sealed + 1}
	if last := len(t.spent) - 1; last >= 0 && t.spent[last].joins(&next) && t.spent[last].At/ownGrain == next.At/ownGrain {
		t.spent[last].absorb(&next)
		return
	}
	t.spent = append(t.spent, next)
	if first := len(t.spent) - mostUnsent - 1; first >= 0 && t.spent[first].report == next.report {
		t.mergeClosest()
	}
}

func (o *ownSpending) joins(next *ownSpending) bool {
	return o.report == next.report && o.Slot == next.Slot
}

func (o *ownSpending) absorb(next *ownSpending) {
	o.Permits += next.Permits
	o.At = max(o.At, next.At)
}

func (t *outlay) mergeClosest() {
	closest := -1
	gap := func(i int) int64 { return t.spent[i+1].At - t.spent[i].At }
	for i := range len(t.spent) - 1 {
		if t.spent[i].joins(&t.spent[i+1]) && (closest < 0 || gap(i) < gap(closest)) {
			closest = i
		}
	}
	if closest >= 0 {
		t.spent[closest].absorb(&t.spent[closest+1])
		t.spent = slices.Delete(t.spent, closest+1, closest+2)
	}
}

// noAccount is that of a key of which the console has not heard. Nothing writes to it.
var noAccount account

func (s *poolShard) account(id *wire.CountID) *account {
	if a := s.accounts[*id]; a != nil {
		return a
	}
	return &noAccount
}

// known is what the key has spent by the console's word. It holds until the next is asked for, or the shard is unlocked.
func (s *poolShard) known(t *outlay, a *account) limit.History {
	s.scratch = append(s.scratch[:0], a.History...)
	for _, spent := range t.earlier {
		if !a.voids(spent.At) {
			s.scratch = s.scratch.Add(spent)
		}
	}
	return s.scratch
}

// usage is known, and what the console has yet to confirm. unsettled is what was spent here after since, and is not settled.
func (s *poolShard) usage(t *outlay, since int64) (all limit.History, unsettled float64) {
	a := s.account(&t.id)
	s.known(t, a)
	for _, own := range t.spent {
		if a.voids(own.At) {
			continue
		}
		if own.report > s.included {
			s.scratch = s.scratch.Add(own.Slotted)
		}
		if own.report > s.settled && own.At > since {
			unsettled += own.Permits
		}
	}
	return s.scratch, max(unsettled, 0)
}

// tidyOutlays drops what is settled or was spent until then. The shard must be locked.
func (s *poolShard) tidyOutlays(then, now int64) {
	for id, t := range s.outlays {
		t.spent = slices.DeleteFunc(t.spent, func(own ownSpending) bool { return own.report <= s.settled || own.At <= then })
		if len(t.spent) == 0 && now-t.usedAt > outlayIdle {
			delete(s.outlays, id)
		}
	}
}
