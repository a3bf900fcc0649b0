package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// A large change to a tier table is an import. One transaction would keep all other changes waiting, so it takes three steps:
// StageTiers works it out under no lock, Publish stores that whole with its audit entry, and FinishTierImport moves it into
// the table a part at a time. It counts as made when it was staged, so it leaves alone any key that was set since.

// comingImport is an import that is stored. A table has one at a time.
type comingImport struct {
	parts int   // that are left
	after int64 // the table's seq when it was staged
	asked int64 // as in tierWriter
}

// stagedImport is one that is yet to be stored.
type stagedImport struct {
	comingImport
	packed [][]byte
}

// IsImport reports whether the change needs StageTiers.
func (c *TierChange) IsImport() bool { return c.Replace || len(c.Rows) > tierChunk }

// StageTiers fills in c.Effect, and readies c for Publish.
func (s *Store) StageTiers(ctx context.Context, c *TierChange) error {
	head, err := s.TierHead(ctx, c.App.ID)
	if err != nil {
		return err
	}
	if head.Importing() {
		return ErrStale
	}
	w := tierWriter{TierChange: c, from: s.pool, head: head}
	if err := w.findAsked(ctx); err != nil {
		return err
	}
	c.staged = &stagedImport{comingImport: comingImport{after: head.Seq, asked: w.asked}}
	if err := w.check(ctx); err != nil {
		return err
	}
	w.packKept()
	return nil
}

// keep adds a row to the import that is being staged, if one is.
func (w *tierWriter) keep(row *TierRow) {
	if w.staged == nil {
		return
	}
	w.kept = append(w.kept, *row)
	if len(w.kept) == tierChunk {
		w.packKept()
	}
}

func (w *tierWriter) packKept() {
	if len(w.kept) == 0 {
		return
	}
	slices.SortFunc(w.kept, CompareTierIDs) // removals came first
	w.staged.packed = append(w.staged.packed, packTierRows(w.kept))
	w.staged.parts++
	w.kept = w.kept[:0]
}

// storeImport takes the table's turn only once the bulk is written.
func storeImport(ctx context.Context, tx pgx.Tx, c *TierChange) error {
	packed := c.staged.packed
	parts := pgx.CopyFromSlice(len(packed), func(i int) ([]any, error) { return []any{c.App.ID, packed[i]}, nil })
	if _, err := tx.CopyFrom(ctx, pgx.Identifier{"tier_parts"}, []string{"app_id", "entries"}, parts); err != nil {
		return err
	}
	w, err := lockTierTable(ctx, tx, c)
	if err != nil {
		return err
	}
	if w.head.Importing() {
		return ErrStale
	}
	w.head.coming = c.staged.comingImport
	if err := w.saveHead(ctx); err != nil {
		return err
	}
	if c.Effect.Changes() == 0 && c.Plan == 0 {
		return nil
	}
	return w.audit(ctx)
}

// FinishTierImport returns when no import is coming into an app's table.
func (s *Store) FinishTierImport(ctx context.Context, appID int64) (err error) {
	for more := true; more && err == nil; {
		err = s.transact(ctx, func(tx pgx.Tx) (err error) {
			more, err = writeTierPart(ctx, tx, appID)
			return err
		})
	}
	return err
}

// AdvanceTierImport writes one part of an import, unless another writer has the table, and reports whether it did and more is left.
func (s *Store) AdvanceTierImport(ctx context.Context, appID int64) (more bool, err error) {
	_, err = s.exclusively(ctx, lockTiers, appID, func(tx pgx.Tx) (err error) {
		more, err = writeTierPart(ctx, tx, appID)
		return err
	})
	return more, err
}

func writeTierPart(ctx context.Context, tx pgx.Tx, appID int64) (more bool, err error) {
	w, err := lockTierTable(ctx, tx, &TierChange{App: record.App{ID: appID}})
	if err != nil || !w.head.Importing() {
		return false, err
	}
	packed, err := one(ctx, tx, itself[[]byte], `
		DELETE FROM tier_parts WHERE app_id = $1 AND part = (SELECT min(part) FROM tier_parts WHERE app_id = $1) RETURNING entries`, appID)
	if err != nil {
		return false, err
	}
	w.Rows, err = unpackTierRows(packed)
	if err != nil {
		return false, err
	}
	w.isPart, w.asked = true, w.head.coming.asked
	if err := w.run(ctx); err != nil {
		return false, err
	}
	w.head.coming.parts--
	return w.head.Importing(), w.addVersion(ctx)
}

// TierChore is an app whose tier table may need work.
type TierChore struct {
	App       string
	Importing bool // or else it has keys that are stored as their values
}

// TierChores lists those apps.
func (s *Store) TierChores(ctx context.Context) ([]TierChore, error) {
	return collect(ctx, s.pool, func(c *TierChore) []any { return []any{&c.App, &c.Importing} }, `
		SELECT a.name, coalesce(t.import_parts, 0) > 0 FROM apps a LEFT JOIN tier_tables t ON t.app_id = a.id
		WHERE t.import_parts > 0 OR t.plain OR a.id IN (SELECT app_id FROM tier_requests WHERE plain)`)
}
