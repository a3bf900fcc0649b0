package adaptive

// This file checks a latency that an instance has only taken on trust: the first that it saw, or one that has since doubled.
// A queue that is full and no longer grows looks just like a slow service, until calls are held back. A probe is a
// dip made while there is no limit. It delays a few calls, and refuses none.

const (
	// Instances that start together may be ready on either side of one probe, so each makes two.
	probes = 2
	// With fewer calls in flight than this, an instance has no queue to speak of.
	fewestProbed = 6
)

// doubt is how far the unloaded latency has been checked.
type doubt struct {
	vouched  float64 // the unloaded latency when it was last checked
	dipsOwed int     // that are to be made even if nothing is being shed
}

// probe begins one if it is due.
func (e *estimate) probe(now int64, shadow bool) {
	d := &e.doubt
	d.vouched = min(d.vouched, e.unloaded)
	if shadow || (d.dipsOwed == 0 && e.unloaded <= slow*d.vouched) {
		return
	}
	began, isDue := e.tick(now)
	if !isDue || float64(now-began) > e.recent || e.watch.usual.length < settlingRounds*e.unloaded {
		return
	}
	if e.unloaded > slow*d.vouched {
		d.vouched = e.unloaded
		d.dipsOwed = probes
	}
	// A standing queue holds up every call, so where some are far quicker than the mean there is none.
	e.used = e.throughput * e.recent
	if e.used < fewestProbed || e.quickest < e.recent/slow {
		d.dipsOwed--
		return
	}
	e.beginDip(began)
}

func (e *estimate) concludeProbe(now int64) {
	found := &e.dip.sample
	e.round = round{began: now}
	if found.mean()*usual+leastQueueing > e.unloaded || !e.differs(found) {
		return
	}
	e.unloaded = found.mean()
	e.evidence = found.n
	e.engage(e.throughput, now)
	e.doubt = doubt{vouched: e.unloaded, dipsOwed: 1}
}
