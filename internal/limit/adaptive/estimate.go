package adaptive

import (
	"math"
	"time"
)

// This file finds an adaptive limit. While the service copes there is none, and the estimate only watches
// (watch.go). Once it is overloaded the estimate is engaged: it steers the concurrency so that latency stays
// a little above the unloaded latency, which it measures afresh in dips (dip.go). It is not engaged until it has seen a queue grow,
// or a probe has found one (probe.go).

// A lane has a limit of its own. The favoured one bears more latency, so it squeezes
// out the ordinary one: on this instance, and on all others that share the service.
type lane uint8

const (
	ordinary lane = iota
	favoured
	lanes
)

// targets are the mean latencies that the lanes steer for, in unloaded latencies. They are far enough apart that one instance's
// scripts do not squeeze out another's buyers when the two differ a little on the unloaded latency.
var targets = [lanes]float64{ordinary: 1.35, favoured: 2}

const (
	// A round lasts one latency, or shortestRound, and until its mean is good to about roundError.
	shortestRound = 5 * float64(time.Millisecond)
	roundError    = 0.2
	fewestSamples = 3
	// outlier is how many usual latencies one call can count for, so that a stray long poll is not an overload.
	outlier = 20

	// One round moves a limit by this part of its error, as the effect shows only in the next, and not below steepestFall.
	gain         = 0.5
	steepestFall = 0.7
	// Steering cannot wait for a mean that is good. It makes do with one this many times as rough, and moves less.
	roughness = 2
	// A limit in use also grows by this part of its root, which evens out the instances' shares.
	evening = 0.08
	// Until a dip has told a slower service from a longer queue, a limit keeps this part of what was in use.
	keptPart = 0.7
	// fewestWorking is the least that a limit starts from. It may then fall to one.
	fewestWorking = 2
	// usedMemory is the weight of one round in what is in use.
	usedMemory = 0.3
	// A queue holds up the quickest call too, so at least ownScatter of what the others take beyond it is the service's own
	// work. That corrects a dip whose few calls were all quick by chance. scatterMemory is the weight of one round in it.
	ownScatter    = 0.5
	scatterMemory = 0.15
	// A call that needs no worker is not held up, so that correction stops at mostScatter times the quickest.
	mostScatter = 5
)

// sample sums up latencies.
type sample struct{ n, sum float64 }

func (s *sample) add(latency float64) {
	s.n++
	s.sum += latency
}

func (s *sample) mean() float64 { return s.sum / s.n }

// noise measures how much latencies differ. It compares each with the one before, so a change of level is not noise.
type noise struct {
	spread      float64 // the variance over the square of the mean
	calls       float64
	last, level float64
}

// addLatency takes a latency of which this part is the service's own work, and the rest queueing.
func (n *noise) addLatency(latency, ownPart float64) {
	const levelMemory, spreadMemory = 16, 200
	n.calls++
	n.level += (latency - n.level) / min(n.calls, levelMemory)
	if n.calls > 1 {
		change := (latency - n.last) / (n.level * ownPart)
		n.spread += (change*change/2 - n.spread) / min(n.calls, spreadMemory)
	}
	n.last = latency
}

// round is what has happened since the estimate last moved.
type round struct {
	sample
	quickest  float64
	overtaken float64 // calls in flight that began before the quickest, at least
	began     int64
	arrivals  float64
	endings   float64
	held      [lanes]bool // a call found no room
}

// ending is a call that has ended.
type ending struct {
	began, dip int64
	number     int64 // among the calls begun
	latency    float64
	telling    bool // its latency says something of the service
}

// estimate has times in nanoseconds, and rates in calls to the nanosecond.
type estimate struct {
	wallAhead int64 // of the limiter's clock, which does not follow its steps

	inFlight  int
	begun     int64
	movedAt   int64 // when a call last ended, or began with none in flight
	refusedAt int64
	round     round

	unloaded   float64 // the mean latency with no queue; zero until it is known
	evidence   float64 // how many calls stand behind it
	recent     float64 // the last round's mean latency
	quickest   float64 // and its least
	scatter    float64 // how far the mean has been above the least, in the last rounds under a limit
	pace       float64 // the mean latency of the last few rounds
	throughput float64

	noise
	watch    watch
	alarm    alarm
	scout    scout
	pause    pause
	timeouts timeouts
	opening  opening
	doubt    doubt

	engaged   bool
	engagedAt int64
	settledAt int64 // from when calls show how the limit does
	// Until floodedUntil, an overload is too new for refusals to show it, but is beyond doubt.
	floodedUntil int64
	backlog      float64 // the calls in flight when it engaged
	isGuess      bool    // the unloaded latency is that of the first calls to end, so it may be far too low
	limits       [lanes]float64
	used         float64 // the mean concurrency of late
	floor        float64
	dip          dip
	tickedAt     int64
}

