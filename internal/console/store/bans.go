package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// lockBans is the class of advisory lock under which an app's bans change, so that they commit in the order of their seq.
const lockBans = 0x51ce80

// PutBans stores the bans that are later than those known. Past wire.MaxBans it drops them, as instances do.
func (s *Store) PutBans(ctx context.Context, appID int64, bans []wire.Ban) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return putBans(ctx, tx, appID, bans) })
}

// LiftBans stores lifts that a person has asked for.
func (s *Store) LiftBans(ctx context.Context, appID int64, lifts []wire.Ban, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error { return putBans(ctx, tx, appID, lifts) })
}

func putBans(ctx context.Context, tx pgx.Tx, appID int64, bans []wire.Ban) error {
	var b pgx.Batch
	b.Queue(`SELECT pg_advisory_xact_lock($1, $2::bigint::int)`, lockBans, appID)
	b.Queue(`DELETE FROM bans WHERE app_id = $1 AND until <= $2`, appID, time.Now().UnixMilli())
	// seq follows the clock, so it still rises after the newest ban has gone, or the database was restored.
	b.Queue(`
		WITH known AS (SELECT count(*) AS size, greatest(max(seq), $3) AS seq FROM bans WHERE app_id = $1),
		sent AS (
			SELECT *, row_number() OVER () AS n FROM (
				SELECT DISTINCT ON (rule, count) * FROM jsonb_to_recordset($2)
					AS (rule text, count text, key text, since bigint, until bigint, lifted boolean)
				ORDER BY rule, count, since DESC) latest)
		INSERT INTO bans AS b
		SELECT $1, rule, count, coalesce(key, ''), since, until, lifted IS TRUE, known.seq + n FROM sent, known
		WHERE lifted OR size + n <= $4
		ON CONFLICT (app_id, rule, name) DO UPDATE
		SET key = excluded.key, since = excluded.since, until = excluded.until, lifted = excluded.lifted, seq = excluded.seq
		WHERE excluded.since > b.since`,
		appID, bans, time.Now().UnixMicro(), wire.MaxBans)
	return tx.SendBatch(ctx, &b).Close()
}

// queueLastBans fills the map that it returns, when b is sent, with the seq of the last change to each app's bans.
func queueLastBans(b *pgx.Batch, apps []int64) map[int64]int64 {
	byApp := map[int64]int64{}
	b.Queue(`
		SELECT app, seq FROM unnest($1::bigint[]) app, LATERAL (SELECT seq FROM bans WHERE app_id = app ORDER BY seq DESC LIMIT 1) newest`,
		apps).Query(intoMap(byApp))
	return byApp
}

// BansAfter returns the next changes to an app's bans, without their keys, and the seq from which to go on.
func (s *Store) BansAfter(ctx context.Context, appID, seq int64) (bans []wire.Ban, last int64, err error) {
	last = seq
	bans, err = collect(ctx, s.pool, func(b *wire.Ban) []any { return []any{&b.Rule, &b.Count, &b.Since, &b.Until, &b.Lifted, &last} }, `
		SELECT rule, name, since, until, lifted, seq FROM bans WHERE app_id = $1 AND seq > $2 AND until > $3 ORDER BY seq LIMIT $4`,
		appID, seq, time.Now().UnixMilli(), wire.BansPerMessage)
	return bans, last, err
}

// BansOf returns the bans and lifts of one limit's counts that have that name or that key.
func (s *Store) BansOf(ctx context.Context, appID int64, rule, name, key string) ([]wire.Ban, error) {
	return collect(ctx, s.pool, func(b *wire.Ban) []any { return []any{&b.Rule, &b.Count, &b.Key, &b.Since, &b.Until, &b.Lifted} }, `
		SELECT rule, name, key, since, until, lifted FROM bans
		WHERE app_id = $1 AND rule = $2 AND (name = $3 OR key = $4) AND until > $5`,
		appID, rule, name, key, time.Now().UnixMilli())
}
