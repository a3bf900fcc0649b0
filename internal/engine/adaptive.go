package engine

import (
	"math"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file keeps the limiters of adaptive limits. places.go takes a call through them.

// limiters has a limiter for each count of an adaptive limit: one, unless its resource is a pattern or
// its origin is "other". They outlive releases. Counts past MaxResources share one.
type limiters struct {
	split  split // never changes
	mu     sync.RWMutex
	terms  adaptive.Terms
	byHash map[uint64]*adaptive.Limiter
}

// split is what a limit keeps its counts apart by. No call reaches the limiters of another split.
type split struct{ byResource, byOrigin bool }

func (c *compiler) makeAdaptive(r *limitRule, l *rules.Limit) {
	terms := adaptive.Terms{Ceiling: math.Inf(1), MaxWait: adaptive.FollowLatency, Shadow: r.shadow}
	if l.HasThreshold() {
		terms.Ceiling = l.Threshold
	}
	if l.MaxWait != nil {
		terms.MaxWait = int64(*l.MaxWait)
	}
	by := split{byResource: r.perMatch, byOrigin: r.origin == rules.OriginOther}
	if r.limiters == nil || r.limiters.split != by {
		r.limiters = &limiters{split: by, byHash: map[uint64]*adaptive.Limiter{}}
	}
	r.limiters.setTerms(terms)
	r.adaptive = r.limiters
	c.hasAdaptive = true
}

func (l *limiters) setTerms(terms adaptive.Terms) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms = terms
	for _, limiter := range l.byHash {
		limiter.SetTerms(terms)
	}
}

func (l *limiters) of(hash uint64) *adaptive.Limiter {
	l.mu.RLock()
	limiter := l.byHash[hash]
	l.mu.RUnlock()
	if limiter != nil {
		return limiter
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHash[hash] == nil && len(l.byHash) >= MaxResources {
		hash = 0
	}
	if l.byHash[hash] == nil {
		l.byHash[hash] = adaptive.New(l.terms)
	}
	return l.byHash[hash]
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
// It also suits the weighing of keys to each service's pace.
func (rel *release) foundLimits(now int64) map[string]float64 {
	if !rel.hasAdaptive {
		return nil
	}
	byRule := map[string]float64{}
	for _, r := range rel.limits {
		if r.adaptive == nil {
			continue
		}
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
