package agent

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent/hostload"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Observe has see called with each second's counts, which it must not change.
func (a *Agent) Observe(see func(wire.Report)) {
	a.update(func(s *state) { s.observers = append(s.observers, see) })
}

// keepCounting closes a report as each second of the wall clock ends, so that
// the seconds of different instances line up, and a last one when ctx ends.
func (a *Agent) keepCounting(ctx context.Context) {
	for running := true; running; {
		second := time.Now().Truncate(time.Second)
		running = sleep(ctx, time.Until(second.Add(time.Second)))
		a.cfg.Engine.SetWallAhead(engine.WallAhead())
		report := a.cfg.Engine.Drain(engine.Now())
		report.Second = second.Unix()
		for _, see := range a.state().observers {
			see(report)
		}
		if a.cfg.Kind == TokenServer {
			report.Resources = nil // the console has them from the Java clients, which cannot count by rule or key
		}
		if a.cfg.Console != "" && !quiet(report) {
			a.queue(report)
		}
		wake(a.counted) // the console hears from us each second, counts or none
	}
}

func quiet(r wire.Report) bool {
	return len(r.Resources)+len(r.Rules) == 0 && r.Total.Pass+r.Total.Block+r.Total.Errors+r.Total.Finished() == 0
}

func (a *Agent) queue(report wire.Report) {
	var err error
	dropped := a.backlog.add(report)
	if dropped > 0 {
		err = errBacklogFull
	}
	a.setProblem(problemBacklog, err)
}

// keepSampling feeds system rules, and costs nothing while none needs it.
func (a *Agent) keepSampling(ctx context.Context) {
	var sampler *hostload.Sampler
	for sleep(ctx, time.Second) {
		needed := needsSamples(a.Rules())
		switch {
		case needed && sampler == nil:
			sampler = hostload.New()
		case needed:
			a.cfg.Engine.Sample(sampler.CPU(time.Now()), hostload.Load())
		case sampler != nil:
			sampler = nil
			a.cfg.Engine.Sample(0, 0) // or a later rule would start on a stale reading
		}
	}
}

func needsSamples(set *rules.Set) bool {
	for _, rule := range set.System {
		if rule.Mode != rules.Off && (rule.MaxCPU != nil || rule.MaxLoad != nil) {
			return true
		}
	}
	return false
}
