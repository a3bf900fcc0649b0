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
	// tierChunk rows go in one statement, which then takes well under a second.
	tierChunk = 20_000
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
}

// ForeseeTiers fills in c.Effect, and stores nothing.
func (s *Store) ForeseeTiers(ctx context.Context, c *TierChange) error {
	head, err := s.TierHead(ctx, c.App.ID)
	if err != nil {
		return err
	}
	w := tierWriter{TierChange: c, from: s.pool, head: head}
	return w.run(ctx)
}

// changeTiers stores c with its audit entry. It returns ErrStale if the app has been archived or has come to need approval.
func changeTiers(ctx context.Context, tx pgx.Tx, c *TierChange) (err error) {
	w := tierWriter{TierChange: c, from: tx, tx: tx}
	if _, err := tx.Exec(ctx, `INSERT INTO tier_tables (app_id) VALUES ($1) ON CONFLICT DO NOTHING`, c.App.ID); err != nil {
		return err
	}
	w.head, err = one(ctx, tx, tierHeadFields, selectTierHead+` FOR UPDATE`, c.App.ID)
	if err != nil {
		return err
	}
	// At least the time, so that a restored database does not give out a seq again.
	w.seq = max(w.head.Seq+1, time.Now().UnixMilli())
	if err := dropClosedTierRequests(ctx, tx, c.App.ID); err != nil {
		return err
	}
	w.asked, err = one(ctx, tx, itself[int64],
		`SELECT coalesce(max(plan_id), 0) FROM tier_requests WHERE app_id = $1 AND entries IS NOT NULL`, c.App.ID)
	if err != nil {
		return err
	}
	if w.asked != 0 && c.Plan != 0 {
		w.asked = c.Plan
	}
	if err := w.run(ctx); err != nil {
		return err
	}
	if c.Effect.Changes() == 0 && c.Plan == 0 {
		return nil
	}
	return w.finish(ctx)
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
		// A key keeps the form in which it first came, as an instance cannot tell that the two are one.
		key, seq := cmp.Or(old.Key, row.Key), w.seq
		w.count(key, row, old.Tier)
		if old.Tier == row.Tier {
			if old.asked >= w.asked {
				continue
			}
			seq = cmp.Or(old.Seq, w.head.Seq) // nothing changes, but an older request must not undo it
		}
		if exists {
			outdated = append(outdated, row.ID[:])
		}
		fresh = append(fresh, []any{w.App.ID, seq, max(old.asked, w.asked), row.ID[:], key, row.Tier})
	}
	return w.replaceRows(ctx, outdated, fresh)
}

func (w *tierWriter) replaceRows(ctx context.Context, outdated [][]byte, fresh [][]any) error {
	if w.tx == nil || len(fresh) == 0 {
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
		return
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
func (r *TierRow) Hashed() string { return fmt.Sprintf("sha256:%x", r.ID) }

// finish makes the change the table's next version, and audits it.
func (w *tierWriter) finish(ctx context.Context) error {
	var b pgx.Batch
	if w.Secret && w.head.plain {
		// The limits' key has become a secret one. With no version left, each instance fetches the hashes whole.
		b.Queue(`UPDATE tier_entries SET key = 'sha256:' || encode(id, 'hex') WHERE app_id = $1 AND key NOT LIKE 'sha256:%'`, w.App.ID)
		b.Queue(`DELETE FROM tier_versions WHERE app_id = $1`, w.App.ID)
	}
	if w.asked == 0 { // else a removal may still have to outrank a request
		b.Queue(`
			WITH old AS (DELETE FROM tier_versions WHERE app_id = $1 AND seq < $2 RETURNING seq)
			DELETE FROM tier_entries WHERE app_id = $1 AND seq = ANY (ARRAY(SELECT seq FROM old)) AND tier = ''`,
			w.App.ID, min(w.head.Seq, w.seq-tierHistory.Milliseconds()))
	}
	b.Queue(`INSERT INTO tier_versions VALUES ($1, $2)`, w.App.ID, w.seq)
	b.Queue(`UPDATE tier_tables SET seq = $2, counts = $3, plain = $4 WHERE app_id = $1`, w.App.ID, w.seq, w.head.Counts, !w.Secret)
	if err := w.tx.SendBatch(ctx, &b).Close(); err != nil {
		return err
	}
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
