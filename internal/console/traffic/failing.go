package traffic

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// A resource is failing when this share of its calls in the window have failed, and at
// least this many: one bad call to a quiet resource needs nobody's attention.
const (
	FailingWindow = 30 * time.Second
	failingShare  = 0.05
	leastFailures = 3
)

func (s Summary) failing() bool { return s.Errors >= leastFailures && s.ErrorRatio() >= failingShare }

// Failing lists the resources of those apps whose calls are failing.
func (s *Service) Failing(ctx context.Context, apps []record.App, now time.Time) ([]record.Failing, error) {
	sums, err := s.sumUp(ctx, apps, now, FailingWindow, summing{prefixes: []string{unservedPrefix}})
	if err != nil {
		return nil, err
	}
	all := []record.Failing{}
	for _, app := range apps {
		// Summaries know only the seconds that had a failure, so their share is too high. It still spares most apps a full read.
		var suspects []record.Series
		for _, key := range slices.Sorted(maps.Keys(sums[app.ID])) {
			series, c := parseSeriesKey(key), sums[app.ID][key]
			if series.Kind == unservedSeries && (Summary{Errors: c.Block, Calls: c.Pass + c.Block}).failing() {
				suspects = append(suspects, record.Series{Kind: record.ResourceSeries, Name: series.Name})
			}
		}
		for some := range slices.Chunk(suspects, seriesAtOnce) {
			exact, err := s.SeriesSummaries(ctx, app.ID, some, now, FailingWindow)
			if err != nil {
				return nil, err
			}
			for series, summary := range exact {
				if summary.failing() {
					all = append(all, record.Failing{App: app.Name, Resource: series.Name, Errors: summary.Errors, Calls: summary.Calls})
				}
			}
		}
	}
	return all, nil
}
