// Package adaptive finds how many calls at once a service can take, from their latency alone, and holds it to that.
// Instances that share a service need not talk to each other, but their clocks should agree.
//
// limiter.go enforces the limit, and queue.go orders those who wait. estimate.go finds it, with the other files.
// Time is an argument, in Unix nanoseconds.
package adaptive

import (
	"math"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// Waits are in unloaded latencies. While calls are being shed, a favoured one waits for what the service's latency leaves
	// of wholeCall, and at least leastWait. Any other waits just long enough to keep the places full. All end within five.
	wholeCall   = 4.1
	leastWait   = 1.9
	crowdedWait = 1.3 // for a favoured call when there is no room for all of those, and a long wait only adds latency
	otherWait   = 1.0
	// favouredWait is about what that comes to.
	favouredWait = 2.75
	// While a first backlog drains, favoured calls wait this many times as long.
	drainingWait = 3
	// Until then a full house may be a passing matter, so calls wait this many recent latencies, or patientFloor.
	patientWait  = 6
	patientFloor = 250 * int64(time.Millisecond)
	// burstCalls is the longest queue that chance builds at 70% load, however many workers there are: about 1 in 10,000.
	burstCalls = 12
	// shedding is the share of refusals, among the last shedMemory calls or so, from which the overload is a lasting one.
	shedding   = 0.05
	shedMemory = 100
	// It is over after this many latencies without a refusal.
	shedLatencies = 10
	// The queue has room for this many calls to a place, and spareRoom more.
	roomPerPlace = 8
	spareRoom    = 32
	// goldenRatio steps through the fractions evenly, so that a limit of 2.5 is 3 half of the time.
	goldenRatio = 0.6180339887498949
)

// FollowLatency is the MaxWait that suits itself to the service.
const FollowLatency = -1

// Terms are what a rule says of a Limiter.
type Terms struct {
	Ceiling float64 // on the calls at once; +Inf for none
	MaxWait int64   // or FollowLatency
	Shadow  bool    // every call runs, whatever it is told
	// WallAhead is by how much the wall clock has been set since the limiter's own began.
	WallAhead int64
}

// Standing is how a call stands with a Limiter.
type Standing uint8

// The standings.
const (
	Absent Standing = iota
	Waiting
	Admitted
	Refused
	// Objected is Refused in shadow. The call runs, so it must Leave.
	Objected
)

// Place is one call's dealings with a Limiter. It can be used again once the call is refused or has left.
type Place struct {
	Priority limit.Priority
	// Weight is how many calls its key has lately sent, or zero.
	Weight float64
	// Wake is called, under the limiter's lock, when the call's wait is decided.
	Wake func()
	// Deadline is when a call that is Waiting must Settle.
	Deadline int64
	// PlacesLeft is limit.PlacesLeft, as of when the call was Admitted.
	PlacesLeft float64

	standing   Standing
	favoured   bool
	since      int64 // when it arrived or, once it runs, began
	dip        int64 // the one that it measures, or zero
	number     int64
	line       int
	prev, next *Place
}

// Limiter holds a service to the concurrency that it can take, which it finds from latency alone.
// It limits nothing until the service is overloaded. It is safe for concurrent use.
type Limiter struct {
	mu    sync.Mutex
	now   int64
	terms Terms
	estimate
	queue  waitQueue
	demand demand

	outsiders float64
	objected  int     // of the calls in flight
	allowance float64 // in shadow, the calls that the service could yet take
	allowedAt int64
	shed      float64
	fraction  float64
}

// New returns a limiter that knows nothing of its service.
func New(terms Terms) *Limiter {
	return &Limiter{terms: terms, estimate: estimate{wallAhead: terms.WallAhead}}
}

func (a *Limiter) lock(now int64) {
	a.mu.Lock()
	a.now = max(a.now, now)
	if float64(a.now-a.refusedAt) > shedLatencies*max(a.unloaded, a.recent) {
		a.shed = 0
	}
	a.advance(a.now, a.queue.length, a.terms.Shadow)
}

// SetTerms keeps all that has been learnt.
func (a *Limiter) SetTerms(terms Terms) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.terms, a.wallAhead = terms, terms.WallAhead
	a.dispatch()
}