// limit is the concurrency that a lane may reach.
func (e *estimate) limit(l lane, now int64) float64 {
	switch {
	case !e.engaged && now >= e.dip.ends:
		return math.Inf(1)
	case now < e.dip.ends:
		return e.dip.limit
	case l == favoured && now < e.settledAt: // they need not wait for the whole backlog to drain
		return max(e.limits[l], e.backlog*float64(e.settledAt-now)/float64(e.settledAt-e.engagedAt))
	default:
		return e.limits[l]
	}
}

// advance does what time alone brings about.
func (e *estimate) advance(now int64, waiting int, shadow bool) {
	if e.round.began == 0 {
		e.round.began = now
	}
	e.concludeDip(now)
	if e.alarm.isOpen {
		e.reviewAlarm(now, waiting)
	}
	if !e.engaged {
		e.watchForStall(now)
	}
	if !e.engaged {
		e.probe(now, shadow)
		return
	}
	began, isDue := e.tick(now)
	if !isDue {
		return
	}
	if waiting == 0 && e.isOver(now, shadow) {
		e.engaged = false
		e.watch.spell = spell{}
		e.dip = dip{}
		return
	}
	// One that refuses nobody dips too. It may be at ease only because its unloaded latency is too high, and the others make way.
	isWanted := e.doubt.dipsOwed > 0 || e.into(e.period(), began) == 0
	isDrained := now >= e.settledAt || float64(e.inFlight) < slow*e.limits[favoured]
	if isWanted && isDrained && !shadow {
		e.beginDip(began)
	}
}

// isOver reports whether the service has coped for long enough to need no limit.
func (e *estimate) isOver(now int64, shadow bool) bool {
	if now-max(e.refusedAt, e.engagedAt) <= quietPeriods*e.period() || e.isStalled(now) {
		return false
	}
	isChecked := e.doubt.dipsOwed == 0 && e.dip.began > e.engagedAt
	return shadow || e.inFlight == 0 || (isChecked && e.pace < usual*e.unloaded)
}

// begin notes a call's start, and returns the dip that it measures, or zero.
func (e *estimate) begin(now int64) int64 {
	if e.inFlight == 0 {
		e.movedAt = now
	}
	e.inFlight++
	e.begun++
	e.scout.lastBegan = now
	return e.dip.enlist(now)
}

func (e *estimate) end(call ending, now int64, shadow bool) {
	// To an instance that has seen only the quick calls, the wait for the slow ones would look like a pause.
	knowsLatency := !e.isGuess && (e.engaged || !e.isYoung())
	if e.pause.spoils(call.began, knowsLatency && e.isSilent(now), now) {
		call.telling = false
	}
	e.inFlight--
	if !e.engaged && e.isYoung() {
		e.opening.note(call)
	}
	e.movedAt = now
	if e.unloaded > 0 {
		call.latency = min(call.latency, outlier*max(e.unloaded, e.recent))
	}
	e.alarm.note(call)
	e.dip.note(call)
	e.round.endings++
	// What began before the limit, or in a dip, does not show how the limit does.
	underOtherLimit := !shadow && (call.began < e.settledAt || e.dip.covers(call.began))
	if !call.telling || underOtherLimit {
		return
	}
	r := &e.round
	if r.n == 0 || call.latency < r.quickest {
		r.quickest = call.latency
		r.overtaken = float64(int64(e.inFlight) - (e.begun - call.number))
	}
	r.add(call.latency)
	e.addLatency(call.latency, e.ownPart())
	if e.isRoundOver(now, shadow) {
		e.endRound(now, shadow)
	}
}

func (e *estimate) isRoundOver(now int64, shadow bool) bool {
	length := float64(now - e.round.began)
	if now < e.dip.ends || length < e.roundLength() || e.round.n < e.samplesNeeded() {
		return false
	}
	// Calls that need no worker come back at once, while the others fill the places. To steer by them would raise the limit without end.
	awaitsSlowCalls := e.engaged && !shadow && e.isPiling(length) && length < float64(e.period())
	return !awaitsSlowCalls
}

func (e *estimate) endRound(now int64, shadow bool) {
	r := &e.round
	length := float64(now - r.began)
	e.recent = r.mean()
	e.quickest = r.quickest
	e.pace += (e.recent - e.pace) * usedMemory
	e.throughput = r.endings / length
	switch {
	case !e.engaged:
		e.watchRound(flow{r.arrivals, r.endings, length}, now)
	case shadow:
		e.setLimits(e.throughput * e.unloaded)
	default:
		e.steer()
	}
	e.round = round{began: now}
}

// roundLength is shorter while calls pile up, as each moment then adds to what must drain.
func (e *estimate) roundLength() float64 {
	if s := &e.watch.spell; !e.engaged && s.piling {
		if s.isSuspect && s.rounds <= 2 { // only the last calls that met no queue may have kept it from engaging
			return max(e.unloaded/2, shortestRound)
		}
		return max(e.unloaded, shortestRound)
	}
	length := max(min(e.round.mean(), 2*e.recent), shortestRound)
	if e.engaged { // the first calls to end under a new limit are the quick ones
		return max(length, e.unloaded)
	}
	return length
}

