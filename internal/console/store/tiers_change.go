package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// tierChunk rows go in one statement. No change waits for more than that many of another's, which is a tenth of a second.
	tierChunk = 5000
	// smallTierChange is the most rows of a change that instances get ahead of an import's.
	smallTierChange = 1000
	// tierSample is how many changes an audit entry or a request spells out. Its counts cover the rest.
	tierSample = 1000
	// tierHistory is how long an instance may be away and still get changes, in place of the whole table.
	tierHistory = 7 * 24 * time.Hour
)

// TierChange is a change to an app's tier table.
type TierChange struct {
	App     record.App
	Rows    []TierRow // by rising ID
	Replace bool      // remove all other keys
	Secret  bool      // keys may be kept only as hashes
	// Plan is the request that asked for it, if one did. What was set after that stays.
	Plan    int64
	Cleared bool // it may enter an app that needs approval
	Entry   record.AuditEntry

	// Effect is filled in by the store.
	Effect record.TierRequest
	staged *stagedImport // nil unless StageTiers has made it an import
}

// CompareTierIDs orders rows as TierChange has them.
func CompareTierIDs(a, b TierRow) int { return bytes.Compare(a.ID[:], b.ID[:]) }

// tierWriter works out a change, a chunk at a time, and stores it unless tx is nil.
type tierWriter struct {
	*TierChange
	from querier
	tx   pgx.Tx
	head TierHead
	seq  int64
	// asked is the newest request for approval that this change comes after, or 0 if none waits.
	asked int64
	// isPart says that the change is a part of head.coming.
	isPart  bool
	written int       // rows
	kept    []TierRow // those rows, for StageTiers
}

// ForeseeTiers fills in c.Effect, and stores nothing.
func (s *Store) ForeseeTiers(ctx context.Context, c *TierChange) error {
	head, err := s.TierHead(ctx, c.App.ID)
	if err != nil {
		return err
	}
	w := tierWriter{TierChange: c, from: s.pool, head: head}
	return w.check(ctx)
}

// lockTierTable waits for the table's turn, which comes in the order of asking, and returns a writer of its next version.
func lockTierTable(ctx context.Context, tx pgx.Tx, c *TierChange) (_ *tierWriter, err error) {
	var b pgx.Batch
	b.Queue(`SELECT pg_advisory_xact_lock($1, $2)`, lockTiers, c.App.ID)
	b.Queue(`INSERT INTO tier_tables (app_id) VALUES ($1) ON CONFLICT DO NOTHING`, c.App.ID)
	if err := tx.SendBatch(ctx, &b).Close(); err != nil {
		return nil, err
	}
	w := &tierWriter{TierChange: c, from: tx, tx: tx}
	w.head, err = one(ctx, tx, tierHeadFields, selectTierHead, c.App.ID)
	// At least the time, so that a restored database does not give out a seq again.
	w.seq = max(w.head.Seq+1, time.Now().UnixMilli())
	return w, err
}

// changeTiers stores c with its audit entry. It returns ErrStale if the app has been archived or
// has come to need approval, or if c must follow an import that is still coming.
func changeTiers(ctx context.Context, tx pgx.Tx, c *TierChange) error {
	if err := dropClosedTierRequests(ctx, tx, c.App.ID); err != nil {
		return err
	}
	if c.staged != nil {
		return storeImport(ctx, tx, c)
	}
	w, err := lockTierTable(ctx, tx, c)
	if err != nil {
		return err
	}
	if c.Plan != 0 && w.head.Importing() {
		return ErrStale
	}
	if err := w.findAsked(ctx); err != nil {
		return err
	}
	if err := w.check(ctx); err != nil {
		return err
	}
	if c.Effect.Changes() == 0 && c.Plan == 0 && !w.overtakes() {
		return w.saveHead(ctx)
	}
	if err := w.addVersion(ctx); err != nil {
		return err
	}
	return w.audit(ctx)
}

func (w *tierWriter) findAsked(ctx context.Context) (err error) {
	w.asked, err = one(ctx, w.from, itself[int64], `
		SELECT coalesce(max(plan_id), 0) FROM tier_requests JOIN plans p ON p.id = plan_id
		WHERE app_id = $1 AND entries IS NOT NULL AND p.state = $2 AND plan_id <> $3`, w.App.ID, record.Waiting, w.Plan)
	if w.asked != 0 && w.Plan != 0 {
		w.asked = w.Plan
	}
	return err
}

