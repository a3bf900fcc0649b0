package limit

import (
	"maps"
	"math/bits"
)

// This file is a shard's hash table: finding a key's slot, and making room for new keys.

const (
	cellSize = 48 // in bytes
	minSlots = 8
	maxSlots = MaxKeys / Shards * 4 / 3 // so that MaxKeys fill them to denseFill
	// A shard with fewer than sparseSlots costs little memory, and is kept sparse.
	sparseSlots = 4096
	// growth is how many slots a large shard takes for each key that outlives a sweep.
	growth = 3
	// A shard shrinks when it would do with less than one in shrinkFrom of its slots.
	shrinkFrom = 8
)

// How full the slots may get, in sixteenths.
const (
	sparseFill = 6  // as each extra probe is a mispredicted branch
	denseFill  = 12 // beyond which linear probing gets slow
	pinnedFill = 11 // from which a shard that cannot evict grows past its budget
	tightFill  = 14 // of roomFor: a sweep that leaves this much was hardly worth its cost
)

func sixteenths(n, of int) int { return of * n / 16 }

// home is the slot at which the search for key starts.
func home(key uint64, slots int) int {
	i, _ := bits.Mul64(key, uint64(slots))
	return int(i)
}

func (s *Shard) next(i int) int {
	i++
	if i == len(s.slots) {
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
	record := s.archive.find(key)
	if record == nil {
		return s.recent
	}
	s.archive.found = s.archive.cell(record, s.now)
	return &s.archive.found
}

// write returns the count to charge key to. The counts of a pinned table never leave their slots.
func (s *Shard) write(key uint64, pinned bool) *cell {
	if s.recent.key == key {
		return s.recent
	}
	return s.add(key, pinned)
}

// add gives key a slot if it has none, with the count that it may have in the archive.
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
		hasRoom := s.makeRoom(pinned)
		if !hasRoom {
			s.evict(key)
		}
		s.recent = s.probe(key)
	}
	s.filled++
	c := s.recent
	c.key = key
	c.set(used, stamp, idleAt)
	return c
}

// roomFor is how many keys the slots take.
func (s *Shard) roomFor() int {
	if len(s.slots) < sparseSlots {
		return sixteenths(sparseFill, len(s.slots))
	}
	return sixteenths(denseFill, len(s.slots))
}

// makeRoom drops idle keys and grows the shard, as far as it may. It reports whether one more key fits.
func (s *Shard) makeRoom(pinned bool) bool {
	// Keys tend to come back, so a small shard keeps its idle ones until it is tidied.
	grown := s.grow(min(2*len(s.slots), sparseSlots))
	if grown {
		return true
	}
	// A sweep reads every slot, so a shard at its cap cannot afford one for each new key.
	if !s.tight || s.now-s.sweptAt >= second {
		s.sweep()
	}
	grown = s.grow(min(s.filled*growth, maxSlots))
	if !grown && pinned && s.filled >= sixteenths(pinnedFill, len(s.slots)) {
		size := len(s.slots) + len(s.slots)/4 // only a little, as it is over the budget
		s.budget.overdraw(len(s.slots)*cellSize, size*cellSize)
		s.rehash(size)
	}
	s.tight = s.filled >= sixteenths(tightFill, s.roomFor())
	return pinned || s.filled < sixteenths(denseFill, len(s.slots))
}

// grow moves to size slots, if that is more and the budget allows it.
func (s *Shard) grow(size int) bool {
	if size <= len(s.slots) {
		return false
	}
	granted := s.budget.resize(len(s.slots)*cellSize, size*cellSize)
	if granted {
		s.rehash(size)
	}
	return granted
}

// shrink gives back the slots of a shard that is nearly empty.
func (s *Shard) shrink() {
	size := 2*s.filled + minSlots
	if size < len(s.slots)/shrinkFrom {
		s.budget.resize(len(s.slots)*cellSize, size*cellSize)
		s.rehash(size)
	}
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
