// Package replay runs access logs through the engine, on the logs' own clock, as
// if one gateway had served them all. Memory is bounded whatever their length; the
// price is that a line too far out of order is skipped, and counted.
package replay

import (
	"container/heap"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	namedLines = 10
	// drainEvery is how many requests lie between two chances for the engine to free idle keys.
	drainEvery = 4096
	// maxOpen bounds the calls in flight; past it, the one nearest its end ends early.
	maxOpen = 50_000
)

// Result is what the rules would have done.
type Result struct {
	Pass   int64 `json:"pass"`
	Block  int64 `json:"block"`
	Shadow int64 `json:"shadow"`
	// Unrouted is those of Pass that match no route.
	Unrouted int64     `json:"unrouted"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Rules    []Rule    `json:"rules"`
	Skipped  int64     `json:"skipped"`
	// SkippedLines names the first few of Skipped.
	SkippedLines []SkippedLine `json:"skippedLines,omitempty"`
	// Notes say where the log cannot show what a rule would have seen.
	Notes rules.Problems `json:"notes,omitempty"`

	late int64
}

// Rule is what one rule would have done.
type Rule struct {
	Name   string `json:"name"`
	Pass   int64  `json:"pass"`
	Block  int64  `json:"block"`
	Shadow int64  `json:"shadow"`
}

// SkippedLine is a line that could not be played.
type SkippedLine struct {
	Log  string `json:"log"`
	Line int64  `json:"line"`
	Why  string `json:"why"`
}

func (l SkippedLine) String() string { return fmt.Sprintf("%s:%d: %s", l.Log, l.Line, l.Why) }

func (r *Result) skip(s *source, why error) {
	if r.Skipped++; r.Skipped <= namedLines {
		r.SkippedLines = append(r.SkippedLines, SkippedLine{s.name, s.line, why.Error()})
	}
}

// Run merges the logs by time and plays them. proxies are those whose
// X-Forwarded-For, logged after the user agent, is believed.
func Run(set *rules.Set, proxies request.Proxies, logs ...Log) (Result, error) {
	return run(set, proxies, sortMemory, logs)
}

func run(set *rules.Set, proxies request.Proxies, memory int, logs []Log) (Result, error) {
	p := player{engine: engine.New(), routed: len(set.Routes) > 0, byRule: map[string]wire.Counts{}}
	if err := p.engine.Apply(set); err != nil {
		return Result{}, err
	}
	var sources queue[*source]
	for _, log := range logs {
		s, err := open(log, parser{proxies: proxies})
		if err == nil {
			err = s.advance(&p.Result)
		}
		if err != nil {
			return Result{}, err
		}
		if !s.ended {
			heap.Push(&sources, timed[*source]{s.next.at, s})
		}
	}
	order := sorter{waiting: map[int64]*[]entry{}}
	for len(sources) > 0 {
		s := sources[0].value
		if !order.add(&s.next) {
			p.late++
			p.skip(s, errLate)
		}
		order.release(memory, p.play)
		if err := s.advance(&p.Result); err != nil {
			return Result{}, err
		}
		if sources[0].at = s.next.at; s.ended {
			sources.pop()
		} else {
			heap.Fix(&sources, 0)
		}
	}
	order.release(0, p.play)
	return p.conclude(set)
}

// A player gives entries to the engine, in order.
type player struct {
	Result
	engine *engine.Engine
	routed bool
	now    int64
	byRule map[string]wire.Counts
	lacks  lacks

	open queue[*call] // by when they end
	idle []*call
}

type call struct {
	engine.Call
	outcome engine.Outcome
	status  int
}

func (p *player) play(e *entry) {
	if p.now == 0 {
		p.From = time.Unix(0, e.at).UTC()
	}
	p.now = max(p.now, e.at)
	for len(p.open) > 0 && (p.open[0].at <= p.now || len(p.open) >= maxOpen) {
		ending := p.open.pop()
		p.finish(ending.value, min(ending.at, p.now))
	}
	if len(p.idle) == 0 {
		p.idle = append(p.idle, new(call))
	}
	c := p.idle[len(p.idle)-1]
	p.idle, c.outcome = p.idle[:len(p.idle)-1], e.outcome
	c.status = e.status
	p.lacks.see(e)

	var verdict *engine.Verdict
	if p.routed {
		verdict = p.engine.Route(&c.Call, e, p.now)
	} else { // the rules of a service, whose resources are named by path
		verdict = p.engine.Enter(&c.Call, &engine.Entry{Resource: e.path, Inbound: true, HTTP: true, Request: e}, p.now)
	}
	for verdict.Queued { // a log cannot say when a place would have come free
		verdict = c.Resume(p.now)
	}
	lasts := int64(verdict.Wait) + e.latency
	if verdict.Refusal != nil {
		p.Block, lasts = p.Block+1, 0
	} else if p.Pass++; p.routed && c.Route() < 0 {
		p.Unrouted, c.outcome = p.Unrouted+1, engine.Ignored
	}
	if lasts == 0 {
		p.finish(c, p.now)
	} else {
		heap.Push(&p.open, timed[*call]{p.now + lasts, c})
	}
	if (p.Pass+p.Block)%drainEvery == 0 {
		p.drain()
	}
}

func (p *player) finish(c *call, at int64) {
	c.Charge(engine.Answer{Status: c.status, Abandoned: c.status == engine.StatusHungUp}, at)
	c.Finish(c.outcome, at)
	p.idle = append(p.idle, c)
}

func (p *player) drain() {
	report := p.engine.Drain(p.now)
	p.Shadow += report.Total.Shadow
	for name, counts := range report.Rules {
		counts.Add(p.byRule[name])
		p.byRule[name] = counts
	}
}

func (p *player) conclude(set *rules.Set) (Result, error) {
	played := p.Pass + p.Block
	switch {
	case played == 0 && p.Skipped == 0:
		return Result{}, errors.New("the log is empty")
	case played == 0:
		return Result{}, fmt.Errorf("no line can be played: %s", p.SkippedLines[0])
	case p.late > played/20:
		return Result{}, fmt.Errorf("%d lines are too far out of order for a true result; "+
			"give each server's log as a file of its own, or sort the log by time", p.late)
	}
	p.drain()
	p.To, p.Rules, p.Notes = time.Unix(0, p.now).UTC(), []Rule{}, p.lacks.notes(set)
	for _, rule := range set.All()[len(set.Routes)+len(set.Groups):] {
		counts := p.byRule[rule.Head().Name]
		p.Rules = append(p.Rules, Rule{rule.Head().Name, counts.Pass, counts.Block, counts.Shadow})
	}
	return p.Result, nil
}
