package gateway

import (
	"math"
	"sync/atomic"
	"time"
)

// A server that hangs keeps every place that its calls take under a bound on calls at once. Long before its
// first failure it would have them all, and leave the other servers idle. This file keeps the last places from it.

// fewestUnanswered is the least that tells against a server. At one, a slow server could never gain a place.
const fewestUnanswered = 2

// silence is the calls that a server has been sent since its last answer, and that still wait.
// Calls that race may leave it a little off, until the next answer.
type silence struct {
	calls atomic.Int64
	since atomic.Int64 // by clock, when the first of them was sent
}

func (s *silence) sent(at time.Duration) {
	if s.calls.Add(1) == 1 {
		s.since.Store(int64(at))
	}
}

func (s *silence) answered() { s.calls.Store(0) }

func (s *silence) gaveUp() {
	for {
		calls := s.calls.Load()
		if calls == 0 || s.calls.CompareAndSwap(calls, calls-1) {
			return
		}
	}
}

// scarcity is what a request knows when places are running out. The zero value excludes no server.
type scarcity struct {
	placesLeft float64
	lastHeard  time.Duration // when the call that the route last had an answer to was sent
}

// excludes reports whether a server's silence holds as many places as are left, while another has
// answered a later call. Without that answer it may be a burst, which goes by weight.
func (c scarcity) excludes(s *silence) bool {
	return c.lastHeard != 0 && s.since.Load() < int64(c.lastHeard) &&
		float64(s.calls.Load()) >= max(c.placesLeft, fewestUnanswered)
}

func (x *exchange) scarcity() scarcity {
	left := x.call.PlacesLeft()
	if math.IsInf(left, 1) {
		return scarcity{}
	}
	return scarcity{placesLeft: left, lastHeard: time.Duration(x.route.lastHeard.Load())}
}
