package adaptive

import (
	"math/bits"
	"time"
)

// This file measures the unloaded latency under lasting load, by holding the concurrency down for a moment. An
// instance that dipped alone would see the others fill the gap, so all dip at the same moments of the wall clock.

const (
	// Dips are a power of two nanoseconds apart, so instances whose estimates differ still meet. That is at least
	// shortestPeriod and periodLatencies loaded latencies: instances share those, while a wrong unloaded one is an instance's own.
	periodLatencies = 18
	shortestPeriod  = float64(time.Second)
	// paceError is by what factor two instances may differ on the loaded latency.
	paceError = 1.35
	// A dip that is owed need not wait for the period, which a queue makes long, but takes the next tick.
	ticksPerPeriod = 4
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
	// The unloaded latency is never trusted to be better than this, so that it follows a drift.
	unloadedError = 0.1
	// A dip shows a change when the square of its gap is this many times what chance gives.
	changeFrom = 3
	// A dip that lowers the unloaded latency by this factor is repeated. One that did not drain the queue shows only part of a drop.
	steepDrop = 1.15
)

type dip struct {
	began, ends int64
	from, until int64 // the calls that begin in between measure it
	limit       float64
	open        float64 // of those calls
	sample      sample
	pending     bool
	attended    bool // by all instances, also those whose period is longer
}

func (e *estimate) period() int64 { return periodAt(e.pace) }

func periodAt(latency float64) int64 {
	return 1 << bits.Len64(uint64(max(periodLatencies*latency, shortestPeriod)))
}

// into is how far an instant lies into a period of the wall clock. The period is a power of two.
func (e *estimate) into(period, at int64) int64 { return (at + e.wallAhead) & (period - 1) }

// tick reports whether a moment at which a dip may begin has just passed, and gives that moment.
func (e *estimate) tick(now int64) (at int64, isDue bool) {
	at = now - e.into(e.period()/ticksPerPeriod, now)
	isDue = at > e.tickedAt && !e.dip.pending
	e.tickedAt = now
	return at, isDue
}

func (e *estimate) beginDip(began int64) {
	// The last that is owed waits for a tick that instances with twice the period have too.
	isShared := e.into(2*e.period()/ticksPerPeriod, began) == 0
	if e.doubt.dipsOwed > 1 || isShared {
		e.doubt.dipsOwed = max(e.doubt.dipsOwed-1, 0)
	}
	latency := max(e.recent, e.unloaded, shortestDipLatency)
	latency = min(latency, float64(e.period())/(3*dipLength))
	depth := min(max(dipLoad*e.unloaded/e.recent, deepestDip), shallowestDip)
	after := func(latencies float64) int64 { return began + int64(latencies*latency) }
	e.dip = dip{
		began: began, from: after(dipDrained), until: after(dipMeasured), ends: after(dipLength),
		limit: max(depth*e.used, 1), pending: true, attended: e.into(periodAt(paceError*e.pace), began) == 0,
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
	if !d.pending || now < d.ends || (d.open > stragglers*d.sample.n && now < d.began+e.period()) {
		return
	}
	d.pending = false
	switch {
	case d.sample.n == 0:
	case e.engaged:
		e.weighDip()
	default:
		e.concludeProbe(now)
	}
}

// weighDip moves the unloaded latency towards what the dip found.
func (e *estimate) weighDip() {
	d := &e.dip
	found := d.sample.mean()
	// These are variances, in parts of the latency.
	gap := (found - e.unloaded) / max(found, e.unloaded)
	chance := e.spread / d.sample.n
	change := gap*gap - changeFrom*chance

	// Calls that others did not hold back, or a backlog that they have yet to drain, only ever make a dip too slow.
	isHigher := found > e.unloaded
	switch {
	case isHigher && d.began < e.settledAt+e.period()/2 && !e.isUnproven():
		return
	case isHigher && change > 0 && !d.attended:
		return
	case !isHigher && e.isGuess && d.sample.n == 1 && e.isUnproven(): // a guess is low already, and one call may be far quicker
		return
	case change <= 0 && !d.attended && e.into(e.period(), d.began) != 0:
		return
	}
	// As in a Kalman filter, each counts by how sure it is. A gap that chance does not explain is doubt about the old.
	doubt := max(e.spread/max(e.evidence, 1), unloadedError*unloadedError, change)
	before := e.unloaded
	e.unloaded += (found - e.unloaded) * doubt / (doubt + chance)
	e.evidence = e.spread/doubt + d.sample.n
	e.isGuess = e.isGuess && e.isUnproven()
	e.doubt.vouched = e.unloaded
	if change > 0 && e.unloaded*steepDrop < before {
		// So long a queue may not have drained in one dip.
		e.doubt.dipsOwed = 1
		e.setLimits(e.throughput * e.unloaded)
	}
}
