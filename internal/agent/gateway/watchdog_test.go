package gateway

import (
	"testing"
	"time"
)

func TestAWatchdogTimesEachWaitAfresh(t *testing.T) {
	expiries := make(chan struct{}, 2)
	w := watchdog{expire: func() { expiries <- struct{}{} }}
	for range 2 {
		w.start(time.Millisecond)
		<-expiries
		if !w.stop() {
			t.Error("a wait that expired is not said to have")
		}

		w.start(time.Hour)
		w.check() // as the timer of the last wait may, late
		if w.stop() || len(expiries) > 0 {
			t.Error("a wait expired before its time")
		}
	}
}

func TestAWatchdogEndsAWaitThatOutlastsItsFirstLook(t *testing.T) {
	t.Parallel()
	expiries := make(chan time.Duration, 1)
	w := watchdog{expire: func() { expiries <- clock() }}
	w.start(time.Millisecond * 500) // leaves its timer running
	if w.stop() {
		<-expiries
	}
	const long = firstLook + 200*time.Millisecond
	began := clock()
	w.start(long)
	equal(t, "it waited its time", await(t, "the wait to expire", expiries)-began >= long, true)
}
