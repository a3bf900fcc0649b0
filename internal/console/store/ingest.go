package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Heartbeat is what one flush learnt of an instance.
type Heartbeat struct {
	Boot
	LastReport uint64
	ClockSkew  int64
	Stopped    bool
}

// InboxRow is every series of one app in one second.
type InboxRow struct {
	AppID, Second int64
	Data, Summary []byte
	// These come in with it, and go to tables of their own.
	Keys     []KeyRow
	Refusals []RefusalRow
}

// Receipt tells an instance which reports are stored and how many instances are live.
type Receipt struct {
	Acked   uint64
	Peers   int
	CutOff  wire.CutOff
	Status  string // a wire.Status, in JSON as it is stored
	LastBan int64  // the seq of the last change to the app's bans
}

// Ingest stores counts together with the number of each boot's last report, so a
// report that is sent again, even to another console, is never counted twice. Given
// the last report stored before, fresh returns the rows of those after it. Each
// boot appears once in beats.
func (s *Store) Ingest(
	ctx context.Context, beats []Heartbeat, fresh func(tx Traffic, acked map[Boot]uint64) ([]InboxRow, error),
) (map[Boot]Receipt, error) {
	var (
		apps, lasts, skews []int64
		boots              []string
		stops              []bool
	)
	for _, b := range beats {
		apps, boots, lasts = append(apps, b.AppID), append(boots, b.ID), append(lasts, int64(b.LastReport))
		skews, stops = append(skews, b.ClockSkew), append(stops, b.Stopped)
	}
	distinctApps := slices.Compact(slices.Sorted(slices.Values(apps)))
	receipts := make(map[Boot]Receipt, len(beats))
	err := s.transact(ctx, func(tx pgx.Tx) error {
		var (
			boot  Boot
			last  uint64
			acked = make(map[Boot]uint64, len(beats))

			status   string
			statuses = make(map[Boot]string, len(beats))
		)
		rows, _ := tx.Query(ctx, `
			SELECT app_id, boot, acked, status::text FROM boots WHERE (app_id, boot) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))
			ORDER BY app_id, boot FOR UPDATE`, apps, boots)
		if _, err := pgx.ForEachRow(rows, []any{&boot.AppID, &boot.ID, &last, &status}, func() error {
			acked[boot], statuses[boot] = last, status
			return nil
		}); err != nil {
			return err
		}
		arrived, err := fresh(Traffic{tx}, acked)
		if err != nil {
			return err
		}
		if err := copyArrived(ctx, tx, arrived); err != nil {
			return err
		}
		var b pgx.Batch
		b.Queue(`
			UPDATE boots b SET acked = greatest(b.acked, h.last), clock_skew = h.skew, stopped = h.stopped, seen_at = now(),
				connected_at = CASE WHEN b.kind = $6 AND NOT h.stopped AND `+wasAway+` THEN now() ELSE b.connected_at END
			FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bigint[], $5::boolean[]) AS h (app_id, boot, last, skew, stopped)
			WHERE (b.app_id, b.boot) = (h.app_id, h.boot)`, apps, boots, lasts, skews, stops, record.SentinelKind)
		peers := map[int64]int{}
		// While there is a token server, Java instances draw on its part of a limit and have none of their own.
		b.Queue(`
			SELECT app_id, CASE WHEN bool_or(kind = $2) THEN count(*) FILTER (WHERE kind <> $3) ELSE count(*) END
			FROM instances WHERE app_id = ANY ($1) AND presence = 'live' GROUP BY app_id`,
			distinctApps, wire.TokenServerKind, record.SentinelKind).Query(intoMap(peers))
		cutOff, lastBans := queueCutOff(&b, distinctApps), queueLastBans(&b, distinctApps)
		if err := tx.SendBatch(ctx, &b).Close(); err != nil {
			return err
		}
		for _, beat := range beats {
			if before, known := acked[beat.Boot]; known {
				receipts[beat.Boot] = Receipt{
					Acked: max(before, beat.LastReport), Peers: peers[beat.AppID], CutOff: cutOff[beat.AppID], Status: statuses[beat.Boot],
					LastBan: lastBans[beat.AppID],
				}
			}
		}
		return nil
	})
	return receipts, err
}

// intoMap reads rows of an app's ID and a value.
func intoMap[V any](byApp map[int64]V) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var (
			app   int64
			value V
		)
		_, err := pgx.ForEachRow(rows, []any{&app, &value}, func() error {
			byApp[app] = value
			return nil
		})
		return err
	}
}

func copyArrived(ctx context.Context, tx pgx.Tx, rows []InboxRow) error {
	var (
		keys     []KeyRow
		refusals []RefusalRow
	)
	for _, r := range rows {
		keys, refusals = append(keys, r.Keys...), append(refusals, r.Refusals...)
	}
	if err := copyKeyRows(ctx, tx, keys); err != nil {
		return err
	}
	if err := copyRefusals(ctx, tx, refusals); err != nil {
		return err
	}
	return copyRows(ctx, tx, "traffic_inbox", []string{"app_id", "second", "data", "summary"}, rows,
		func(r *InboxRow) []any { return []any{r.AppID, r.Second, r.Data, r.Summary} })
}
