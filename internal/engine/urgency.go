package engine

import "sync/atomic"

// urgency asks for exchanges of usage ahead of their time.
type urgency struct {
	asked chan struct{}
	// promptUntil is how long the console can be counted on to answer while a call waits.
	promptUntil atomic.Int64
}

func (u *urgency) isPrompt(now int64) bool { return now < u.promptUntil.Load() }

// hasten leaves a console alone that is away or slow.
func (u *urgency) hasten(now int64) {
	if !u.isPrompt(now) {
		return
	}
	select {
	case u.asked <- struct{}{}:
	default:
	}
}

// UsageUrgent has a value when the next exchange should not wait for its time.
func (e *Engine) UsageUrgent() <-chan struct{} { return e.usage.asked }
