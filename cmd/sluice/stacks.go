package main

import (
	"context"
	"runtime"
	"sync"
)

// net/http starts several goroutines for each HTTP/2 request, and Go gives a new goroutine a stack
// of the average depth that the last collection saw. Shallow ones, such as those of idle connections,
// bring that down to 2 KiB, and growing the stacks again then takes a tenth of the CPU.
const (
	// ballastGoroutines keep stacks at 8 KiB beside a few hundred shallow ones, and at 4 KiB beside a thousand.
	ballastGoroutines = 256
	// ballastDepth fits a stack of 8 KiB, so that the ballast never makes one larger than that.
	ballastDepth = 6000
)

// raiseStackAverage parks deep goroutines until ctx ends, as Go has no setting for a stack's first size. They take 2 MB.
func raiseStackAverage(ctx context.Context) {
	var started sync.WaitGroup
	started.Add(ballastGoroutines)
	for range ballastGoroutines {
		go func() {
			var frame [ballastDepth]byte
			started.Done()
			<-ctx.Done()
			runtime.KeepAlive(&frame)
		}()
	}
	started.Wait()
}
