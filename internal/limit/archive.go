package limit

import "math"

const (
	// archivedSize is a third of cellSize: an archived count has no log, and its time is in whole seconds.
	archivedSize = 16
	// archivedPerSlot sizes an archive by the shard that it relieves.
	archivedPerSlot = 2
	// rivals is how many counts compete for a record, in the slots or in the archive.
	rivals = 16
)

// archive holds the counts that a full shard has put out to make room for new keys.
// Each key has one group of records. When that is full too, the count that has spent
// least is forgotten, and among equals the one that came last.
type archive struct {
	records   []archived
	keepFor   int64 // the longest that any count matters after its stamp
	busyUntil int64
	found     cell // what read returned last
}

type archived struct {
	key    uint64
	used   float32
	second uint32
}

// stamp rounds up within the second, so that no permit comes back early or moves to the next fixed window.
func (a *archived) stamp() int64 { return (int64(a.second)+1)*second - 1 }

func (a *archive) group(key uint64) []archived {
	start := home(key, len(a.records)/rivals) * rivals
	return a.records[start : start+rivals]
}

// find returns nil if key is not in the archive.
func (a *archive) find(key uint64) *archived {
	group := a.group(key)
	for i := range group {
		if group[i].key == key {
			return &group[i]
		}
	}
	return nil
}

func (a *archive) cell(record *archived, now int64) cell {
	stamp := record.stamp()
	if int64(record.second) == now/second {
		stamp = now
	}
	return cell{key: record.key, stamp: stamp, idleAt: stamp + a.keepFor, used: float64(record.used)}
}

func (a *archive) put(c *cell, now int64) {
	a.keepFor = max(a.keepFor, c.idleAt-c.stamp)
	a.busyUntil = max(a.busyUntil, c.idleAt+second)
	entrant := archived{c.key, float32(c.used), uint32(c.stamp / second)}
	group := a.group(c.key)
	least := &group[0]
	for i := range group {
		record := &group[i]
		if record.key == 0 || record.stamp()+a.keepFor <= now {
			*record = entrant
			return
		}
		cameLater := record.second > least.second
		if record.used < least.used || (record.used == least.used && cameLater) {
			least = record
		}
	}
	if entrant.used > least.used {
		*least = entrant
	}
}

// evict frees a slot near key's own. It takes an idle count if it sees one, and else
// archives the one that has spent least, or among equals the oldest.
func (s *Shard) evict(key uint64) {
	victim, lowest := 0, math.Inf(1)
	for i, seen := home(key, len(s.slots)), 0; seen < min(rivals, s.filled); i = s.next(i) {
		c := &s.slots[i]
		if c.key == 0 {
			continue
		}
		if c.idleAt <= s.now {
			s.remove(i)
			return
		}
		if c.used < lowest || (c.used == lowest && c.stamp < s.slots[victim].stamp) {
			victim, lowest = i, c.used
		}
		seen++
	}
	if s.archive == nil {
		s.archive = &archive{records: make([]archived, max(archivedPerSlot*len(s.slots), rivals))}
		s.budget.overdraw(0, len(s.archive.records)*archivedSize)
	}
	s.archive.put(&s.slots[victim], s.now)
	s.remove(victim)
}

// remove empties slot i, and moves up the keys that it had displaced.
func (s *Shard) remove(i int) {
	s.dropLog(&s.slots[i])
	s.slots[i] = cell{}
	s.filled--
	for i = s.next(i); s.slots[i].key != 0; i = s.next(i) {
		c := s.slots[i]
		s.slots[i] = cell{}
		*s.probe(c.key) = c
	}
}

func (s *Shard) dropArchive() {
	if s.archive != nil {
		s.budget.overdraw(len(s.archive.records)*archivedSize, 0)
		s.archive = nil
	}
}
