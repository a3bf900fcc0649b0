package traffic

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// Instances report together, just after each second; a short gap between
	// flushes lets one transaction serve many.
	flushGap     = 50 * time.Millisecond
	flushTimeout = 8 * time.Second
	// maxFlush lets one flush serve a whole large fleet: the more it has of an app, the fewer rows it writes.
	maxFlush = 16384
	// A flush of more than largeFlush is stored in parts at once, so that the console adds up one while PostgreSQL writes another.
	largeFlush = 1000
	flushParts = 4
)

var errUnknownBoot = errors.New("the database does not know this instance; it must say hello again")

// Batch is one message's worth of an instance's counts, or none.
type Batch struct {
	store.Boot
	Instance  string
	Reports   []wire.Report
	ClockSkew int64 // seconds by which the instance's clock is ahead
	Degraded  bool
	Stopped   bool
}

type submission struct {
	Batch
	receipt store.Receipt
	done    chan error
}

// Submit stores b and returns once that is committed. After an error, send the
// same reports again before any later ones.
func (s *Service) Submit(ctx context.Context, b Batch) (store.Receipt, error) {
	sub := &submission{Batch: b, done: make(chan error, 1)}
	select {
	case s.queue <- sub:
	case <-ctx.Done():
		return store.Receipt{}, ctx.Err()
	}
	select {
	case err := <-sub.done:
		return sub.receipt, err
	case <-ctx.Done():
		return store.Receipt{}, ctx.Err()
	}
}

func (s *Service) flushLoop(ctx context.Context) {
	for {
		select {
		case first := <-s.queue:
			waiting := []*submission{first}
			for range len(s.queue) {
				waiting = append(waiting, <-s.queue)
			}
			s.flushInParts(ctx, waiting)
			time.Sleep(flushGap)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) flushInParts(ctx context.Context, waiting []*submission) {
	parts := min(len(waiting)/largeFlush+1, flushParts)
	slices.SortStableFunc(waiting, func(a, b *submission) int { return cmp.Compare(a.AppID, b.AppID) })
	var flushing sync.WaitGroup
	for part := range slices.Chunk(waiting, (len(waiting)+parts-1)/parts) {
		flushing.Go(func() { s.flush(ctx, part, flushRefusals/parts) })
	}
	flushing.Wait()
}

// flush stores what is waiting in one transaction, with up to so many refusals.
func (s *Service) flush(ctx context.Context, waiting []*submission, refusals int) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	receipts, err := s.store.Ingest(ctx, heartbeats(waiting), func(tx store.Traffic, acked map[store.Boot]uint64) ([]store.InboxRow, error) {
		now := time.Now().Unix()
		charts := charting{places: s.places, tx: tx, now: now, ruled: map[int64]store.RuledResources{}}
		rows := inboxRows(sortArrivals(waiting, acked, now, refusals), func(appID int64, resource []byte) bool {
			return charts.isApart(ctx, appID, resource)
		})
		return rows, charts.err
	})
	for _, sub := range waiting {
		receipt, known := receipts[sub.Boot]
		sub.receipt = receipt
		if err == nil && !known {
			sub.done <- errUnknownBoot
		} else {
			sub.done <- err
		}
	}
}

// heartbeats gives one for each boot: after a reconnect, two links may submit for the same.
func heartbeats(waiting []*submission) []store.Heartbeat {
	beats := make([]store.Heartbeat, 0, len(waiting))
	index := make(map[store.Boot]int, len(waiting))
	for _, sub := range waiting {
		i, seen := index[sub.Boot]
		if !seen {
			i, index[sub.Boot] = len(beats), len(beats)
			beats = append(beats, store.Heartbeat{Boot: sub.Boot})
		}
		beat := &beats[i]
		beat.ClockSkew, beat.Stopped = sub.ClockSkew, beat.Stopped || sub.Stopped
		for _, report := range sub.Reports {
			beat.LastReport = max(beat.LastReport, report.N)
		}
	}
	return beats
}
