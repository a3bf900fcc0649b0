package limit

import (
	"maps"
	"math/bits"
	"sync"
	"sync/atomic"
)

// MaxKeys is how many keys a Table counts in full at one time. Its archives have room for 3.2 million more.
const MaxKeys = 1_200_000

// Shards is the number of locks in a Table.
const Shards = 16

const (
	cellSize      = 48
	entrySize     = 24
	minSlots      = 8
	sparseSlots   = 4096
	maxSlots      = MaxKeys / Shards * 4 / 3
	maxLogEntries = 1 << 18
	// unbudgeted is the size of an array that is granted without asking, so
	// that a flood on one rule leaves the others room to work.
	unbudgeted = 16 << 10
	tidyEvery  = 30 * second
)

// Budget is the memory, in bytes, that a number of Tables share.
type Budget struct{ left atomic.Int64 }

// NewBudget returns a Budget of that many bytes.
func NewBudget(bytes int64) *Budget {
	b := new(Budget)
	b.left.Store(bytes)
	return b
}

// Left is how many bytes are free, or below zero if the budget is overdrawn.
func (b *Budget) Left() int64 { return b.left.Load() }

// resize accounts for an array that changes size, unless there is no room for it.
func (b *Budget) resize(from, to int) bool {
	if b.overdraw(from, to) < 0 && to > max(from, unbudgeted) {
		b.overdraw(to, from)
		return false
	}
	return true
}

// overdraw accounts for an array that changes size, and returns what is left.
func (b *Budget) overdraw(from, to int) int64 {
	return b.left.Add(int64(max(from, unbudgeted) - max(to, unbudgeted)))
}

// Table keeps a count for each key, which is a well-mixed hash that is not
// zero. A new key always gets a count of its own. With no room left, those that
// have spent least move to an archive, and only a full archive forgets one that matters.
type Table struct {
	Budget *Budget
	shards [Shards]atomic.Pointer[Shard] // made on first use: most rules need one
}

// Shard is the part of a Table under one lock.
type Shard struct {
	mu         sync.Mutex
	now        int64
	slots      []cell // open addressing, linear probing
	filled     int
	prefetched uint64
	recent     *cell // the slot last read, which is most likely the next written

	log       []entry
	freeEntry int32
	sliceAt   int64 // when the current slice of a sliding window began
	vacancies map[uint64][]vacancy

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
	if s := t.shards[key%Shards].Load(); s != nil {
		return s
	}
	return t.addShard(key)
}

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
		if size := 2*s.filled + minSlots; size < len(s.slots)/8 {
			s.budget.resize(len(s.slots)*cellSize, size*cellSize)
			s.rehash(size)
		}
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

func home(key uint64, slots int) int {
	i, _ := bits.Mul64(key, uint64(slots))
	return int(i)
}

func (s *Shard) next(i int) int {
	if i++; i == len(s.slots) {
		return 0
	}
	return i
}

// probe returns key's slot, or else the free one where it would go.
func (s *Shard) probe(key uint64) *cell {
	for i := home(key, len(s.slots)); ; i = s.next(i) {
		if c := &s.slots[i]; c.key == key || c.key == 0 {
			return c
		}
	}
}

// Prefetch starts loading key's slot. Done for several shards in a row, their
// cache misses overlap. The shard must be locked.
func (s *Shard) Prefetch(key uint64) {
	c := &s.slots[home(key, len(s.slots))]
	s.prefetched = c.key + uint64(c.last)
}

// read returns the count that key is held to. A free slot reads as nothing spent.
func (s *Shard) read(key uint64) *cell {
	s.recent = s.probe(key)
	if s.recent.key == 0 && s.archive != nil {
		return s.readArchive(key)
	}
	return s.recent
}

func (s *Shard) readArchive(key uint64) *cell {
	place := s.archive.find(key)
	if place == nil {
		return s.recent
	}
	s.archive.found = s.archive.cell(place, s.now)
	return &s.archive.found
}

// write returns the count to charge key to. The counts of a pinned table never leave their slots.
func (s *Shard) write(key uint64, pinned bool) *cell {
	if s.recent.key == key {
		return s.recent
	}
	return s.add(key, pinned)
}

