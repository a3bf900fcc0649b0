package insight

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// standings finds those of a limit's keys that it holds to a tier's threshold, or has banned.
func (s *Service) standings(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, counts []wire.KeyCount) (
	found []record.KeyStanding, err error,
) {
	var tiers map[string]string
	if l.UsesTierTable() {
		keys := make([]string, len(counts))
		for i, count := range counts {
			keys[i] = count.Key
		}
		tiers, err = s.tiersOf(ctx, app, keys)
		if err != nil {
			return nil, err
		}
	}
	for _, count := range counts {
		ban, err := s.control.BanOf(ctx, app, live, l, count.Key)
		if err != nil {
			return nil, err
		}
		standing := record.KeyStanding{KeyID: count.KeyID, BannedUntil: ban.Until}
		if _, hasTier := l.Tiers[tiers[count.Key]]; hasTier && !count.Missing {
			standing.Tier = tiers[count.Key]
		}
		if standing.Tier != "" || !ban.Until.IsZero() {
			found = append(found, standing)
		}
	}
	return found, nil
}

// markKnownRefusals has a limit refuse a request whose key it has banned, or whose quota is used up.
// The engine that explains has counted nothing, and so knows of neither.
func (s *Service) markKnownRefusals(ctx context.Context, app record.App, live *store.Snapshot, x *record.Explanation) error {
	for i := range x.Rules {
		m := &x.Rules[i]
		l, isLimit := x.Set.Find(m.Rule).(*rules.Limit)
		if !isLimit || m.Effect != wire.EffectCounts {
			continue
		}
		ban, err := s.control.BanOf(ctx, app, live, l, m.Key)
		if err != nil {
			return err
		}
		m.UsedUp, err = s.isUsedUp(ctx, app, live, l, *m)
		if err != nil {
			return err
		}
		if ban.Until.IsZero() && !m.UsedUp {
			continue
		}
		m.Effect, m.BannedUntil = wire.EffectRefuses, ban.Until
		if x.RefusedBy == "" {
			x.RefusedBy, x.Status = l.Name, engine.BanStatus(l)
		}
	}
	return nil
}

// isUsedUp reports whether the key that met a quota has nothing left of it. It says no where it cannot tell which count is the request's.
func (s *Service) isUsedUp(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, m wire.Meeting) (bool, error) {
	if !l.IsQuota() || m.Shadow || m.Missing || m.Threshold == nil {
		return false, nil
	}
	q := control.QuotaOf(live, l)
	if !q.Meter.HasOneCount(m.Key) {
		return false, nil
	}
	counts, err := s.control.CountsOf(ctx, app, q, m.Key)
	if err != nil || len(counts) != 1 {
		return false, err
	}
	_, remaining, _ := q.Meter.Read(counts[0].Spent, *m.Threshold, time.Now())
	return remaining == 0, nil
}
