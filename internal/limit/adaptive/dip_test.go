package adaptive

import (
	"math"
	"testing"
	"time"
)

func TestInstancesDipTogetherAfterTheClockOfOneIsSet(t *testing.T) {
	const ticks, start = 20, int64(time.Hour)
	moments := func(behind int64) (byWall []int64) {
		a := unbounded()
		a.SetTerms(Terms{Ceiling: math.Inf(1), WallAhead: behind})
		a.tick(start - behind)
		for wall := start; len(byWall) < ticks; wall += int64(time.Millisecond) {
			if at, isDue := a.tick(wall - behind); isDue {
				byWall = append(byWall, at+behind)
			}
		}
		return byWall
	}
	want := moments(0)
	for _, step := range []time.Duration{61 * time.Second, -100 * time.Millisecond} {
		if got := moments(int64(step)); [ticks]int64(got) != [ticks]int64(want) {
			t.Errorf("after a step of %v it ticks at %v, and the others at %v", step, got[:2], want[:2])
		}
	}
}
