package limit

import (
	"sync"
	"time"
)

const (
	// coldFraction is the part of its threshold that a cold limit admits.
	coldFraction = 1.0 / 3
	// cooling is how many times faster a limit cools than it warms.
	cooling = 2
	// bridgedWindows is the pause between two bursts through which a limit keeps warming.
	bridgedWindows = 2
)

// Warmth follows how warm the thing behind a limit is. It starts cold, warms
// evenly over the period while traffic keeps up the cold rate, and cools twice
// as fast while it does not.
type Warmth struct {
	mu        sync.Mutex
	heat      float64 // from 0 to 1
	stamp     int64
	busyUntil int64 // how long what was admitted would take at the cold rate
}

// Fraction is the part of its threshold that the limit admits at now.
func (w *Warmth) Fraction(period time.Duration, now int64) float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if elapsed := now - w.stamp; elapsed > 0 {
		busy := min(max(w.busyUntil-w.stamp, 0), elapsed)
		w.heat = min(w.heat+float64(busy)/float64(period), 1)
		w.heat = max(w.heat-cooling*float64(elapsed-busy)/float64(period), 0)
		w.stamp = now
	}
	return 1 - (1-coldFraction)*(1-w.heat)
}

// Admit notes that n permits of q, the quota when warm, were admitted.
func (w *Warmth) Admit(q *Quota, n float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	worth := nanos(n * q.gap / coldFraction)
	latest := w.stamp + max(bridgedWindows*q.span, worth)
	w.busyUntil = min(max(w.busyUntil, w.stamp)+worth, latest)
}
