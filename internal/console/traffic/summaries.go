package traffic

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// unruledSeries has a resource's refusals that name no rule, as Sentinel's do not.
	unruledSeries record.SeriesKind = "unruled"
	// unservedSeries has a block for each call to a resource that failed, and a pass for each other call in the same report.
	unservedSeries record.SeriesKind = "unserved"
)

var (
	totalKey       = seriesKey(record.TotalSeries, "")
	rulePrefix     = seriesKey(record.RuleSeries, "")
	unruledPrefix  = seriesKey(unruledSeries, "")
	unservedPrefix = seriesKey(unservedSeries, "")
	// summedPrefixes are of the series that a summary has beside the total, if they blocked anything.
	summedPrefixes = []string{rulePrefix, unruledPrefix, unservedPrefix}
)

// Summary is the traffic of an app, or of one series, over a period.
type Summary struct {
	Pass, Block   int64 // of an app, only its inbound requests
	Calls, Errors int64 // that ended, and that failed
	P99           float64
	ByRule        map[string]int64
	ByResource    map[string]int64 // the refusals that name no rule
	Failures      map[string]int64 // of an app, by resource
}

func summaryOf(c *wire.Counts) Summary {
	return Summary{
		Pass: c.Pass, Block: c.Block, Calls: max(c.Finished(), c.Errors), Errors: c.Errors, P99: quantileMs(c, 0.99), ByRule: c.BlockedBy,
	}
}

// ErrorRatio is the share of calls that failed.
func (s Summary) ErrorRatio() float64 { return float64(s.Errors) / float64(max(s.Calls, 1)) }

// Refused includes the calls that a service guards in its code. A refusal may be told
// in all three ways, so their largest is taken.
func (s Summary) Refused() int64 { return max(s.Block, sumOf(s.ByRule), sumOf(s.ByResource)) }

func sumOf(counts map[string]int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// encodeSummary is appendInbox for no more than Summaries reads.
func encodeSummary(series cells[string]) (data []byte) {
	for key, c := range series {
		kept := cell{Counts: wire.Counts{Pass: c.Pass, Block: c.Block}}
		if key == totalKey {
			kept.Errors, kept.Latency = c.Errors, c.Latency
		}
		summed := slices.ContainsFunc(summedPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if key == totalKey || c.Block > 0 && summed {
			data = appendCell(wire.PackBytes(data, key), &kept)
		}
	}
	return data
}

// recent is the period of that length that ends at the last second to have fully arrived.
func recent(now time.Time, length time.Duration, polled bool) (from, to int64) {
	if polled {
		now = now.Add(-record.JavaLag)
	}
	return now.Add(-length).Unix() - 1, now.Unix() - 1
}

// Summaries sums up the window before now for each of those apps that had traffic.
// Calls, Errors and P99 cost more to read, and hold only if outcomes is set.
func (s *Service) Summaries(ctx context.Context, apps []record.App, now time.Time, window time.Duration, outcomes bool) (
	map[int64]Summary, error,
) {
	sums, err := s.sumUp(ctx, apps, now, window, summing{prefixes: summedPrefixes, outcomes: outcomes})
	if err != nil {
		return nil, err
	}
	summaries := make(map[int64]Summary, len(sums))
	for _, app := range apps {
		series := sums[app.ID]
		if series == nil {
			continue
		}
		names, err := s.NamesOf(ctx, app)
		if err != nil {
			return nil, err
		}
		summary := summaryOf(&series.at(totalKey).Counts)
		summary.ByRule = names.byCurrentRule(blockedIn(series, rulePrefix), now.Unix())
		summary.ByResource, summary.Failures = blockedIn(series, unruledPrefix), blockedIn(series, unservedPrefix)
		summaries[app.ID] = summary
	}
	return summaries, nil
}

// TotalRates returns, by app ID, the traffic right now of those apps that have any.
func (s *Service) TotalRates(ctx context.Context, apps []record.App) (map[int64]record.Rate, error) {
	sums, err := s.sumUp(ctx, apps, time.Now(), rateSeconds*time.Second, summing{prefixes: []string{totalKey}})
	rates := make(map[int64]record.Rate, len(sums))
	for app, series := range sums {
		rates[app] = series.at(totalKey).rate()
	}
	return rates, err
}

// summing says what is wanted of apps' summaries: the total, and the series with those prefixes.
type summing struct {
	prefixes []string
	outcomes bool
}

func (w summing) takes(key []byte) bool {
	begins := func(prefix string) bool { return len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix }
	return string(key) == totalKey || slices.ContainsFunc(w.prefixes, begins)
}

func (s *Service) sumUp(ctx context.Context, apps []record.App, now time.Time, window time.Duration, wanted summing) (
	map[int64]cells[string], error,
) {
	sums := map[int64]cells[string]{}
	err := s.store.ReadTraffic(ctx, func(tx store.Traffic) error {
		polled, err := tx.PolledApps(ctx)
		if err != nil {
			return err
		}
		groups := map[bool][]int64{}
		for _, app := range apps {
			groups[polled[app.ID]] = append(groups[polled[app.ID]], app.ID)
		}
		for late, ids := range groups {
			from, to := recent(now, window, late)
			if err := addSummaries(ctx, tx, ids, from, to, wanted, sums); err != nil {
				return err
			}
		}
		return nil
	})
	return sums, err
}

func addSummaries(
	ctx context.Context, tx store.Traffic, appIDs []int64, from, to int64, wanted summing, sums map[int64]cells[string],
) error {
	if err := tx.SummaryChunks(ctx, appIDs, totalKey, wanted.prefixes, from, to, wanted.outcomes, func(chunk store.AppChunk) error {
		sum := within(sums, chunk.AppID).at(chunk.Series)
		if chunk.Data == nil {
			sum.Add(wire.Counts{Pass: chunk.Pass, Block: chunk.Block})
			return nil
		}
		return readChunk(chunk.Chunk, from, to, func(int64) *cell { return sum })
	}); err != nil {
		return err
	}
	return tx.InboxSummaries(ctx, appIDs, from, to, func(row store.InboxRow) error {
		series := within(sums, row.AppID)
		return readInbox(row.Data, func(key []byte) *cell {
			if !wanted.takes(key) {
				return nil
			}
			return cellOf(series, key)
		})
	})
}

func blockedIn(series cells[string], prefix string) map[string]int64 {
	counts := map[string]int64{}
	for key, c := range series {
		if name, ok := strings.CutPrefix(key, prefix); ok && c.Block > 0 {
			counts[name] = c.Block
		}
	}
	return counts
}

// SeriesSummaries is Summaries for some series of one app. It gives each under its current name.
func (s *Service) SeriesSummaries(ctx context.Context, appID int64, series []record.Series, now time.Time, window time.Duration) (
	map[record.Series]Summary, error,
) {
	var polled map[int64]bool
	if err := s.store.ReadTraffic(ctx, func(tx store.Traffic) (err error) { polled, err = tx.PolledApps(ctx); return err }); err != nil {
		return nil, err
	}
	from, to := recent(now, window, polled[appID])
	period := record.Period{From: time.Unix(from, 0), To: time.Unix(to, 0), Step: 1}
	lines, err := s.fetch(ctx, appID, period, series, s.chunkStarts(period))
	if err != nil {
		return nil, err
	}
	summaries := make(map[record.Series]Summary, len(lines))
	for _, l := range lines {
		sum, err := l.sum(period)
		if err != nil {
			return nil, err
		}
		summaries[l.series] = summaryOf(&sum)
	}
	return summaries, nil
}
