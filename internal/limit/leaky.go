package limit

import (
	"cmp"
	"slices"
)

// A leaky bucket gives each request a turn, and its cell holds the last turn
// given: when it starts and how many permits wide it is.

// vacancy is a turn that its caller left, in the middle of a queue.
type vacancy struct{ at, width int64 }

func (s *Shard) checkLeaky(c *cell, key uint64, q *Quota, n float64) Result {
	end := c.queueEnd(q, s.now)
	turn, width := end, nanos(n*q.gap)
	v, fits := s.vacancyFor(key, width)
	if fits {
		turn = v.at
	} else {
		end += width
	}
	wait, maxWait := turn-s.now, int64(q.MaxWait)
	if wait > maxWait {
		return Result{Wait: wait - maxWait, Reset: turn - s.now}
	}
	turnsLeft := float64(s.now+maxWait-end)*q.rate + 1
	return Result{OK: true, Wait: wait, Remaining: clamp(turnsLeft, 0, q.capacity), Reset: end - s.now}
}

func (s *Shard) takeLeaky(c *cell, key uint64, q *Quota, n float64) {
	width := nanos(n * q.gap)
	_, fits := s.vacancyFor(key, width)
	if fits {
		s.vacancies[key] = s.vacancies[key][1:]
		return
	}
	turn := c.queueEnd(q, s.now)
	c.set(n, turn, turn+width)
}

// queueEnd is the first instant at which a new turn can start.
func (c *cell) queueEnd(q *Quota, now int64) int64 {
	return max(now, min(c.idleAt, c.stamp+nanos(c.used*q.gap)))
}

// vacancyFor returns key's next vacancy, if that is wide enough. It drops those that have passed.
func (s *Shard) vacancyFor(key uint64, width int64) (vacancy, bool) {
	open, ok := s.vacancies[key]
	if !ok {
		return vacancy{}, false
	}
	for len(open) > 0 && open[0].at < s.now {
		open = open[1:]
	}
	if len(open) == 0 {
		delete(s.vacancies, key)
		return vacancy{}, false
	}
	s.vacancies[key] = open
	return open[0], open[0].width >= width
}

// Vacate gives back a LeakyBucket turn of n permits that has not come yet. The
// shard must be locked.
func (s *Shard) Vacate(key uint64, q *Quota, n float64, turn int64) {
	if turn <= s.now {
		return
	}
	if c := s.probe(key); c.stamp == turn { // the last in the queue, which just gets shorter
		c.set(0, turn, turn)
		return
	}
	if s.vacancies == nil {
		s.vacancies = map[uint64][]vacancy{}
	}
	open := s.vacancies[key]
	i, _ := slices.BinarySearchFunc(open, turn, func(v vacancy, at int64) int { return cmp.Compare(v.at, at) })
	s.vacancies[key] = slices.Insert(open, i, vacancy{turn, nanos(n * q.gap)})
}
