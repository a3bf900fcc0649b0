package store

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5"
)

// TierRow is an entry of a tier table. A Tier of "" stands for its removal.
type TierRow struct {
	ID        [sha256.Size]byte
	Key, Tier string
	Seq       int64
}

// TierHead is how an app's tier table stands. It is zero before the first change.
type TierHead struct {
	Seq    int64
	Counts map[string]int64 // of keys, by tier
	plain  bool
	coming comingImport
}

// Importing reports whether some of a stored import is not in the table yet.
func (h TierHead) Importing() bool { return h.coming.parts > 0 }

// Size is the number of keys.
func (h TierHead) Size() (keys int64) {
	for _, n := range h.Counts {
		keys += n
	}
	return keys
}

const selectTierHead = `SELECT seq, counts, plain, import_parts, import_after, import_asked FROM tier_tables WHERE app_id = $1`

func tierHeadFields(h *TierHead) []any {
	return []any{&h.Seq, &h.Counts, &h.plain, &h.coming.parts, &h.coming.after, &h.coming.asked}
}

// TierHead returns how an app's tier table stands.
func (s *Store) TierHead(ctx context.Context, appID int64) (TierHead, error) {
	head, err := one(ctx, s.pool, tierHeadFields, selectTierHead, appID)
	if errors.Is(err, ErrNotFound) {
		return TierHead{}, nil
	}
	return head, err
}

// TierSeqs returns the Seq of each app's tier table.
func (s *Store) TierSeqs(ctx context.Context) (map[int64]int64, error) {
	var app, seq int64
	seqs := map[int64]int64{}
	rows, _ := s.pool.Query(ctx, `SELECT app_id, seq FROM tier_tables`) // the error comes again from rows
	_, err := pgx.ForEachRow(rows, []any{&app, &seq}, func() error {
		seqs[app] = seq
		return nil
	})
	return seqs, err
}

// HasTierVersion reports whether all changes since seq are known. They are not after a week, nor after a restore that lost seq.
func (s *Store) HasTierVersion(ctx context.Context, appID, seq int64) (bool, error) {
	return one(ctx, s.pool, itself[bool], `SELECT EXISTS (SELECT FROM tier_versions WHERE app_id = $1 AND seq = $2)`, appID, seq)
}

// idScanner reads a hash into its array.
type idScanner struct{ id *[sha256.Size]byte }

// ScanBytes implements pgtype.BytesScanner.
func (s idScanner) ScanBytes(stored []byte) error {
	copy(s.id[:], stored)
	return nil
}

func tierRowFields(r *TierRow) []any { return []any{idScanner{&r.ID}, &r.Key, &r.Tier, &r.Seq} }

// TierChanges returns the rows that follow one, in the order in which they last changed. So a row
// that changes while a reader pages through them comes again. Removals up to since are left out.
func (s *Store) TierChanges(ctx context.Context, appID int64, after TierRow, since int64, limit int) ([]TierRow, error) {
	return collect(ctx, s.pool, tierRowFields, `
		SELECT id, key, tier, seq FROM tier_entries
		WHERE app_id = $1 AND (app_id, seq, id) > ($1, $2, $3) AND (tier <> '' OR seq > $4)
		ORDER BY app_id, seq, id LIMIT $5`, appID, after.Seq, after.ID[:], since, limit)
}

// SmallTierChanges is TierChanges for the rows that a small change was the last to set.
func (s *Store) SmallTierChanges(ctx context.Context, appID int64, after TierRow, limit int) ([]TierRow, error) {
	return collect(ctx, s.pool, tierRowFields, `
		SELECT e.id, e.key, e.tier, e.seq FROM tier_versions v, LATERAL (
			SELECT * FROM tier_entries WHERE app_id = $1 AND seq = v.seq AND (seq, id) > ($2, $3) ORDER BY id LIMIT $4) e
		WHERE v.app_id = $1 AND v.seq >= $2 AND v.small
		ORDER BY v.seq, e.id LIMIT $4`, appID, after.Seq, after.ID[:], limit)
}

// TierRows returns the entries whose IDs follow after, of one tier or, for "", of all.
func (s *Store) TierRows(ctx context.Context, appID int64, tier string, after []byte, limit int) ([]TierRow, error) {
	return tierRows(ctx, s.pool, appID, tier, after, limit)
}

func tierRows(ctx context.Context, q querier, appID int64, tier string, after []byte, limit int) ([]TierRow, error) {
	return collect(ctx, q, tierRowFields, `
		SELECT id, key, tier, seq FROM tier_entries
		WHERE app_id = $1 AND id > coalesce($2::bytea, '') AND tier <> '' AND ($3 = '' OR tier = $3)
		ORDER BY id LIMIT $4`, appID, after, tier, limit)
}

// TierRow returns a key's entry, whose Tier is "" if it has none.
func (s *Store) TierRow(ctx context.Context, appID int64, id [sha256.Size]byte) (TierRow, error) {
	row, err := one(ctx, s.pool, tierRowFields, `SELECT id, key, tier, seq FROM tier_entries WHERE app_id = $1 AND id = $2`, appID, id[:])
	if errors.Is(err, ErrNotFound) {
		return TierRow{}, nil
	}
	return row, err
}

// TierRowsOf returns the entries that have those IDs.
func (s *Store) TierRowsOf(ctx context.Context, appID int64, ids [][]byte) ([]TierRow, error) {
	return collect(ctx, s.pool, tierRowFields, `SELECT id, key, tier, seq FROM tier_entries WHERE app_id = $1 AND id = ANY ($2)`, appID, ids)
}
