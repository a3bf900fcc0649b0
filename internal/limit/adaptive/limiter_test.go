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

// steadyCalls sends a call each millisecond that takes 50, and returns the longest wait and the refusals.
func steadyCalls(a *Limiter, count int) (longestWait time.Duration, refused int) {
	const latency = 50
	start := int64(time.Hour)
	at := func(tick int) int64 { return start + int64(tick)*int64(time.Millisecond) }
	places := make([]Place, count)
	for tick := range places {
		places[tick].Wake = func() {}
		a.Enter(&places[tick], at(tick))
		for i := max(tick-10*latency, 0); i <= tick; i++ {
			switch p := &places[i]; {
			case p.standing == Waiting && at(tick) >= p.Deadline:
				a.Settle(p, at(tick))
			case p.standing == Admitted && at(tick) >= p.since+latency*int64(time.Millisecond):
				longestWait = max(longestWait, time.Duration(p.since-at(i)))
				a.Leave(p, at(tick)-p.since, true, at(tick))
			}
		}
	}
	for i := range places {
		if places[i].standing == Refused {
			refused++
		}
	}
	return longestWait, refused
}

func TestAProbeDelaysALittleAndRefusesNobody(t *testing.T) {
	for maxWait, longest := range map[time.Duration]time.Duration{
		0: 0, 10 * time.Millisecond: 11 * time.Millisecond, FollowLatency: 75 * time.Millisecond,
	} {
		a := New(Terms{Ceiling: math.Inf(1), MaxWait: int64(maxWait)})
		wait, refused := steadyCalls(a, 3000)
		if refused > 0 || a.engaged || wait > longest || wait < longest/2 {
			t.Errorf("with maxWait %v, a call waited %v, %d were refused, and engaged is %t", maxWait, wait, refused, a.engaged)
		}
	}
}

func TestAServiceThatIsAHundredTimesAsSlowIsNoPause(t *testing.T) {
	a := unbounded()
	now := calm(a, time.Millisecond, true, int64(time.Hour))
	for range 500 {
		var calls [3]Place
		for i := range calls {
			a.Enter(&calls[i], now)
		}
		now += int64(100 * time.Millisecond)
		for i := range calls {
			a.Leave(&calls[i], int64(100*time.Millisecond), true, now)
		}
	}
	if got := time.Duration(a.unloaded); got < 50*time.Millisecond {
		t.Errorf("the unloaded latency is %v", got)
	}
}

func TestCallsThatARestartCutsOffAreNoTimeouts(t *testing.T) {
	const latency = 2 * time.Second
	a := unbounded()
	now := calm(a, latency, true, int64(time.Hour))
	calls := make([]Place, 1000)
	for i := range calls {
		now += int64(latency) / int64(len(calls))
		a.Enter(&calls[i], now)
	}
	for i := range calls {
		a.Leave(&calls[i], now-calls[i].since, false, now)
	}
	if found := a.Found(now); !math.IsInf(found, 1) {
		t.Errorf("the limit is %v", found)
	}
}
