package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file keeps the limiters of adaptive limits. places.go takes a call through them.

// sweepEvery is how long a limiter for one of many resources or origins is kept unused, at least. Callers can make those up.
const sweepEvery = int64(5 * time.Minute)

// smallestStep is well under the shortest dip, and above any noise in reading the clocks.
const smallestStep = 5 * time.Millisecond

// limiters has a limiter for each count of an adaptive limit: one, unless its resource is a pattern or
// its origin is "other". They outlive releases. Counts past MaxResources share one.
type limiters struct {
	service service // never changes
	mu      sync.RWMutex
	terms   adaptive.Terms
	byHash  map[uint64]*keptLimiter
	sweptAt int64
}

type keptLimiter struct {
	*adaptive.Limiter
	isUsed atomic.Bool // since the last sweep
}

// service is what a limit's limiters have learnt about. What they know is of no use for another.
type service struct {
	resource             string // empty for a pattern, whose limiters are told apart by what it matches
	byResource, byOrigin bool
}

func (c *compiler) makeAdaptive(r *limitRule, l *rules.Limit) {
	terms := adaptive.Terms{Ceiling: math.Inf(1), MaxWait: adaptive.FollowLatency, Shadow: r.shadow, WallAhead: c.wallAhead}
	if l.HasThreshold() {
		terms.Ceiling = l.Threshold
	}
	if l.MaxWait != nil {
		terms.MaxWait = int64(*l.MaxWait)
	}
	of := service{byResource: r.perMatch, byOrigin: r.origin == rules.OriginOther}
	if !r.perMatch {
		of.resource = l.Resource
	}
	if r.limiters == nil || r.limiters.service != of {
		r.limiters = &limiters{service: of, byHash: map[uint64]*keptLimiter{}}
	}
	r.limiters.setTerms(terms)
	r.adaptive = r.limiters
	c.hasAdaptive = true
}

// SetWallAhead takes WallAhead. Instances measure a service together by the system clock, so they follow its steps.
func (e *Engine) SetWallAhead(ahead int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Duration(ahead-e.wallAhead).Abs() < smallestStep {
		return
	}
	e.wallAhead = ahead
	for _, r := range e.current.Load().limits {
		if r.adaptive != nil {
			terms := r.adaptive.terms
			terms.WallAhead = ahead
			r.adaptive.setTerms(terms)
		}
	}
}

func (l *limiters) setTerms(terms adaptive.Terms) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms = terms
	for _, limiter := range l.byHash {
		limiter.SetTerms(terms)
	}
}

// find gives nil for a count that has no limiter.
func (l *limiters) find(hash uint64) *adaptive.Limiter {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.byHash[hash].use()
}

func (l *limiters) of(hash uint64) *adaptive.Limiter {
	if limiter := l.find(hash); limiter != nil {
		return limiter
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHash[hash] == nil && len(l.byHash) >= MaxResources {
		hash = 0
	}
	if l.byHash[hash] == nil {
		l.byHash[hash] = &keptLimiter{Limiter: adaptive.New(l.terms)}
	}
	return l.byHash[hash].use()
}

// use keeps the limiter through the next sweep. It gives nil for nil.
func (k *keptLimiter) use() *adaptive.Limiter {
	if k == nil {
		return nil
	}
	if !k.isUsed.Load() {
		k.isUsed.Store(true)
	}
	return k.Limiter
}

// sweep forgets the limiters that have gone unused since the last sweep. A rule's only one is kept through any quiet.
func (l *limiters) sweep(now int64) {
	if !l.service.byResource && !l.service.byOrigin {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if now-l.sweptAt < sweepEvery {
		return
	}
	l.sweptAt = now
	for hash, limiter := range l.byHash {
		wasUsed := limiter.isUsed.Swap(false)
		if !wasUsed && limiter.IsIdle() {
			delete(l.byHash, hash)
		}
	}
}

func (l *limiters) haveCalls() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, limiter := range l.byHash {
		if !limiter.IsIdle() {
			return true
		}
	}
	return false
}

// survey sums the limits of the limiters that have one, and gives the longest time for which any would have keys weighed.
func (l *limiters) survey(now int64) (places float64, memory time.Duration) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, limiter := range l.byHash {
		memory = max(memory, limiter.KeyMemory())
		if found := limiter.Found(now); !math.IsInf(found, 1) {
			places += found
		}
	}
	return places, memory
}

// foundLimits has the calls at once that each adaptive limit allows. One that has no ceiling and no need to limit is left out.
// It also suits the weighing of keys to each service's pace, and sweeps.
func (rel *release) foundLimits(now int64) map[string]float64 {
	if !rel.hasAdaptive {
		return nil
	}
	byRule := map[string]float64{}
	for _, r := range rel.limits {
		if r.adaptive == nil {
			continue
		}
		r.adaptive.sweep(now)
		places, memory := r.adaptive.survey(now)
		if r.fair != nil {
			r.fair.mu.Lock()
			r.fair.sketch.SetMemory(max(memory, shortestWeighing))
			r.fair.mu.Unlock()
		}
		if places > 0 {
			byRule[r.name] = math.Round(places*10) / 10
		}
	}
	return byRule
}
