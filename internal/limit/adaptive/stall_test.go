package adaptive

import (
	"math"
	"testing"
	"time"
)

func TestCallsThatNeverEndDoNotShutOutAServiceThatWorks(t *testing.T) {
	const latency, longPolls = int64(10 * time.Millisecond), 20
	a := unbounded()
	now := calm(a, time.Duration(latency), true, int64(time.Hour))
	polls := make([]Place, longPolls)
	for i := range polls {
		a.Enter(&polls[i], now)
	}
	now += int64(2 * time.Second)
	for i := range 100 {
		var p Place
		if a.Enter(&p, now) != Admitted {
			t.Fatalf("call %d was refused by an idle service", i)
		}
		now += latency
		a.Leave(&p, latency, true, now)
	}

	a.SetTerms(Terms{Ceiling: longPolls})
	if a.Enter(new(Place), now) != Refused || a.IsIdle() {
		t.Error("the long polls no longer count against the ceiling")
	}
	a.SetTerms(Terms{Ceiling: math.Inf(1)})
	for i := range polls {
		a.Leave(&polls[i], now-polls[i].since, true, now)
	}
	if !a.IsIdle() || int64(a.unloaded) != latency {
		t.Errorf("once they had ended, idle is %t and the unloaded latency %v", a.IsIdle(), time.Duration(a.unloaded))
	}
}
