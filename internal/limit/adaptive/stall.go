package adaptive

import "time"

// This file deals with a service that answers nothing for a time.

const (
	// The service has paused when no call has ended for stalledLatencies. It has stalled, and is limited,
	// when that lasts shortestStall too, with stalledCalls in flight.
	stalledLatencies = 10
	stalledCalls     = 16
	shortestStall    = float64(time.Second)
)

// pause is the last one. The calls that sat through it say nothing of the service's latency, nor of how much that varies.
type pause struct {
	ended  int64
	goesOn bool // no call has been quick since, so another such silence is a service that has become slower
}

// spoils takes the end of a call, and reports whether a pause held that up.
func (p *pause) spoils(began int64, afterSilence bool, now int64) bool {
	switch {
	case afterSilence && !p.goesOn:
		*p = pause{ended: now, goesOn: true}
	case !afterSilence && began >= p.ended:
		p.goesOn = false
	}
	return began < p.ended
}

// isSilent takes two calls in flight, as one alone may just be long.
func (e *estimate) isSilent(now int64) bool {
	return e.unloaded > 0 && e.inFlight > 1 && float64(now-e.movedAt) > stalledLatencies*max(e.unloaded, e.recent)
}

func (e *estimate) isStalled(now int64) bool {
	return e.inFlight >= stalledCalls && float64(now-e.movedAt) > shortestStall && e.isSilent(now)
}

// watchForStall engages when no call ends, as then no round does.
func (e *estimate) watchForStall(now int64) {
	if e.isStalled(now) {
		e.engage(max(e.throughput*slow, stalledCalls/slow/e.unloaded), now)
	}
}

// scout is a call that is let past a limit under which nothing moves. If it is answered, the service works, and the calls
// before it are strays: long polls, or those of a caller who died. They would otherwise hold the limit shut until they end.
type scout struct {
	number    int64 // among the calls begun
	lastBegan int64 // any call
	strays    int   // they count against the ceiling alone
	lastStray int64 // by number
}

func (e *estimate) needsScout(now int64) bool {
	if !e.engaged || e.inFlight == 0 {
		return false
	}
	stillness := float64(now - max(e.movedAt, e.scout.lastBegan))
	return stillness > max(shortestStall, stalledLatencies*max(e.unloaded, e.recent))
}

// hearScout takes the number of a call that has ended well.
func (e *estimate) hearScout(number int64) {
	if number != e.scout.number || number != e.begun {
		return
	}
	e.scout.strays += e.inFlight
	e.scout.lastStray = number
	e.inFlight = 0
}

// releases takes the end of a call, and reports whether that was a stray.
func (s *scout) releases(number int64) bool {
	if number > s.lastStray {
		return false
	}
	s.strays--
	return true
}
