package adaptive

import (
	"math"
	"time"
)

// This file tells when a service that has no limit is overloaded. Latency alone does not: it also rises with a slower
// deploy or a pause, and to refuse calls then helps nobody. It must come with more calls, or keep rising.
// An instance that has just started has less to go by (young.go).

const (
	// A round is slow from this many unloaded latencies, and leastQueueing more.
	slow          = 2.0
	leastQueueing = float64(time.Millisecond)
	// A round within this factor of the unloaded latency is as usual.
	usual = 1.3
	// The unloaded latency and the usual rate follow about this many usual rounds.
	latencyMemory = 100
	rateMemory    = 60
	// Calls are more than usual, or pile up, from these factors, and chanceErrors standard errors more.
	busier       = 1.2
	piledUp      = 1.5
	chanceErrors = 2.5
	// What came before a round was a lull if calls now come this many times as fast.
	lullFactor = 4
	// A slowdown has settlingRounds to reach its level. If it stays there for provingRounds, that is the service's own.
	settlingRounds = 2
	provingRounds  = 30
	// A mild overload raises latency for up to raisedRounds before it is slow. Its calls must not be learnt as the usual rate.
	raisedRounds = 15
	// The backlog that a surge leaves drains in at most this many times what it would take with no new calls.
	drainTimes = 3
	// It is given drainLatencies at most, or drainTime. The sooner it must be gone, the more buyers are refused meanwhile.
	drainLatencies = 30
	drainTime      = 1.8 * float64(time.Second)
)

// flow counts calls over some time.
type flow struct{ arrivals, endings, length float64 }

func (f *flow) add(more flow) {
	f.arrivals += more.arrivals
	f.endings += more.endings
	f.length += more.length
}

func (f *flow) catchesUp() bool { return f.endings > busier*f.arrivals }

type watch struct {
	usual  flow    // the last rateMemory ordinary rounds, or so
	learnt float64 // the calls of all ordinary rounds
	stay   float64 // how long a young instance's calls last by Little's law, which also counts those that have yet to end
	spell  spell
}

// spell is the rounds since the last ordinary one.
type spell struct {
	flow
	rounds, slowRounds int
	piling             bool    // in its last round
	isSuspect          bool    // a young instance's first calls led in its last round
	excused            float64 // the level of a slowdown that came with no more calls
	overtaken          float64 // the most calls that one has overtaken
}

// leaveOutLull takes the next round. The first that a surge ends also has the quiet before it, which may be hours. With that,
// the spell would show neither more calls than usual nor what the service completes.
func (s *spell) leaveOutLull(next flow) {
	if s.rounds > 0 && exceeds(next.arrivals, lullFactor*max(s.arrivals*next.length/s.length, 1)) {
		s.length = s.arrivals * next.length / next.arrivals
	}
}

func (s *spell) isBacklogged() bool { return exceeds(s.arrivals, piledUp*s.endings) }

func (s *spell) isKeepingUp() bool { return !s.piling && !s.isBacklogged() }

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
	s := &e.watch.spell
	s.leaveOutLull(last)
	s.add(last)
	s.rounds++
	s.overtaken = max(s.overtaken, e.round.overtaken)
	s.piling = e.isPiling(last.length)
	if e.unloaded == 0 {
		e.unloaded = e.quickest // the others may have queued already
	}
	if e.isYoung() {
		e.watchYoung(last, now)
		return
	}
	level := e.ownLevel()
	queued := e.isQueued(level)
	switch {
	case queued && last.catchesUp(): // the queue may be gone by the next round
	case s.rounds > 1 && (e.isFlooded(level) || queued):
		e.unloaded = level
		e.engageOnBacklog(drainTimes, now)
		e.alarm.restsOnCount = e.watch.isBusier()
	case s.piling && !e.isSlow(): // it is too early to tell
	default:
		e.learnOrExcuse(last)
	}
}

// isPiling reports whether, by Little's law, the calls in flight will take longer than those of the round, which has that length.
func (e *estimate) isPiling(length float64) bool {
	throughput := e.round.endings / length
	return exceeds(float64(e.inFlight), piledUp*throughput*e.round.mean())
}

func (e *estimate) isRaised() bool { return e.recent > usual*e.unloaded && e.differs(&e.round.sample) }

func (e *estimate) isSlow() bool {
	return e.recent > slow*e.unloaded+leastQueueing && e.differs(&e.round.sample)
}

func (e *estimate) isQueued(level float64) bool { return e.isSlow() && e.recent > slow*level }

// isFlooded reports whether a backlog holds up every call beyond that level, the quickest too. A long tail does not.
func (e *estimate) isFlooded(level float64) bool {
	return e.watch.spell.isBacklogged() && e.quickest > level+leastQueueing && e.recent > usual*level
}

// ownLevel is the most latency that can be put down to the service's own work. What is beyond it is a queue.
func (e *estimate) ownLevel() float64 {
	s := &e.watch.spell
	switch {
	case e.watch.isBusier():
		return e.unloaded
	case s.slowRounds < settlingRounds: // a rise that came with no more calls is excused, once
		return math.Inf(1)
	default:
		return s.excused
	}
}

// engageOnBacklog starts to limit a service that has a queue to drain. That gets so many times what it would take with no new calls.
func (e *estimate) engageOnBacklog(times float64, now int64) {
	s := &e.watch.spell
	capacity := s.endings / s.length
	e.backlog = float64(e.inFlight)
	e.engage(capacity, now)
	e.alarm = alarm{isOpen: true, mayFlood: s.isBacklogged() || e.watch.isBusier(), latency: e.recent}
	e.settledAt = now + int64(min(times*e.backlog/capacity, max(drainLatencies*e.unloaded, drainTime)))
}

// learnOrExcuse takes a round that shows no queue.
func (e *estimate) learnOrExcuse(last flow) {
	s := &e.watch.spell
	switch {
	case e.isUnproven() && s.isKeepingUp():
		e.learn(last, e.recent)
	case e.isSlow() || (s.slowRounds > 0 && e.isRaised()):
		e.excuse()
	case !e.isYoung() && e.isRaised() && s.rounds < raisedRounds:
		e.learnLatency(e.plausibleLatency())
	default:
		e.learn(last, e.plausibleLatency())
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
	if s.slowRounds >= provingRounds && !s.isBacklogged() {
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
	w := &e.watch
	// The long rounds of a quiet night would outweigh the short ones of the morning for many times the memory.
	kept := 1 - 1.0/rateMemory
	if remembered := rateMemory * last.length; w.usual.length > lullFactor*lullFactor*remembered {
		kept = remembered / w.usual.length
	}
	w.spell = spell{}
	wasYoung := e.isYoung()
	w.usual = flow{arrivals: w.usual.arrivals * kept, length: w.usual.length * kept}
	w.usual.add(last)
	if wasYoung {
		w.stay = min(float64(e.inFlight)*w.usual.length/w.usual.arrivals, longestStay*e.unloaded)
	}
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
