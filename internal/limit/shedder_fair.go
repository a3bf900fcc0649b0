package limit

import "math"

// OfferFairly is Offer for a call of some weight, which may have to leave the room to lighter ones.
// The call must then be counted in shares, as standing at.
func (s *Shedder) OfferFairly(b *Bounds, p Priority, shares *Shares, at *Standing, weight *Weight) (wait int64) {
	shares.Stand(at, p, weight, shortestMemory, s.now)
	room := Room{Left: math.Inf(1), Size: 1}
	wait = s.offer(b, p, &room)
	switch {
	case wait > 0:
		shares.RanOut()
	case shares.Yields(at, &room):
		s.shedAt = s.now
		wait = second
	}
	return wait
}

// narrow makes r the other room, if that is nearer to running out. A nil r stays so.
func (r *Room) narrow(left, size, rate float64) {
	if r != nil && size > 0 && !math.IsInf(size, 1) && left*left*r.Size < r.Left*r.Left*size {
		*r = Room{Left: left, Size: size, Rate: rate}
	}
}

// checkRate returns the wait for one permit of q, and narrows room to what is left of it.
func (s *Shedder) checkRate(key uint64, q *Quota, room *Room) (wait int64) {
	result := s.Check(key, q, 1)
	room.narrow(result.Remaining, q.capacity, q.Threshold)
	return result.Wait
}
