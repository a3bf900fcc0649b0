package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// hashedKey starts a key that is stored as its hash. No key that is stored as its value starts so.
const hashedKey = "sha256:"

func isHashed(key string) bool { return strings.HasPrefix(key, hashedKey) }

// tierID returns the ID of a stored key.
func tierID(key string) (id [sha256.Size]byte) {
	if !isHashed(key) {
		return sha256.Sum256([]byte(key))
	}
	sum, _ := hex.DecodeString(key[len(hashedKey):]) // it was checked before it was stored
	copy(id[:], sum)
	return id
}

// HashTierKeys leaves only hashes in an app's tier table and in the requests to change it.
func (s *Store) HashTierKeys(ctx context.Context, app record.App) error {
	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	_, err := s.exclusively(ctx, lockTiers, app.ID, func(tx pgx.Tx) error { return hashTierEntries(ctx, tx, app) })
	if err != nil {
		return err
	}
	plans, err := collect(ctx, s.pool, itself[int64], `SELECT plan_id FROM tier_requests WHERE app_id = $1 AND plain`, app.ID)
	if err != nil {
		return err
	}
	for _, plan := range plans {
		if err := s.transact(ctx, func(tx pgx.Tx) error { return hashTierRequest(ctx, tx, plan) }); err != nil {
			return err
		}
	}
	return nil
}

func hashTierEntries(ctx context.Context, tx pgx.Tx, app record.App) error {
	w, err := lockTierTable(ctx, tx, &TierChange{App: app})
	if err != nil || !w.head.plain {
		return err
	}
	var b pgx.Batch
	b.Queue(`UPDATE tier_entries SET key = $2::text || encode(id, 'hex') WHERE app_id = $1 AND NOT starts_with(key, $2)`, app.ID, hashedKey)
	// With no version left, each instance fetches the hashes whole, and saves them in place of the values.
	b.Queue(`DELETE FROM tier_versions WHERE app_id = $1`, app.ID)
	if err := tx.SendBatch(ctx, &b).Close(); err != nil {
		return err
	}
	w.head.plain = false
	return w.addVersion(ctx)
}

func hashTierRequest(ctx context.Context, tx pgx.Tx, plan int64) error {
	var effect storedTierEffect
	var packed []byte
	err := tx.QueryRow(ctx, `SELECT effect, entries FROM tier_requests WHERE plan_id = $1 FOR UPDATE`, plan).Scan(&effect, &packed)
	if err != nil {
		return err
	}
	for i, change := range effect.Sample {
		row := TierRow{ID: tierID(change.Rule)}
		effect.Sample[i].Rule = row.Hashed()
	}
	if packed != nil {
		rows, err := unpackTierRows(packed)
		if err != nil {
			return err
		}
		for i := range rows {
			rows[i].Key = rows[i].Hashed()
		}
		packed = packTierRows(rows)
	}
	_, err = tx.Exec(ctx, `UPDATE tier_requests SET plain = false, effect = $2, entries = $3 WHERE plan_id = $1`, plan, effect, packed)
	return err
}
