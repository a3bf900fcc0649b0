package store

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// This file folds the log of usage into totals, and reads and prunes those.

const (
	// foldStretch is about how many bytes of spendings one fold takes, which bounds its memory.
	foldStretch = 32 << 20
	// rowsAtOnce keeps each statement on totals short.
	rowsAtOnce = 20_000
	// lockUsage is the class of advisory lock under which an app's totals change.
	lockUsage = 0x51ce40
)

// Count is the usage of one key of a limit.
type Count struct {
	Rule  string // its identity
	ID    wire.CountID
	Label wire.UsageLabel
	Spent []wire.Spent // one for each slot
	keep  int64
}

func (c *Count) add(s wire.Spent) {
	i := slices.IndexFunc(c.Spent, func(had wire.Spent) bool { return had.Slot == s.Slot })
	if i < 0 {
		c.Spent = append(c.Spent, s)
		return
	}
	c.Spent[i].Permits += s.Permits
	c.Spent[i].At = max(c.Spent[i].At, s.At)
}

type countKey struct {
	rule string
	id   wire.CountID
}

type resetMark struct{ at, until int64 }

// folder adds up a stretch of the log.
type folder struct {
	counts map[countKey]*Count
	resets map[countKey]resetMark
	reset  []countKey // within the stretch
}

func newFolder(ctx context.Context, q querier, appID int64) (*folder, error) {
	resets, err := readResets(ctx, q, appID)
	return &folder{counts: map[countKey]*Count{}, resets: resets}, err
}

// fold takes the spendings that are wanted, and every reset.
func (f *folder) fold(batches []wire.UsageBatch, wanted func(wire.CountID, wire.PackedLabel) bool) {
	for i := range batches {
		b := &batches[i]
		for s, label := range b.All() {
			key := countKey{b.Rule, s.Count}
			if b.Reset {
				f.resets[key] = resetMark{s.At, s.At + b.Keep}
				f.reset = append(f.reset, key)
				delete(f.counts, key)
				continue
			}
			if !wanted(s.Count, label) || s.At <= f.resets[key].at {
				continue
			}
			c := f.counts[key]
			if c == nil {
				c = &Count{Rule: b.Rule, ID: s.Count}
				f.counts[key] = c
			}
			if c.Label == (wire.UsageLabel{}) {
				c.Label = wire.UsageLabel{Key: string(label.Key), Within: string(label.Within)}
			}
			c.keep = max(c.keep, b.Keep)
			c.add(s)
		}
	}
}

func readResets(ctx context.Context, q querier, appID int64) (map[countKey]resetMark, error) {
	var (
		rule string
		id   []byte
		mark resetMark
	)
	resets := map[countKey]resetMark{}
	rows, _ := q.Query(ctx, `SELECT rule, count, at, until FROM usage_resets WHERE app_id = $1`, appID)
	_, err := pgx.ForEachRow(rows, []any{&rule, &id, &mark.at, &mark.until}, func() error {
		resets[countKey{rule, wire.CountID(id)}] = mark
		return nil
	})
	return resets, err
}

// readTotals returns up to limit counts that meet a condition, by rule and ID.
func readTotals(ctx context.Context, q querier, where string, limit int, args ...any) ([]*Count, error) {
	rows, _ := q.Query(ctx, `
		SELECT rule, count, max(key), max(within), max(expires - at), array_agg(slot), array_agg(at), array_agg(permits)
		FROM usage_totals WHERE `+where+` GROUP BY rule, count ORDER BY rule, count LIMIT `+strconv.Itoa(limit), args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Count, error) {
		var (
			c                   Count
			id                  []byte
			slots, ats, permits []int64
		)
		if err := row.Scan(&c.Rule, &id, &c.Label.Key, &c.Label.Within, &c.keep, &slots, &ats, &permits); err != nil {
			return nil, err
		}
		c.ID = wire.CountID(id)
		for i := range slots {
			c.Spent = append(c.Spent, wire.Spent{Count: c.ID, Slot: slots[i], At: ats[i], Permits: permits[i]})
		}
		return &c, nil
	})
}

// mostCountsOfKey bounds the answer for a key that a limit counts apart for each resource or caller.
const mostCountsOfKey = 2000

// CountQuery selects the counts of a limit that have one of the IDs, or one of the Keys.
type CountQuery struct {
	Rule string // its identity
	IDs  []wire.CountID
	Keys []string
	// Several says that a key can have more than one count, so that finding one does not end the search.
	Several bool
}

// FindUsage returns the counts that are asked for, and any hashers, up to the last report.
func (s *Store) FindUsage(ctx context.Context, appID int64, of CountQuery) ([]*Count, error) {
	f, err := s.findUsage(ctx, appID, of)
	if err != nil {
		return nil, err
	}
	return f.sorted(), nil
}

