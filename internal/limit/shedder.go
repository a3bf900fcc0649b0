package limit

import (
	"math"
	"time"
)

// Priority orders requests for a Shedder, which sheds the lowest first.
type Priority uint8

// The priorities.
const (
	Low Priority = iota
	Normal
	High
	priorities
)

// Bounds are what a Shedder keeps an instance within. One that is not set is +Inf.
type Bounds struct {
	CPU, Load, QPS, Concurrency float64
	Latency                     float64 // the mean, in nanoseconds
}

const (
	// An estimate can be wrong, so it never keeps everyone out for longer than this.
	longestSilence = second / 2
	// headroom is the part of a bound that is kept free for a higher priority.
	headroom = 0.1
	// The rate that is estimated may come in bursts of one part in burstsPerSecond.
	burstsPerSecond = 10
	// sheddingShows is how long after its last refusal a Shedder counts as shedding.
	sheddingShows = 2 * second
)

// How Sample steers the rate.
const (
	// The load average trails its cause by a minute, so only this power of its excess counts at each sample.
	loadDamping = 0.2
	// One sample can at most halve the rate, or make it four times as high.
	steepestCut  = 2
	steepestRise = 4
	// Shedding may not help, so the rate never falls below lowestRate a second, or one in lowestOneIn requests.
	lowestRate  = 2
	lowestOneIn = 100
)

// The keys under which a Shedder counts in its Shard.
const (
	totalKey = 1
	qpsKey   = 2 // and one more for each priority
	rateKey  = qpsKey + uint64(priorities)
)

// Shedder protects an instance as a whole. QPS and Concurrency are hard
// bounds. From CPU and Load it estimates the rate that the instance can take,
// and from Latency the concurrency, and sheds only the excess. Every method
// needs the lock.
type Shedder struct {
	*Shard   // for its lock, its clock and the counts of QPS and rate
	inFlight float64
	demand   [priorities]meter
	admitted meter
	admitAt  int64
	shedAt   int64

	rate     float64 // a second; +Inf while CPU and load are in bounds
	lastLoad float64
	loadFell bool

	places places
}

// NewShedder returns a Shedder that sheds nothing yet.
func NewShedder() *Shedder {
	table := Table{Budget: new(Budget)}
	return &Shedder{Shard: table.Shard(0), rate: math.Inf(1), places: places{bound: math.Inf(1)}}
}

// Offer counts a request as demand, and returns zero if it may enter, or else
// how long it should stay away.
func (s *Shedder) Offer(b *Bounds, p Priority) (wait int64) { return s.offer(b, p, nil) }

// offer also narrows room, unless it is nil, to what is left of the nearest bound.
func (s *Shedder) offer(b *Bounds, p Priority, room *Room) (wait int64) {
	s.demand[p].add(s.now)
	above := s.demandAbove(p)
	if !s.fits(s.inFlight, b.Concurrency, p, room) {
		wait = second
	}
	if !math.IsInf(b.QPS, 1) {
		total, own := qpsQuotas(b, above)
		wait = max(wait, s.checkRate(totalKey, &total, room), s.checkRate(qpsKey+uint64(p), &own, room))
	}
	heedEstimates := s.now-s.admitAt < longestSilence
	if heedEstimates {
		if !s.fits(s.places.taken, s.places.bound, p, room) || s.places.stalled(b.Latency, s.now) {
			wait = max(wait, second)
		}
		if !math.IsInf(s.rate, 1) {
			own := s.rateQuota(above)
			wait = max(wait, s.checkRate(rateKey+uint64(p), &own, room))
		}
	}
	if wait > 0 {
		s.shedAt = s.now
	}
	return wait
}

// Admission is a request that a Shedder has admitted.
type Admission struct {
	// PlacesLeft is under the nearer of the bounds on concurrency and latency.
	PlacesLeft float64

	call, wait int64
}

// Admit counts an offered request as admitted, to begin after a wait in some
// queue. It must reach Observe or Abandon, and then Leave.
func (s *Shedder) Admit(b *Bounds, p Priority, wait int64) Admission {
	s.admitted.add(s.now)
	left := s.placesLeft(b)
	s.inFlight++
	call := s.places.take(s.now + wait)
	s.admitAt = s.now
	if !math.IsInf(b.QPS, 1) {
		total, _ := qpsQuotas(b, 0)
		s.Take(totalKey, &total, 1)
		s.Take(qpsKey+uint64(p), &total, 1)
	}
	if !math.IsInf(s.rate, 1) {
		own := s.rateQuota(s.demandAbove(p))
		s.Take(rateKey+uint64(p), &own, 1)
	}
	return Admission{PlacesLeft: left, call: call, wait: wait}
}

