package control

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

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

// PastCanary is a canary as one release had it.
type PastCanary struct {
	record.Provenance            // of any rule that it changes
	Rules             *rules.Set // empty if the release did not have it
}

// CanaryInRelease returns a plan's canary under the release with that seq. It checks no rights.
// An instance names the two, so neither need be known here.
func (s *Service) CanaryInRelease(ctx context.Context, app record.App, planID, seq int64) (PastCanary, error) {
	past := PastCanary{Rules: new(rules.Set)}
	sealed, _, err := s.store.Lost(ctx, app.ID, seq)
	if err != nil || sealed.Seq != seq {
		return past, err
	}
	plan, err := s.store.Plan(ctx, planID)
	if errors.Is(err, store.ErrNotFound) {
		return past, nil
	}
	if err != nil {
		return past, err
	}
	at := slices.IndexFunc(plan.Steps, func(step record.Step) bool {
		hasBegun := step.App == app.Name && step.Trial != nil && step.Trial.Version <= sealed.Version
		return hasBegun && sealed.Version < cmp.Or(step.StartVersion, step.EndVersion, math.MaxInt64)
	})
	if at < 0 {
		return past, nil
	}
	release, err := s.store.Release(ctx, app.ID, sealed.Version)
	if err != nil {
		return past, err
	}
	stable, err := s.Snapshot(ctx, app, release.Version)
	if err != nil {
		return past, err
	}
	c, err := s.canaryOf(ctx, plan, &plan.Steps[at], app, stable)
	if err != nil {
		return past, err
	}
	past.Provenance = record.Provenance{
		Version: release.Version, ReleasedBy: release.Actor, Author: plan.Author(), ChangedIn: c.step.Trial.Version, Reason: plan.Reason,
	}
	past.Rules = c.rulesOver(stable).Set
	return past, nil
}
