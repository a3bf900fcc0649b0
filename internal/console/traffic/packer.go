package traffic

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

// A packer adds one series of a minute to its chunks. A large fleet has millions of cells each minute,
// so it unpacks only those that change, and uses its own again and again.
type packer struct {
	added, whole cell
	entries      []chunkEntry
	data         []byte
}

// arrivedSeries is what the inbox has of one series in a minute.
type arrivedSeries struct {
	seconds []chunkEntry
	sum     cell
}

// pack adds a minute's rows to what each tier holds, as counts may arrive late.
func (s *Service) pack(ctx context.Context, tx store.Traffic, m store.InboxMinute, rows []store.InboxRow, now int64) error {
	arrived, err := bySeries(rows)
	if err != nil {
		return err
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(arrived)), seriesAtOnce) {
		if err := s.packSeries(ctx, tx, m, keys, arrived, now); err != nil {
			return err
		}
	}
	return nil
}

// packSeries is pack for the series with those keys.
func (s *Service) packSeries(
	ctx context.Context, tx store.Traffic, m store.InboxMinute, keys []string, arrived map[string]*arrivedSeries, now int64,
) error {
	var p packer
	for _, t := range s.tiers {
		chunks, err := chunksOf(ctx, tx, t, m, keys)
		if err != nil {
			return err
		}
		for i := range chunks {
			chunk, series := &chunks[i], arrived[chunks[i].Series]
			if t.step == 1 {
				err = p.addSeconds(chunk, series)
			} else {
				err = p.addSum(chunk, floor(m.Start, t.step), &series.sum)
			}
			if err != nil {
				return err
			}
			chunk.Pass += series.sum.Pass
			chunk.Block += series.sum.Block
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

// bySeries sorts the cells of rows by series, and those of each by time.
func bySeries(rows []store.InboxRow) (map[string]*arrivedSeries, error) {
	slices.SortFunc(rows, func(a, b store.InboxRow) int { return cmp.Compare(a.Second, b.Second) })
	arrived := map[string]*arrivedSeries{}
	for _, row := range rows {
		if err := listInbox(row.Data, func(key, packed []byte) error {
			series := arrived[string(key)]
			if series == nil {
				series = new(arrivedSeries)
				arrived[string(key)] = series
			}
			series.seconds = append(series.seconds, chunkEntry{row.Second, packed})
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return arrived, nil
}

// chunksOf returns, for each series, the chunk of a tier that holds a minute. It is empty if none is stored.
func chunksOf(ctx context.Context, tx store.Traffic, t tier, m store.InboxMinute, series []string) ([]store.Chunk, error) {
	start := floor(m.Start, t.span)
	chunks, err := tx.Chunks(ctx, t.table, m.AppID, series, []int64{start})
	stored := make(map[string]bool, len(chunks))
	for _, chunk := range chunks {
		stored[chunk.Series] = true
	}
	for _, name := range series {
		if !stored[name] {
			chunks = append(chunks, store.Chunk{Series: name, Start: start})
		}
	}
	return chunks, err
}

// addSeconds adds a series's seconds to a chunk, and to their sum.
func (p *packer) addSeconds(chunk *store.Chunk, series *arrivedSeries) error {
	return p.merge(chunk, series.seconds, func(added, whole *cell) {
		if added.found > 0 && whole.found == added.found { // an earlier arrival has not counted this second
			series.sum.foundFor++
		}
		series.sum.add(added)
		series.sum.raisePeaks(whole.Pass, whole.Block)
	})
}

// addSum adds a minute's sum to the step at that time.
func (p *packer) addSum(chunk *store.Chunk, at int64, sum *cell) error {
	return p.merge(chunk, []chunkEntry{{at, packCell(nil, sum)}}, func(_, _ *cell) {})
}

// merge adds entries, which are in order of time, to a chunk's data. It tells visit what each step has gained, and now has.
func (p *packer) merge(chunk *store.Chunk, arrived []chunkEntry, visit func(added, whole *cell)) (err error) {
	p.entries, err = listChunk(p.entries[:0], *chunk, 0, math.MaxInt64)
	if err != nil {
		return err
	}
	stored := p.entries
	slices.SortFunc(stored, byTime)
	merged := store.Chunk{Start: chunk.Start, Data: p.data[:0]}
	for len(arrived) > 0 {
		at := arrived[0].at
		for ; len(stored) > 0 && stored[0].at < at; stored = stored[1:] {
			appendEntry(&merged, stored[0])
		}
		if arrived, err = p.added.takeStep(arrived, at); err != nil {
			return err
		}
		if stored, err = p.whole.takeStep(stored, at); err != nil {
			return err
		}
		p.whole.add(&p.added)
		visit(&p.added, &p.whole)
		appendPoint(&merged, at, &p.whole)
	}
	for _, e := range stored {
		appendEntry(&merged, e)
	}
	p.data, chunk.Data = merged.Data, bytes.Clone(merged.Data)
	return nil
}

// takeStep makes c the sum of the first entries, as far as they have that time, and returns the rest.
func (c *cell) takeStep(entries []chunkEntry, at int64) (rest []chunkEntry, err error) {
	c.Reset()
	for rest = entries; len(rest) > 0 && rest[0].at == at && err == nil; rest = rest[1:] {
		err = c.addPacked(rest[0].cell)
	}
	return rest, err
}
