// Package traffic keeps what instances count: by the second, the minute and the
// hour, each for a set time. A report is acknowledged only once it is committed,
// and all reads come from the database, so every console shows the same picture.
package traffic

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// seriesAtOnce is how many series have their points in memory together, in work that covers all of an app's.
const seriesAtOnce = 2000

// Retention says how long points of each step are kept.
type Retention struct{ Seconds, Minutes, Hours time.Duration } //nolint:staticcheck // they name steps, not units

// A tier holds points of one step, in chunks of span, in partitions of width. All are in seconds.
type tier struct {
	table                   store.ChunkTable
	step, span, width, keep int64
}

// Service ingests and reads traffic. Run must be running for it to ingest.
type Service struct {
	store  *store.Store
	tiers  []tier // finest first
	queue  chan *submission
	names  sync.Map // app ID to *Names: the last read
	places *places
}

// New returns a Service on that store.
func New(s *store.Store, keep Retention) *Service {
	return &Service{store: s, places: newPlaces(), queue: make(chan *submission, maxFlush), tiers: []tier{
		{store.Seconds, 1, minute, 6 * hour, int64(keep.Seconds.Seconds())},
		{store.Minutes, minute, hour, 3 * day, int64(keep.Minutes.Seconds())},
		{store.Hours, hour, day, 30 * day, int64(keep.Hours.Seconds())},
	}}
}

// Run ingests, rolls up and expires traffic until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.flushLoop(ctx) })
	wg.Go(func() { s.compactLoop(ctx) })
	wg.Go(func() { s.tidyLoop(ctx) })
	wg.Wait()
}

// maxSeriesKey keeps a key within what PostgreSQL can index.
const maxSeriesKey = 2000

// seriesKey is a series as stored.
func seriesKey(kind record.SeriesKind, name string) string {
	return storable(string(kind)+":"+name, maxSeriesKey)
}

// storable mends and shortens text from an instance: one that PostgreSQL refused
// would hold up the counts of all the others.
func storable(text string, length int) string {
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), length)], "\uFFFD")
}

func parseSeriesKey(key string) record.Series {
	kind, name, _ := strings.Cut(key, ":")
	return record.Series{Kind: record.SeriesKind(kind), Name: name}
}

func floor(t, step int64) int64 { return t / step * step }
