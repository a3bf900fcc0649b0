package store

import (
	"bytes"
	"context"
	"encoding/gob"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// storedTierEffect is tier_requests.effect.
type storedTierEffect struct {
	Added     int            `json:"added"`
	Changed   int            `json:"changed"`
	Removed   int            `json:"removed"`
	Unchanged int            `json:"unchanged"`
	Sample    []rules.Change `json:"sample"`
}

// storedTierRow is one of tier_requests.entries or of tier_parts.entries.
type storedTierRow struct{ Key, Tier string }

func packTierRows(rows []TierRow) []byte {
	stored := make([]storedTierRow, len(rows))
	for i, row := range rows {
		stored[i] = storedTierRow{row.Key, row.Tier}
	}
	var packed bytes.Buffer
	_ = gob.NewEncoder(&packed).Encode(stored) // strings into memory cannot fail
	return packed.Bytes()
}

func unpackTierRows(packed []byte) ([]TierRow, error) {
	var stored []storedTierRow
	err := gob.NewDecoder(bytes.NewReader(packed)).Decode(&stored)
	rows := make([]TierRow, len(stored))
	for i, row := range stored {
		rows[i] = TierRow{ID: tierID(row.Key), Key: row.Key, Tier: row.Tier}
	}
	return rows, err
}

// saveTiers stores the part of a batch that is about a tier table. The plans must have been saved.
func saveTiers(ctx context.Context, tx pgx.Tx, b Batch) error {
	switch {
	case b.TierChange != nil:
		return changeTiers(ctx, tx, b.TierChange)
	case b.TierRequest != nil:
		return saveTierRequest(ctx, tx, b.TierRequest)
	}
	return nil
}

// saveTierRequest stores a request, or the new effect of one.
func saveTierRequest(ctx context.Context, tx pgx.Tx, c *TierChange) error {
	if err := dropClosedTierRequests(ctx, tx, c.App.ID); err != nil {
		return err
	}
	e := c.Effect
	_, err := tx.Exec(ctx, `
		INSERT INTO tier_requests AS r (plan_id, app_id, replaces, plain, effect, entries) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (plan_id) DO UPDATE SET effect = $5, plain = r.plain OR $4`,
		c.Plan, c.App.ID, c.Replace, !c.Secret, storedTierEffect{e.Added, e.Changed, e.Removed, e.Unchanged, e.Sample}, packTierRows(c.Rows))
	return err
}

func dropClosedTierRequests(ctx context.Context, tx pgx.Tx, appID int64) error {
	_, err := tx.Exec(ctx, `
		UPDATE tier_requests SET entries = NULL WHERE plan_id IN (
			SELECT plan_id FROM tier_requests JOIN plans p ON p.id = plan_id
			WHERE app_id = $1 AND entries IS NOT NULL AND p.state <> $2 FOR UPDATE OF tier_requests SKIP LOCKED)`, appID, record.Waiting)
	return err
}

// TierRequest returns what a plan would do to a tier table.
func (s *Store) TierRequest(ctx context.Context, planID int64) (*record.TierRequest, error) {
	var e storedTierEffect
	var replace bool
	err := s.pool.QueryRow(ctx, `SELECT effect, replaces FROM tier_requests WHERE plan_id = $1`, planID).Scan(&e, &replace)
	effect := record.TierEffect{Added: e.Added, Changed: e.Changed, Removed: e.Removed, Unchanged: e.Unchanged}
	return &record.TierRequest{TierEffect: effect, Replace: replace, Sample: e.Sample}, err
}

// RequestedTiers returns the entries that a waiting plan asks for, or ErrStale if it no longer waits.
func (s *Store) RequestedTiers(ctx context.Context, planID int64) (entries []TierRow, replace bool, err error) {
	var stored []byte
	err = s.pool.QueryRow(ctx, `SELECT entries, replaces FROM tier_requests WHERE plan_id = $1`, planID).Scan(&stored, &replace)
	if err != nil {
		return nil, false, err
	}
	if stored == nil {
		return nil, false, ErrStale
	}
	entries, err = unpackTierRows(stored)
	return entries, replace, err
}
