package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// This file is the log of usage: what is appended to it, and what instances read.

const (
	// logStretch is about how many bytes of the log one answer carries.
	logStretch = 16 << 20
	// usagePage is how many counts one page of totals has. A sliding window's count has up to 64 rows.
	usagePage = 10_000
)

// AddUsage appends a report to an app's log, and returns where it ends. That is zero if it was there already.
func (s *Store) AddUsage(ctx context.Context, appID int64, report *wire.UsageReport) (seq int64, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `
			INSERT INTO usage_senders AS s (app_id, sender, acked) VALUES ($1, $2, $3)
			ON CONFLICT (app_id, sender) DO UPDATE SET acked = $3, seen_at = now() WHERE s.acked < $3`, appID, report.Sender, report.N)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
		seq, err = appendUsage(ctx, tx, appID, report.Batches)
		return err
	})
	return seq, err
}

// ResetUsage appends a batch of resets.
func (s *Store) ResetUsage(ctx context.Context, appID int64, resets wire.UsageBatch, lifts []wire.Ban, e record.AuditEntry) error {
	return s.audited(ctx, e, func(tx pgx.Tx) error {
		if len(lifts) > 0 {
			if err := putBans(ctx, tx, appID, lifts); err != nil {
				return err
			}
		}
		_, err := appendUsage(ctx, tx, appID, []wire.UsageBatch{resets})
		return err
	})
}

// appendUsage locks the app's head until tx ends, so rows appear in the order of their numbers. These are
// at least the time, so that instances go on reading a database that was restored from a backup.
func appendUsage(ctx context.Context, tx pgx.Tx, appID int64, batches []wire.UsageBatch) (last int64, err error) {
	last, err = one(ctx, tx, itself[int64], `
		INSERT INTO usage_heads AS h (app_id, seq) VALUES ($1, (extract(epoch FROM now()) * 1e6)::bigint + $2)
		ON CONFLICT (app_id) DO UPDATE SET seq = greatest(h.seq + $2, excluded.seq) RETURNING seq`, appID, len(batches))
	if err != nil {
		return 0, err
	}
	var inserts pgx.Batch
	for i, b := range batches {
		var spentOffsets, labelOffsets []int
		if b.Size() >= partedFrom && !b.Reset {
			b, spentOffsets, labelOffsets = b.InParts()
		}
		inserts.Queue(`
			INSERT INTO usage_log (app_id, seq, rule, keep, reset, spent, labels, spent_offsets, label_offsets)
			VALUES ($1, $2, $3, $4, $5, coalesce($6::bytea, ''), $7, $8, $9)`,
			appID, last-int64(len(batches)-1-i), b.Rule, b.Keep, b.Reset, b.Spent, b.Labels, spentOffsets, labelOffsets)
	}
	return last, tx.SendBatch(ctx, &inserts).Close()
}

// logQuery selects a part of an app's log.
type logQuery struct {
	after  int64
	rule   string // empty for all
	labels bool
	bytes  int // of spendings, at which it stops
}

func readLog(ctx context.Context, q querier, appID int64, of logQuery) (batches []wire.UsageBatch, more bool, err error) {
	batches, err = collect(ctx, q, func(b *wire.UsageBatch) []any {
		return []any{&b.Seq, &b.Rule, &b.Keep, &b.Reset, &b.Spent, &b.Labels, &more}
	}, `
		SELECT seq, rule, keep, reset, spent, CASE WHEN $4 THEN labels END, through >= $5 FROM (
			SELECT *, sum(octet_length(spent)) OVER (ORDER BY seq) AS through
			FROM usage_log WHERE app_id = $1 AND seq > $2 AND $3 IN ('', rule)
		) l WHERE through - octet_length(spent) < $5 ORDER BY seq`, appID, of.after, of.rule, of.labels, of.bytes)
	return batches, more, err
}

type usageHead struct{ folded, trimmed int64 }

func readHead(ctx context.Context, q querier, appID int64) (usageHead, error) {
	return one(ctx, q, func(h *usageHead) []any { return []any{&h.folded, &h.trimmed} },
		`SELECT coalesce(max(folded), 0), coalesce(max(trimmed), 0) FROM usage_heads WHERE app_id = $1`, appID)
}

// UsageAfter returns the next stretch of an app's log, without its labels.
func (s *Store) UsageAfter(ctx context.Context, appID, seq int64) (down wire.UsageDown, err error) {
	down.Batches, down.More, err = readLog(ctx, s.pool, appID, logQuery{after: seq, bytes: logStretch})
	if err != nil {
		return down, err
	}
	head, err := readHead(ctx, s.pool, appID) // afterwards, so that it tells of any trimming meanwhile
	if head.trimmed > seq {
		return wire.UsageDown{Gone: true}, err
	}
	down.Seq = seq
	if len(down.Batches) > 0 {
		down.Seq = down.Batches[len(down.Batches)-1].Seq
	}
	return down, err
}

// atOneMoment runs fn, which only reads, on one snapshot of the database.
func (s *Store) atOneMoment(ctx context.Context, fn func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, fn)
}

// UsagePage returns the totals after a place, without their labels. The first page starts with the resets.
func (s *Store) UsagePage(ctx context.Context, appID int64, after wire.UsagePlace) (down wire.UsageDown, err error) {
	err = s.atOneMoment(ctx, func(tx pgx.Tx) error {
		head, err := readHead(ctx, tx, appID)
		if err != nil {
			return err
		}
		down.Seq = head.folded
		if after.Rule == "" {
			down.Batches, err = resetBatches(ctx, tx, appID)
			if err != nil {
				return err
			}
		}
		counts, err := readTotals(ctx, tx, `app_id = $1 AND (rule, count) > ($2, coalesce($3::bytea, ''))`,
			usagePage, appID, after.Rule, after.Count)
		for i, c := range counts {
			if i == 0 || c.Rule != counts[i-1].Rule {
				down.Batches = append(down.Batches, wire.UsageBatch{Rule: c.Rule, Seq: head.folded})
			}
			b := &down.Batches[len(down.Batches)-1]
			b.Keep = max(b.Keep, c.keep)
			for _, spent := range c.Spent {
				b.Add(spent)
			}
		}
		if len(counts) == usagePage {
			last := counts[usagePage-1]
			down.Next = &wire.UsagePlace{Rule: last.Rule, Count: last.ID[:]}
		}
		return err
	})
	return down, err
}

func resetBatches(ctx context.Context, q querier, appID int64) ([]wire.UsageBatch, error) {
	resets, err := readResets(ctx, q, appID)
	var batches []wire.UsageBatch
	for count, mark := range resets {
		b := wire.UsageBatch{Rule: count.rule, Keep: mark.until - mark.at, Reset: true}
		b.Add(wire.Spent{Count: count.id, Slot: mark.at, At: mark.at})
		batches = append(batches, b)
	}
	return batches, err
}