// AddEarlierUsage adds to a count what instances handed over under those IDs, unless it has been reset since.
func (s *Store) AddEarlierUsage(ctx context.Context, appID int64, to *Count, ids []wire.CountID) error {
	f, err := s.findUsage(ctx, appID, CountQuery{Rule: to.Rule, IDs: ids})
	if err != nil {
		return err
	}
	resetAt := f.resets[countKey{to.Rule, to.ID}].at
	for _, c := range f.counts {
		for _, spent := range c.Spent {
			if c.ID[0] == wire.CountByHasher && spent.At > resetAt {
				to.add(spent)
			}
		}
	}
	return nil
}

func (s *Store) findUsage(ctx context.Context, appID int64, of CountQuery) (f *folder, err error) {
	rule, ids, keys := of.Rule, of.IDs, of.Keys
	rawIDs := make([][]byte, len(ids))
	for i := range ids {
		rawIDs[i] = ids[i][:]
	}
	err = s.atOneMoment(ctx, func(tx pgx.Tx) error {
		head, err := readHead(ctx, tx, appID)
		if err != nil {
			return err
		}
		f, err = newFolder(ctx, tx, appID)
		if err != nil {
			return err
		}
		// Each way to match has its own index. Joined by OR, they can be planned as a scan of all the limit's keys.
		stored, err := readTotals(ctx, tx, `app_id = $1 AND rule = $2 AND count = ANY ($3::bytea[]
			|| ARRAY(SELECT count FROM usage_totals WHERE app_id = $1 AND key <> '' AND key = ANY ($4))
			|| ARRAY(SELECT count FROM usage_totals WHERE app_id = $1 AND rule = $2 AND count >= $5 AND count < $6))`,
			mostCountsOfKey, appID, rule, rawIDs, keys, []byte{wire.CountOfHasher}, []byte{wire.CountOfHasher + 1})
		if err != nil {
			return err
		}
		for _, c := range stored {
			f.counts[countKey{rule, c.ID}] = c
		}
		var batches []wire.UsageBatch
		isNamed := len(ids) > 0 || slices.ContainsFunc(stored, func(c *Count) bool { return c.ID[0] == wire.CountByName })
		if isNamed && !of.Several {
			batches, err = readLogParts(ctx, tx, appID, head.folded, rule, partsOf(ids, stored))
		} else { // only its label can tell of a count that is new since the last fold
			batches, _, err = readLog(ctx, tx, appID, logQuery{after: head.folded, rule: rule, labels: true, bytes: math.MaxInt32})
		}
		f.fold(batches, func(id wire.CountID, label wire.PackedLabel) bool {
			hasKey := slices.ContainsFunc(keys, func(key string) bool { return key == string(label.Key) })
			return hasKey || id[0] == wire.CountOfHasher || slices.Contains(ids, id)
		})
		return err
	})
	return f, err
}

