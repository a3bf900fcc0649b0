package traffic

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// MaxPoints is the most steps in a period: over a year of hours.
const MaxPoints = 10_000

var errBackwards = fault.Field("from", "the start of the period must be before its end")

// Period widens from and to to whole steps. It takes the finest step, no finer than
// minStep, that is still kept for from and gives at most maxPoints.
func (s *Service) Period(from, to time.Time, minStep, maxPoints int64) (record.Period, error) {
	if !from.Before(to) {
		return record.Period{}, errBackwards
	}
	now, t := time.Now().Unix(), s.tiers[len(s.tiers)-1]
	// Nothing is stored outside these bounds, so "since ever" is a fair question.
	end := min(to.Add(time.Second-1).Unix(), now+hour)
	start := min(max(from.Unix(), now-t.keep-t.width, end-MaxPoints*t.step), end)
	for _, finer := range s.tiers {
		if finer.step >= minStep && (end-start)/finer.step <= maxPoints && start >= now-finer.keep {
			t = finer
			break
		}
	}
	return InSteps(time.Unix(start, 0), time.Unix(end, 0), t.step), nil
}

// InSteps widens from and to to whole steps: seconds, or any number of minutes or hours.
func InSteps(from, to time.Time, step int64) record.Period {
	return record.Period{From: time.Unix(floor(from.Unix(), step), 0).UTC(), To: time.Unix(floor(to.Unix()+step-1, step), 0).UTC(), Step: step}
}

// tierOf is the coarsest tier whose steps fit into p's.
func (s *Service) tierOf(p record.Period) (t tier, from, to int64) {
	for _, coarser := range s.tiers {
		if p.Step%coarser.step == 0 {
			t = coarser
		}
	}
	return t, p.From.Unix(), p.To.Unix()
}

// Read returns the points of each series in p.
func (s *Service) Read(ctx context.Context, appID int64, p record.Period, series []record.Series) ([][]record.Point, error) {
	lines, err := s.fetch(ctx, appID, p, series, s.chunkStarts(p))
	all := make([][]record.Point, len(series))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = lines[i].points(p)
	}
	return all, err
}

// Scan is Read of one series, a point at a time. Each point's BlockedBy holds only during its visit.
func (s *Service) Scan(ctx context.Context, appID int64, p record.Period, series record.Series, visit func(record.Point)) error {
	lines, err := s.fetch(ctx, appID, p, []record.Series{series}, s.chunkStarts(p))
	if err != nil {
		return err
	}
	return lines[0].scan(p, visit)
}

func (s *Service) chunkStarts(p record.Period) (starts []int64) {
	t, from, to := s.tierOf(p)
	for start := floor(from, t.span); start < to; start += t.span {
		starts = append(starts, start)
	}
	return starts
}

// fetch returns a line for each series, of the inbox and of the chunks with those starts.
// It has what was counted under the series's earlier names too.
func (s *Service) fetch(ctx context.Context, appID int64, p record.Period, series []record.Series, starts []int64) ([]*line, error) {
	names, err := s.Names(ctx, appID)
	if err != nil {
		return nil, err
	}
	t, from, to := s.tierOf(p)
	lines, byKey := make([]*line, len(series)), make(map[string][]*line, len(series))
	distinct := make(map[record.Series]*line, len(series))
	for i, asked := range series {
		current := names.current(asked)
		if distinct[current] == nil {
			distinct[current] = &line{series: current, names: names, inbox: cells[int64]{}}
			for _, name := range names.sources(current) {
				key := seriesKey(current.Kind, name)
				byKey[key] = append(byKey[key], distinct[current])
			}
		}
		lines[i] = distinct[current]
	}
	return lines, s.store.ReadTraffic(ctx, func(tx store.Traffic) error {
		chunks, err := tx.Chunks(ctx, t.table, appID, slices.Collect(maps.Keys(byKey)), starts)
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			for _, l := range byKey[chunk.Series] {
				l.chunks = append(l.chunks, chunk)
			}
		}
		return scanInbox(ctx, tx, []int64{appID}, from, to, func(row store.InboxRow, key []byte) *cell {
			for _, l := range byKey[string(key)] {
				if l.owns(string(key), row.Second) {
					return l.inbox.at(row.Second)
				}
			}
			return nil
		})
	})
}

