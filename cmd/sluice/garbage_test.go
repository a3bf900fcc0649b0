package main

import (
	"runtime"
	"testing"
	"time"
)

func TestOnlyASmallHeapWithMuchGarbageIsCollectedLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		percent int
		gap     time.Duration
		live    uint64
		want    int
	}{
		"little garbage":    {100, time.Minute, 8 << 20, 100},
		"some garbage":      {100, collectEvery / 2, 8 << 20, 200},
		"at the right pace": {200, collectEvery, 8 << 20, 200},
		"much garbage":      {100, time.Millisecond, 8 << 20, 400},
		"no time at all":    {100, 0, 8 << 20, 400},
		"a tiny heap":       {100, time.Millisecond, 1 << 10, 800},
		"a large heap":      {400, time.Millisecond, 100 << 20, 100},
		"quiet again":       {400, time.Minute, 8 << 20, 100},
	} {
		if got := nextGCPercent(c.percent, c.gap, c.live); got != c.want {
			t.Errorf("%s: GOGC is %d, want %d", name, got, c.want)
		}
	}
}

func TestEachCollectionIsFollowed(t *testing.T) {
	live := make(chan uint64, 1)
	afterEachCollection(func() {
		select {
		case live <- liveBytes():
		default:
		}
	})
	for seen, deadline := 0, time.Now().Add(time.Minute); seen < 3; {
		runtime.GC()
		select {
		case bytes := <-live:
			seen++
			if bytes == 0 {
				t.Fatal("nothing is said to be live")
			}
		case <-time.After(10 * time.Millisecond):
			if time.Now().After(deadline) {
				t.Fatalf("only %d collections were followed", seen)
			}
		}
	}
}
