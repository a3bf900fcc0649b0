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

// afterSilence calls expire once patience has passed, both since now and since
// the clock reading that activeAt gives, if there is one. Once stop has
// returned, expire is not running and will not.
func afterSilence(patience time.Duration, activeAt func() int64, expire func()) (stop func()) {
	var (
		mu    sync.Mutex  // guards timer, and is held while expire runs
		timer *time.Timer // nil once stopped
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(patience, func() {
		mu.Lock()
		defer mu.Unlock()
		var left time.Duration
		if activeAt != nil {
			left = time.Duration(activeAt()) + patience - clock()
		}
		switch {
		case timer == nil:
		case left > 0:
			timer.Reset(left)
		default:
			expire()
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