// Busiest returns the names of the series of a kind that had traffic in or just
// around p: those that refused anything first, and then by traffic.
func (s *Service) Busiest(ctx context.Context, appID int64, p record.Period, kind record.SeriesKind) ([]string, error) {
	t, from, to := s.tierOf(p)
	if (to-from)/t.span > 100 { // a ranking needs no fine edges, and coarser chunks are far fewer
		t, _, _ = s.tierOf(InSteps(p.From, p.To, t.span))
	}
	names, err := s.Names(ctx, appID)
	if err != nil {
		return nil, err
	}
	prefix := []byte(seriesKey(kind, ""))
	sums := cells[string]{}
	err = s.store.ReadTraffic(ctx, func(tx store.Traffic) error {
		chunks, err := tx.Sums(ctx, t.table, appID, string(prefix), floor(from, t.span), to)
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			sums.at(names.Now(parseSeriesKey(chunk.Series))).Add(wire.Counts{Pass: chunk.Pass, Block: chunk.Block})
		}
		return scanInbox(ctx, tx, []int64{appID}, from, to, func(_ store.InboxRow, key []byte) *cell {
			if name, wanted := bytes.CutPrefix(key, prefix); wanted {
				return sums.at(names.Now(record.Series{Kind: kind, Name: string(name)}))
			}
			return nil
		})
	})
	if kind == record.RuleSeries { // an idle adaptive limit still reports what it has found
		maps.DeleteFunc(sums, func(_ string, c *cell) bool { return c.Pass+c.Block+c.Shadow == 0 })
	}
	return slices.SortedFunc(maps.Keys(sums), func(a, b string) int {
		return cmp.Or(cmp.Compare(sums[b].Block, sums[a].Block), cmp.Compare(sums[b].Pass, sums[a].Pass), cmp.Compare(a, b))
	}), err
}

// rateSeconds is how many seconds a rate averages.
const rateSeconds = 5

func (c *cell) rate() record.Rate {
	return record.Rate{Pass: float64(c.Pass) / rateSeconds, Block: float64(c.Block) / rateSeconds}
}

// Rates returns, by app ID, the traffic right now of each series of those kinds.
func (s *Service) Rates(ctx context.Context, appIDs []int64, kinds ...record.SeriesKind) (map[int64]map[record.Series]record.Rate, error) {
	to := time.Now().Unix() - 1 // the last second may still be arriving
	prefixes := make([][]byte, len(kinds))
	for i, kind := range kinds {
		prefixes[i] = []byte(seriesKey(kind, ""))
	}
	sums := map[int64]cells[string]{}
	err := s.store.ReadTraffic(ctx, func(tx store.Traffic) error {
		polled, err := tx.PolledApps(ctx)
		if err != nil {
			return err
		}
		lag := int64(record.JavaLag.Seconds())
		return scanInbox(ctx, tx, appIDs, to-rateSeconds-lag, to, func(row store.InboxRow, key []byte) *cell {
			if polled[row.AppID] {
				row.Second += lag
			}
			if row.Second >= to-rateSeconds && row.Second < to && slices.ContainsFunc(prefixes, func(prefix []byte) bool { return bytes.HasPrefix(key, prefix) }) {
				return cellOf(within(sums, row.AppID), key)
			}
			return nil
		})
	})
	rates := make(map[int64]map[record.Series]record.Rate, len(sums))
	for app, series := range sums {
		rates[app] = make(map[record.Series]record.Rate, len(series))
		for key, c := range series {
			rates[app][parseSeriesKey(key)] = c.rate()
		}
	}
	return rates, err
}

func scanInbox(ctx context.Context, tx store.Traffic, appIDs []int64, from, to int64, into func(store.InboxRow, []byte) *cell) error {
	return tx.Inbox(ctx, appIDs, from, to, func(row store.InboxRow) error {
		return readInbox(row.Data, func(key []byte) *cell { return into(row, key) })
	})
}