func (s *Shard) add(key uint64, pinned bool) *cell {
	held := s.read(key)
	if s.recent.key == key {
		return held
	}
	stamp, idleAt, used := held.stamp, held.idleAt, held.used
	if held.key == key {
		*s.archive.find(key) = archived{}
	}
	if s.filled >= s.roomFor() {
		if !s.makeRoom(pinned) {
			s.evict(key)
		}
		s.recent = s.probe(key)
	}
	s.filled++
	c := s.recent
	c.key, c.stamp, c.idleAt, c.used = key, stamp, idleAt, used
	return c
}

// roomFor is how many keys the slots take. While memory is cheap they are kept
// sparse, as each extra probe is a mispredicted branch.
func (s *Shard) roomFor() int {
	if len(s.slots) < sparseSlots {
		return len(s.slots) * 3 / 8
	}
	return len(s.slots) * 3 / 4
}

// makeRoom drops idle keys and grows the shard, as far as it may.
func (s *Shard) makeRoom(pinned bool) bool {
	// Keys tend to come back, so a small shard keeps its idle ones until it is tidied.
	if size := min(2*len(s.slots), sparseSlots); size > len(s.slots) && s.budget.resize(len(s.slots)*cellSize, size*cellSize) {
		s.rehash(size)
		return true
	}
	// A sweep reads every slot, so a shard at its cap cannot afford one for each new key.
	if !s.tight || s.now-s.sweptAt >= second {
		s.sweep()
	}
	size := min(s.filled*3, maxSlots)
	switch {
	case size > len(s.slots) && s.budget.resize(len(s.slots)*cellSize, size*cellSize):
		s.rehash(size)
	case pinned && s.filled >= len(s.slots)*11/16:
		size = len(s.slots) * 5 / 4
		s.budget.overdraw(len(s.slots)*cellSize, size*cellSize)
		s.rehash(size)
	}
	s.tight = s.filled >= s.roomFor()*7/8
	return pinned || s.filled < len(s.slots)*3/4
}

// sweep drops the idle keys, in place.
func (s *Shard) sweep() {
	s.sweptAt = s.now
	// Starting after a free slot, every key is seen after those that displaced it.
	i := 0
	for s.slots[i].key != 0 {
		i++
	}
	for range s.slots {
		i = s.next(i)
		c := s.slots[i]
		if c.key == 0 {
			continue
		}
		s.slots[i] = cell{}
		if c.idleAt > s.now {
			*s.probe(c.key) = c
		} else {
			s.dropLog(&c)
			s.filled--
		}
	}
	maps.DeleteFunc(s.vacancies, func(_ uint64, open []vacancy) bool {
		return len(open) == 0 || open[len(open)-1].at < s.now
	})
	if s.archive != nil && s.archive.busyUntil <= s.now {
		s.dropArchive()
	}
}

func (s *Shard) rehash(size int) {
	old := s.slots
	s.slots = make([]cell, size)
	s.recent = &s.slots[0]
	for i := range old {
		if old[i].key != 0 {
			*s.probe(old[i].key) = old[i]
		}
	}
}

// compactLog moves the entries in use into a smaller array, if most are free.
func (s *Shard) compactLog() {
	inUse := len(s.log)
	for i := s.freeEntry; i != 0; i = s.log[i].next {
		inUse--
	}
	if inUse >= cap(s.log)/4 {
		return
	}
	compact := make([]entry, 1, 2*inUse)
	for i := range s.slots {
		if c := &s.slots[i]; c.first != 0 {
			compact = s.moveLog(c, compact)
		}
	}
	s.budget.resize(cap(s.log)*entrySize, cap(compact)*entrySize)
	s.log, s.freeEntry = compact, 0
}

func (s *Shard) moveLog(c *cell, to []entry) []entry {
	i := c.first
	c.first = int32(len(to))
	for c.last = c.first - 1; i != 0; i = s.log[i].next {
		c.last++
		to = append(to, entry{s.log[i].at, s.log[i].permits, c.last + 1})
	}
	to[c.last].next = 0
	return to
}
