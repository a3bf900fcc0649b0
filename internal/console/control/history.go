package control

import (
	"context"
	"errors"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Live stands for whichever version is live, wherever a version is asked for.
const Live = -1

// MaxPage is the most releases or audit entries in one answer.
const MaxPage = 500

// snapshot returns a release's rules; version 0 has none.
func (s *Service) snapshot(ctx context.Context, app record.App, version int64) (*store.Snapshot, error) {
	if version == Live {
		version = app.Version
	}
	if version == 0 {
		return store.NoRelease, nil
	}
	known := store.NoRelease
	if cached, ok := s.heads.Load(app.Name); ok {
		known, _ = cached.(*store.Snapshot)
	}
	if version == app.Version && known.Seq == app.Seq {
		return known, nil
	}
	if known == store.NoRelease && version < app.Version { // the live one is kept, and spares later reads the rules that they share
		var err error
		if known, err = s.snapshot(ctx, app, Live); err != nil {
			return nil, err
		}
	}
	snapshot, err := s.store.Snapshot(ctx, app.ID, version, known)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.New(fault.NotFound, "app %q has no release %d; the live one is %d", app.Name, version, app.Version)
	}
	if err == nil && version == app.Version {
		s.heads.Store(app.Name, snapshot)
	}
	return snapshot, err
}

// Rules returns the rules of one release. An instance token may read its own app's.
func (s *Service) Rules(ctx context.Context, actor record.Actor, name string, version int64) (record.Rules, error) {
	role := record.Viewer
	if actor.InstanceOf == name {
		role = record.NoRole
	}
	app, err := s.app(ctx, actor, role, name)
	if err != nil {
		return record.Rules{}, err
	}
	snapshot, err := s.snapshot(ctx, app, version)
	if err != nil {
		return record.Rules{}, err
	}
	return record.Rules{Version: snapshot.Version, Set: snapshot.Set}, nil
}

// Diff lists what differs between any two releases.
func (s *Service) Diff(ctx context.Context, actor record.Actor, name string, from, to int64) ([]rules.Change, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	before, err := s.snapshot(ctx, app, from)
	if err != nil {
		return nil, err
	}
	after, err := s.snapshot(ctx, app, to)
	if err != nil {
		return nil, err
	}
	return diff(before.Set, after.Set, before.RenamesTo(after)), nil
}

// diff is rules.Diff with an empty list, never null, for the API.
func diff(before, after *rules.Set, renames map[string]string) []rules.Change {
	return append([]rules.Change{}, rules.Diff(before, after, renames)...)
}

// History returns up to limit releases before a version, or the newest for 0,
// each with how far it has come. With a rule, only those that changed it.
func (s *Service) History(ctx context.Context, actor record.Actor, name, rule string, before int64, limit int) ([]record.Release, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	releases, err := s.store.Releases(ctx, app.ID, rule, before, min(limit, MaxPage))
	if err != nil {
		return nil, err
	}
	instances, err := s.store.Instances(ctx, app.ID)
	for i := range releases {
		s.trace(&releases[i], instances)
	}
	return releases, err
}

// trace fills in how far a release has come. A lost instance counts, as it may
// still be serving; a stopped one does not.
func (s *Service) trace(r *record.Release, instances []record.Instance) {
	d := &r.Delivery
	if s.nacos == nil {
		d.Nacos, d.NacosError = record.NacosOff, ""
	}
	for _, instance := range instances {
		if instance.Presence == record.Stopped {
			continue
		}
		d.Instances++
		switch {
		case instance.Presence == record.Lost:
			d.Lost++
		case instance.Version == r.Version && instance.Current == d.Live:
			d.Applied++
		case d.Live && instance.Error != "":
			d.Failures = append(d.Failures, instance.ID+": "+instance.Error)
		}
	}
}

// Audit returns a page of the entries that the actor may read: those of the apps
// they may view and, for an admin of the team, the team's.
func (s *Service) Audit(ctx context.Context, actor record.Actor, f record.AuditFilter) (record.AuditPage, error) {
	scope := store.AuditScope{Team: actor.Can(record.Admin, "")}
	switch {
	case f.App != "":
		if _, err := s.App(ctx, actor, f.App); err != nil {
			return record.AuditPage{}, err
		}
	case actor.InstanceOf != "":
		return record.AuditPage{}, auth.Require(actor, record.Viewer, "")
	case !actor.Can(record.Viewer, ""):
		scope.Apps = []string{}
		for app := range actor.Apps {
			if actor.Can(record.Viewer, app) {
				scope.Apps = append(scope.Apps, app)
			}
		}
	}
	limit := min(f.Limit, MaxPage)
	f.Limit = limit + 1
	entries, err := s.store.Audit(ctx, f, scope)
	if len(entries) > limit {
		return record.AuditPage{Entries: entries[:limit], Next: entries[limit-1].ID}, err
	}
	return record.AuditPage{Entries: entries}, err
}
