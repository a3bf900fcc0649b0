package control

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// rulesOver is what the canary's instances enforce under a release.
func (c *canary) rulesOver(release *store.Snapshot) rules.Edited {
	return c.over(c.stableIn(proposal{draft: draft{set: release.Set}, head: release})).Tried
}

// LiveCanary returns the plan whose canary runs in an app, or 0, and the rules of its instances. It checks no rights.
func (s *Service) LiveCanary(ctx context.Context, app record.App, live *store.Snapshot) (plan int64, _ *rules.Set, _ error) {
	c, err := s.canaryIn(ctx, new(batch), app, live)
	if c == nil {
		return 0, nil, err
	}
	return c.plan.ID, c.rulesOver(live).Set, nil
}
