package adaptive

import (
	"math"
	"time"
)

// This file tells when a service that has no limit is overloaded. Latency alone does not: it also rises with a slower
// deploy or a pause, and to refuse calls then helps nobody. It must come with more calls, or keep rising.

const (
	// A round is slow from this many unloaded latencies, and leastQueueing more.
	slow          = 2.0
	leastQueueing = float64(time.Millisecond)
	// A round within this factor of the unloaded latency is as usual.
	usual = 1.3
	// The unloaded latency and the usual rate follow about this many usual rounds.
	latencyMemory = 100
	rateMemory    = 30
	// Calls are more than usual, or pile up, from these factors, and chanceErrors standard errors more.
	busier       = 1.2
	piledUp      = 1.5
	chanceErrors = 2.5
	// A slowdown has settlingRounds to reach its level. If it stays there for provingRounds, that is the service's own.
	settlingRounds = 2
	provingRounds  = 30
	// The service has stalled when stalledCalls are in flight, and none has ended for stalledLatencies or shortestStall.
	stalledCalls     = 16
	stalledLatencies = 10
	shortestStall    = float64(time.Second)
)

type watch struct {
	rounds     float64
	usualRate  float64
	wasPiling  bool
	slowRounds int     // since latency was last as usual
	excused    float64 // the level of a slowdown that came with no more calls
}

func exceeds(count, expected float64) bool { return count > expected+chanceErrors*math.Sqrt(expected) }

// watchRound judges a round that had no limit.
func (e *estimate) watchRound(length float64, now int64) {
	w, r := &e.watch, &e.round
	if e.unloaded == 0 {
		e.unloaded = e.recent
	}
	if w.usualRate == 0 {
		w.usualRate = r.arrivals / length
	}
	// By Little's law, more calls in flight than this will take longer than those that have just ended.
	piling := exceeds(float64(e.inFlight), piledUp*e.throughput*e.recent)
	flooded := piling && w.wasPiling
	w.wasPiling = piling

	isSlow := e.recent > slow*e.unloaded+leastQueueing
	isBusier := exceeds(r.arrivals, busier*w.usualRate*length)
	keepsRising := w.slowRounds >= settlingRounds && e.recent > slow*w.excused
	switch {
	case isSlow && (flooded || isBusier || keepsRising):
		e.evidence = min(e.evidence, fewestSamples)
		e.engage(e.throughput*e.unloaded, flooded, now)
	case isSlow || (w.slowRounds > 0 && e.recent > usual*e.unloaded):
		e.excuse()
	default:
		e.learn(r.arrivals/length, piling)
	}
}

func (e *estimate) excuse() {
	w := &e.watch
	w.slowRounds++
	if w.slowRounds <= settlingRounds {
		w.excused = max(w.excused, e.recent)
	}
	if w.slowRounds == provingRounds {
		e.unloaded = min(w.excused, e.recent)
		*w = watch{usualRate: w.usualRate}
	}
}

// learn follows a service that copes: at once when it is quicker, and hardly when it is slower, as that may be a queue.
func (e *estimate) learn(rate float64, piling bool) {
	w := &e.watch
	w.slowRounds = 0
	w.excused = 0
	if piling {
		return
	}
	w.rounds++
	weight := 1 / min(w.rounds, latencyMemory)
	if e.recent*usual < e.unloaded && e.differs(&e.round.sample) {
		weight = max(weight, 0.5)
	}
	e.unloaded += (min(e.recent, usual*e.unloaded) - e.unloaded) * weight
	e.evidence += e.round.n
	w.usualRate += (rate - w.usualRate) / min(w.rounds, rateMemory)
}

func (e *estimate) isStalled(now int64) bool {
	silence := float64(now - e.movedAt)
	return e.unloaded > 0 && e.inFlight >= stalledCalls && silence > max(stalledLatencies*max(e.unloaded, e.recent), shortestStall)
}

// watchForStall engages when no call ends, as then no round does.
func (e *estimate) watchForStall(now int64) {
	if e.isStalled(now) {
		e.engage(max(e.watch.usualRate*e.unloaded*slow, stalledCalls/slow), false, now)
	}
}
