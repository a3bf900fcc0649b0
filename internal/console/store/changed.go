package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// ChangedBetween returns the releases after one version and up to another that changed a rule which had one
// of the names in that time, oldest first, each with only those changes. The name "" stands for the settings.
// The start of a canary is left out: its entry has what is tried, but the rules stayed.
func (s *Store) ChangedBetween(ctx context.Context, appID, after, upTo int64, names []string) ([]record.AuditEntry, error) {
	return collect(ctx, s.pool, func(e *record.AuditEntry) []any {
		return []any{&e.ID, &e.Time, &e.Actor, &e.Via, &e.Action, &e.Version, &e.Reason, restoring[storedRemark](&e.Remark), &e.Changes}
	}, `
		SELECT e.id, e.time, e.actor, e.via, e.action, e.version, e.reason, e.remark, json_agg(c.change ORDER BY c.position)
		FROM releases r JOIN audit e ON e.id = r.audit_id JOIN audit_changes c ON c.audit_id = e.id
		WHERE r.app_id = $1 AND r.version > $2 AND r.version <= $3 AND e.action <> $5 AND (c.lineage IS NULL AND '' = ANY ($4)
			OR c.lineage IN (SELECT lineage FROM revisions WHERE app_id = $1 AND name = ANY ($4) AND (end_version IS NULL OR end_version > $2)))
		GROUP BY e.id ORDER BY e.version`, appID, after, upTo, names, record.StartCanary)
}

// LastLineages returns, by name, the lineage of the rule that last had each of the names that any has had.
func (s *Store) LastLineages(ctx context.Context, appID int64, names []string) (map[string]int64, error) {
	var (
		name    string
		lineage int64
	)
	lineages := map[string]int64{}
	rows, _ := s.pool.Query(ctx, `
		SELECT DISTINCT ON (name) name, lineage FROM revisions WHERE app_id = $1 AND name = ANY ($2) ORDER BY name, first_version DESC`, appID, names)
	_, err := pgx.ForEachRow(rows, []any{&name, &lineage}, func() error {
		lineages[name] = lineage
		return nil
	})
	return lineages, err
}
