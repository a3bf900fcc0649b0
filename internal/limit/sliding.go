package limit

// A sliding window logs its admissions, and merges those within one slice of
// time under the latest one's instant. So a permit comes back at most one slice
// late and never early, and a key logs no more entries than there are slices.
const slicesPerWindow = 64

func (s *Shard) checkSliding(c *cell, q *Quota, n float64) Result {
	s.expire(c, q)
	left := q.capacity - c.used - n
	if left >= 0 {
		return Result{OK: true, Remaining: left, Reset: q.span}
	}
	freedAt := c.stamp
	for i := c.first; i != 0; i = s.log[i].next {
		left += s.log[i].permits
		if left >= 0 {
			freedAt = s.log[i].at
			break
		}
	}
	return Result{Wait: freedAt + q.span - s.now, Reset: c.stamp + q.span - s.now}
}

func (s *Shard) takeSliding(c *cell, q *Quota, n float64) {
	s.expire(c, q)
	if width := q.span/slicesPerWindow + 1; s.now-s.sliceAt >= width {
		s.sliceAt = s.now - s.now%width // by the clock, so that no key depends on which others share its shard
	}
	if c.used > c.logged && c.stamp < s.sliceAt {
		s.logNewest(c)
	}
	c.used += n
	c.stamp = s.now
	c.idleAt = s.now + q.span
}

// expire gives back the permits that have left the window.
func (s *Shard) expire(c *cell, q *Quota) {
	horizon := s.now - q.span
	for c.first != 0 && s.log[c.first].at <= horizon {
		i := c.first
		oldest := &s.log[i]
		c.used -= oldest.permits
		c.logged -= oldest.permits
		c.first = oldest.next
		oldest.next = s.freeEntry
		s.freeEntry = i
	}
	if c.stamp <= horizon && c.used != 0 {
		c.used, c.logged = 0, 0
	}
}
