package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A gateway's heap is a few megabytes, and HTTP/2 makes as much garbage every few
// hundredths of a second. At Go's own pace, collecting it takes a tenth of the CPU.
const (
	// collectEvery is the pace to aim for. A process that makes little garbage is left as it is.
	collectEvery = 250 * time.Millisecond
	// mostGarbage is all the memory that a slower pace may cost. A heap larger than this is left as it is too.
	mostGarbage = 32 << 20

	// Go's own figures.
	usualGCPercent = 100
	smallestHeap   = 4 << 20
)

// spaceCollections sets GOGC anew after each collection, unless the user has tuned the collector.
// A container's cap on memory still comes first.
func spaceCollections() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	percent, last := usualGCPercent, time.Now()
	afterEachCollection(func() {
		next := nextGCPercent(percent, time.Since(last), liveBytes())
		if next != percent {
			debug.SetGCPercent(next)
		}
		percent, last = next, time.Now()
	})
}

// nextGCPercent follows one under which two collections came gap apart.
func nextGCPercent(percent int, gap time.Duration, live uint64) int {
	wanted := float64(percent) * collectEvery.Seconds() / gap.Seconds()
	affordable := 100 * mostGarbage / float64(max(live, smallestHeap))
	return max(int(min(wanted, affordable)), usualGCPercent)
}

// liveBytes is what GOGC is a percentage of.
func liveBytes() (sum uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	for _, sample := range samples {
		sum += sample.Value.Uint64()
	}
	return sum
}

func afterEachCollection(do func()) {
	bait := new(*byte) // of a pointer type, so that it shares its memory with nothing that lives longer
	runtime.AddCleanup(bait, func(struct{}) {
		do()
		afterEachCollection(do)
	}, struct{}{})
}