// Found returns the concurrency that calls are held to, or +Inf while there is no need.
func (a *Limiter) Found(now int64) (places float64) {
	a.lock(now)
	defer a.mu.Unlock()
	places = a.terms.Ceiling
	if a.engaged {
		places = min(places, max(a.limits[ordinary], min(a.used, a.limits[favoured])))
	}
	return places
}

// Calls is how many have a place or wait for one.
func (a *Limiter) Calls() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.holding() + a.queue.length
}

// IsIdle reports whether there are no such calls.
func (a *Limiter) IsIdle() bool { return a.Calls() == 0 }

// SetOutsiders says how many calls are under way that the limiter did not admit. They count against its ceiling alone.
func (a *Limiter) SetOutsiders(calls float64, now int64) {
	a.lock(now)
	defer a.mu.Unlock()
	a.outsiders = calls
	a.dispatch()
}

// KeyMemory is how long a key's calls should count for its weight. A slow service has few calls to tell keys apart by.
func (a *Limiter) KeyMemory() time.Duration {
	const periods = 2
	a.mu.Lock()
	defer a.mu.Unlock()
	return periods * time.Duration(a.period())
}

// Enter asks for a place. A call that is Waiting is to Settle once it is woken, or at its Deadline.
func (a *Limiter) Enter(p *Place, now int64) Standing {
	a.lock(now)
	defer a.mu.Unlock()
	a.round.arrivals++
	a.alarm.arrivals++
	p.since = a.now
	p.line = lineOf(p.Priority, p.Weight)
	a.demand.add(p.line)
	p.favoured = p.line <= a.demand.lastFavoured
	if a.terms.Shadow {
		a.judge(p)
		return p.standing
	}
	a.dispatch()
	if a.hasRoom(p) && !a.queue.hasAhead(p) {
		a.admit(p)
		return Admitted
	}
	// A limit that grew for calls which only the ceiling holds back would grow without end.
	if a.now >= max(a.dip.ends, a.settledAt) && !a.isUnderLimit(p) {
		a.round.held[p.lane()] = true
	}
	a.enqueue(p)
	return p.standing
}

// Settle ends a call's wait: it is refused, unless it has been given a place.
func (a *Limiter) Settle(p *Place, now int64) Standing {
	a.lock(now)
	defer a.mu.Unlock()
	if p.standing == Waiting {
		// A timer always fires a little late, which must not cost the call a place that is free.
		p.since += max(a.now-p.Deadline, 0)
		a.dispatch() // a dip may have ended
	}
	if p.standing == Waiting {
		a.queue.remove(p)
		a.endWait(p)
	}
	return p.standing
}

// Leave frees the call's place, if it has one.
func (a *Limiter) Leave(p *Place, latency int64, succeeded bool, now int64) {
	a.lock(now)
	defer a.mu.Unlock()
	standing := p.standing
	p.standing = Absent
	switch standing {
	case Absent, Refused:
		return
	case Waiting:
		a.queue.remove(p)
		return
	case Objected:
		a.objected--
	case Admitted:
	}
	if a.scout.releases(p.number) {
		a.dispatch()
		return
	}
	a.demand.served++
	telling := a.noteOutcome(p.since, float64(latency), succeeded, a.now)
	a.end(ending{began: p.since, dip: p.dip, number: p.number, latency: float64(max(latency, 1)), telling: telling}, a.now, a.terms.Shadow)
	if succeeded {
		a.hearScout(p.number)
	}
	_, a.fraction = math.Modf(a.fraction + goldenRatio)
	a.dispatch()
}

func (p *Place) lane() lane {
	if p.favoured {
		return favoured
	}
	return ordinary
}

// holding is how many calls have a place.
func (a *Limiter) holding() int { return a.inFlight + a.scout.strays }

func (a *Limiter) isUnderCeiling() bool { return float64(a.holding()+1)+a.outsiders <= a.terms.Ceiling }

func (a *Limiter) isUnderLimit(p *Place) bool {
	return float64(a.inFlight+1) <= a.limit(p.lane(), a.now)+a.fraction || a.needsScout(a.now)
}

func (a *Limiter) hasRoom(p *Place) bool {
	return a.terms.Shadow || (a.isUnderLimit(p) && a.isUnderCeiling())
}

