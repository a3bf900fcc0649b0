package adaptive

import (
	"cmp"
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
	// A service falls behind from this many calls to each answer. It is less than piledUp, as others that limit leave it room.
	behind = 1.1
	// A slowdown has settlingRounds to reach its level. If it stays there for provingRounds, that is the service's own.
	settlingRounds = 2
	provingRounds  = 30
	// A mild overload raises latency for up to raisedRounds before it is slow. Its calls must not be learnt as the usual rate.
	raisedRounds = 15
	// The backlog that a surge leaves drains in at most this many times what it would take with no new calls.
	drainTimes = 3
	youngDrain = 1.6
	// It is given drainLatencies at most, or shortestPeriod.
	drainLatencies = 30
	// An instance is young until it has seen the service cope for this many latencies, and calls.
	youngLatencies = 10
	youngCalls     = 40
)

// flow counts calls over some time.
type flow struct{ arrivals, endings, length float64 }

func (f *flow) add(more flow) {
	f.arrivals += more.arrivals
	f.endings += more.endings
	f.length += more.length
}

type watch struct {
	usual  flow    // the last rateMemory ordinary rounds, or so
	learnt float64 // the calls of all ordinary rounds
	spell  spell
}

// opening follows an instance's first calls. They are a fair sample of the service, which the first to end are not.
type opening struct {
	ended int
	bound float64 // on the latency of most calls, when nothing queues; zero until two have ended
}

// openingTimes has, for each of the first calls in the order that they end, how many times as long most calls can be.
// The figures fail about once in a thousand times for log-normal latencies whose 99th percentile is ten medians.
var openingTimes = [...]float64{0, 16, 8, 4}

func (o *opening) note(call ending) {
	if call.number > int64(len(openingTimes)) {
		return
	}
	o.bound = min(o.longest(), openingTimes[o.ended]*call.latency)
	o.ended++
}

func (o *opening) longest() float64 { return cmp.Or(o.bound, math.Inf(1)) }

// spell is the rounds since the last ordinary one.
type spell struct {
	flow
	rounds, slowRounds int
	piling             bool    // in its last round
	quick              float64 // how many calls were not slow
	overtaken          float64 // the most calls that one has overtaken
	excused            float64 // the level of a slowdown that came with no more calls
	late               flow    // the rounds since most of the instance's first calls should have ended, and most calls have been slow
}

func (s *spell) isMostlySlow() bool { return exceeds(s.endings-s.quick, s.endings/2) }

func (f *flow) fallsBehind() bool { return exceeds(f.arrivals, behind*f.endings) }

func exceeds(count, expected float64) bool { return count > expected+chanceErrors*math.Sqrt(expected) }

// isBusier reports whether the spell has brought more calls than usual.
func (w *watch) isBusier() bool { return w.spell.isBusierThan(w.usual, chanceErrors) }

func (f *flow) isBusierThan(other flow, errors float64) bool {
	if other.length == 0 {
		return false
	}
	ratio := f.length / other.length
	expected := busier * other.arrivals * ratio
	return f.arrivals > expected+errors*math.Sqrt(expected*(1+ratio))
}

// watchRound judges a round that had no limit.
func (e *estimate) watchRound(last flow, now int64) {
	w, s := &e.watch, &e.watch.spell
	s.add(last)
	s.rounds++
	s.quick += e.round.quick
	s.overtaken = max(s.overtaken, e.round.overtaken)
	if s.isMostlySlow() && w.usual.length+s.length > e.opening.longest() {
		s.late.add(last)
	}
	if e.unloaded == 0 {
		e.unloaded = e.quickest // the others may have queued already
	}
	// By Little's law, more calls in flight than this will take longer than those that have just ended.
	s.piling = exceeds(float64(e.inFlight), piledUp*e.throughput*e.recent)
	backlogged := exceeds(s.arrivals, piledUp*s.endings)
	differs := e.differs(&e.round.sample)
	isRaised := differs && e.recent > usual*e.unloaded
	isSlow := differs && e.recent > slow*e.unloaded+leastQueueing

	isYoung := e.isYoung()
	level := e.ownLevel()

	// A queue holds up every call, the quickest too. A long tail does not.
	flooded := backlogged && e.quickest > level+leastQueueing && e.recent > usual*level
	// To a young instance, the first slow calls of a mix look as if they had queued. But then most were quick, and none pile up.
	queued := isSlow && e.recent > slow*level && (!isYoung || backlogged || s.piling || s.isMostlySlow())
	// Where the service takes calls in any order, some are quick however long its queue. But it still falls behind when most of
	// its first calls should have ended. So does one with a cache, until its slow calls end, but there most that ended were quick.
	outrun := isYoung && isSlow && s.late.fallsBehind()
	mayBeOutrun := isYoung && s.isMostlySlow() && s.fallsBehind()
	switch {
	case s.rounds > 1 && (flooded || queued || outrun):
		e.engageOnBacklog(level, backlogged || w.isBusier(), now)
	case s.piling && !isSlow, mayBeOutrun && !backlogged:
	case isYoung && !s.piling && !backlogged && level > e.unloaded:
		e.unloaded = min(level, e.recent)
		e.learn(last, e.recent)
	case e.isUnproven() && !s.piling && !backlogged:
		e.learn(last, e.recent)
	case isSlow || (s.slowRounds > 0 && isRaised):
		e.excuse(backlogged)
	case !isYoung && isRaised && s.rounds < raisedRounds:
		e.learnLatency(e.plausibleLatency())
	default:
		e.learn(last, e.plausibleLatency())
	}
}

