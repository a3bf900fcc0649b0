package traffic

import (
	"bytes"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// arrivals are what one flush has of one app and second.
type arrivals struct {
	reports  []instanceReport
	degraded int64 // instances
	refusals []store.RefusalRow
	unlisted int64 // refusals
}

type instanceReport struct {
	instance string
	*wire.Report
}

type appSecond struct{ app, second int64 }

// inboxRows adds up the reports of each app and second.
func inboxRows(seconds map[appSecond]*arrivals, isApart func(appID int64, resource []byte) bool) []store.InboxRow {
	var (
		rows    []store.InboxRow
		sums    = rowSums{series: cells[string]{}, isApart: isApart}
		keys    wire.KeySum
		encoded []byte
	)
	for key, a := range seconds {
		sums.addUp(key.app, a)
		if len(sums.series) == 0 {
			continue
		}
		encoded = appendInbox(encoded[:0], sums.series)
		rows = append(rows, store.InboxRow{
			AppID: key.app, Second: key.second, Data: bytes.Clone(encoded), Summary: encodeSummary(sums.series),
			Keys: keyRowsOf(key, a.reports, &keys), Refusals: a.refusals,
		})
	}
	return rows
}

// sortArrivals takes the reports after those in acked, and as many refusals as there is room for.
func sortArrivals(waiting []*submission, acked map[store.Boot]uint64, now int64, room int) map[appSecond]*arrivals {
	seconds := map[appSecond]*arrivals{}
	at := func(app, second int64) *arrivals {
		key := appSecond{app, second}
		if seconds[key] == nil {
			seconds[key] = new(arrivals)
		}
		return seconds[key]
	}
	counted := make(map[store.Boot]uint64, len(acked))
	for _, sub := range waiting {
		before, known := acked[sub.Boot]
		if !known {
			continue
		}
		for i := range sub.Reports {
			report := &sub.Reports[i]
			if report.N <= max(before, counted[sub.Boot]) {
				continue
			}
			counted[sub.Boot] = report.N
			second := min(max(report.Second-sub.ClockSkew, now-day), now)
			a := at(sub.AppID, second)
			a.reports = append(a.reports, instanceReport{sub.Instance, report})
			room -= a.addRefusals(&sub.Batch, report, second, room)
		}
		if sub.Degraded {
			at(sub.AppID, now-1).degraded++
		}
	}
	return seconds
}

// rowSums are the series of one inbox row. A flush may have thousands of rows, so each takes over the cells of the last.
type rowSums struct {
	series cells[string]
	spare  []*cell
	key    []byte

	app     int64
	isApart func(appID int64, resource []byte) bool
}

// addUp replaces the series with those of a.
func (s *rowSums) addUp(app int64, a *arrivals) {
	s.app = app
	for _, c := range s.series {
		c.Reset()
		s.spare = append(s.spare, c)
	}
	clear(s.series)
	for _, r := range a.reports {
		s.addReport(r.instance, r.Report)
	}
	if a.unlisted > 0 {
		s.of(record.UnlistedSeries, nil).Block += a.unlisted
	}
	if a.degraded > 0 {
		s.of(record.DegradedSeries, nil).Pass += a.degraded
	}
}

// find returns the cell of a series, if the row has it under that very name. It leaves the key in s.key.
func (s *rowSums) find(kind record.SeriesKind, name []byte) *cell {
	s.key = append(append(append(s.key[:0], kind...), ':'), name...)
	return s.series[string(s.key)]
}

// of returns the cell of a series.
func (s *rowSums) of(kind record.SeriesKind, name []byte) *cell {
	// An app's instances report the same names, so most are there already, and need no mending.
	if c := s.find(kind, name); c != nil {
		return c
	}
	key := storable(string(s.key), maxSeriesKey)
	if last := len(s.spare) - 1; last >= 0 && s.series[key] == nil {
		s.series[key], s.spare = s.spare[last], s.spare[:last]
	}
	return s.series.at(key)
}

var otherResources = []byte(wire.OtherResources)

// charted returns the name that a resource is counted under, and its cell.
func (s *rowSums) charted(name []byte) ([]byte, *cell) {
	if c := s.find(record.ResourceSeries, name); c != nil {
		return name, c
	}
	if !s.isApart(s.app, name) {
		name = otherResources
	}
	return name, s.of(record.ResourceSeries, name)
}

func (s *rowSums) addReport(instance string, r *wire.Report) {
	if r.Total.Pass+r.Total.Block+r.Total.Finished() > 0 {
		s.of(record.TotalSeries, nil).Add(r.Total)
		s.of(record.InstanceSeries, []byte(instance)).Add(r.Total)
	}
	addToCanary := s.canaryOf(r)
	addToCanary(nil, &r.Total)
	r.EachResource(func(reported []byte, counts *wire.Counts) {
		name, c := s.charted(reported)
		c.Add(*counts)
		addToCanary(name, counts)
		if counts.Block > 0 && len(counts.BlockedBy) == 0 {
			s.of(unruledSeries, name).Block += counts.Block
		}
		if counts.Errors > 0 {
			served := max(counts.Finished()-counts.Errors, 0)
			s.of(unservedSeries, name).Add(wire.Counts{Pass: served, Block: counts.Errors})
		}
	})
	r.EachRule(func(name []byte, counts *wire.Counts) { s.of(record.RuleSeries, name).Add(*counts) })
	for name, limit := range r.Found {
		s.of(record.RuleSeries, []byte(name)).addFound(limit)
	}
}
