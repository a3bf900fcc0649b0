package insight

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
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

// markBans has each limit that has banned a request's key refuse it. The engine that explains has counted nothing, and so bans nobody.
func (s *Service) markBans(ctx context.Context, app record.App, live *store.Snapshot, x *record.Explanation) error {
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
		if ban.Until.IsZero() {
			continue
		}
		m.Effect, m.BannedUntil = wire.EffectRefuses, ban.Until
		if x.RefusedBy == "" {
			x.RefusedBy, x.Status = l.Name, engine.BanStatus(l)
		}
	}
	return nil
}
