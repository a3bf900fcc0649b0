package engine

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// MaxResources is how many names from code are counted apart, besides those
// that rules name. The rest are counted together, as wire.OtherResources.
const MaxResources = 2000

const maxResourceName = 512

// nameSet is the names from code that are counted apart. It only grows, so that
// whoever keeps something for each reported name is bounded too.
type nameSet struct {
	mu    sync.RWMutex
	names map[string]bool
}

// admit adds name if it is fit to show and there is room, and reports whether the set has it.
func (s *nameSet) admit(name string) bool {
	s.mu.RLock()
	known, full := s.names[name], len(s.names) >= MaxResources
	s.mu.RUnlock()
	if known || full || !isFitName(name) {
		return known
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = map[string]bool{}
	}
	if len(s.names) < MaxResources {
		s.names[strings.Clone(name)] = true
	}
	return s.names[name]
}

func isFitName(name string) bool {
	return name != "" && len(name) <= maxResourceName && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

const stripes = limit.Lanes

// stripe spreads counting over several locks. Each Call keeps to one, and counts
// all that it decided under it, so a report never holds half a request.
type stripe struct {
	mu      sync.Mutex
	tallies []*tally // used again after each Drain
	touched int      // how many of them are in use

	sketches    []*sketch
	sketching   int // how many of them are in use
	refusals    []refusalNote
	refusalText []byte
	unlisted    int64

	_ [88]byte // keeps stripes off each other's cache lines
}

type subject uint8

const (
	ofTotal subject = iota
	ofResource
	ofRule
)

// counter is something that reports count: the total, a resource or a rule.
type counter struct {
	subject subject
	name    string
	// live has the tally of each stripe that has touched the counter since the last Drain.
	live [stripes]*tally
}

// tally is what one stripe has counted for one counter since the last Drain.
type tally struct {
	wire.Counts
	of         *counter
	sketch     *sketch // of a limit's keys
	unsketched int64   // its calls while the stripe had no sketch to spare
}

// tally needs the stripe's lock.
func (c *Call) tally(of *counter) *tally {
	t := of.live[c.stripe%stripes]
	if t == nil {
		t = c.touch(of)
	}
	return t
}

func (c *Call) touch(of *counter) *tally {
	s := &c.engine.stripes[c.stripe]
	if s.touched == len(s.tallies) {
		s.tallies = append(s.tallies, new(tally))
	}
	t := s.tallies[s.touched]
	s.touched++
	t.of = of
	of.live[c.stripe] = t
	return t
}

func (c *Call) countDecision() {
	s := &c.engine.stripes[c.stripe]
	refusedBy := c.refusedBy()
	if w := c.heavyRefusal(); w != nil {
		c.verdict.HeavyKey = w.key.name
	}
	s.mu.Lock()
	for i := range c.members {
		t := c.tally(c.members[i].counter)
		if len(c.objectors) > 0 {
			t.Shadow++
		}
		if refusedBy == "" {
			t.Pass++
			continue
		}
		if t.BlockedBy == nil {
			t.BlockedBy = map[string]int64{}
		}
		t.Block++
		t.BlockedBy[refusedBy]++
	}
	for _, r := range c.objectors {
		c.tally(r.counter).Shadow++
	}
	if c.refuser != nil {
		c.tally(c.refuser.counter).Block++
		c.noteRefusal(s)
	} else {
		for _, rule := range c.applied {
			c.tally(rule).Pass++
		}
	}
	if c.release.hasKeys {
		c.countKeys()
	}
	if len(c.weighings) > 0 {
		c.countWeighedKeys()
	}
	s.mu.Unlock()
}

func (c *Call) countOutcome(outcome Outcome, latency int64) {
	micros := latency / int64(time.Microsecond)
	bucket := wire.LatencyBucket(micros)
	s := &c.engine.stripes[c.stripe]
	s.mu.Lock()
	for i := range c.members {
		t := c.tally(c.members[i].counter)
		for len(t.Latency) <= bucket {
			t.Latency = append(t.Latency, 0)
		}
		t.Latency[bucket]++
		t.LatencyMicros += micros
		if outcome == Failure {
			t.Errors++
		}
	}
	s.mu.Unlock()
}

func (c *Call) countLateError() {
	s := &c.engine.stripes[c.stripe]
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range c.members {
		c.tally(c.members[i].counter).Errors++
	}
}

// Drain returns what was counted since the last Drain, and leaves N and Second
// to the caller. It also frees idle keys, so call it about once a second.
func (e *Engine) Drain(now int64) wire.Report {
	var report wire.Report
	keys, peers := keySums{}, max(int(e.peers.Load()), 1)
	for i := range e.stripes {
		s := &e.stripes[i]
		s.mu.Lock()
		for _, t := range s.tallies[:s.touched] {
			t.of.live[i] = nil
			keys.take(t)
			t.moveTo(&report)
		}
		s.moveRefusals(&report, now)
		s.touched = 0
		s.sketches = slices.Delete(s.sketches, s.sketching, len(s.sketches)) // frees those that went unused
		s.sketching = 0
		s.mu.Unlock()
	}
	report.Keys = keys.top(peers)
	current := e.current.Load()
	report.Found = current.foundLimits(now)
	report.Canary = cmp.Or(e.lastCanary.Swap(current.source.Canary), current.source.Canary)
	e.sampler.refill(peers)
	e.tidy(now)
	return report
}

func (t *tally) moveTo(report *wire.Report) {
	switch t.of.subject {
	case ofTotal:
		report.Total.Add(t.Counts)
	case ofResource:
		addCounts(&report.Resources, t.of.name, t.Counts)
	case ofRule:
		addCounts(&report.Rules, t.of.name, t.Counts)
	}
	clear(t.BlockedBy)
	*t = tally{Counts: wire.Counts{BlockedBy: t.BlockedBy, Latency: t.Latency[:0]}}
}

func addCounts(to *wire.CountsByName, name string, counts wire.Counts) {
	if *to == nil {
		*to = wire.CountsByName{}
	}
	sum := (*to)[name]
	sum.Add(counts)
	(*to)[name] = sum
}

// refusedBy names what stops the call, or gives "". A gateway, which attaches its
// upstreams to the rules, has nowhere to send a request that matches no route.
func (c *Call) refusedBy() string {
	switch {
	case c.refuser != nil:
		return c.refuser.name
	case c.route == noRoute && c.release.attachment != nil:
		return wire.NoRoute
	}
	return ""
}
