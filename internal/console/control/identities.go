package control

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// identitiesAfter returns those of the release that p makes.
func (s *Service) identitiesAfter(ctx context.Context, p proposal, version int64) (rules.Identities, error) {
	former, err := s.formerIdentities(ctx, p.app.ID, p.head.Set, p.head.Identities, p.draft)
	if err != nil {
		return nil, err
	}
	return p.head.Identities.NextRecalling(former, p.head.Set, p.set, p.renames, version), nil
}

// formerIdentities is for NextRecalling. Usage and bans are stored under a limit's identity, so one that comes back
// with the same name, resource and key, as in a rollback, takes up the one that it had. No other limit may.
// A route or group that has been renamed meanwhile is the same resource.
func (s *Service) formerIdentities(ctx context.Context, appID int64, before *rules.Set, ids rules.Identities, after draft) (map[string]string, error) {
	arriving := map[string]*rules.Limit{}
	var names []string
	for _, l := range rules.Arriving(before, after.set, after.renames) {
		arriving[l.Name] = l
		names = append(names, l.Name)
	}
	former := map[string]string{}
	if len(names) == 0 {
		return former, nil
	}
	earlier, err := s.store.FormerLimits(ctx, appID, names)
	resources := ids.Next(before, after.set, after.renames, 0)
	for i := range earlier {
		was := &earlier[i].Limit
		if now := arriving[was.Name].Resource; resources.Of(now) == earlier[i].ResourceIdentity {
			was.Resource = now
		}
		identity := former[was.Name]
		if was.CountsAs(arriving[was.Name]) {
			identity = earlier[i].Identity
		}
		former[was.Name] = identity
	}
	return former, err
}
