package engine

import (
	"math"
	"slices"
)

// NeedsOutcome reports whether any rule on a call that passed depends on how or when it ends.
func (c *Call) NeedsOutcome() bool {
	holdsPlace := func(cl claim) bool { return cl.inFlight }
	timesCalls := func(r admission) bool {
		return !math.IsInf(r.bounds.Latency, 1) || !math.IsInf(r.bounds.Concurrency, 1)
	}
	return len(c.tickets) > 0 || c.AwaitsAnswer() || slices.ContainsFunc(c.claims, holdsPlace) || slices.ContainsFunc(c.admittedBy, timesCalls)
}

// LetGo finishes a call that passed and whose end will never be known. It keeps its permits and its turn, and teaches no rule anything.
func (c *Call) LetGo(now int64) {
	c.Charge(Answer{}, now)
	c.Answered(Ignored, now)
	c.Finish(Success, now) // as Ignored, it would give its turn back
}
