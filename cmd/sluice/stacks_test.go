package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestGoroutinesStartWithRoomForAnHTTP2RequestBesideShallowOnes(t *testing.T) {
	raiseStackAverage(t.Context())
	for _, shallow := range []int{0, 100} {
		for range shallow {
			go func() { <-t.Context().Done() }()
		}
		runtime.GC()
		first := []metrics.Sample{{Name: "/gc/stack/starting-size:bytes"}}
		metrics.Read(first)
		if got := first[0].Value.Uint64(); got != 8<<10 {
			t.Errorf("beside %d shallow goroutines a stack starts with %d bytes, want 8 KiB", shallow, got)
		}
	}
}
