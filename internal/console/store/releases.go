package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const (
	releaseColumns = `r.version, e.time, e.actor, e.action, e.reason, e.remark, r.rule_count, r.version = a.version, o.state, o.error,
		r.promoted_from`
	releaseTables = `releases r JOIN apps a ON a.id = r.app_id JOIN audit e ON e.id = r.audit_id
		JOIN outbox o ON (o.app_id, o.version) = (r.app_id, r.version)`
)

func releaseFields(r *record.Release) []any {
	d, remark := &r.Delivery, restoring[storedRemark](&r.Remark)
	return []any{&r.Version, &r.Time, &r.Actor, &r.Action, &r.Reason, remark, &r.Rules, &d.Live, &d.Nacos, &d.NacosError, &r.PromotedFrom}
}

// Release returns one release.
func (s *Store) Release(ctx context.Context, appID, version int64) (record.Release, error) {
	return one(ctx, s.pool, releaseFields, `SELECT `+releaseColumns+` FROM `+releaseTables+` WHERE r.app_id = $1 AND r.version = $2`, appID, version)
}

// EnvelopeSize returns that of the app's live release in bytes, or ErrNotFound unless it has that seq.
func (s *Store) EnvelopeSize(ctx context.Context, appID, seq int64) (int, error) {
	return one(ctx, s.pool, itself[int], `SELECT octet_length(envelope) FROM apps WHERE id = $1 AND seq = $2 AND envelope IS NOT NULL`, appID, seq)
}

// Lost reports whether the app's history lacks the release with that seq, and any
// recovery since, and gives the last release up to it, without its envelope.
func (s *Store) Lost(ctx context.Context, appID, seq int64) (before Sealed, lost bool, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT coalesce(max(b.version), 0), coalesce(max(b.seq), 0), coalesce(max(b.seq), 0) <> $2 AND NOT EXISTS (
			SELECT FROM releases r JOIN audit e ON e.id = r.audit_id WHERE r.app_id = $1 AND r.seq > $2 AND e.action = $3)
		FROM (SELECT version, seq FROM releases WHERE app_id = $1 AND seq <= $2 ORDER BY version DESC LIMIT 1) b`,
		appID, seq, record.Recover).Scan(&before.Version, &before.Seq, &lost)
	return before, lost, err
}

// Releases returns up to limit of an app's releases before a version, newest
// first, or the newest if that is 0. With a rule, only those that changed it.
func (s *Store) Releases(ctx context.Context, appID int64, rule string, before int64, limit int) ([]record.Release, error) {
	return collect(ctx, s.pool, releaseFields, `
		SELECT `+releaseColumns+` FROM `+releaseTables+`
		WHERE r.app_id = $1 AND ($2::bigint = 0 OR r.version < $2) AND ($4 = '' OR r.audit_id = ANY (ARRAY(
			SELECT audit_id FROM audit_changes WHERE lineage = ANY (ARRAY(SELECT lineage FROM revisions WHERE app_id = $1 AND name = $4)))))
		ORDER BY r.version DESC LIMIT $3`, appID, before, limit, rule)
}

// ReleasesBetween returns the newest limit releases of a period, newest first.
func (s *Store) ReleasesBetween(ctx context.Context, appID int64, from, to time.Time, limit int) ([]record.Release, error) {
	return collect(ctx, s.pool, releaseFields, `
		SELECT `+releaseColumns+` FROM `+releaseTables+`
		WHERE r.app_id = $1 AND r.audit_id = ANY (ARRAY(
			SELECT id FROM audit WHERE app_id = $1 AND version IS NOT NULL AND time >= $2 AND time < $3 ORDER BY time DESC LIMIT $4))
		ORDER BY r.version DESC`, appID, from, to, limit)
}

// LiveReleases returns each app's live release, by app name.
func (s *Store) LiveReleases(ctx context.Context) (map[string]record.Release, error) {
	var (
		name    string
		release record.Release
		live    = map[string]record.Release{}
	)
	// LIMIT keeps the planner from joining whole tables for one row an app.
	rows, _ := s.pool.Query(ctx, `
		SELECT app.name, live.* FROM apps app, LATERAL (
			SELECT `+releaseColumns+` FROM `+releaseTables+` WHERE r.app_id = app.id AND r.version = app.version LIMIT 1) live`)
	_, err := pgx.ForEachRow(rows, append([]any{&name}, releaseFields(&release)...), func() error {
		live[name] = release
		return nil
	})
	return live, err
}
