package store

import "context"

// FormerIdentities returns the identity that each of those names had in the last release with it. Names that no rule has had are left out.
func (s *Store) FormerIdentities(ctx context.Context, appID int64, names []string) (map[string]string, error) {
	pairs, err := collect(ctx, s.pool, func(p *[2]string) []any { return []any{&p[0], &p[1]} }, `
		SELECT last.name, coalesce(r.identities ->> last.name, last.name)
		FROM (SELECT name, max(end_version) - 1 AS version FROM revisions WHERE app_id = $1 AND name = ANY ($2) GROUP BY name) last
		JOIN releases r ON (r.app_id, r.version) = ($1, last.version)`, appID, names)
	former := make(map[string]string, len(pairs))
	for _, p := range pairs {
		former[p[0]] = p[1]
	}
	return former, err
}