func (e *estimate) ownPart() float64 {
	if e.engaged {
		const least = 0.4 // beyond that, the service may just be slower
		return min(max(e.unloaded/e.level, 1-e.quickest/e.recent, least), 1)
	}
	return 1
}

// target is the mean latency that a lane steers for. It errs upwards by as much as the unloaded latency is in doubt, as
// one that is too low wastes the service. Where latencies differ widely, favoured calls need more room to keep their lead.
func (e *estimate) target(l lane) float64 {
	doubt := min(e.chance(max(e.evidence, 1)), 1)
	target := targets[l] * e.unloaded * (1 + doubt)
	if l == favoured {
		target *= e.leeway()
	}
	return target
}

// leeway is 1 for even latencies, and 2 for the most uneven.
func (e *estimate) leeway() float64 { return 1 + min(e.spread/2, 1) }

// samplesNeeded is lower when the round's latency is too high for chance to explain.
func (e *estimate) samplesNeeded() float64 {
	tolerance := roundError
	if e.engaged {
		tolerance *= roughness
	}
	if e.unloaded > 0 && e.round.n > 0 {
		tolerance *= max(e.round.mean()/e.unloaded-slow, 1)
	}
	fewest := float64(fewestSamples)
	if !e.engaged && e.isYoung() { // it goes by the quickest call, and a few may all be slow by chance
		fewest = math.Floor(fewest * (1 + min(e.spread, 2)))
	}
	return max(e.spread/(tolerance*tolerance), fewest)
}

// engage starts to limit a service that completes calls at that rate.
func (e *estimate) engage(capacity float64, now int64) {
	e.engaged = true
	e.alarm = alarm{}
	e.engagedAt = now
	e.settledAt = now
	e.setLimits(max(capacity*e.unloaded, fewestWorking))
	e.round = round{began: now}
	e.pace = targets[ordinary] * e.unloaded
	e.scatter = 0
	e.doubt.dipsOwed = 0
}

func (e *estimate) setLimits(working float64) {
	for l, target := range targets {
		e.limits[l] = max(working*target, 1)
	}
	e.used = e.limits[ordinary]
	e.floor = max(keptPart*e.used, 1)
}

// steer moves the limits at the end of a round.
func (e *estimate) steer() {
	r := &e.round
	inUse := min(float64(e.inFlight+1), e.limits[favoured])
	e.used += (inUse - e.used) * usedMemory
	if e.dip.began > e.engagedAt && e.hasBecomeQuicker() {
		// It is as busy as it was, so the same part of its latency is queueing.
		e.unloaded = e.recent / targets[ordinary]
		e.evidence = 0
	}
	e.scatter += (e.recent - e.quickest - e.scatter) * scatterMemory
	if e.isUnproven() {
		e.unloaded = max(e.unloaded, min(ownScatter*e.scatter, mostScatter*e.quickest))
	}
	if e.isGuess && e.limits[ordinary] <= e.floor && e.recent > e.target(ordinary) {
		// The limit can fall no further. What calls took beyond the quickest was not queueing.
		e.unloaded = max(e.unloaded, min(e.recent*e.unloaded/e.target(ordinary), e.recent-e.quickest))
	}
	trust := roundError / max(e.chance(r.n), roundError)
	for l := range lanes {
		step := max(1+gain*trust*(1-e.recent/e.target(l)), steepestFall)
		limit := e.limits[l]
		switch {
		case r.held[l]:
			limit = limit*step + evening*math.Sqrt(limit)
		case step < 1:
			limit *= step
		}
		e.limits[l] = max(limit, e.floor)
	}
	lead := 1.0
	if e.recent < e.target(favoured) {
		lead += 2 * (e.leeway() - 1) * math.Sqrt(e.limits[ordinary])
	}
	e.limits[favoured] = max(e.limits[favoured], e.limits[ordinary]+lead)
}

// hasBecomeQuicker also asks the calls in flight, by Little's law. While places fill after a dip, mostly quick calls end.
func (e *estimate) hasBecomeQuicker() bool {
	latency := max(e.recent, float64(e.inFlight)/e.throughput)
	return latency < e.unloaded && e.chance(e.round.n) < roundError && e.differs(&e.round.sample)
}

// chance is the standard error in the mean of n latencies, as a part of it.
func (e *estimate) chance(n float64) float64 { return math.Sqrt(e.spread / n) }

// differs reports whether s is further from the unloaded latency than chance explains.
func (e *estimate) differs(s *sample) bool {
	const errors, margin = 3, 0.1
	ratio := s.mean() / e.unloaded
	chance := errors*e.chance(s.n) + margin
	return ratio > 1+chance || ratio < 1-chance/(1+chance/2)
}
