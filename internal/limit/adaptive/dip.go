package adaptive

import (
	"math"
	"time"
)

// This file measures the unloaded latency under lasting load, by holding the concurrency down for a moment. An
// instance that dipped alone would see the others fill the gap, so all dip at the same moments of the wall clock.

const (
	// Dips are a power of two nanoseconds apart, so instances whose estimates differ still meet. That
	// is at least periodLatencies unloaded latencies, and shortestPeriod.
	periodLatencies = 28
	shortestPeriod  = float64(time.Second)
	// quietPeriods without a refusal end the limit.
	quietPeriods = 2
	// A dip aims to keep dipLoad of the service busy, with a part of the concurrency in use that is within these.
	dipLoad       = 0.62
	deepestDip    = 0.33
	shallowestDip = 0.45
	// In recent latencies from a dip's start: the calls that measure it begin once the
	// queue has drained, and early enough to be served before the other instances are back.
	dipDrained  = 0.5
	dipMeasured = 1.6
	dipLength   = 2.0
	// shortestDipLatency stretches the dips of a quick service over the differences between clocks.
	shortestDipLatency = 15 * float64(time.Millisecond)
	// A dip is concluded without this part of its calls, the slowest.
	stragglers = 0.02
	// Dips that agree are averaged, until the unloaded latency is good to about this.
	unloadedError = 0.1
)

type dip struct {
	next        int64
	began, ends int64
	from, until int64 // the calls that begin in between measure it
	limit       float64
	open        float64 // of those calls
	sample      sample
	pending     bool
	attended    bool // also by instances whose period is twice as long
}

func (e *estimate) period() int64 {
	return 1 << int(math.Ceil(math.Log2(max(periodLatencies*e.unloaded, shortestPeriod))))
}

func (e *estimate) scheduleDip(now int64) {
	period := e.period()
	e.dip.next = now - now%period + period
}

func (e *estimate) beginDip(now int64) {
	began := now - now%e.period()
	latency := max(e.recent, e.unloaded, shortestDipLatency)
	latency = min(latency, float64(e.period())/(3*dipLength))
	depth := min(max(dipLoad*e.unloaded/e.recent, deepestDip), shallowestDip)
	after := func(latencies float64) int64 { return began + int64(latencies*latency) }
	e.dip = dip{
		began: began, from: after(dipDrained), until: after(dipMeasured), ends: after(dipLength),
		limit: max(depth*e.used, 1), pending: true, attended: began%(2*e.period()) == 0,
	}
	e.floor = max(keptPart*e.used, 1)
}

func (d *dip) covers(at int64) bool { return at >= d.began && at < d.ends }

// enlist returns the dip's name if a call that begins now measures it, or else zero.
func (d *dip) enlist(now int64) int64 {
	if !d.pending || now < d.from {
		return 0
	}
	if now >= d.until && (d.open+d.sample.n > 0 || now >= d.ends) {
		return 0
	}
	d.open++
	return d.from
}

func (d *dip) note(call ending) {
	if call.dip == 0 || call.dip != d.from {
		return
	}
	d.open--
	if call.telling {
		d.sample.add(call.latency)
	}
}

// concludeDip waits for the dip's calls to end, as the first to do so are the quickest.
func (e *estimate) concludeDip(now int64) {
	d := &e.dip
	if !d.pending || now < d.ends || (d.open > stragglers*d.sample.n && now < d.next) {
		return
	}
	d.pending = false
	if d.sample.n == 0 {
		return
	}
	e.evidence = min(e.evidence, e.spread/(unloadedError*unloadedError))
	// Where latencies differ widely, one dip may have met a few slow calls by chance.
	differs := e.differs(&d.sample)
	confirmed := differs && (e.dipDiffered || e.chance(d.sample.n) < roundError*roughness)
	e.dipDiffered = differs && !confirmed
	if confirmed {
		if !d.attended && d.sample.mean() > e.unloaded && e.floodedUntil >= e.engagedAt {
			return // others may have filled the gap
		}
		e.evidence = 0
	}
	e.evidence += d.sample.n
	e.unloaded += (d.sample.mean() - e.unloaded) * d.sample.n / e.evidence
	e.scheduleDip(now)
}
