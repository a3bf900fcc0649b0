package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// KeyRow is the packed busiest keys of one rule, for Step seconds from Start.
type KeyRow struct {
	AppID       int64
	Rule        string
	Start, Step int64
	Data        []byte
}

func keyRowFields(r *KeyRow) []any { return []any{&r.AppID, &r.Rule, &r.Start, &r.Step, &r.Data} }

func copyKeyRows(ctx context.Context, tx pgx.Tx, rows []KeyRow) error {
	return copyRows(ctx, tx, "top_keys", []string{"app_id", "rule", "start", "step", "data"}, rows, keyRowFields)
}

func copyRows[T any](ctx context.Context, tx pgx.Tx, table string, columns []string, rows []T, fields func(*T) []any) error {
	if len(rows) == 0 {
		return nil
	}
	_, err := tx.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromSlice(len(rows), func(i int) ([]any, error) { return fields(&rows[i]), nil }))
	return err
}

// KeyRows returns the rows of some rules that overlap a period.
func (s *Store) KeyRows(ctx context.Context, appID int64, rules []string, from, to int64) ([]KeyRow, error) {
	return collect(ctx, s.pool, keyRowFields, `
		SELECT app_id, rule, start, step, data FROM top_keys
		WHERE app_id = $1 AND rule = ANY ($2) AND start >= $3::bigint / 3600 * 3600 AND start < $4 AND start + step > $3`, appID, rules, from, to)
}

// RollUpKeys replaces the rows of a step that start before a time with what merge
// makes of them, one app and stretch of that width at a time.
func (s *Store) RollUpKeys(ctx context.Context, step, width, before int64, merge func([]KeyRow) ([]KeyRow, error)) error {
	due, err := collect(ctx, s.pool, func(r *KeyRow) []any { return []any{&r.AppID, &r.Start} },
		`SELECT DISTINCT app_id, start / $2 * $2 FROM top_keys WHERE step = $1 AND start < $3`, step, width, before)
	if err != nil {
		return err
	}
	for _, stretch := range due {
		if _, err := s.exclusively(ctx, lockCompaction, stretch.AppID, func(tx pgx.Tx) error {
			rows, err := collect(ctx, tx, keyRowFields, `
				DELETE FROM top_keys WHERE app_id = $1 AND step = $2 AND start >= $3 AND start < $3 + $4
				RETURNING app_id, rule, start, step, data`, stretch.AppID, step, stretch.Start, width)
			if err == nil {
				rows, err = merge(rows)
			}
			if err != nil {
				return err
			}
			return copyKeyRows(ctx, tx, rows)
		}); err != nil {
			return err
		}
	}
	return nil
}

// DropKeys deletes the rows of a step that start before a time.
func (s *Store) DropKeys(ctx context.Context, step, before int64) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM top_keys WHERE step = $1 AND start < $2`, step, before)
	return err
}
