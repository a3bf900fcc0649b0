package engine

import "sync/atomic"

// urgency asks for exchanges of usage ahead of their time.
type urgency struct {
	asked chan struct{}
	// promptUntil is how long the console can be counted on to answer while a call waits.
	promptUntil atomic.Int64
	// regatheredAt is when the others will have reported what they spent while the console was last away.
	regatheredAt atomic.Int64
}

// notePrompt follows an exchange that took no longer than a call can wait.
func (u *urgency) notePrompt(now int64) {
	if until := u.promptUntil.Load(); until != 0 && until <= now {
		u.regatheredAt.Store(now + othersAnswer)
	}
	u.promptUntil.Store(now + longSilence)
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
