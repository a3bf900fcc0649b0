package store

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/record"
)

// ChangedBetween returns the releases after one version and up to another that changed a rule which had one
// of the names in that time, oldest first, each with only those changes. The name "" stands for the settings.
func (s *Store) ChangedBetween(ctx context.Context, appID, after, upTo int64, names []string) ([]record.AuditEntry, error) {
	return collect(ctx, s.pool, func(e *record.AuditEntry) []any {
		return []any{&e.ID, &e.Time, &e.Actor, &e.Via, &e.Action, &e.Version, &e.Reason, &e.Changes}
	}, `
		SELECT e.id, e.time, e.actor, e.via, e.action, e.version, e.reason, json_agg(c.change ORDER BY c.position)
		FROM releases r JOIN audit e ON e.id = r.audit_id JOIN audit_changes c ON c.audit_id = e.id
		WHERE r.app_id = $1 AND r.version > $2 AND r.version <= $3 AND (c.lineage IS NULL AND '' = ANY ($4)
			OR c.lineage IN (SELECT lineage FROM revisions WHERE app_id = $1 AND name = ANY ($4) AND (end_version IS NULL OR end_version > $2)))
		GROUP BY e.id ORDER BY e.version`, appID, after, upTo, names)
}
