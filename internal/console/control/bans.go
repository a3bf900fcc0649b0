package control

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// bansOf returns what is stored of a key's counts under a limit that bans. If the key says which count that is, it has one in any case.
func (s *Service) bansOf(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string) ([]wire.Ban, error) {
	identity := live.Identities.Of(l.Name)
	name, isKnown := engine.CountName(l, key)
	bans, err := s.store.BansOf(ctx, app.ID, identity, name, engine.Shown(l, key))
	if !isKnown { // the empty name is that of the count for calls with no key
		bans = slices.DeleteFunc(bans, func(b wire.Ban) bool { return b.Count == "" })
	}
	if isKnown && !slices.ContainsFunc(bans, func(b wire.Ban) bool { return b.Count == name }) {
		bans = append(bans, wire.Ban{Rule: identity, Count: name})
	}
	return bans, err
}

// KeyBan is how a key stands under a limit that may ban.
type KeyBan struct {
	Until   time.Time // when its last ban ends, or zero if it has none
	CanLift bool      // its count can be named, so a lift would empty it
	IsHeld  bool      // an instance has sent the key in clear
}

func enforcesBans(l *rules.Limit) bool { return l.BanFor != 0 && rules.ModeOf(l) == rules.Enforce }

func bansHoldInClear(bans []wire.Ban, key string) bool {
	return slices.ContainsFunc(bans, func(b wire.Ban) bool { return b.Key == key })
}

// BanOf reads a key's bans under a live limit. It checks no rights.
func (s *Service) BanOf(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string) (KeyBan, error) {
	if !enforcesBans(l) || key == "" || !engine.CanBeKeyOf(l, key) {
		return KeyBan{}, nil
	}
	bans, err := s.bansOf(ctx, app, live, l, key)
	ban := KeyBan{CanLift: len(bans) > 0, IsHeld: bansHoldInClear(bans, key)}
	for _, b := range bans {
		end := b.End(time.Duration(l.BanFor))
		if !b.Lifted && end.After(time.Now()) && end.After(ban.Until) {
			ban.Until = end.Add(time.Second - 1).Truncate(time.Second).UTC() // as a refusal says it
		}
	}
	return ban, err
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