// isYoung reports whether the instance has yet to see the service cope for some time, and so knows no usual load.
func (e *estimate) isYoung() bool {
	return e.watch.learnt < youngCalls || e.watch.usual.length < youngLatencies*e.unloaded
}

// ownLevel is the most latency that can be put down to the service's own work. What is beyond it is a queue.
func (e *estimate) ownLevel() float64 {
	s := &e.watch.spell
	switch {
	case e.isYoung():
		// The first calls to end are the quick ones. The calls that they overtook were at work, which gives a latency by Little's law.
		return max(e.unloaded, s.overtaken*s.length/s.endings)
	case e.watch.isBusier():
		return e.unloaded
	case s.slowRounds < settlingRounds: // a rise that came with no more calls is excused, once
		return math.Inf(1)
	default:
		return s.excused
	}
}

// engageOnBacklog starts to limit a service that has a queue to drain.
func (e *estimate) engageOnBacklog(level float64, isFlood bool, now int64) {
	s := &e.watch.spell
	capacity := s.endings / s.length
	e.backlog = float64(e.inFlight)
	draining := drainTimes * e.backlog / capacity
	if e.isYoung() {
		// It keeps its low guess. All that start together then leave the service room, and see the same latency to correct it by.
		e.evidence = 0
		e.isGuess = true
		draining *= youngDrain // it was slower to engage, and cannot yet tell all scripts from buyers
	} else {
		e.unloaded = level
	}
	e.engage(capacity, now)
	e.alarm = alarm{isOpen: !e.isYoung() && e.watch.isBusier(), latency: e.recent}
	e.settledAt = now + int64(min(draining, max(drainLatencies*e.unloaded, shortestPeriod)))
	if isFlood && e.inFlight > burstCalls {
		e.floodedUntil = now + e.period()
	}
}

// isUnproven reports whether too few calls stand behind the unloaded latency. The first to end are the quickest.
func (e *estimate) isUnproven() bool { return e.evidence*roundError*roundError < e.spread }

func (e *estimate) excuse(backlogged bool) {
	s := &e.watch.spell
	s.slowRounds++
	if s.slowRounds <= settlingRounds {
		s.excused = max(s.excused, e.recent)
	}
	if s.slowRounds >= provingRounds && !backlogged {
		e.unloaded = min(s.excused, e.recent)
		*s = spell{}
	}
}

// plausibleLatency is the last round's, without what may be a queue.
func (e *estimate) plausibleLatency() float64 {
	return min(e.recent, usual*e.unloaded*(1+chanceErrors*e.chance(e.round.n)))
}

// learn takes a round as ordinary.
func (e *estimate) learn(last flow, latency float64) {
	const kept = 1 - 1.0/rateMemory
	w := &e.watch
	w.spell = spell{}
	w.usual = flow{arrivals: w.usual.arrivals * kept, length: w.usual.length * kept}
	w.usual.add(last)
	w.learnt += e.round.n
	e.learnLatency(latency)
}

// learnLatency follows a service that copes: at once when it is quicker, and hardly when it is slower, as that may be a queue.
func (e *estimate) learnLatency(latency float64) {
	e.evidence += e.round.n
	weight := max(e.round.n/e.evidence, 1.0/latencyMemory)
	if e.recent*usual < e.unloaded && e.differs(&e.round.sample) {
		weight = max(weight, 0.5)
	}
	e.unloaded += (latency - e.unloaded) * weight
}
