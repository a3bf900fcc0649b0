package limit

import (
	"iter"
	"slices"
)

// This file carries what is spent over to a new quota, the next process and the ledger.

// Spending is a number of permits that were taken at or shortly before an instant.
type Spending struct {
	At      int64
	Permits float64
}

// Count is what one key has spent, in a form that can be saved.
type Count struct {
	Key           uint64
	Stamp, IdleAt int64
	Used          float64
	Log           []Spending // the older part of Used
}

// Follow keeps each count for as long as q needs it. Of a limit's quotas, q is the slowest to forget.
func (t *Table) Follow(q *Quota) {
	if q.Algorithm == Concurrency {
		return
	}
	t.Each(0, func(_ int, s *Shard) {
		for i := range s.slots {
			c := &s.slots[i]
			// A bucket that is at rest has nothing to carry over.
			if c.key != 0 && (!q.isBucket() || c.idleAt > s.now) {
				c.idleAt = max(c.idleAt, c.stamp+q.remembers(c.used))
			}
		}
		if a := s.archive; a != nil {
			longer := max(q.remembers(q.capacity)-a.keepFor, 0)
			a.keepFor += longer
			a.busyUntil += longer
		}
	})
}

// remembers is the longest that used permits make a difference.
func (q *Quota) remembers(used float64) int64 {
	if q.isBucket() {
		return nanos(used * q.gap)
	}
	return q.span
}

// Horizon is the instant up to which nothing that was spent counts at now.
func (q *Quota) Horizon(now int64) int64 {
	if q.Algorithm == FixedWindow {
		start, _ := q.Bounds(now)
		return start - 1
	}
	return now - q.span
}

// Counts lists the counts that matter after then. A shard is locked only while it is copied.
func (t *Table) Counts(then int64) iter.Seq[Count] {
	return func(yield func(Count) bool) {
		for i := range t.shards {
			s := t.shards[i].Load()
			if s == nil {
				continue
			}
			s = s.clone()
			for c := range s.cells {
				if c.key == 0 || c.idleAt <= then {
					continue
				}
				if !yield(Count{c.key, c.stamp, c.idleAt, c.used, s.logOf(&c)}) {
					return
				}
			}
		}
	}
}

func (s *Shard) clone() *Shard {
	s.Lock(0)
	defer s.Unlock()
	clone := &Shard{now: s.now, slots: slices.Clone(s.slots), log: slices.Clone(s.log)}
	if s.archive != nil {
		clone.archive = &archive{records: slices.Clone(s.archive.records), keepFor: s.archive.keepFor}
	}
	return clone
}

// cells yields the archive first, as its counts are the older.
func (s *Shard) cells(yield func(cell) bool) {
	if a := s.archive; a != nil {
		for i := range scattered(len(a.records)) {
			if !yield(a.cell(&a.records[i], s.now)) {
				return
			}
		}
	}
	for i := range scattered(len(s.slots)) {
		if !yield(s.slots[i]) {
			return
		}
	}
}

// scattered yields each index below n once. Keys lie in the order of their hashes, and
// restored in that order they would pile up at one end of a table that is still growing.
func scattered(n int) iter.Seq[int] {
	const prime = 2654435761 // above any n, so it has no factor in common with it
	return func(yield func(int) bool) {
		for i := range uint64(n) {
			if !yield(int(i * prime % uint64(n))) {
				return
			}
		}
	}
}

func (s *Shard) logOf(c *cell) (log []Spending) {
	for i := c.first; i != 0; i = s.log[i].next {
		log = append(log, Spending{s.log[i].at, s.log[i].permits})
	}
	return log
}

// Restore puts back a count from a clock that was behind this one by shift.
func (t *Table) Restore(count *Count, shift, now int64) {
	s := t.Shard(count.Key)
	s.Lock(now)
	defer s.Unlock()
	c := s.write(count.Key, false)
	s.dropLog(c)
	c.used = 0
	c.idleAt = count.IdleAt + shift
	for _, spent := range count.Log {
		c.used += spent.Permits
		c.stamp = spent.At + shift
		s.logNewest(c)
	}
	c.used = count.Used
	c.stamp = count.Stamp + shift
}

// Spent returns what key has taken that still counts under q, oldest first. The shard must be locked.
func (s *Shard) Spent(key uint64, q *Quota) []Spending {
	c := s.read(key)
	newest := Spending{At: min(c.stamp, s.now)}
	var log []Spending
	switch {
	case c.idleAt <= s.now:
	case q.Algorithm == SlidingWindow:
		s.expire(c, q)
		log = s.logOf(c)
		newest.Permits = c.used - c.logged
	case q.Algorithm == FixedWindow:
		newest.Permits = c.inWindow(q, s.now)
	case q.Algorithm == TokenBucket && c.unrefilled(q, s.now) > 0:
		newest.Permits = min(c.used, q.capacity)
	case q.Algorithm == LeakyBucket && c.queueEnd(q, s.now) > s.now:
		newest.Permits = float64(c.queueEnd(q, s.now)-newest.At) * q.rate
	}
	if newest.Permits > 0 {
		log = append(log, newest)
	}
	return coarsen(log)
}

// mostSpendings keeps an Ask short.
const mostSpendings = 8

// coarsen merges the spendings that are closest in time, each into the later one.
func coarsen(log []Spending) []Spending {
	for len(log) > mostSpendings {
		closest := 0
		for i := range len(log) - 1 {
			if log[i+1].At-log[i].At < log[closest+1].At-log[closest].At {
				closest = i
			}
		}
		log[closest+1].Permits += log[closest].Permits
		log = slices.Delete(log, closest, closest+1)
	}
	return log
}
