// Package loop runs the console's background jobs, each again and again until the console stops.
package loop

import (
	"context"
	"log/slog"
	"time"
)

// A Signal wakes one loop, however often it is raised meanwhile.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Repeat runs job now, after each pause and when woken, and logs when it starts to fail.
func Repeat(ctx context.Context, what string, pause time.Duration, wake Signal, job func(context.Context) error) {
	for failing := false; ; {
		err := job(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("cannot "+what+"; will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(pause):
		case <-wake:
		case <-ctx.Done():
			return
		}
	}
}
