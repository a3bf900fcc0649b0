package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A concurrency limit counts its calls in its table, and an adaptive one in its limiters. A call leaves
// from where it was counted, so a limit that has been both holds the sum of the two to its threshold.

// noteSwitch comes after the limit has any limiters.
func (s *limitState) noteSwitch(l *rules.Limit) {
	if l.Algorithm == rules.Concurrency {
		s.placeCost.Store(int64(l.Cost))
	}
	if s.placeCost.Load() == 0 || s.limiters == nil {
		return
	}
	s.switched.Store(s.limiters)
	if l.Algorithm == rules.Concurrency { // for the calls that still wait there
		terms := s.limiters.terms
		terms.Ceiling = l.Threshold / float64(l.Cost)
		s.limiters.setTerms(terms)
	}
}

// checkBesideLimiter takes the limiter's calls off what the table has left. The claim must be locked.
func (cl *claim) checkBesideLimiter() limit.Result {
	result := cl.shard.Check(cl.hash, cl.quota, cl.n)
	limiter := cl.switched.Load().find(cl.hash)
	if limiter == nil || !result.OK {
		return result
	}
	result.Remaining -= float64(limiter.Calls()) * cl.cost
	if result.Remaining < 0 {
		return limit.Result{Wait: overloadRetry}
	}
	return result
}

// tellLimiter lets the limiter of a switched limit know how many calls the table has. The claim must be locked.
func (cl *claim) tellLimiter(now int64) {
	kept := cl.switched.Load()
	if kept == nil {
		return
	}
	if limiter := kept.find(cl.hash); limiter != nil {
		limiter.SetOutsiders(cl.shard.Held(cl.hash)/float64(cl.placeCost.Load()), now)
	}
}

// briefLimiter is tellLimiter for a call that is about to ask for a place, and holds no lock.
func (cl *claim) briefLimiter(now int64) {
	if cl.switched.Load() == nil {
		return
	}
	cl.shard.Lock(now)
	defer cl.shard.Unlock()
	cl.tellLimiter(now)
}
