package control

import (
	"context"
	"errors"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Live stands for whichever version is live, wherever a version is asked for.
const Live = -1

// MaxPage is the most releases, plans, audit entries or keys in one answer.
const MaxPage = 500

// Snapshot returns a release's rules; version 0 has none. It checks no rights: App, which gives the app, has.
func (s *Service) Snapshot(ctx context.Context, app record.App, version int64) (*store.Snapshot, error) {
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
		if known, err = s.Snapshot(ctx, app, Live); err != nil {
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
	snapshot, err := s.Snapshot(ctx, app, version)
	if err != nil {
		return record.Rules{}, err
	}
	return record.Rules{Version: snapshot.Version, Set: snapshot.Set, Identities: snapshot.Identities}, nil
}

// diff is rules.Diff with an empty list, never null, for the API.
func diff(before, after *rules.Set, renames map[string]string) []rules.Change {
	return append([]rules.Change{}, rules.Diff(before, after, renames)...)
}

// Changes lists what differs between two releases of an app.
func (s *Service) Changes(ctx context.Context, app record.App, from, to int64) ([]rules.Change, error) {
	before, err := s.Snapshot(ctx, app, from)
	if err != nil {
		return nil, err
	}
	after, err := s.Snapshot(ctx, app, to)
	if err != nil {
		return nil, err
	}
	return diff(before.Set, after.Set, before.RenamesTo(after)), nil
}

// LiveRelease returns the live release as instances get it, with the ends of its temporary changes.
func (s *Service) LiveRelease(ctx context.Context, app record.App) (wire.Release, error) {
	sealed, err := s.store.Sealed(ctx, app.ID)
	if err != nil {
		return wire.Release{}, err
	}
	if err := s.CheckSigner(ctx, sealed); err != nil && !errors.Is(err, errSignedByOldKey) {
		return wire.Release{}, err
	}
	return openStored(sealed.Envelope, app.Name, s.key())
}

// unreadRules stands for the size of an app whose rules this console has yet to read. It is
// large, as after a restart every page of every app asks at once.
const unreadRules = 20_000

// LikelyRules guesses, without the database, how many rules an app has. With no name, it gives the most of any.
func (s *Service) LikelyRules(app string) int {
	size := func(head any) int {
		snapshot, _ := head.(*store.Snapshot)
		return len(snapshot.Lineage)
	}
	if app != "" {
		if head, ok := s.heads.Load(app); ok {
			return size(head)
		}
		return unreadRules
	}
	most := 0
	for _, head := range s.heads.Range {
		most = max(most, size(head))
	}
	return most
}
