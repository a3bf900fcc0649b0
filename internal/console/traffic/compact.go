package traffic

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

// settle is how long after a minute its counts stay in the inbox. By then most
// have arrived, and Rates can rely on finding the last seconds there.
const settle = 10

func (s *Service) compactLoop(ctx context.Context) {
	for {
		if err := s.Compact(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot roll up traffic; will try again", "error", err)
		}
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// Compact moves the minutes that were over by now from the inbox into every tier,
// and drops what has expired.
func (s *Service) Compact(ctx context.Context, now time.Time) error {
	minutes, err := s.store.InboxMinutes(ctx, floor(now.Unix()-settle, minute))
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range s.tiers {
		failures = append(failures, s.store.KeepPartitions(ctx, t.table, t.width, now.Unix()-t.keep, now.Unix()+t.width))
	}
	for _, m := range minutes {
		failures = append(failures, s.store.Compact(ctx, m, func(tx store.Traffic, rows []store.InboxRow) error {
			return s.pack(ctx, tx, m, rows, now.Unix())
		}))
	}
	if len(minutes) > 0 {
		failures = append(failures, s.store.VacuumInbox(ctx))
	}
	return errors.Join(failures...)
}

// pack adds a minute's rows to what each tier holds, as counts may arrive late.
func (s *Service) pack(ctx context.Context, tx store.Traffic, m store.InboxMinute, rows []store.InboxRow, now int64) error {
	arrived := map[string]cells[int64]{}
	for _, row := range rows {
		if err := readInbox(row.Data, func(series []byte) *cell { return within(arrived, string(series)).at(row.Second) }); err != nil {
			return err
		}
	}
	names := slices.Collect(maps.Keys(arrived))
	sums := cells[string]{}
	for _, t := range s.tiers {
		start := floor(m.Start, t.span)
		lines, err := unpackChunks(ctx, tx, t, m.AppID, names, start)
		if err != nil {
			return err
		}
		chunks := make([]store.Chunk, len(names))
		for i, name := range names {
			line, sum := within(lines, name), sums.at(name)
			if t.step == 1 {
				for second, c := range arrived[name] {
					whole := line.at(second)
					if whole.found == 0 && c.found > 0 {
						sum.foundFor++
					}
					whole.add(c)
					sum.add(c)
					sum.raisePeaks(whole.Pass, whole.Block)
				}
			} else {
				line.at(floor(m.Start, t.step)).add(sum)
			}
			chunks[i] = encodeChunk(name, start, line)
		}
		if m.Start < floor(now-t.keep, t.width) { // as in an old backup: this tier has no partition for it
			continue
		}
		if err := tx.PutChunks(ctx, t.table, m.AppID, chunks); err != nil {
			return err
		}
	}
	return nil
}

// unpackChunks returns the points in the chunks with that start, by series.
func unpackChunks(ctx context.Context, tx store.Traffic, t tier, appID int64, series []string, start int64) (map[string]cells[int64], error) {
	chunks, err := tx.Chunks(ctx, t.table, appID, series, []int64{start})
	if err != nil {
		return nil, err
	}
	lines := make(map[string]cells[int64], len(series))
	for _, chunk := range chunks {
		if err := readChunk(chunk, 0, math.MaxInt64, within(lines, chunk.Series)); err != nil {
			return nil, err
		}
	}
	return lines, nil
}
