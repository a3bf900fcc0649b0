package insight

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
)

// addBans marks the quotas that ban a key, and adds the other limits that do. Those are counted
// on the instances, so a ban is all that the console knows of them.
func (s *Service) addBans(ctx context.Context, app record.App, live *store.Snapshot, key string, usage *record.Usage) error {
	if key == "" {
		return nil
	}
	for _, l := range live.Set.Limits {
		ban, err := s.control.BanOf(ctx, app, live, l, key)
		if err != nil {
			return err
		}
		until := ban.Until
		if until.IsZero() {
			continue
		}
		isListed := false
		for i := range usage.Limits {
			if usage.Limits[i].Rule == l.Name {
				usage.Limits[i].BannedUntil = until
				isListed = true
			}
		}
		if isListed {
			continue
		}
		allowance, err := s.control.Allowance(ctx, app, l, key)
		if err != nil {
			return err
		}
		usage.Limits = append(usage.Limits, record.LimitUsage{
			Rule: l.Name, Key: engine.Shown(l, key), Tier: allowance.Tier, TierBy: tierSource(l, allowance),
			Threshold: allowance.Threshold, Used: int64(allowance.Threshold), ResetsAt: until, BannedUntil: until,
		})
	}
	return nil
}