func (w *tierWriter) run(ctx context.Context) error {
	w.Effect = record.TierRequest{Replace: w.Replace, Sample: []rules.Change{}}
	if w.head.Counts == nil {
		w.head.Counts = map[string]int64{}
	}
	if w.Replace {
		if err := w.removeOthers(ctx); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(w.Rows, tierChunk) {
		if err := w.write(ctx, chunk); err != nil {
			return err
		}
	}
	maps.DeleteFunc(w.head.Counts, func(_ string, keys int64) bool { return keys == 0 })
	return nil
}

// check is run for a change that may not take the table past its limits.
func (w *tierWriter) check(ctx context.Context) error {
	if err := w.run(ctx); err != nil {
		return err
	}
	if size := w.head.Size(); size > wire.MaxTierEntries {
		return fault.New(fault.Invalid, "the tier table would have %d keys, and may have %d", size, wire.MaxTierEntries)
	}
	if tiers := len(w.head.Counts); tiers > wire.MaxTableTiers {
		return fault.New(fault.Invalid, "the tier table would use %d tiers, and may use %d", tiers, wire.MaxTableTiers)
	}
	return nil
}

func (w *tierWriter) removeOthers(ctx context.Context) error {
	for after := []byte(nil); ; {
		rows, err := tierRows(ctx, w.from, w.App.ID, "", after, tierChunk)
		if err != nil || len(rows) == 0 {
			return err
		}
		after = rows[len(rows)-1].ID[:]
		var others []TierRow
		for _, row := range rows {
			if _, listed := slices.BinarySearchFunc(w.Rows, row, CompareTierIDs); !listed {
				others = append(others, TierRow{ID: row.ID, Key: row.Key})
			}
		}
		if err := w.write(ctx, others); err != nil {
			return err
		}
	}
}

// storedTier is a row as it is before the change.
type storedTier struct {
	TierRow
	asked int64
}

func (w *tierWriter) stored(ctx context.Context, chunk []TierRow) (map[[sha256.Size]byte]storedTier, error) {
	ids := make([][]byte, len(chunk))
	for i := range chunk {
		ids[i] = chunk[i].ID[:]
	}
	// The range keeps the work in proportion, whatever plan the server picks for a table that it has yet to analyse.
	found, err := collect(ctx, w.from, func(r *storedTier) []any { return append(tierRowFields(&r.TierRow), &r.asked) }, `
		SELECT id, key, tier, seq, asked FROM tier_entries WHERE app_id = $1 AND id BETWEEN $2 AND $3 AND id = ANY ($4)`,
		w.App.ID, ids[0], ids[len(ids)-1], ids)
	byID := make(map[[sha256.Size]byte]storedTier, len(found))
	for _, row := range found {
		byID[row.ID] = row
	}
	return byID, err
}

func (w *tierWriter) write(ctx context.Context, chunk []TierRow) error {
	if len(chunk) == 0 {
		return nil
	}
	stored, err := w.stored(ctx, chunk)
	if err != nil {
		return err
	}
	var outdated [][]byte
	var fresh [][]any
	for i := range chunk {
		row := &chunk[i]
		old, exists := stored[row.ID]
		if w.Plan != 0 && old.asked >= w.Plan && old.Tier != row.Tier {
			continue // it was set again after the request
		}
		if w.isPart && old.Seq > w.head.coming.after {
			continue // or after the import
		}
		// A key keeps the form in which it first came, as an instance cannot tell that the two are one.
		key, seq := cmp.Or(old.Key, row.Key), w.seq
		w.count(key, row, old.Tier)
		if old.Tier == row.Tier && !w.overtakes() {
			if old.asked >= w.asked {
				continue
			}
			seq = cmp.Or(old.Seq, w.head.Seq) // nothing changes, but an older request must not undo it
		}
		w.written++
		if w.tx == nil {
			w.keep(row)
			continue
		}
		w.head.plain = w.head.plain || !isHashed(key)
		if exists {
			outdated = append(outdated, row.ID[:])
		}
		fresh = append(fresh, []any{w.App.ID, seq, max(old.asked, w.asked), row.ID[:], key, row.Tier})
	}
	return w.replaceRows(ctx, outdated, fresh)
}

// overtakes reports whether an earlier import is still coming. It must not undo the change, even where that changes nothing yet.
func (w *tierWriter) overtakes() bool { return w.tx != nil && !w.isPart && w.head.Importing() }

func (w *tierWriter) replaceRows(ctx context.Context, outdated [][]byte, fresh [][]any) error {
	if len(fresh) == 0 {
		return nil
	}
	if len(outdated) > 0 {
		_, err := w.tx.Exec(ctx, `DELETE FROM tier_entries WHERE app_id = $1 AND id BETWEEN $2 AND $3 AND id = ANY ($4)`,
			w.App.ID, outdated[0], outdated[len(outdated)-1], outdated)
		if err != nil {
			return err
		}
	}
	columns := []string{"app_id", "seq", "asked", "id", "key", "tier"}
	_, err := w.tx.CopyFrom(ctx, pgx.Identifier{"tier_entries"}, columns, pgx.CopyFromRows(fresh))
	return err
}

// count notes what becomes of one key.
func (w *tierWriter) count(key string, row *TierRow, was string) {
	change := rules.Change{Kind: record.KindTier, Rule: key, Field: "tier"}
	switch {
	case was == row.Tier:
		w.Effect.Unchanged++
		if !w.overtakes() {
			return
		}
	case was == "":
		w.Effect.Added++
	case row.Tier == "":
		w.Effect.Removed++
	default:
		w.Effect.Changed++
	}
	if was != "" {
		w.head.Counts[was]--
		change.Old = was
	}
	if row.Tier != "" {
		w.head.Counts[row.Tier]++
		change.New = row.Tier
	}
	if len(w.Effect.Sample) < tierSample {
		if w.Secret {
			change.Rule = row.Hashed()
		}
		w.Effect.Sample = append(w.Effect.Sample, change)
	}
}

// Hashed is the row's key in the form that gives no secret away.
func (r *TierRow) Hashed() string { return fmt.Sprintf("%s%x", hashedKey, r.ID) }

// addVersion makes what was written the table's next version.
func (w *tierWriter) addVersion(ctx context.Context) error {
	var b pgx.Batch
	if w.asked == 0 && !w.isPart && !w.head.Importing() { // else a removal may still have to outrank a request or an import
		b.Queue(`
			WITH old AS (DELETE FROM tier_versions WHERE app_id = $1 AND seq < $2 RETURNING seq)
			DELETE FROM tier_entries WHERE app_id = $1 AND seq = ANY (ARRAY(SELECT seq FROM old)) AND tier = ''`,
			w.App.ID, min(w.head.Seq, w.seq-tierHistory.Milliseconds()))
	}
	b.Queue(`INSERT INTO tier_versions VALUES ($1, $2, $3)`, w.App.ID, w.seq, !w.isPart && w.written <= smallTierChange)
	if err := w.tx.SendBatch(ctx, &b).Close(); err != nil {
		return err
	}
	w.head.Seq = w.seq
	return w.saveHead(ctx)
}

func (w *tierWriter) saveHead(ctx context.Context) error {
	h := w.head
	_, err := w.tx.Exec(ctx, `
		UPDATE tier_tables SET seq = $2, counts = $3, plain = $4, import_parts = $5, import_after = $6, import_asked = $7 WHERE app_id = $1`,
		w.App.ID, h.Seq, h.Counts, h.plain, h.coming.parts, h.coming.after, h.coming.asked)
	return err
}

// audit returns ErrStale unless the app still takes the change.
func (w *tierWriter) audit(ctx context.Context) error {
	open, err := one(ctx, w.tx, itself[bool],
		`SELECT NOT archived AND ($2 OR NOT needs_approval) FROM apps WHERE id = $1`, w.App.ID, w.Cleared)
	if err != nil {
		return err
	}
	if !open {
		return ErrStale
	}
	entry, effect := w.Entry, w.Effect
	entry.Changes = effect.Sample
	entry.Subject = fmt.Sprintf(record.TierCounts, effect.Added, effect.Changed, effect.Removed)
	_, err = writeAudit(ctx, w.tx, entry, func(rules.Change) int64 { return 0 })
	return err
}
