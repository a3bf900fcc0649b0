package gateway

import (
	"context"
	"math"
	"sync"
	"time"
)

// never is a time, or a patience, that does not run out. It is small enough to add to another.
const never = time.Duration(math.MaxInt64 / 4)

// A hang-up is noticed after an eighth of the time already waited, within these bounds.
const (
	watchShare       = 8
	shortestWatchGap = 50 * time.Millisecond
	longestWatchGap  = time.Second
)

var epoch = time.Now()

// clock reads the monotonic clock alone, at half the cost of time.Now.
func clock() time.Duration { return time.Since(epoch) }

// watchGap is how long a request that has lasted so long goes without checking
// whether its client has hung up. It grows, so that quiet streams cost little.
func watchGap(waited time.Duration) time.Duration {
	return min(max(waited/watchShare, shortestWatchGap), longestWatchGap)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// firstLook is when a watchdog first looks at a wait. Its timer keeps it in memory for about as long after one.
const firstLook = time.Second

// watchdog ends a wait that has been silent for too long. It watches one wait at a time. After a short
// one its timer runs on, so that a watchdog which is reused sets it once a second and not for each wait.
type watchdog struct {
	// These may be set whenever it is stopped.
	expire   func()
	activeAt func() int64 // if set, the clock reading at which something else last broke the silence

	mu              sync.Mutex // guards the fields below, and is held while expire runs
	timer           *time.Timer
	due             time.Duration // when the timer fires; never after it has, or has been stopped
	since, patience time.Duration
	watching        bool // from start until it is stopped or expires
}

func (w *watchdog) start(patience time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since, w.patience = clock(), patience
	w.watching = true
	if wait := min(patience, firstLook); w.timer == nil || w.due > w.since+wait {
		w.checkIn(wait)
	}
}

func (w *watchdog) checkIn(wait time.Duration) {
	w.due = clock() + wait
	if w.timer == nil {
		w.timer = time.AfterFunc(wait, w.check)
	} else {
		w.timer.Reset(wait)
	}
}

// stop reports whether the wait expired. Once it has returned, expire is not running and will not.
func (w *watchdog) stop() (expired bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due > w.since+2*firstLook {
		w.timer.Stop()
		w.due = never
	}
	expired = !w.watching
	w.watching = false
	return expired
}

// check goes by the clock, as the timer may have fired for an earlier wait.
func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due = never
	if !w.watching {
		return
	}
	silentSince := w.since
	if w.activeAt != nil {
		silentSince = max(silentSince, time.Duration(w.activeAt()))
	}
	if left := silentSince + w.patience - clock(); left > 0 {
		w.checkIn(left)
		return
	}
	w.watching = false
	w.expire()
}
