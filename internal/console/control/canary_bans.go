package control

import (
	"cmp"
	"context"
	"maps"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// AsCustomersMeetIt returns the live release with the limits that ban only on its canary, as support must see and lift
// their bans too. It has no lineages, and checks no rights.
func (s *Service) AsCustomersMeetIt(ctx context.Context, app record.App) (*store.Snapshot, error) {
	live, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	c, err := s.canaryIn(ctx, new(batch), app, live)
	if c == nil {
		return live, err
	}
	tried := c.over(c.stableIn(proposal{draft: draft{set: live.Set}, head: live})).Tried
	onCanary := live.Identities.Next(live.Set, tried.Set, tried.Renames, c.step.Trial.Version)
	stable, stableName := byName(live.Set, tried.Renames), map[string]string{}
	for old, name := range tried.Renames {
		stableName[name] = old
	}
	met := &store.Snapshot{Version: live.Version, Seq: live.Seq, Set: live.Set, Identities: rules.Identities{}}
	maps.Copy(met.Identities, live.Identities)
	for _, l := range tried.Set.Limits {
		own, isLimit := stable[l.Name].(*rules.Limit)
		if enforcesBans(l) && (!isLimit || !enforcesBans(own)) {
			met.Set = met.Set.With(cmp.Or(stableName[l.Name], l.Name), l)
			met.Identities[l.Name] = onCanary.Of(l.Name)
		}
	}
	return met, nil
}