func (a *Limiter) admit(p *Place) {
	if a.needsScout(a.now) {
		a.scout.number = a.begun + 1
	}
	p.standing = Admitted
	p.PlacesLeft = limit.PlacesLeft(float64(a.inFlight), min(a.limit(p.lane(), a.now), a.terms.Ceiling-a.outsiders))
	p.since = a.now
	p.dip = a.begin(a.now)
	p.number = a.begun
	a.shed -= a.shed / shedMemory
}

func (a *Limiter) refuse(p *Place) {
	p.standing = Refused
	a.refusedAt = a.now
	a.shed += (1 - a.shed) / shedMemory
}

// endWait decides a call that can wait no longer. Unless calls are being shed anyway, a dip only delays them: it refuses none.
func (a *Limiter) endWait(p *Place) {
	places := float64(a.inFlight + 1)
	if a.isUnderCeiling() && (!a.engaged || (!a.isShedding() && places <= a.limits[p.lane()])) {
		a.admit(p)
		return
	}
	a.refuse(p)
}

func (a *Limiter) isShedding() bool { return a.shed > shedding || a.now < a.floodedUntil }

func (a *Limiter) longestWait(p *Place) int64 {
	given := a.terms.MaxWait
	patient := max(int64(patientWait*a.recent), patientFloor)
	switch {
	case a.unloaded > 0 && a.isShedding() && !p.favoured:
		if given >= 0 {
			return min(given, int64(otherWait*a.unloaded))
		}
		return int64(otherWait * a.unloaded)
	case given >= 0:
		return given
	case a.unloaded > 0 && a.isShedding():
		latencies := crowdedWait
		if p.line <= a.demand.lastFitting {
			latencies = max(wholeCall-a.recent/a.unloaded, leastWait)
		}
		if a.now < a.settledAt { // the backlog will soon be gone, and then there is room
			latencies *= drainingWait
		}
		return int64(latencies * a.leeway() * a.leeway() * max(a.unloaded, a.recent/targets[favoured]))
	case a.engaged && a.throughput > 0 && float64(a.now-a.refusedAt) < quietPeriods*periodLatencies*a.pace:
		// A mild overload refuses too few to count as shedding all the time. Its queue must not grow back in between.
		return int64(min(max(favouredWait*a.unloaded, burstCalls/a.throughput)*a.leeway()*a.leeway(), float64(patient)))
	default:
		return patient
	}
}

// enqueue has p wait. In a full queue it takes the room of the last in line, if it is ahead of that.
func (a *Limiter) enqueue(p *Place) {
	wait := a.longestWait(p)
	if wait == 0 {
		a.endWait(p)
		return
	}
	places := min(a.terms.Ceiling, max(a.limits[favoured], float64(a.inFlight)))
	if float64(a.queue.length) >= roomPerPlace*places+spareRoom {
		last := a.queue.last()
		if last.line <= p.line {
			a.endWait(p)
			return
		}
		a.queue.remove(last)
		a.endWait(last)
		last.Wake()
	}
	p.standing = Waiting
	p.Deadline = a.now + wait
	a.queue.add(p)
}

// dispatch gives the free places to those who wait. When not all can be served, the newest
// of equals goes first, as its caller is the likeliest to be there still.
func (a *Limiter) dispatch() {
	for a.queue.length > 0 {
		p := a.queue.first(a.isShedding())
		switch {
		case a.now-p.since > a.longestWait(p):
			a.queue.remove(p)
			a.endWait(p)
		case a.hasRoom(p):
			a.queue.remove(p)
			a.admit(p)
		default:
			return
		}
		p.Wake()
	}
}

// judge decides a call in shadow. Nothing is held back, so calls last longer than they would under the limit, and
// to count places would overstate the refusals. Enforcing would pass what the service completes, favoured calls first.
func (a *Limiter) judge(p *Place) {
	fits := float64(a.holding()-a.objected+1)+a.outsiders <= a.terms.Ceiling
	if a.engaged {
		burst := a.limits[favoured]
		a.allowance = min(a.allowance+float64(a.now-a.allowedAt)*a.throughput, burst)
		a.allowedAt = a.now
		fits = fits && (a.allowance > 0 || (p.favoured && a.allowance > -favouredWait*burst))
		if fits {
			a.allowance--
		}
	}
	a.admit(p)
	if !fits {
		a.refuse(p)
		p.standing = Objected
		a.objected++
	}
}
