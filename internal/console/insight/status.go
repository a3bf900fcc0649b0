package insight

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Apps returns the apps that the actor may view, archived ones too, with how each live release stands.
func (s *Service) Apps(ctx context.Context, actor record.Actor) ([]record.AppStatus, error) {
	apps, err := s.control.VisibleApps(ctx, actor)
	if err != nil {
		return nil, err
	}
	live, err := s.store.LiveReleases(ctx)
	if err != nil {
		return nil, err
	}
	instances, err := s.store.Instances(ctx, 0)
	if err != nil {
		return nil, err
	}
	byApp := map[string][]record.Instance{}
	for _, instance := range instances {
		byApp[instance.App] = append(byApp[instance.App], instance)
	}
	rates, err := s.traffic.TotalRates(ctx, apps)
	if err != nil {
		return nil, err
	}
	statuses := make([]record.AppStatus, len(apps))
	for i, app := range apps {
		statuses[i] = record.AppStatus{App: app, Release: live[app.Name], Rate: rates[app.ID]}
		statuses[i].RedisMismatch = record.RedisMismatch(byApp[app.Name])
		if app.Version > 0 {
			s.trace(&statuses[i].Release, byApp[app.Name])
		}
	}
	return statuses, nil
}

// Status says how an app's live release stands, and which rules are out of their ordinary state.
func (s *Service) Status(ctx context.Context, actor record.Actor, name string) (record.AppStatus, []record.Alarm, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.AppStatus{}, nil, err
	}
	status := record.AppStatus{App: app}
	instances, err := s.store.Instances(ctx, app.ID)
	if err == nil && app.Version > 0 {
		status.Release, err = s.store.Release(ctx, app.ID, app.Version)
		s.trace(&status.Release, instances)
	}
	status.RedisMismatch = record.RedisMismatch(instances)
	return status, alarms(instances), err
}

// alarms puts the most urgent first, as a page has room for only a few.
func alarms(instances []record.Instance) (all []record.Alarm) {
	type key struct{ app, rule, state string }
	index, counted := map[key]int{}, map[key]string{}
	for _, instance := range instances {
		if instance.Presence != record.Live {
			continue
		}
		for _, state := range instance.Rules {
			k := key{instance.App, state.Rule, state.State}
			if _, known := index[k]; !known {
				index[k], all = len(all), append(all, record.Alarm{App: instance.App, RuleState: state})
			}
			if counted[k] != instance.ID { // a regex rule has a state for each resource
				counted[k] = instance.ID
				all[index[k]].Instances++
			}
		}
	}
	slices.SortStableFunc(all, func(a, b record.Alarm) int { return wire.CompareUrgency(a.RuleState, b.RuleState) })
	return all
}

// Instances returns the app's instances that are live or were seen lately.
func (s *Service) Instances(ctx context.Context, actor record.Actor, name string) ([]record.Instance, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	return s.store.Instances(ctx, app.ID)
}