func (f *folder) sorted() []*Count {
	counts := make([]*Count, 0, len(f.counts))
	for _, c := range f.counts {
		counts = append(counts, c)
	}
	slices.SortFunc(counts, func(a, b *Count) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return counts
}

// UsageOfRule returns a limit's next counts after an ID, which may be nil, as of the last fold.
func (s *Store) UsageOfRule(ctx context.Context, appID int64, rule string, after []byte) ([]*Count, error) {
	return readTotals(ctx, s.pool, `app_id = $1 AND rule = $2 AND count > coalesce($3::bytea, '') AND count < $4`,
		usagePage, appID, rule, after, []byte{wire.CountByHasher})
}

// AppsWithUsage lists the apps whose log has rows.
func (s *Store) AppsWithUsage(ctx context.Context) ([]int64, error) {
	return collect(ctx, s.pool, itself[int64], `SELECT app_id FROM usage_heads WHERE seq > trimmed`)
}

// AppsWithTotals names the apps that have ever reported usage.
func (s *Store) AppsWithTotals(ctx context.Context) ([]string, error) {
	return collect(ctx, s.pool, itself[string], `SELECT name FROM apps JOIN usage_heads ON app_id = id`)
}

// FoldUsage brings an app's totals up to its log, and drops the rows of the log that instances have had time to read.
// With wait it takes its turn after another console that is doing so, and without it leaves the work to that one.
func (s *Store) FoldUsage(ctx context.Context, appID int64, wait bool) (err error) {
	for more := true; more && err == nil; {
		more = false
		fold := func(tx pgx.Tx) (err error) {
			more, err = foldOnce(ctx, tx, appID)
			return err
		}
		if !wait {
			_, err = s.exclusively(ctx, lockUsage, appID, fold)
			continue
		}
		err = s.transact(ctx, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, $2)`, lockUsage, appID); err != nil {
				return err
			}
			return fold(tx)
		})
	}
	return err
}

func foldOnce(ctx context.Context, tx pgx.Tx, appID int64) (more bool, err error) {
	head, err := readHead(ctx, tx, appID)
	if err != nil {
		return false, err
	}
	batches, more, err := readLog(ctx, tx, appID, logQuery{after: head.folded, labels: true, bytes: foldStretch})
	if err != nil {
		return false, err
	}
	f, err := newFolder(ctx, tx, appID)
	if err != nil {
		return false, err
	}
	f.fold(batches, func(wire.CountID, wire.PackedLabel) bool { return true })
	if len(batches) > 0 {
		head.folded = batches[len(batches)-1].Seq
	}
	if err := f.storeResets(ctx, tx, appID); err != nil {
		return false, err
	}
	for counts := range slices.Chunk(f.sorted(), rowsAtOnce) {
		if err := addTotals(ctx, tx, appID, counts); err != nil {
			return false, err
		}
	}
	// The head comes last, as reports wait for its lock.
	_, err = tx.Exec(ctx, `
		WITH gone AS (DELETE FROM usage_log WHERE app_id = $1 AND seq <= $2 AND added_at < now() - interval '1 minute' RETURNING seq)
		UPDATE usage_heads SET folded = $2, trimmed = greatest(trimmed, (SELECT max(seq) FROM gone)) WHERE app_id = $1`, appID, head.folded)
	return more, err
}

func (f *folder) storeResets(ctx context.Context, tx pgx.Tx, appID int64) error {
	var b pgx.Batch
	for _, key := range f.reset {
		mark := f.resets[key]
		b.Queue(`DELETE FROM usage_totals WHERE (app_id, rule, count) = ($1, $2, $3)`, appID, key.rule, key.id[:])
		b.Queue(`
			INSERT INTO usage_resets VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (app_id, rule, count) DO UPDATE SET at = $4, until = $5`, appID, key.rule, key.id[:], mark.at, mark.until)
	}
	return tx.SendBatch(ctx, &b).Close()
}

// addToTotal ends an INSERT INTO usage_totals AS t.
const addToTotal = `ON CONFLICT (app_id, rule, count, slot) DO UPDATE SET
	permits = t.permits + excluded.permits, at = greatest(t.at, excluded.at), expires = greatest(t.expires, excluded.expires),
	key = CASE WHEN t.key = '' THEN excluded.key ELSE t.key END`

func addTotals(ctx context.Context, tx pgx.Tx, appID int64, counts []*Count) error {
	var (
		rules, keys, withins          []string
		ids                           [][]byte
		slots, ats, permits, expiries []int64
	)
	for _, c := range counts {
		for _, s := range c.Spent {
			rules, ids = append(rules, c.Rule), append(ids, c.ID[:])
			slots, ats, permits = append(slots, s.Slot), append(ats, s.At), append(permits, s.Permits)
			expiries = append(expiries, s.At+c.keep)
			keys, withins = append(keys, c.Label.Key), append(withins, c.Label.Within)
		}
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO usage_totals AS t
		SELECT $1, * FROM unnest($2::text[], $3::bytea[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::text[], $9::text[])
		`+addToTotal,
		appID, rules, ids, slots, ats, permits, expiries, keys, withins)
	return err
}

// PruneUsage deletes an app's totals that have expired, unless keep has a longer time for their rule, which an edit can
// have given it. A run of an instance is remembered for longer than any report of it can matter.
func (s *Store) PruneUsage(ctx context.Context, appID int64, keep map[string]time.Duration, now time.Time) error {
	var (
		rules    []string
		horizons []int64
	)
	for rule, span := range keep {
		rules, horizons = append(rules, rule), append(horizons, now.Add(-span).UnixMilli())
	}
	for more := true; more; {
		more = false
		_, err := s.exclusively(ctx, lockUsage, appID, func(tx pgx.Tx) error {
			tag, err := tx.Exec(ctx, `
				DELETE FROM usage_totals WHERE ctid = ANY (ARRAY(
					SELECT t.ctid FROM usage_totals t LEFT JOIN unnest($3::text[], $4::bigint[]) AS live (rule, horizon) USING (rule)
					WHERE app_id = $1 AND expires < $2 AND at < coalesce(horizon, $2) LIMIT $5))`,
				appID, now.UnixMilli(), rules, horizons, rowsAtOnce)
			more = tag.RowsAffected() == rowsAtOnce
			return err
		})
		if err != nil {
			return err
		}
	}
	var b pgx.Batch
	b.Queue(`DELETE FROM usage_resets WHERE app_id = $1 AND until < $2`, appID, now.UnixMilli())
	b.Queue(`DELETE FROM usage_senders WHERE app_id = $1 AND seen_at < $2::timestamptz - interval '100 days'`, appID, now)
	return s.pool.SendBatch(ctx, &b).Close()
}
