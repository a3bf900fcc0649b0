package control

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// An app's name goes into Nacos data IDs, URLs and file names.
var isAppName = record.Text(`[A-Za-z0-9][A-Za-z0-9._-]*`, 100)

func checkAppName(name string) error {
	if !isAppName(name) {
		return fault.Field("name", "%q cannot name an app: use up to 100 ASCII letters, digits and . _ -, starting with a letter or digit", name)
	}
	return nil
}

// VisibleApps returns the apps that the actor may view.
func (s *Service) VisibleApps(ctx context.Context, actor record.Actor) ([]record.App, error) {
	apps, err := s.store.Apps(ctx)
	return slices.DeleteFunc(apps, func(a record.App) bool { return !actor.Can(record.Viewer, a.Name) }), err
}

// App returns one app.
func (s *Service) App(ctx context.Context, actor record.Actor, name string) (record.App, error) {
	return s.app(ctx, actor, record.Viewer, name)
}

// Apps returns the apps that the actor may view, archived ones too, with how each live release stands.
func (s *Service) Apps(ctx context.Context, actor record.Actor) ([]record.AppStatus, error) {
	apps, err := s.VisibleApps(ctx, actor)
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
	ids := make([]int64, len(apps))
	for i, app := range apps {
		ids[i] = app.ID
	}
	rates, err := s.traffic.Rates(ctx, ids, record.TotalSeries)
	if err != nil {
		return nil, err
	}
	statuses := make([]record.AppStatus, len(apps))
	for i, app := range apps {
		statuses[i] = record.AppStatus{App: app, Release: live[app.Name], Rate: rates[app.ID][record.Series{Kind: record.TotalSeries}]}
		if app.Version > 0 {
			s.trace(&statuses[i].Release, byApp[app.Name])
		}
	}
	return statuses, nil
}

// Status says how an app's live release stands, and which rules are out of their ordinary state.
func (s *Service) Status(ctx context.Context, actor record.Actor, name string) (record.AppStatus, []record.Alarm, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return record.AppStatus{}, nil, err
	}
	status := record.AppStatus{App: app}
	instances, err := s.store.Instances(ctx, app.ID)
	if err == nil && app.Version > 0 {
		status.Release, err = s.store.Release(ctx, app.ID, app.Version)
		s.trace(&status.Release, instances)
	}
	return status, alarms(instances), err
}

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
	return all
}

// CreateApp adds an app with no release, so that its instances can be set up first.
func (s *Service) CreateApp(ctx context.Context, actor record.Actor, name string) error {
	if err := auth.Require(actor, record.Editor, name); err != nil {
		return err
	}
	if err := checkAppName(name); err != nil {
		return err
	}
	e := actor.Did(record.CreateApp)
	e.App = name
	err := s.store.CreateApp(ctx, e)
	if errors.Is(err, store.ErrExists) {
		return fault.Field("name", "there already is an app %q, though it may be archived", name).WithKind(fault.Conflict)
	}
	return err
}

// SetArchived archives or restores an app. An archived app takes no changes, but
// keeps its history, and instances that still run keep its last release.
func (s *Service) SetArchived(ctx context.Context, actor record.Actor, name string, archived bool, reason string) error {
	if _, err := s.app(ctx, actor, record.Admin, name); err != nil {
		return err
	}
	e := actor.Did(record.RestoreApp)
	if archived {
		e.Action = record.ArchiveApp
		if err := s.checkNoPlanAhead(ctx, name); err != nil {
			return err
		}
	}
	var err error
	if e.Reason, err = checkReason(reason); err != nil {
		return err
	}
	e.App = name
	if err := s.store.SetArchived(ctx, archived, e); !errors.Is(err, store.ErrStale) {
		return err
	}
	return nil
}

// Instances returns the app's instances that are live or were seen lately.
func (s *Service) Instances(ctx context.Context, actor record.Actor, name string) ([]record.Instance, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	return s.store.Instances(ctx, app.ID)
}
