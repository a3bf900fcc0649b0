package limit

import (
	"sync"
	"sync/atomic"
)

// MaxKeys is how many keys a Table counts in full at one time. Its archives have room for 3.2 million more.
const MaxKeys = 1_200_000

// Shards is the number of locks in a Table.
const Shards = 16

const tidyEvery = 30 * second

// Table keeps a count for each key, which is a well-mixed hash that is not
// zero. A new key always gets a count of its own. With no room left, those that
// have spent least move to an archive, and only a full archive forgets one that matters.
type Table struct {
	Budget *Budget
	shards [Shards]atomic.Pointer[Shard] // made on first use: most rules need one
}

// Shard is the part of a Table under one lock. It fills three cache lines, and a decision on a key writes only to the first.
type Shard struct {
	mu         sync.Mutex
	now        int64
	slots      []cell // open addressing, linear probing
	filled     int
	prefetched uint64 // never read; it keeps the compiler from dropping Prefetch
	recent     *cell  // the slot last read, which is most likely the next written

	log       []entry
	freeEntry int32                // the first of a chain of unused entries
	sliceAt   int64                // when the current slice of a sliding window began
	vacancies map[uint64][]vacancy // in leaky buckets, by key

	lanes     atomic.Pointer[laneSet] // nil unless they are open
	handovers handovers

	budget       *Budget
	archive      *archive
	tight        bool  // the last try at making room made little
	crowdedUntil int64 // until when some count may be coarse
	sweptAt      int64
}

// ShardIndex is the place of key's shard in the order in which shards are locked.
func ShardIndex(key uint64) uint64 { return key % Shards }

// Shard returns the shard that holds key.
func (t *Table) Shard(key uint64) *Shard {
	if s := t.Used(key); s != nil {
		return s
	}
	return t.addShard(key)
}

// Used is Shard, but returns nil for one that has not been used yet. Unlike Shard, it is inlined.
func (t *Table) Used(key uint64) *Shard { return t.shards[key%Shards].Load() }

func (t *Table) addShard(key uint64) *Shard {
	at := &t.shards[ShardIndex(key)]
	s := &Shard{budget: t.Budget}
	s.rehash(minSlots)
	at.CompareAndSwap(nil, s)
	return at.Load()
}

// Lock locks the shard and moves its clock to now. Callers read the time before
// they get the lock, so an earlier now leaves the clock where it is.
func (s *Shard) Lock(now int64) {
	s.mu.Lock()
	s.catchUp(now)
}

func (s *Shard) catchUp(now int64) {
	if s.lanes.Load() != nil {
		s.closeLanes()
	}
	s.now = max(s.now, now)
}

// Unlock unlocks the shard.
func (s *Shard) Unlock() { s.mu.Unlock() }

// Now is the shard's clock.
func (s *Shard) Now() int64 { return s.now }

// Each visits the shards that are in use, each under its lock.
func (t *Table) Each(now int64, visit func(index int, s *Shard)) {
	for i := range t.shards {
		if s := t.shards[i].Load(); s != nil {
			s.Lock(now)
			visit(i, s)
			s.Unlock()
		}
	}
}

// Crowded reports whether some keys are not counted in full, for lack of memory.
func (t *Table) Crowded(now int64) (crowded bool) {
	t.Each(now, func(_ int, s *Shard) { crowded = crowded || s.now < s.crowdedUntil || s.archive != nil })
	return crowded
}

// Empty reports whether the table holds no key, not even an idle one.
func (t *Table) Empty() bool {
	empty := true
	t.Each(0, func(_ int, s *Shard) { empty = empty && s.filled == 0 && s.archive == nil })
	return empty
}

// Tidy gives back the memory of idle keys, if that was not done a short while ago.
func (t *Table) Tidy(now int64) {
	t.Each(now, func(_ int, s *Shard) {
		if s.now-s.sweptAt < tidyEvery {
			return
		}
		s.sweep()
		s.shrink()
		s.compactLog()
	})
}

// Close returns the table's memory to its Budget. Calls under way can still use the table.
func (t *Table) Close() {
	t.Each(0, func(_ int, s *Shard) {
		s.budget.resize(len(s.slots)*cellSize, 0)
		s.budget.resize(cap(s.log)*entrySize, 0)
		s.dropArchive()
		s.budget = new(Budget)
	})
}
