package traffic

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// Instances report together, just after each second; a short gap between
	// flushes lets one transaction serve many.
	flushGap     = 50 * time.Millisecond
	flushTimeout = 8 * time.Second
	maxFlush     = 4096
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
			s.flush(ctx, waiting)
			time.Sleep(flushGap)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) flush(ctx context.Context, waiting []*submission) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	receipts, err := s.store.Ingest(ctx, heartbeats(waiting), func(acked map[store.Boot]uint64) []store.InboxRow {
		return inboxRows(waiting, acked, time.Now().Unix())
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

// arrivals are what one flush has of one app and second.
type arrivals struct {
	series   cells[string]
	keys     keySums
	refusals []store.RefusalRow
}

// inboxRows adds up the reports after those in acked, by app and second.
func inboxRows(waiting []*submission, acked map[store.Boot]uint64, now int64) []store.InboxRow {
	type appSecond struct{ app, second int64 }
	seconds := map[appSecond]*arrivals{}
	at := func(app, second int64) *arrivals {
		key := appSecond{app, second}
		if seconds[key] == nil {
			seconds[key] = &arrivals{series: cells[string]{}, keys: keySums{}}
		}
		return seconds[key]
	}
	room := flushRefusals
	counted := make(map[store.Boot]uint64, len(acked))
	for _, sub := range waiting {
		before, known := acked[sub.Boot]
		if !known {
			continue
		}
		for _, report := range sub.Reports {
			if report.N <= max(before, counted[sub.Boot]) {
				continue
			}
			counted[sub.Boot] = report.N
			second := min(max(report.Second-sub.ClockSkew, now-day), now)
			a := at(sub.AppID, second)
			addReport(a.series, sub.Instance, report)
			addCanaryReport(a.series, report)
			a.keys.addReport(sub.AppID, second, report)
			room -= a.addRefusals(&sub.Batch, &report, second, room)
		}
		if sub.Degraded {
			at(sub.AppID, now-1).series.at(seriesKey(record.DegradedSeries, "")).Pass++
		}
	}
	rows := make([]store.InboxRow, 0, len(seconds))
	for key, a := range seconds {
		if len(a.series) > 0 {
			rows = append(rows, store.InboxRow{
				AppID: key.app, Second: key.second, Data: encodeInbox(a.series), Summary: encodeSummary(a.series), Keys: a.keys.rows(), Refusals: a.refusals,
			})
		}
	}
	return rows
}

func addReport(series cells[string], instance string, r wire.Report) {
	if r.Total.Pass+r.Total.Block+r.Total.Finished() > 0 {
		series.at(seriesKey(record.TotalSeries, "")).Add(r.Total)
		series.at(seriesKey(record.InstanceSeries, instance)).Add(r.Total)
	}
	for name, counts := range r.Resources {
		series.at(seriesKey(record.ResourceSeries, name)).Add(counts)
		if counts.Block > 0 && len(counts.BlockedBy) == 0 {
			series.at(seriesKey(unruledSeries, name)).Block += counts.Block
		}
		if counts.Errors > 0 {
			served := max(counts.Finished()-counts.Errors, 0)
			series.at(seriesKey(unservedSeries, name)).Add(wire.Counts{Pass: served, Block: counts.Errors})
		}
	}
	for name, counts := range r.Rules {
		series.at(seriesKey(record.RuleSeries, name)).Add(counts)
	}
	for name, limit := range r.Found {
		series.at(seriesKey(record.RuleSeries, name)).addFound(limit)
	}
}
