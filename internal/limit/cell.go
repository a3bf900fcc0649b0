package limit

import "math"

// cell is the count of one key. Every algorithm can read what another left:
// used permits, as they stood at stamp.
type cell struct {
	key    uint64 // zero marks a free slot
	stamp  int64
	idleAt int64 // from when forgetting the cell changes nothing
	used   float64

	// A sliding window keeps the part of used that is older than stamp in a log.
	logged      float64
	first, last int32
}

func (c *cell) set(used float64, stamp, idleAt int64) {
	c.used = used
	c.stamp = stamp
	c.idleAt = idleAt
}

// Check says whether key may have n permits, and takes none. The shard must be locked.
func (s *Shard) Check(key uint64, q *Quota, n float64) Result {
	if q.Never(n) {
		return Result{Wait: q.span} // no wait helps, but a caller should not spin
	}
	c := s.probe(key)
	s.recent = c
	if s.archive != nil { // which is rare, and so is the cost of this call
		c = s.read(key)
	}
	switch q.Algorithm {
	case SlidingWindow:
		return s.checkSliding(c, q, n)
	case FixedWindow:
		start, end := q.Bounds(s.now)
		left := q.capacity - c.usedSince(start) - n
		reset := end - s.now
		if left < 0 {
			return Result{Wait: reset, Reset: reset}
		}
		return Result{OK: true, Remaining: left, Reset: reset}
	case TokenBucket:
		used := c.unrefilled(q, s.now)
		left := q.capacity - used - n + slack
		if left < 0 {
			lacking := slack/2 - left // a hair more, so that a retry on time is sure to pass
			return Result{Wait: nanos(lacking * q.gap), Reset: roughly(used * q.gap)}
		}
		return Result{OK: true, Remaining: left, Reset: roughly((used + n) * q.gap)}
	case LeakyBucket:
		return s.checkLeaky(c, key, q, n)
	default: // Concurrency
		if left := q.capacity - c.used - n; left >= 0 {
			return Result{OK: true, Remaining: left}
		}
		return Result{Wait: second} // a guess: nobody knows when a call will end
	}
}

// Take counts n permits against key, whether or not they fit. The shard must be locked.
func (s *Shard) Take(key uint64, q *Quota, n float64) {
	if q.capacity == 0 {
		return
	}
	c := s.write(key, q.Algorithm == Concurrency)
	if q.Algorithm != SlidingWindow && c.first != 0 {
		s.dropLog(c)
	}
	switch q.Algorithm {
	case SlidingWindow:
		s.takeSliding(c, q, n)
	case FixedWindow:
		start, end := q.Bounds(s.now)
		c.set(c.usedSince(start)+n, s.now, end)
	case TokenBucket:
		used := c.unrefilled(q, s.now) + n
		c.set(used, s.now, s.now+roughly(used*q.gap)+1+int64(q.Linger))
	case LeakyBucket:
		s.takeLeaky(c, key, q, n)
	default: // Concurrency
		c.used += n
		c.idleAt = math.MaxInt64
	}
}

// Deplete makes a bucket take at least until then to be at rest, as the ledger
// says it does. The shard must be locked.
func (s *Shard) Deplete(key uint64, q *Quota, until int64) {
	c := s.write(key, false)
	switch {
	case until+int64(q.Linger) <= c.idleAt:
	case q.Algorithm == TokenBucket:
		c.set(float64(until-s.now)*q.rate, s.now, until+int64(q.Linger))
	case q.Algorithm == LeakyBucket:
		c.set(0, until, until)
	}
}

// Level is Deplete, and also lets the bucket be at rest as early as the ledger's is.
func (s *Shard) Level(key uint64, q *Quota, until int64) {
	if q.isBucket() {
		s.write(key, false).idleAt = 0
		s.Deplete(key, q, until)
	}
}

// Held is the permits that key's calls have of a Concurrency quota. The shard must be locked.
func (s *Shard) Held(key uint64) float64 { return s.probe(key).used }

// Release ends a call that took n permits of a Concurrency quota. The shard must be locked.
func (s *Shard) Release(key uint64, n float64) {
	c := s.probe(key)
	if c.key == 0 {
		return
	}
	c.used -= n
	if c.used <= 0 {
		c.used, c.idleAt = 0, 0
	}
}

// inWindow is what the current fixed window has admitted.
func (c *cell) inWindow(q *Quota, now int64) float64 {
	start, _ := q.Bounds(now)
	return c.usedSince(start)
}

func (c *cell) usedSince(start int64) float64 {
	if c.stamp < start {
		return 0
	}
	return c.used
}

// unrefilled is how far a token bucket is from full. A bucket that a release
// made smaller is empty, and only answers can put one in debt.
func (c *cell) unrefilled(q *Quota, now int64) float64 {
	if now >= c.idleAt {
		return 0
	}
	used := c.used
	if used > q.capacity && !q.Amended {
		used = q.capacity
	}
	if now > c.stamp {
		used -= float64(now-c.stamp) * q.rate
	}
	if used < 0 {
		return 0
	}
	return used
}
