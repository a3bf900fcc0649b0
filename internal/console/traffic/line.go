package traffic

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A line is one series as it was fetched. It is unpacked a step at a time, as a day of seconds would take 35 MB.
type line struct {
	series record.Series // under its current name
	names  *Names
	chunks []store.Chunk // of each name that it has had
	inbox  cells[int64]
}

// owns reports whether what was stored under a key at a time is this line's, and not that of another holder of the name.
func (l *line) owns(key string, second int64) bool {
	stored := parseSeriesKey(key)
	return l.names.holdersOf(stored) == nil || l.names.at(stored, second) == l.series.Name
}

// owned keeps those of a chunk's entries that are this line's. Time matters only to a name that has changed hands.
func (l *line) owned(chunk store.Chunk, entries []chunkEntry) []chunkEntry {
	if len(l.names.holdersOf(parseSeriesKey(chunk.Series))) <= 1 && l.owns(chunk.Series, chunk.Start) {
		return entries
	}
	return slices.DeleteFunc(entries, func(e chunkEntry) bool { return !l.owns(chunk.Series, e.at) })
}

// sum adds up the counts of p.
func (l *line) sum(p record.Period) (sum wire.Counts, err error) {
	err = l.walk(p, func(_ int64, c *cell) { sum.Add(c.Counts) })
	return sum, err
}

// points returns each step of p that had traffic, oldest first.
func (l *line) points(p record.Period) ([]record.Point, error) {
	all := []record.Point{}
	err := l.scan(p, func(point record.Point) {
		point.BlockedBy = maps.Clone(point.BlockedBy)
		all = append(all, point)
	})
	return all, err
}

// scan visits those points, and uses each one's BlockedBy again for the next.
func (l *line) scan(p record.Period, visit func(record.Point)) error {
	return l.walk(p, func(start int64, c *cell) { visit(c.point(start)) })
}

// walk visits the cell of each step of p that had traffic, oldest first. A cell holds only during its visit.
func (l *line) walk(p record.Period, visit func(start int64, c *cell)) (err error) {
	steps, seconds := stepper{width: p.Step, names: l.names, visit: visit}, slices.Sorted(maps.Keys(l.inbox))
	addInboxBefore := func(end int64) {
		for ; len(seconds) > 0 && seconds[0] < end; seconds = seconds[1:] {
			c := l.inbox[seconds[0]]
			c.closeSecond()
			steps.at(seconds[0]).add(c)
		}
	}
	slices.SortFunc(l.chunks, func(a, b store.Chunk) int { return cmp.Compare(a.Start, b.Start) })
	var entries []chunkEntry
	for i, chunk := range l.chunks {
		listed := len(entries)
		entries, err = listChunk(entries, chunk, p.From.Unix(), p.To.Unix())
		if err != nil {
			return err
		}
		own := l.owned(chunk, entries[listed:])
		entries = entries[:listed+len(own)]
		if i+1 < len(l.chunks) && l.chunks[i+1].Start == chunk.Start { // the same stretch under another name
			continue
		}
		slices.SortFunc(entries, byTime)
		for _, e := range entries {
			addInboxBefore(e.at)
			if err := steps.at(e.at).addPacked(e.cell); err != nil {
				return err
			}
		}
		entries = entries[:0]
	}
	addInboxBefore(math.MaxInt64)
	steps.flush()
	return nil
}

// A stepper sums cells, which come in order of time, and visits each step once it is whole.
type stepper struct {
	width int64
	names *Names
	visit func(start int64, c *cell)

	open  bool
	start int64
	sum   cell
}

func (s *stepper) at(t int64) *cell {
	if !s.open || t >= s.start+s.width {
		s.flush()
		s.open, s.start = true, floor(t, s.width)
	}
	return &s.sum
}

func (s *stepper) flush() {
	if !s.open {
		return
	}
	c := &s.sum
	if s.width == 1 {
		c.closeSecond()
	}
	reused := c.BlockedBy
	c.BlockedBy = s.names.byCurrentRule(reused, s.start)
	s.visit(s.start, c)
	c.BlockedBy = reused
	c.Reset()
	s.open = false
}

func (c *cell) point(start int64) record.Point {
	point := record.Point{
		Time: time.Unix(start, 0).UTC(), Pass: c.Pass, Block: c.Block, Shadow: c.Shadow, Errors: c.Errors,
		P50: quantileMs(&c.Counts, 0.5), P99: quantileMs(&c.Counts, 0.99), PeakPass: c.peakPass, PeakBlock: c.peakBlock,
		Finished: c.Finished(), Found: c.meanFound(),
	}
	if len(c.BlockedBy) > 0 {
		point.BlockedBy = c.BlockedBy
	}
	return point
}

func quantileMs(c *wire.Counts, q float64) float64 { return math.Round(c.Quantile(q)) / 1000 }
