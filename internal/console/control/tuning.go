package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/tuning"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// historyPoints allows a day by the second, or two months by the minute.
	historyPoints = 90_000
	// advisedResources is how many of the busiest resources get advice when none is named.
	advisedResources = 6
	advisedStretches = 24
)

// Forecast says what the rules that an edit changes would have refused in a period.
func (s *Service) Forecast(ctx context.Context, actor record.Actor, e Edit, from, to time.Time) (record.Forecast, error) {
	p, err := s.propose(ctx, actor, e)
	if err != nil {
		return record.Forecast{}, err
	}
	history, err := s.history(ctx, p.app, from, to)
	if err != nil {
		return record.Forecast{}, err
	}
	return tuning.Forecast(tuning.Edit{Before: p.head.Set, After: p.set, Renames: p.renames, Changes: p.outcome.Changes}, history)
}

// PlanForecast is Forecast for what a plan would do to one of its apps.
func (s *Service) PlanForecast(ctx context.Context, actor record.Actor, id int64, app string, from, to time.Time) (record.Forecast, error) {
	stored, err := s.plan(ctx, actor, id)
	if err != nil {
		return record.Forecast{}, err
	}
	plan := seenBy(actor, stored.Plan)
	at := slices.IndexFunc(plan.Steps, func(step record.Step) bool { return step.App == app })
	if at < 0 || !plan.State.Unstarted() || !plan.ChangesRules() {
		return record.Forecast{}, fault.New(fault.NotFound, "the plan has no change still to make in app %q", app)
	}
	return s.Forecast(ctx, actor, Edit{App: app, Base: Live, Change: StepChange(plan.Steps[at])}, from, to)
}

// TryingInShadow is the change with those of its rules in shadow. Where that would take
// an enforced rule out of force, the rule stays as it is, and the edit goes to a copy.
func (c Change) TryingInShadow(names []string) Change {
	apply := c.apply
	c.apply = func(base *store.Snapshot, release releaseReader) (draft, error) {
		d, err := apply(base, release)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if err != nil || rules.ModeOf(d.set.Find(name)) != rules.Enforce {
				continue
			}
			oldName, edited := name, d.set.Find(name)
			for old, renamed := range d.renames {
				if renamed == name {
					oldName = old
				}
			}
			old := base.Set.Find(oldName)
			if rules.ModeOf(old) != rules.Enforce {
				d.set = d.set.With(name, rules.InShadow(edited, name))
				continue
			}
			trial := name + "-trial"
			if d.set.Find(trial) != nil && rules.ModeOf(d.set.Find(trial)) != rules.Shadow {
				return d, fault.New(fault.Invalid, "there already is a rule %q", trial)
			}
			delete(d.renames, oldName)
			d.set = d.set.With(name, old).With(trial, rules.InShadow(edited, trial))
		}
		return d, err
	}
	return c
}

// Advice looks for the bend of one resource or, for "", of each of the busiest.
func (s *Service) Advice(ctx context.Context, actor record.Actor, name, resource string, from, to time.Time) ([]record.Advice, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	live, err := s.snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	history, err := s.history(ctx, app, from, to)
	if err != nil {
		return nil, err
	}
	resources := []string{resource}
	if resource == "" {
		if resources, err = s.traffic.Busiest(ctx, app.ID, history.Period, record.ResourceSeries); err != nil {
			return nil, err
		}
	}
	all := make([]record.Advice, min(len(resources), advisedResources))
	var reading errgroup.Group
	reading.SetLimit(3) // each holds one of the database's connections
	for i := range all {
		reading.Go(func() (err error) {
			all[i], err = tuning.Advise(resources[i], live.Set, history)
			return err
		})
	}
	err = reading.Wait()
	// Those with something to propose come first.
	slices.SortStableFunc(all, func(a, b record.Advice) int { return cmp.Compare(min(b.Bend, 1), min(a.Bend, 1)) })
	return all, err
}

// history reads a period in the finest steps that are still kept.
func (s *Service) history(ctx context.Context, app record.App, from, to time.Time) (tuning.History, error) {
	period, err := s.traffic.Period(from, to, 1, historyPoints)
	if err != nil {
		return tuning.History{}, err
	}
	// "The last day" starts just before the oldest second that is kept, and is worth more without that edge.
	if trimmed, err := s.traffic.Period(from.Add(time.Minute), to, 1, historyPoints); err == nil && trimmed.Step < period.Step {
		period = trimmed
	}
	instances, err := s.store.Instances(ctx, app.ID)
	return tuning.History{
		Period: period, Instances: enforcing(instances)[app.Name],
		Scan: func(series record.Series, visit func(record.Point)) error {
			return s.traffic.Scan(ctx, app.ID, period, series, visit)
		},
		Sample: func(series record.Series) ([]record.Point, bool, error) {
			return s.traffic.Sample(ctx, app.ID, period, series, advisedStretches)
		},
		Keys: func(rule string) ([]record.KeyStretch, error) { return s.traffic.KeyHistory(ctx, app.ID, rule, period) },
	}, err
}

