package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// ChunkTable is a table of traffic history.
type ChunkTable string

// The tables of traffic history.
const (
	Seconds ChunkTable = "traffic_seconds"
	Minutes ChunkTable = "traffic_minutes"
	Hours   ChunkTable = "traffic_hours"
)

// Chunk is the packed points of one series from Start on, with their sums.
type Chunk struct {
	Series      string
	Start       int64
	Pass, Block int64
	Data        []byte
}

func inboxFields(r *InboxRow) []any { return []any{&r.AppID, &r.Second, &r.Data} }

// Traffic is a transaction on traffic history. Times are Unix seconds, and each
// period is from its start up to, but not including, its end.
type Traffic struct{ tx pgx.Tx }

// ReadTraffic gives read one consistent view, in which counts that are being
// moved out of the inbox appear exactly once.
func (s *Store) ReadTraffic(ctx context.Context, read func(Traffic) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly},
		func(tx pgx.Tx) error { return read(Traffic{tx}) })
}

// Inbox visits the counts of some apps in a period that are not yet in chunks.
func (t Traffic) Inbox(ctx context.Context, appIDs []int64, from, to int64, visit func(InboxRow) error) error {
	return each(ctx, t.tx, inboxFields, visit, `
		SELECT app_id, second, data FROM traffic_inbox WHERE app_id = ANY ($1) AND second >= $2 AND second < $3`, appIDs, from, to)
}

// Chunks returns the chunks of some series that have one of those starts.
func (t Traffic) Chunks(ctx context.Context, table ChunkTable, appID int64, series []string, starts []int64) ([]Chunk, error) {
	return collect(ctx, t.tx, func(c *Chunk) []any { return []any{&c.Series, &c.Start, &c.Pass, &c.Block, &c.Data} }, `
		SELECT series, start, pass, block, data FROM `+string(table)+`
		WHERE app_id = $1 AND start = ANY ($3) AND series = ANY ($2)`, appID, series, starts)
}

// maxSums bounds a long period, in which an app's resources may have changed many times.
const maxSums = 50_000

// Sums adds up Pass and Block of the chunks that start in a period, for each series with that prefix.
// Of too many, it keeps those that rules name, and then the busiest.
func (t Traffic) Sums(ctx context.Context, table ChunkTable, appID int64, prefix string, from, to int64) ([]Chunk, error) {
	return collect(ctx, t.tx, func(c *Chunk) []any { return []any{&c.Series, &c.Pass, &c.Block} }, `
		SELECT series, sum(pass)::bigint, sum(block)::bigint FROM `+string(table)+`
		WHERE app_id = $1 AND start >= $3 AND start < $4 AND starts_with(series, $2) GROUP BY series
		ORDER BY substr(series, length($2) + 1) IN (`+ruledResources+`) DESC, 3 DESC, 2 DESC LIMIT $5`, appID, prefix, from, to, maxSums)
}

// InboxMinute names the inbox rows of one app and minute.
type InboxMinute struct{ AppID, Start int64 }

// InboxMinutes lists the minutes that have rows before a time, oldest first.
func (s *Store) InboxMinutes(ctx context.Context, before int64) ([]InboxMinute, error) {
	return collect(ctx, s.pool, func(m *InboxMinute) []any { return []any{&m.AppID, &m.Start} },
		`SELECT DISTINCT app_id, second / 60 * 60 AS start FROM traffic_inbox WHERE second < $1 ORDER BY start`, before)
}

// compactBytes is how much of the inbox one transaction takes, give or take a row.
const compactBytes = 32 << 20

// Compact takes a minute's rows out of the inbox for pack to store, both or neither; those
// of a large minute in several turns. It does nothing while another console is compacting that app.
func (s *Store) Compact(ctx context.Context, m InboxMinute, pack func(Traffic, []InboxRow) error) error {
	for {
		taken := 0
		_, err := s.exclusively(ctx, lockCompaction, m.AppID, func(tx pgx.Tx) error {
			rows, err := collect(ctx, tx, inboxFields, `
				DELETE FROM traffic_inbox WHERE ctid = ANY (ARRAY(
					SELECT ctid FROM (
						SELECT ctid, sum(length(data)) OVER (ORDER BY second, ctid) - length(data) AS bytes_before
						FROM traffic_inbox WHERE app_id = $1 AND second >= $2 AND second < $2 + 60
					) minute WHERE bytes_before < $3))
				RETURNING app_id, second, data`, m.AppID, m.Start, compactBytes)
			if err != nil {
				return err
			}
			for _, row := range rows {
				taken += len(row.Data)
			}
			return pack(Traffic{tx}, rows)
		})
		if err != nil || taken < compactBytes {
			return err
		}
	}
}

// PutChunks stores chunks in place of any with the same series and start.
func (t Traffic) PutChunks(ctx context.Context, table ChunkTable, appID int64, chunks []Chunk) error {
	var (
		series                 []string
		starts, passes, blocks []int64
		data                   [][]byte
	)
	for _, c := range chunks {
		series, starts, data = append(series, c.Series), append(starts, c.Start), append(data, c.Data)
		passes, blocks = append(passes, c.Pass), append(blocks, c.Block)
	}
	_, err := t.tx.Exec(ctx, `
		INSERT INTO `+string(table)+` (app_id, series, start, pass, block, data)
		SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bytea[])
		ON CONFLICT (app_id, start, series) DO UPDATE SET pass = excluded.pass, block = excluded.block, data = excluded.data`,
		appID, series, starts, passes, blocks, data)
	return err
}

// KeepPartitions creates the partitions, each width seconds wide, that cover a
// period, and drops those that end before it.
func (s *Store) KeepPartitions(ctx context.Context, table ChunkTable, width, from, to int64) error {
	return s.transact(ctx, func(tx pgx.Tx) error {
		// Waiting for a backup to release the table would stall every chart behind us.
		if _, err := tx.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d, 0); SET LOCAL lock_timeout = '1s'`, lockCompaction)); err != nil {
			return err
		}
		starts, err := collect(ctx, tx, itself[int64], `
			SELECT substring(inhrelid::regclass::text FROM '\d+$')::bigint FROM pg_inherits WHERE inhparent = $1::text::regclass`, table)
		if err != nil {
			return err
		}
		var b pgx.Batch
		exists := map[int64]bool{}
		for _, start := range starts {
			exists[start] = true
			if start+width <= from {
				b.Queue(fmt.Sprintf(`DROP TABLE %s_%d`, table, start))
			}
		}
		for start := from / width * width; start < to; start += width {
			if !exists[start] {
				b.Queue(fmt.Sprintf(`CREATE TABLE %[1]s_%[2]d PARTITION OF %[1]s FOR VALUES FROM (%[2]d) TO (%[3]d)`, table, start, start+width))
			}
		}
		return tx.SendBatch(ctx, &b).Close()
	})
}

// VacuumInbox frees the space of compacted rows now; autovacuum comes too seldom
// for a table that turns over each minute.
func (s *Store) VacuumInbox(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `VACUUM (SKIP_LOCKED, TRUNCATE false) traffic_inbox`)
	return err
}
