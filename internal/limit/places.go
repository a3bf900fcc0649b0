package limit

import "math"

const (
	// shortestRound is the least time over which latency is averaged.
	shortestRound = second / 4
	// fewestAnswers is how many it takes to cut a round short, or to call a service stalled.
	fewestAnswers = 10
	// Instances that share a service each take a spare place, and give up a part of what they have once
	// it is too slow. That draws their shares together; in proportion alone, they drift until one starves.
	sparePlace = 1.5
	keptPart   = 0.9
	// surge is how many times over the estimate the calls must be for it to apply before the round is over.
	surge = 2
)

// PlacesLeft is how many places under a bound stay free when a call joins those that are taken.
// It is +Inf while they are in no danger of running out: none is taken, or more are left.
func PlacesLeft(taken, bound float64) float64 {
	left := bound - taken - 1
	if taken == 0 || left > taken {
		return math.Inf(1)
	}
	return left
}

// places estimates how many calls may await an answer at once, for the mean
// latency to stay in bounds. By Little's law that is the rate of answers times
// the bound. The rate holds while a backlog drains, as the latency does not, so
// the estimate is right at the first step and does not overshoot after it.
type places struct {
	bound float64 // +Inf while latency is in bounds
	taken float64 // a stream gives its place back at its first answer, and a straggler once it is found
	round round

	batches batches

	unanswered int   // calls begun since the last answer
	silentFrom int64 // when that reached fewestAnswers
}

// round sums the answers since the bound was last set.
type round struct {
	began                  int64
	answers, latency, wait float64
}

func (p *places) take(begins int64) (call int64) {
	p.taken++
	p.unanswered++
	if p.unanswered == fewestAnswers {
		p.silentFrom = begins
	}
	return p.batches.begin(begins)
}

func (p *places) giveBack(call int64, maxLatency float64) {
	if b := p.batches.of(call); b != nil {
		p.taken -= 1 + p.batches.end(b, maxLatency)
	}
	p.unanswered = min(p.unanswered, int(p.taken))
}

// stalled reports whether many calls in a row are overdue, with no answer to any.
// A service that hangs gives no latency to measure until its first timeout.
func (p *places) stalled(maxLatency float64, now int64) bool {
	return p.unanswered >= fewestAnswers && float64(now-p.silentFrom) > maxLatency
}

// observe notes an answer, and sets the bound at the end of each round. A straggler's is old news, and counts for nothing.
func (p *places) observe(call int64, maxLatency float64, latency, wait, now int64, shedding bool) {
	b := p.batches.of(call)
	if b == nil {
		return
	}
	b.answers++
	b.latency += float64(latency)
	p.taken -= 1 + p.batches.end(b, maxLatency)
	p.unanswered = 0
	if math.IsInf(maxLatency, 1) {
		p.bound = maxLatency
		return
	}
	r := &p.round
	if r.answers == 0 {
		r.began = now
	}
	r.answers++
	r.latency += float64(latency)
	r.wait += float64(wait)
	meanLatency := r.latency / r.answers
	// With latency this low, twice the calls would still fit. So the places double with each round trip.
	if shedding && meanLatency < maxLatency/2 && p.bound < 2*(p.taken+1) {
		p.bound++
	}
	elapsed := float64(now - r.began)
	if elapsed <= 0 {
		return
	}
	rate := (r.answers - 1) / elapsed // the first answer only starts the clock
	fitting := rate * (maxLatency + r.wait/r.answers)
	reduced := keptPart*fitting + sparePlace
	// A mean trails a surge, by which time the queue can outlast every caller's patience.
	// Calls that began before this one are not queueing behind it, and may be stragglers yet to be found.
	queued := min(p.taken, float64(p.batches.begun-call))
	if float64(latency) > maxLatency && r.answers >= fewestAnswers && queued > surge*reduced {
		p.bound = min(p.bound, reduced)
	}
	if elapsed < max(float64(shortestRound), maxLatency) {
		return
	}
	switch {
	case meanLatency > maxLatency:
		p.bound = reduced
	case shedding:
		p.bound = max(p.bound, fitting+sparePlace)
	default:
		p.bound = math.Inf(1)
	}
	*r = round{}
}