// placesLeft does not wait for slow answers to set a bound. By Little's law, the calls that wait foretell them.
func (s *Shedder) placesLeft(b *Bounds) float64 {
	byLatency := s.places.bound
	if math.IsInf(byLatency, 1) {
		byLatency = max(s.admitted.perSecond(s.now), 1) * b.Latency / float64(second)
	}
	return min(PlacesLeft(s.inFlight, b.Concurrency), PlacesLeft(s.places.taken, byLatency))
}

// Leave ends an admitted request.
func (s *Shedder) Leave() { s.inFlight-- }

// Shedding reports whether a request was shed in the last two seconds.
func (s *Shedder) Shedding() bool { return s.shedAt != 0 && s.now-s.shedAt < sheddingShows }

func (s *Shedder) demandAbove(p Priority) (perSecond float64) {
	for higher := p + 1; higher < priorities; higher++ {
		perSecond += s.demand[higher].perSecond(s.now)
	}
	return perSecond
}

// fits reports whether one more call leaves headroom for each higher priority that has traffic.
func (s *Shedder) fits(taken, bound float64, p Priority, room *Room) bool {
	for higher := p + 1; higher < priorities; higher++ {
		if bound >= 2 && s.demand[higher].perSecond(s.now) > 0 {
			bound = min(bound*(1-headroom), bound-1)
		}
	}
	room.narrow(math.Floor(bound-taken-1), bound, 0)
	return taken+1 <= bound
}

func qpsQuotas(b *Bounds, demandAbove float64) (total, own Quota) {
	spec := Spec{Threshold: b.QPS, Window: time.Second}
	total = spec.Quota()
	if demandAbove > 0 {
		spec.Threshold = math.Floor(b.QPS - demandAbove*(1+headroom))
	}
	return total, spec.Quota()
}

// rateQuota spreads what higher priorities leave of the rate evenly over time.
func (s *Shedder) rateQuota(demandAbove float64) Quota {
	left := s.rate - demandAbove
	return Spec{Algorithm: TokenBucket, Threshold: left, Burst: 1 + left/burstsPerSecond, Window: time.Second}.Quota()
}

// Sample moves the admitted rate towards what keeps CPU and load in bounds.
// It expects a sample about once a second.
func (s *Shedder) Sample(b *Bounds, cpu, load float64) {
	if load != s.lastLoad {
		s.loadFell = load < s.lastLoad
		s.lastLoad = load
	}
	byLoad := math.Pow(pressure(load, b.Load), loadDamping)
	if s.loadFell { // the last cut is working, so hold
		byLoad = min(byLoad, 1)
	}
	over := max(pressure(cpu, b.CPU), byLoad)
	demand := s.demand[Low].perSecond(s.now) + s.demandAbove(Low)
	floor := max(lowestRate, demand/lowestOneIn)
	s.rate = max(s.steer(s.rate, s.admitted.perSecond(s.now), over), floor)
}

// Observe notes how long a request took to be answered, after its wait in a queue.
func (s *Shedder) Observe(b *Bounds, a Admission, latency int64) {
	s.places.observe(a.call, b.Latency, latency, a.wait, s.now, s.Shedding())
}

// Abandon notes a request that was given up. If it was slow by then, it has shown that much.
func (s *Shedder) Abandon(b *Bounds, a Admission, latency int64) {
	if float64(latency) > b.Latency {
		s.Observe(b, a, latency)
		return
	}
	s.places.giveBack(a.call, b.Latency)
}

// steer returns the next value of an estimated bound, of which used was in
// use while the instance stood at over times what it can take.
func (s *Shedder) steer(bound, used, over float64) float64 {
	switch {
	case over > 1:
		return min(bound, used) / min(over, steepestCut)
	case s.Shedding():
		return bound / max(over, 1.0/steepestRise)
	default:
		return math.Inf(1)
	}
}

func pressure(value, bound float64) float64 {
	if value <= 0 {
		return 0
	}
	return value / bound
}

// meter estimates events a second from this second's count and the last one's.
type meter struct {
	began          int64
	count, earlier float64
}

func (m *meter) add(now int64) {
	m.roll(now)
	m.count++
}

func (m *meter) perSecond(now int64) float64 {
	m.roll(now)
	return m.count + m.earlier*float64(m.began+second-now)/float64(second)
}

func (m *meter) roll(now int64) {
	switch age := now - m.began; {
	case age >= 2*second:
		*m = meter{began: now}
	case age >= second:
		*m = meter{began: m.began + second, earlier: m.count}
	}
}
