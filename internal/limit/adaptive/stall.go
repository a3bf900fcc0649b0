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
