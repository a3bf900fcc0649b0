package adaptive

import "time"

// This file deals with a service whose calls all time out. Latency then stands still at the timeout however long the queue grows,
// and each call that is given up frees a place, while the service works on. So it would pass for a slow service that copes.

const (
	// A call that fails has timed out if it took this long, or was slow for the service.
	shortestTimeout = float64(100 * time.Millisecond)
	// Each time that all the calls in flight time out, the limit falls to this part of them.
	backedOff = 0.5
)

// timeouts are those since a call last succeeded.
type timeouts struct {
	count  int  // since the limit last fell for them
	areAll bool // it has
}

// noteOutcome takes the end of a call, and reports whether its latency says something of the service. A quick failure, or
// a caller who soon left, does not show a quick service. Nor does a timeout show a slow one when no call succeeds.
func (e *estimate) noteOutcome(latency float64, succeeded bool, now int64) (isTelling bool) {
	t := &e.timeouts
	if succeeded {
		*t = timeouts{}
		return true
	}
	if latency >= shortestTimeout || (e.unloaded > 0 && latency > slow*e.unloaded+leastQueueing) {
		t.count++
		if t.count > max(e.inFlight, stalledCalls) {
			e.backOff(latency, now)
		}
	}
	return e.unloaded > 0 && latency > e.unloaded && !t.areAll
}

func (e *estimate) backOff(timeout float64, now int64) {
	e.timeouts = timeouts{areAll: true}
	if e.unloaded == 0 {
		e.unloaded = timeout / slow
		e.recent = timeout
	}
	working := backedOff * float64(e.inFlight) / targets[favoured]
	if e.engaged {
		working = min(working, e.limits[ordinary]/targets[ordinary])
	} else {
		working = min(working, float64(e.inFlight)*e.unloaded/timeout)
	}
	e.engage(working/e.unloaded, now)
}
