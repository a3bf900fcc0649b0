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

// CheckAppName says why no app can have a name, if none can.
func CheckAppName(name string) error {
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

// app returns an app in which the actor has role.
func (s *Service) app(ctx context.Context, actor record.Actor, role record.Role, name string) (record.App, error) {
	if err := auth.Require(actor, role, name); err != nil {
		return record.App{}, err
	}
	app, err := s.store.App(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return app, fault.New(fault.NotFound, "there is no app %q", name)
	}
	return app, err
}

// App returns an app that the actor may view.
func (s *Service) App(ctx context.Context, actor record.Actor, name string) (record.App, error) {
	return s.app(ctx, actor, record.Viewer, name)
}

// CreateApp adds an app with no release, so that its instances can be set up first.
func (s *Service) CreateApp(ctx context.Context, actor record.Actor, name string) error {
	if err := auth.Require(actor, record.Editor, name); err != nil {
		return err
	}
	if err := CheckAppName(name); err != nil {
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
