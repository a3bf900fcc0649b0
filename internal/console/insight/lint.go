package insight

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/tuning"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Lint checks set, or for nil the live rules, against what the console knows of the app
// and of the services behind it that the actor may view. The app need not exist yet.
func (s *Service) Lint(ctx context.Context, actor record.Actor, name string, set *rules.Set) (lint record.Lint, err error) {
	app, err := s.control.App(ctx, actor, name)
	if fault.Is(err, fault.NotFound) && set != nil {
		app, err = record.App{Name: name}, control.CheckAppName(name)
	}
	if err != nil {
		return lint, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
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
	orphans, err := s.lintTiers(ctx, app, set)
	if err != nil {
		return lint, err
	}
	funnels, overflows, err := s.funnels(ctx, actor, tuning.Fleet{App: name, Set: set}, instances)
	lintAmong := rules.LintAmong
	if kinds[wire.DecideKind] {
		lintAmong = rules.LintForDecide
	}
	return record.Lint{Findings: append(rules.Problems{}, slices.Concat(orphans, overflows, lintAmong(set, reported), idle)...), Funnels: funnels}, err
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
	then, err := s.control.Snapshot(ctx, app, old[0].Version)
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
	visible, err := s.control.VisibleApps(ctx, actor)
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
		head, err := s.control.Snapshot(ctx, apps[name], control.Live)
		if err != nil {
			return nil, nil, err
		}
		services = append(services, tuning.Fleet{App: name, Set: head.Set, Instances: live[name]})
	}
	return tuning.Funnels(own, behind, services)
}
