package adaptive

import "time"

// This file deals with a service whose calls nearly all time out. Latency then stands still at the timeout however long the queue grows,
// and each call that is given up frees a place, while the service works on. So it would pass for a slow service that copes.

const (
	// A call that fails has timed out if it took this long, or was slow for the service.
	shortestTimeout = float64(100 * time.Millisecond)
	// Calls that need no worker, such as health checks, succeed however long the queue is. So one makes up for only this many timeouts.
	timeoutsPerSuccess = 3
	// Each time that all the calls in flight time out, the limit falls to this part of them.
	backedOff = 0.5
)

// timeouts are counted less what the successes between them make up for.
type timeouts struct {
	arrears    int  // of late
	areLasting bool // the limit has fallen for those
	// The wave is of calls that began since the first of the arrears, or since the limit fell.
	// Calls that are all cut off at once, as when the service restarts, are none.
	wave      int
	waveBegan int64
}

// noteOutcome takes the end of a call, and reports whether its latency says something of the service. A quick failure, or
// a caller who soon left, does not show a quick service. While nearly all calls time out, none shows anything.
func (e *estimate) noteOutcome(began int64, latency float64, succeeded bool, now int64) (isTelling bool) {
	t := &e.timeouts
	switch {
	case succeeded && t.arrears <= timeoutsPerSuccess:
		*t = timeouts{}
	case succeeded:
		t.arrears -= timeoutsPerSuccess
		t.wave = max(t.wave-timeoutsPerSuccess, 0)
	case latency >= shortestTimeout || (e.unloaded > 0 && latency > slow*e.unloaded+leastQueueing):
		e.noteTimeout(began, latency, now)
	}
	return !t.areLasting && (succeeded || (e.unloaded > 0 && latency > e.unloaded))
}

func (e *estimate) noteTimeout(began int64, timeout float64, now int64) {
	t := &e.timeouts
	if t.arrears == 0 {
		t.waveBegan = now
	}
	whole := max(e.inFlight, stalledCalls)
	t.arrears = min(t.arrears+1, whole)
	if began >= t.waveBegan {
		t.wave++
	}
	if t.wave >= whole {
		*t = timeouts{arrears: whole, areLasting: true, waveBegan: now}
		e.backOff(timeout, now)
	}
}

func (e *estimate) backOff(timeout float64, now int64) {
	working := backedOff * float64(e.inFlight) / targets[favoured]
	switch {
	case e.unloaded == 0: // it starts from the least, and a guess that dips will correct
		e.unloaded, e.recent = timeout/slow, timeout
		working = 0
	case e.engaged:
		working = min(working, e.limits[ordinary]/targets[ordinary])
	default: // as many as these calls would keep at work, if none queued
		working = min(working, float64(e.inFlight)*e.unloaded/timeout)
	}
	e.engage(working/e.unloaded, now)
}
