package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// audited runs change and writes e, both or neither.
func (s *Store) audited(ctx context.Context, e record.AuditEntry, change func(pgx.Tx) error) error {
	return s.transact(ctx, func(tx pgx.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		_, err := writeAudit(ctx, tx, e, func(rules.Change) int64 { return 0 })
		return err
	})
}

// Record writes an audit entry for something that changed no other table.
func (s *Store) Record(ctx context.Context, e record.AuditEntry) error {
	return s.audited(ctx, e, func(pgx.Tx) error { return nil })
}

func writeAudit(ctx context.Context, tx pgx.Tx, e record.AuditEntry, lineageOf func(rules.Change) int64) (int64, error) {
	lineages, changes := make([]int64, len(e.Changes)), make([]string, len(e.Changes))
	for i, c := range e.Changes {
		encoded, err := json.Marshal(c)
		if err != nil {
			return 0, err
		}
		lineages[i], changes[i] = lineageOf(c), string(encoded)
	}
	id, err := one(ctx, tx, itself[int64], `
		WITH entry AS (
			INSERT INTO audit (actor, via, action, app_id, version, subject, reason, changes, remark)
			VALUES ($1, $2, $3, (SELECT id FROM apps WHERE name = $4), nullif($5::bigint, 0), $6, $7, cardinality($8::bigint[]), $10)
			RETURNING id
		), changes AS (
			INSERT INTO audit_changes (audit_id, position, lineage, change)
			SELECT id, position, nullif(lineage, 0), change::json
			FROM entry, unnest($8::bigint[], $9::text[]) WITH ORDINALITY AS c (lineage, change, position)
		)
		SELECT id FROM entry`,
		e.Actor, e.Via, e.Action, e.App, e.Version, e.Subject, e.Reason, lineages, changes, storeRemark(e.Remark))
	if err != nil {
		return 0, fmt.Errorf("write the audit entry: %w", err)
	}
	return id, nil
}

// AuditScope is the part of the audit that someone may read.
type AuditScope struct {
	Apps []string // nil for every app
	Team bool     // entries about no app
}

// Audit returns the entries that f selects, newest first. A rule's entries are
// those of every rule that has had its name, and hold only that rule's changes.
func (s *Store) Audit(ctx context.Context, f record.AuditFilter, scope AuditScope) ([]record.AuditEntry, error) {
	var lineages []int64
	if f.Rule != "" {
		var err error
		lineages, err = collect(ctx, s.pool, itself[int64], `SELECT DISTINCT lineage FROM revisions WHERE name = $1`, f.Rule)
		if err != nil {
			return nil, err
		}
	}
	var appID *int64
	if f.App != "" {
		app, err := s.App(ctx, f.App)
		if err != nil {
			return nil, err
		}
		appID = &app.ID
	}
	// In the order of IDs, a period long past is found only by reading all that came since.
	order, older := `e.id DESC`, `id < @before`
	if !f.To.IsZero() {
		order, older = `e.time DESC, e.id DESC`, `(time, id) < ((SELECT time FROM audit WHERE id = @before), @before)`
	}
	entries, err := collect(ctx, s.pool, func(e *record.AuditEntry) []any {
		remark := restoring[storedRemark](&e.Remark)
		return []any{&e.ID, &e.Time, &e.Actor, &e.Via, &e.Action, &e.App, &e.Version, &e.Subject, &e.Reason, remark, &e.MoreChanges, &e.Changes}
	}, `
		SELECT e.id, e.time, e.actor, e.via, e.action, coalesce(a.name, ''), coalesce(e.version, 0), e.subject, e.reason, e.remark,
			CASE WHEN @lineages::bigint[] IS NULL THEN e.changes
				ELSE (SELECT count(*) FROM audit_changes WHERE audit_id = e.id AND lineage = ANY (@lineages)) END,
			(SELECT coalesce(json_agg(change), '[]') FROM (
				SELECT change FROM audit_changes WHERE audit_id = e.id AND (@lineages::bigint[] IS NULL OR lineage = ANY (@lineages))
				ORDER BY position LIMIT @maxChanges) c)
		FROM (
			SELECT * FROM audit e
			WHERE (@app::bigint IS NULL OR app_id = @app)
				AND (@actor = '' OR lower(actor) = lower(@actor))
				AND (@from::timestamptz IS NULL OR time >= @from)
				AND (@to::timestamptz IS NULL OR time < @to)
				AND (@before::bigint = 0 OR `+older+`)
				AND (@lineages::bigint[] IS NULL OR id = ANY (ARRAY(SELECT audit_id FROM audit_changes WHERE lineage = ANY (@lineages))))
				AND (@team OR app_id IS NOT NULL)
				AND (@apps::text[] IS NULL OR app_id = ANY (ARRAY(SELECT id FROM apps WHERE name = ANY (@apps))))
			ORDER BY `+order+` LIMIT @limit
		) e LEFT JOIN apps a ON a.id = e.app_id
		ORDER BY `+order,
		pgx.NamedArgs{
			"app": appID, "actor": f.Actor, "from": nullTime(f.From), "to": nullTime(f.To), "before": f.Before, "lineages": lineages,
			"team": scope.Team, "apps": scope.Apps, "limit": f.Limit, "maxChanges": f.MaxChanges,
		})
	for i := range entries {
		entries[i].MoreChanges -= len(entries[i].Changes)
	}
	return entries, err
}

func nullTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
