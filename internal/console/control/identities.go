package control

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// identitiesAfter returns those of the release that p makes. Usage and bans are stored under a
// limit's identity, so one that comes back, as in a rollback, takes up the one that it had.
func (s *Service) identitiesAfter(ctx context.Context, p proposal, version int64) (rules.Identities, error) {
	var added []string
	for _, l := range p.set.Limits {
		_, isLive := p.head.Lineage[l.Name]
		if !isLive && (l.Scope == rules.Cluster || l.BanFor != 0) {
			added = append(added, l.Name)
		}
	}
	if len(added) == 0 {
		return p.head.Identities.Next(p.head.Set, p.set, p.renames, version), nil
	}
	former, err := s.store.FormerIdentities(ctx, p.app.ID, added)
	if err != nil {
		return nil, err
	}
	return p.head.Identities.NextRecalling(former, p.head.Set, p.set, p.renames, version), nil
}
