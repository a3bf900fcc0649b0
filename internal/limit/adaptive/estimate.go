package adaptive

import (
	"math"
	"time"
)

// This file finds an adaptive limit. While the service copes there is none, and the estimate only watches
// (watch.go). Once it is overloaded the estimate is engaged: it steers the concurrency so that latency stays
// a little above the unloaded latency, which it measures afresh in dips (dip.go).

// A lane has a limit of its own. The favoured one bears more latency, so it squeezes
// out the ordinary one: on this instance, and on all others that share the service.
type lane uint8

const (
	ordinary lane = iota
	favoured
	lanes
)

// targets are the mean latencies that the lanes steer for, in unloaded latencies.
var targets = [lanes]float64{ordinary: 1.45, favoured: 1.9}

const (
	// A round lasts one latency, or shortestRound, and until its mean is good to about roundError.
	shortestRound = 5 * float64(time.Millisecond)
	roundError    = 0.2
	fewestSamples = 3
	// assumedSpread stands until the latencies' own is known. spreadMemory is in rounds.
	assumedSpread = 0.5
	spreadMemory  = 16
	// outlier is how many usual latencies one call can count for, so that a stray long poll is not an overload.
	outlier = 20

	// One round moves a limit by the root of its error, as the effect shows only in the next, and no further than this.
	steepestFall   = 0.7
	steepestGrowth = 1.25
	// A limit in use also grows by this part of its root, which evens out the instances' shares.
	evening = 0.08
	// Until a dip has told a slower service from a longer queue, a limit keeps this part of what was in use.
	keptPart = 0.7
	// usedMemory is the weight of one round in what is in use.
	usedMemory = 0.3
)

// sample sums up latencies.
type sample struct{ n, sum, squares float64 }

func (s *sample) add(latency float64) {
	s.n++
	s.sum += latency
	s.squares += latency * latency
}

func (s *sample) mean() float64 { return s.sum / s.n }

// spread is the variance over the square of the mean. It needs two latencies.
func (s *sample) spread() float64 { return max(s.squares*s.n/(s.sum*s.sum)-1, 0) * s.n / (s.n - 1) }

// round is what has happened since the estimate last moved.
type round struct {
	sample
	began    int64
	arrivals float64
	endings  float64
	held     [lanes]bool // a call found no room
}

// ending is a call that has ended.
type ending struct {
	began, dip int64
	latency    float64
	telling    bool // its latency says something of the service
}

// estimate has times in nanoseconds, and rates in calls to the nanosecond.
type estimate struct {
	inFlight  int
	movedAt   int64 // when a call last ended, or began with none in flight
	refusedAt int64
	round     round

	unloaded   float64 // the mean latency with no queue; zero until it is known
	evidence   float64 // how many calls stand behind it
	spread     float64
	recent     float64 // the last round's mean latency
	throughput float64

	watch watch

	engaged   bool
	engagedAt int64
	flooded   bool // calls were piling up when it engaged
	limits    [lanes]float64
	used      float64 // the mean concurrency of late
	floor     float64
	dip       dip
}

// limit is the concurrency that a lane may reach.
func (e *estimate) limit(l lane, now int64) float64 {
	switch {
	case !e.engaged:
		return math.Inf(1)
	case now < e.dip.ends:
		return e.dip.limit
	default:
		return e.limits[l]
	}
}

// advance does what time alone brings about.
func (e *estimate) advance(now int64, queueing, shadow bool) {
	if e.round.began == 0 {
		e.round.began = now
	}
	if !e.engaged {
		e.watchForStall(now)
		return
	}
	e.concludeDip(now)
	if now < e.dip.next {
		return
	}
	sinceRefusal := now - max(e.refusedAt, e.engagedAt)
	if !queueing && sinceRefusal > quietPeriods*e.period() && !e.isStalled(now) {
		e.engaged = false
		e.watch = watch{usualRate: e.throughput}
		e.dip = dip{}
		return
	}
	if !shadow && (queueing || sinceRefusal < e.period()) {
		e.beginDip(now)
	}
	e.scheduleDip(now)
}

