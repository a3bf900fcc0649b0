package control

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// bansOf returns what is stored of a key's counts under a limit that bans. If the key says which count that is, it has one in any case.
func (s *Service) bansOf(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string) ([]wire.Ban, error) {
	identity, shown := live.Identities.Of(l.Name), engine.Shown(l, key)
	name, isKnown := engine.CountName(l, key)
	bans, err := s.store.BansOf(ctx, app.ID, identity, name, shown)
	if isKnown && !slices.ContainsFunc(bans, func(b wire.Ban) bool { return b.Count == name }) {
		bans = append(bans, wire.Ban{Rule: identity, Count: name, Key: shown})
	}
	return bans, err
}

// BannedUntil is when a key's last ban under a live limit ends, or zero if it has none. It checks no rights.
func (s *Service) BannedUntil(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string) (time.Time, error) {
	var until time.Time
	if l.BanFor == 0 || rules.ModeOf(l) != rules.Enforce {
		return until, nil
	}
	bans, err := s.bansOf(ctx, app, live, l, key)
	for _, b := range bans {
		end := b.End(time.Duration(l.BanFor))
		if !b.Lifted && end.After(time.Now()) && end.After(until) {
			until = end.Add(time.Second - 1).Truncate(time.Second).UTC() // as a refusal says it
		}
	}
	return until, err
}

// liftsOf makes the lifts that end a key's bans and empty its counts.
func (s *Service) liftsOf(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string) ([]wire.Ban, error) {
	bans, err := s.bansOf(ctx, app, live, l, key)
	now := time.Now()
	// An instance that is away must still hear of it for as long as its count or its ban could hold.
	remembered := now.Add(max(time.Duration(l.BanFor), engine.KeepOf(l)))
	for i := range bans {
		b := &bans[i]
		b.Since = max(now.UnixMilli(), b.Since+1)
		b.Until = max(remembered.UnixMilli(), b.Until)
		b.Lifted = true
	}
	return bans, err
}

// liftBans is ResetUsage for a limit that bans and is no quota.
func (s *Service) liftBans(ctx context.Context, app record.App, lifts []wire.Ban, rule string, e record.AuditEntry) error {
	if len(lifts) == 0 {
		return fault.New(fault.NotFound, "%q has not banned this key", rule)
	}
	return s.store.LiftBans(ctx, app.ID, lifts, e)
}
