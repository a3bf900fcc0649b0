package limit

import "slices"

// This file gives back the permits of calls that turn out not to count.

// recheckAfter is how long a lease believes the ledger's no, if another instance may give permits back at any moment.
const recheckAfter = second / 10

// Refund gives back n of the permits that key took at takenAt, if they still count. The shard must be locked.
func (s *Shard) Refund(key uint64, q *Quota, n float64, takenAt int64) {
	if s.read(key).key != key {
		return
	}
	c := s.write(key, false)
	switch {
	case q.Algorithm == TokenBucket:
		used := max(c.unrefilled(q, s.now)-n, 0)
		c.set(used, s.now, s.now+roughly(used*q.gap)+1)
	case takenAt <= q.Horizon(s.now):
	case q.Algorithm == FixedWindow:
		c.used = max(c.used-n, 0)
	case q.Algorithm == SlidingWindow:
		s.refundSliding(c, n, takenAt)
	}
}

// refundSliding finds the permits in the first entry that is not older than they are, as that is where they were merged.
func (s *Shard) refundSliding(c *cell, n float64, takenAt int64) {
	for i := c.first; i != 0; i = s.log[i].next {
		if e := &s.log[i]; e.at >= takenAt {
			n = min(n, e.permits)
			e.permits -= n
			c.logged -= n
			c.used -= n
			return
		}
	}
	c.used = max(c.used-n, c.logged)
}

// Forget starts key's count afresh. The shard must be locked.
func (s *Shard) Forget(key uint64) {
	if s.read(key).key == key {
		c := s.write(key, false)
		s.dropLog(c)
		c.set(0, 0, 0)
	}
}

// Return notes n permits, taken at takenAt, for the next Ask to give back. Those that the ledger has yet to hear of need no word.
func (l *Lease) Return(n float64, takenAt int64) {
	l.quietUntil = 0
	for i := range l.missed {
		if missed := &l.missed[i]; missed.At >= takenAt {
			cancelled := min(n, missed.Permits)
			missed.Permits -= cancelled
			n -= cancelled
			break
		}
	}
	l.missed = slices.DeleteFunc(l.missed, func(s Spending) bool { return s.Permits <= 0 })
	if n <= 0 {
		return
	}
	at := slices.IndexFunc(l.returned, func(s Spending) bool { return s.At > takenAt })
	if at < 0 {
		at = len(l.returned)
	}
	l.returned = coarsen(slices.Insert(l.returned, at, Spending{takenAt, n}))
}

// Overspend notes n permits that a call took beyond those that it was granted.
func (l *Lease) Overspend(n float64, now int64) {
	short := l.Take(n, now, now)
	if short > 0 {
		l.left = max(l.left-short, 0)
		l.Miss(short, now)
	}
}

// Restart drops all that the lease knows, unless it has done so for that instant.
// The ledger then starts afresh a count that is older.
func (l *Lease) Restart(at int64) {
	if at > l.restartedAt {
		*l = Lease{quota: l.quota, restartedAt: at}
	}
}
