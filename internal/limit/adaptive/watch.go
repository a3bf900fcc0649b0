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
	// The backlog that a surge leaves drains in at most this many times what it would take with no new calls.
	drainTimes = 3
	youngDrain = 1.6
	// openingCalls is how many of an instance's first calls must end before it believes their latency.
	openingCalls = 4
	// An instance is young for this many latencies. Latencies are even below this spread.
	youngLatencies = 10
	evenSpread     = 0.15
	// The service has stalled when stalledCalls are in flight, and none has ended for stalledLatencies or shortestStall.
	stalledCalls     = 16
	stalledLatencies = 10
	shortestStall    = float64(time.Second)
)

// flow counts calls over some time.
type flow struct{ arrivals, endings, length float64 }

func (f *flow) add(more flow) {
	f.arrivals += more.arrivals
	f.endings += more.endings
	f.length += more.length
}

type watch struct {
	usual flow // the last rateMemory ordinary rounds, or so
	spell spell
}

// opening follows an instance's first calls.
type opening struct {
	begun, ended int
	until        int64 // when the last of them began
}

func (o *opening) begin(now int64) {
	if o.begun < openingCalls {
		o.begun++
		o.until = now
	}
}

func (o *opening) end(began int64) {
	if began <= o.until && o.ended < openingCalls {
		o.ended++
	}
}

// spell is the rounds since the last ordinary one.
type spell struct {
	flow
	rounds, slowRounds int
	piling             bool    // in its last round
	throughput         float64 // likewise
	excused            float64 // the level of a slowdown that came with no more calls
}

func exceeds(count, expected float64) bool { return count > expected+chanceErrors*math.Sqrt(expected) }

// isBusier reports whether the spell has brought more calls than usual.
func (w *watch) isBusier() bool {
	if w.usual.length == 0 {
		return false
	}
	ratio := w.spell.length / w.usual.length
	expected := busier * w.usual.arrivals * ratio
	return w.spell.arrivals > expected+chanceErrors*math.Sqrt(expected*(1+ratio))
}

// watchRound judges a round that had no limit.
func (e *estimate) watchRound(last flow, now int64) {
	if e.unloaded == 0 {
		e.unloaded = e.round.quickest // the others may have queued already
	}
	w, s := &e.watch, &e.watch.spell
	// By Little's law, more calls in flight than this will take longer than those that have just ended.
	piling := exceeds(float64(e.inFlight), piledUp*e.throughput*e.recent)
	// That is also so while slow calls first fill a service that has room, but then its throughput rises.
	stillPiling := piling && s.piling && !exceeds(last.endings, s.throughput*last.length)
	s.add(last)
	s.rounds++
	s.piling = piling
	s.throughput = e.throughput

	backlogged := exceeds(s.arrivals, piledUp*s.endings)
	// An instance that has just started knows no usual load. But a long queue, unlike a long tail, holds up every call.
	isYoung := w.usual.length < youngLatencies*e.unloaded && s.rounds > 1
	allQueued := e.round.quickest > max(slow*e.unloaded, e.recent/slow) && s.rounds > settlingRounds
	// Nor does a queue let calls overtake. While the very first are still out, only the quickest have been seen.
	seenWhole := e.opening.ended == openingCalls || s.length > 2*youngLatencies*e.unloaded || w.usual.length > youngLatencies*e.unloaded
	flooded := backlogged && seenWhole && (stillPiling || (isYoung && e.spread < evenSpread))
	differs := e.differs(&e.round.sample)
	isSlow := differs && e.recent > slow*e.unloaded+leastQueueing
	keepsRising := s.slowRounds >= settlingRounds && e.recent > slow*s.excused
	switch {
	case flooded && e.recent > usual*e.unloaded+leastQueueing,
		isSlow && s.rounds > 1 && (w.isBusier() || keepsRising),
		isYoung && allQueued && seenWhole:
		e.engage(s.endings/s.length, now)
		e.backlog = float64(e.inFlight)
		draining := min(drainTimes*e.backlog/e.capacity, float64(e.period()))
		if isYoung { // it was slower to engage, and cannot yet tell all scripts from buyers
			draining *= youngDrain
		}
		e.settledAt = now + int64(draining)
		if backlogged || w.isBusier() {
			e.floodedUntil = now + e.period()
		}
	case piling && !isSlow:
	case e.isUnproven() && !piling && !backlogged:
		e.learn(last, e.recent)
	case isSlow || (s.slowRounds > 0 && e.recent > usual*e.unloaded && differs):
		e.excuse()
	default:
		e.learn(last, min(e.recent, usual*e.unloaded*(1+chanceErrors*e.chance(e.round.n))))
	}
}

// isUnproven reports whether too few calls stand behind the unloaded latency. The first to end are the quickest.
func (e *estimate) isUnproven() bool { return e.evidence*roundError*roundError < e.spread }

func (e *estimate) excuse() {
	s := &e.watch.spell
	s.slowRounds++
	if s.slowRounds <= settlingRounds {
		s.excused = max(s.excused, e.recent)
	}
	if s.slowRounds == provingRounds {
		e.unloaded = min(s.excused, e.recent)
		*s = spell{}
	}
}

// learn follows a service that copes: at once when it is quicker, and hardly when it is slower, as that may be a queue.
func (e *estimate) learn(last flow, latency float64) {
	const kept = 1 - 1.0/rateMemory
	w := &e.watch
	w.spell = spell{}
	w.usual = flow{arrivals: w.usual.arrivals * kept, length: w.usual.length * kept}
	w.usual.add(last)

	e.evidence += e.round.n
	weight := max(e.round.n/e.evidence, 1.0/latencyMemory)
	if e.recent*usual < e.unloaded && e.differs(&e.round.sample) {
		weight = max(weight, 0.5)
	}
	e.unloaded += (latency - e.unloaded) * weight
}

func (e *estimate) isStalled(now int64) bool {
	silence := float64(now - e.movedAt)
	return e.unloaded > 0 && e.inFlight >= stalledCalls && silence > max(stalledLatencies*max(e.unloaded, e.recent), shortestStall)
}

// watchForStall engages when no call ends, as then no round does.
func (e *estimate) watchForStall(now int64) {
	if e.isStalled(now) {
		e.engage(max(e.throughput*slow, stalledCalls/slow/e.unloaded), now)
	}
}