// begin notes a call's start, and returns the dip that it measures, or zero.
func (e *estimate) begin(now int64) int64 {
	if e.inFlight == 0 {
		e.movedAt = now
	}
	e.inFlight++
	return e.dip.enlist(now)
}

func (e *estimate) end(call ending, now int64, shadow bool) {
	e.inFlight--
	e.movedAt = now
	if e.unloaded > 0 {
		call.latency = min(call.latency, outlier*max(e.unloaded, e.recent))
	}
	e.dip.note(call)
	e.round.endings++
	// What began before the limit, or in a dip, does not show how the limit does.
	underOtherLimit := e.engaged && !shadow && (call.began < e.engagedAt || e.dip.covers(call.began))
	if !call.telling || underOtherLimit {
		return
	}
	r := &e.round
	r.add(call.latency)
	length := float64(now - r.began)
	if now < e.dip.ends || length < max(min(r.mean(), 2*e.recent), shortestRound) || r.n < e.samplesNeeded() {
		return
	}
	e.recent = r.mean()
	e.throughput = r.endings / length
	e.spread += (r.spread() - e.spread) * min(r.n/e.samplesNeeded(), spreadMemory/2) / spreadMemory
	switch {
	case !e.engaged:
		e.watchRound(length, now)
	case shadow:
		e.setLimits(e.throughput * e.unloaded)
	default:
		e.steer()
	}
	e.round = round{began: now}
}

// samplesNeeded is lower when the round's latency is too high for chance to explain.
func (e *estimate) samplesNeeded() float64 {
	tolerance := roundError
	if e.unloaded > 0 && e.round.n > 0 {
		tolerance *= max(e.round.mean()/e.unloaded-slow, 1)
	}
	return max(e.spread/(tolerance*tolerance), fewestSamples)
}

// engage starts to limit a service that works on so many calls at once.
func (e *estimate) engage(working float64, flooded bool, now int64) {
	e.engaged = true
	e.engagedAt = now
	e.flooded = flooded
	e.setLimits(working)
	e.round = round{began: now}
	e.scheduleDip(now)
}

func (e *estimate) setLimits(working float64) {
	for l, target := range targets {
		e.limits[l] = max(working*target, 1)
	}
	e.used = e.limits[ordinary]
	e.floor = max(keptPart*e.used, 1)
}

// isFlooded reports whether an overload is so new that refusals do not show it yet, but is beyond doubt.
func (e *estimate) isFlooded(now int64) bool {
	return e.engaged && e.flooded && now-e.engagedAt < e.period()
}

// steer moves the limits at the end of a round.
func (e *estimate) steer() {
	r := &e.round
	inUse := min(float64(e.inFlight+1), e.limits[favoured])
	e.used += (inUse - e.used) * usedMemory
	if e.dip.began > e.engagedAt && e.recent < e.unloaded && e.differs(&r.sample) {
		// The service has become quicker. It is as busy as it was, so some of this latency is still queueing.
		e.unloaded = e.recent / math.Sqrt(targets[ordinary])
		e.evidence = 0
	}
	for l, target := range targets {
		step := min(max(math.Sqrt(target*e.unloaded/e.recent), steepestFall), steepestGrowth)
		limit := e.limits[l]
		switch {
		case r.held[l]:
			limit = limit*step + evening*math.Sqrt(limit)
		case step < 1:
			limit *= step
		}
		e.limits[l] = max(limit, e.floor)
	}
	e.limits[favoured] = max(e.limits[favoured], e.limits[ordinary]+1)
}

// differs reports whether s is further from the unloaded latency than chance explains.
func (e *estimate) differs(s *sample) bool {
	const errors, margin = 3, 0.1
	return math.Abs(math.Log(s.mean()/e.unloaded)) > errors*math.Sqrt(e.spread/s.n)+margin
}
