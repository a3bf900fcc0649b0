package limit

// This file keeps the logs of a shard's sliding windows: a chain of entries for each key, all in one array.

const (
	entrySize     = 24 // in bytes
	minLogEntries = 8
	maxLogEntries = 1 << 18
)

// entry is one link of a cell's log. Links are indexes into Shard.log, so the
// garbage collector has nothing to follow.
type entry struct {
	at      int64
	permits float64
	next    int32
}

// logNewest closes the cell's newest entry. With no memory left it stays open,
// and its permits come back later than they might.
func (s *Shard) logNewest(c *cell) {
	i := s.newEntry()
	if i == 0 {
		s.crowdedUntil = max(s.crowdedUntil, c.idleAt)
		return
	}
	s.log[i] = entry{at: c.stamp, permits: c.used - c.logged}
	if c.first == 0 {
		c.first = i
	} else {
		s.log[c.last].next = i
	}
	c.last = i
	c.logged = c.used
}

// newEntry returns the index of an unused entry, or zero if there is no memory for one.
func (s *Shard) newEntry() int32 {
	i := s.freeEntry
	if i != 0 {
		s.freeEntry = s.log[i].next
		return i
	}
	if len(s.log) == cap(s.log) {
		s.growLog()
	}
	if len(s.log) == cap(s.log) {
		return 0
	}
	i = int32(len(s.log))
	s.log = s.log[:i+1]
	return i
}

func (s *Shard) growLog() {
	size := min(max(2*cap(s.log), minLogEntries), maxLogEntries)
	if size == cap(s.log) {
		return
	}
	granted := s.budget.resize(cap(s.log)*entrySize, size*entrySize)
	if !granted {
		return
	}
	grown := make([]entry, max(len(s.log), 1), size) // index 0 means none
	copy(grown, s.log)
	s.log = grown
}

func (s *Shard) dropLog(c *cell) {
	if c.first != 0 {
		s.log[c.last].next = s.freeEntry
		s.freeEntry = c.first
	}
	c.first, c.last, c.logged = 0, 0, 0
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
	s.log = compact
	s.freeEntry = 0
}

func (s *Shard) moveLog(c *cell, to []entry) []entry {
	i := c.first
	c.first = int32(len(to))
	for ; i != 0; i = s.log[i].next {
		c.last = int32(len(to))
		to = append(to, entry{s.log[i].at, s.log[i].permits, c.last + 1})
	}
	to[c.last].next = 0
	return to
}
