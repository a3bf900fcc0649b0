package adaptive

import (
	"testing"
	"time"
)

func TestTheLimitDoesNotRunAwayAboveTheCeiling(t *testing.T) {
	const ceiling, quick = 10, 10 * time.Millisecond
	a := New(Terms{Ceiling: ceiling})
	now := calm(a, quick, true, int64(time.Hour))
	a.engage(ceiling/float64(quick), now)
	overload := func(latency, length time.Duration) {
		for range length / latency {
			var calls [2 * ceiling]Place
			for i := range calls {
				a.Enter(&calls[i], now)
			}
			now += int64(latency)
			for i := range calls {
				a.Leave(&calls[i], int64(latency), true, now)
			}
		}
	}
	overload(quick, time.Minute)
	overload(5*quick, 500*time.Millisecond)
	if found := a.Found(now); !(found < ceiling) {
		t.Errorf("ten latencies after calls became five times as slow, the limit is %v, from %v", found, a.limits)
	}
}
