package adaptive

import (
	"math"
	"testing"
	"time"
)

// calm has a limiter see one call after another for a while, and returns the time.
func calm(a *Limiter, latency time.Duration, succeeded bool, now int64) int64 {
	for range 200 {
		var p Place
		a.Enter(&p, now)
		now += int64(latency)
		a.Leave(&p, int64(latency), succeeded, now)
	}
	return now
}

func unbounded() *Limiter { return New(Terms{Ceiling: math.Inf(1), MaxWait: 0}) }

func TestAServiceThatHangsIsNotSentEverything(t *testing.T) {
	a := unbounded()
	now := calm(a, 10*time.Millisecond, true, int64(time.Hour))
	admitted := 0
	for range 1000 {
		now += int64(10 * time.Millisecond)
		if a.Enter(new(Place), now) == Admitted {
			admitted++
		}
	}
	if admitted < 100 || admitted > 110 {
		t.Errorf("%d calls went to a service that answers none, want those of one second", admitted)
	}
}

func TestQuickFailuresAreNotAQuickService(t *testing.T) {
	a := unbounded()
	now := calm(a, 50*time.Millisecond, true, int64(time.Hour))
	calm(a, time.Millisecond, false, now)
	if got := time.Duration(a.unloaded); got != 50*time.Millisecond {
		t.Errorf("the unloaded latency is %v", got)
	}
}