// enforcing counts, by app, the live instances that each hand out an instance limit.
func enforcing(instances []record.Instance) map[string]int {
	counts := map[string]int{}
	for _, i := range instances {
		if i.Presence == record.Live && i.Kind != wire.TokenServerKind {
			counts[i.App]++
		}
	}
	return counts
}

// Lint checks set, or for nil the live rules, against what the console knows of the app
// and of the services behind it that the actor may view. The app need not exist yet.
func (s *Service) Lint(ctx context.Context, actor record.Actor, name string, set *rules.Set) (lint record.Lint, err error) {
	app, err := s.App(ctx, actor, name)
	if fault.Is(err, fault.NotFound) && set != nil {
		app, err = record.App{Name: name}, checkAppName(name)
	}
	if err != nil {
		return lint, err
	}
	live, err := s.snapshot(ctx, app, Live)
	if err != nil {
		return lint, err
	}
	set = cmp.Or(set, live.Set)
	instances, err := s.store.Instances(ctx, 0)
	if err != nil {
		return lint, err
	}
	kinds := map[string]bool{}
	for _, i := range instances {
		if i.App == name {
			kinds[i.Kind] = true
		}
	}
	reported, err := s.namesFromCode(ctx, actor, app, live.Set, kinds)
	if err != nil {
		return lint, err
	}
	idle, err := s.idleRules(ctx, app, set, kinds[record.SentinelKind])
	if err != nil {
		return lint, err
	}
	funnels, overflows, err := s.funnels(ctx, actor, tuning.Fleet{App: name, Set: set}, instances)
	return record.Lint{Findings: append(rules.Problems{}, slices.Concat(overflows, rules.LintAmong(set, reported), idle)...), Funnels: funnels}, err
}

// namesFromCode lists the resources besides routes and groups, or gives nil if they are not known.
func (s *Service) namesFromCode(ctx context.Context, actor record.Actor, app record.App, live *rules.Set, kinds map[string]bool) (names []string, err error) {
	if len(kinds) == 1 && kinds[wire.GatewayKind] {
		return []string{}, nil
	}
	if app.Version == 0 {
		return nil, nil
	}
	declared := map[record.Series]bool{}
	for _, rule := range live.All() {
		declared[record.SeriesOf(rule)] = true
	}
	resources, err := s.Resources(ctx, actor, app.Name)
	for _, r := range resources {
		if !declared[tuning.SeriesOfResource(r.Name)] {
			names = append(names, r.Name)
		}
	}
	return names, err
}

func (s *Service) idleRules(ctx context.Context, app record.App, set *rules.Set, java bool) (rules.Problems, error) {
	now := time.Now()
	old, err := s.store.ReleasesBetween(ctx, app.ID, time.Unix(0, 0), now.Add(-week), 1)
	if err != nil || len(old) == 0 {
		return nil, err
	}
	then, err := s.snapshot(ctx, app, old[0].Version)
	if err != nil {
		return nil, err
	}
	period, err := s.traffic.Period(now.Add(-week), now, int64(time.Hour.Seconds()), traffic.MaxPoints)
	if err != nil {
		return nil, err
	}
	busy := map[record.Series]bool{}
	for _, kind := range []record.SeriesKind{record.TotalSeries, record.ResourceSeries, record.RuleSeries} {
		names, err := s.traffic.Busiest(ctx, app.ID, period, kind)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			busy[record.Series{Kind: kind, Name: name}] = true
		}
	}
	return tuning.Idle(set, then.Set, busy, java), nil
}

func (s *Service) funnels(ctx context.Context, actor record.Actor, own tuning.Fleet, instances []record.Instance) ([]record.Funnel, rules.Problems, error) {
	visible, err := s.VisibleApps(ctx, actor)
	if err != nil {
		return nil, nil, err
	}
	apps, live := map[string]record.App{}, enforcing(instances)
	for _, app := range visible {
		if !app.Archived {
			apps[app.Name] = app
		}
	}
	own.Instances = live[own.App]
	behind := tuning.ServicesBehind(own, slices.Collect(maps.Keys(apps)), instances)
	var services []tuning.Fleet
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(behind))...)))) {
		head, err := s.snapshot(ctx, apps[name], Live)
		if err != nil {
			return nil, nil, err
		}
		services = append(services, tuning.Fleet{App: name, Set: head.Set, Instances: live[name]})
	}
	return tuning.Funnels(own, behind, services)
}
