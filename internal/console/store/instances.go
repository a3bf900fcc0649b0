package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Boot names one run of an instance.
type Boot struct {
	AppID int64
	ID    string
}

// wasAway holds for a boot b that had stopped or was lost. A Java instance is polled, so it has connected when it answers after that.
const wasAway = `(b.stopped OR b.seen_at < now() - interval '10 seconds')`

// Greet records that an instance has connected, or that a Java one has changed.
func (s *Store) Greet(ctx context.Context, appID int64, h wire.Hello, status wire.Status) error {
	_, err := s.pool.Exec(ctx, `
		WITH served AS (INSERT INTO served_apps VALUES ($1) ON CONFLICT DO NOTHING),
		crashed AS (
			INSERT INTO crashed_runs SELECT app_id, boot, (status ->> 'canary')::bigint, seen_at FROM boots
			WHERE app_id = $1 AND boot = $2 AND run <> $9 AND status ? 'canary' AND `+saidNoGoodbye+`)
		INSERT INTO boots AS b (app_id, boot, instance, kind, host, address, status, run) VALUES ($1, $2, $3, $4, $5, $6, $7, $9)
		ON CONFLICT (app_id, boot) DO UPDATE SET host = $5, address = $6, status = $7, run = $9, stopped = false, seen_at = now(),
			connected_at = CASE WHEN $4 = $8 AND NOT `+wasAway+` THEN b.connected_at ELSE now() END`,
		appID, h.Boot, h.ID, h.Kind, h.Host, h.Address, status, record.SentinelKind, h.Run)
	return err
}

// SetStatus records what an instance runs now.
func (s *Store) SetStatus(ctx context.Context, boot Boot, status wire.Status) error {
	_, err := s.pool.Exec(ctx, `UPDATE boots SET status = $3 WHERE app_id = $1 AND boot = $2`, boot.AppID, boot.ID, status)
	return err
}

// Instances returns the instances seen lately, of one app or, for 0, of all.
func (s *Store) Instances(ctx context.Context, appID int64) ([]record.Instance, error) {
	instances, err := collect(ctx, s.pool, func(i *record.Instance) []any {
		return []any{
			&i.App, &i.ID, &i.Kind, &i.Host, &i.Address, &i.Presence, &i.Current, &i.Since, &i.LastSeen, &i.ClockSkew, &i.Status, &i.Connected,
		}
	}, `
		SELECT a.name, instance, kind, host, address, presence, (status ->> 'seq')::bigint = a.seq, started_at, seen_at, clock_skew, status,
			(SELECT connected_at FROM boots b WHERE (b.app_id, b.boot) = (i.app_id, i.boot))
		FROM instances i JOIN apps a ON a.id = i.app_id
		WHERE $1::bigint = 0 OR i.app_id = $1 ORDER BY a.name, presence, instance`, appID)
	if err != nil {
		return nil, err
	}
	return instances, s.excuseDepartures(ctx, appID, instances)
}

// LastHeard returns, by ID, the apps that have ever had an instance, and when one was last heard. That is zero after a day.
func (s *Store) LastHeard(ctx context.Context) (map[int64]time.Time, error) {
	var (
		app   int64
		at    pgtype.Timestamptz
		heard = map[int64]time.Time{}
	)
	rows, _ := s.pool.Query(ctx, `SELECT app_id, max(seen_at) FROM served_apps LEFT JOIN boots USING (app_id) GROUP BY app_id`)
	_, err := pgx.ForEachRow(rows, []any{&app, &at}, func() error {
		heard[app] = at.Time
		return nil
	})
	return heard, err
}
