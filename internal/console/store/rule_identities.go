package store

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// FormerLimit is an earlier revision of a limit, and the identity that it had.
type FormerLimit struct {
	Limit    rules.Limit // only its name, resource and key
	Identity string
	// ResourceIdentity is that of the route or group that it was on. Any other resource's is its name.
	ResourceIdentity string
}

// FormerLimits returns, oldest first, what limits with those names have counted. It leaves out limits that
// never had scope cluster or bans, as nothing of theirs outlives an instance.
func (s *Store) FormerLimits(ctx context.Context, appID int64, names []string) ([]FormerLimit, error) {
	return collect(ctx, s.pool, func(f *FormerLimit) []any { return []any{&f.Limit, &f.Identity, &f.ResourceIdentity} }, `
		SELECT jsonb_strip_nulls(jsonb_build_object('name', v.name, 'resource', v.spec -> 'resource', 'key', v.spec -> 'key')),
			coalesce(r.identities ->> v.name, v.name), coalesce(r.identities ->> (v.spec ->> 'resource'), v.spec ->> 'resource', '')
		FROM revisions v JOIN releases r ON (r.app_id, r.version) = (v.app_id, v.first_version)
		WHERE v.app_id = $1 AND v.name = ANY ($2)
			AND EXISTS (SELECT FROM revisions WHERE lineage = v.lineage AND (spec ->> 'scope' = $3 OR spec ? 'banFor'))
		ORDER BY v.first_version`, appID, names, string(rules.Cluster))
}
