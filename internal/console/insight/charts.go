package insight

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/tuning"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	chartsPerPage = 12
	// A chart is some hundreds of pixels wide; this allows 15 minutes by the second.
	chartPoints = 1500
	// A page of many charts draws each smaller.
	smallChartPoints = 400
	chartReleases    = 100
	week             = 7 * 24 * time.Hour
)

// Traffic returns one series, in the finest steps from minStep up that the period allows.
func (s *Service) Traffic(
	ctx context.Context, actor record.Actor, name string, series record.Series, from, to time.Time, minStep int64,
) (record.Traffic, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.Traffic{}, err
	}
	period, err := s.traffic.Period(from, to, minStep, traffic.MaxPoints)
	if err != nil {
		return record.Traffic{}, err
	}
	points, err := s.traffic.Read(ctx, app.ID, period, []record.Series{series})
	if err != nil {
		return record.Traffic{}, err
	}
	return record.Traffic{Period: period, Totals: record.TotalsOf(points[0]), Points: points[0]}, nil
}

// Rates returns the traffic right now of each of an app's resources and rules.
func (s *Service) Rates(ctx context.Context, actor record.Actor, name string) (map[record.Series]record.Rate, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	rates, err := s.traffic.Rates(ctx, []int64{app.ID}, record.ResourceSeries, record.RuleSeries)
	return rates[app.ID], err
}

// Charts returns a page of charts.
func (s *Service) Charts(ctx context.Context, actor record.Actor, name string, q record.ChartQuery) (record.Charts, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.Charts{}, err
	}
	period, err := s.traffic.Period(q.From, q.To, 1, chartPoints)
	if err == nil && q.Compare { // in the steps that last week still has
		var then record.Period
		if then, err = s.traffic.Period(q.From.Add(-week), q.To.Add(-week), 1, chartPoints); err == nil {
			period, err = s.traffic.Period(q.From, q.To, then.Step, chartPoints)
		}
	}
	if err != nil {
		return record.Charts{}, err
	}
	if q.Name == "" {
		period = thinned(period)
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return record.Charts{}, err
	}
	series, pages, err := s.chooseSeries(ctx, app, live.Set, period, q)
	if err != nil {
		return record.Charts{}, err
	}
	charts, err := s.readCharts(ctx, app, period, series)
	if err != nil {
		return charts, err
	}
	charts.Pages = pages
	if q.Compare {
		then := record.Period{From: period.From.Add(-week), To: period.To.Add(-week), Step: period.Step}
		points, err := s.traffic.Read(ctx, app.ID, then, series)
		if err != nil {
			return charts, err
		}
		for i := range charts.Lines {
			charts.Lines[i].LastWeek = points[i]
		}
	}
	instances, err := s.store.Instances(ctx, app.ID)
	running := slices.DeleteFunc(instances, func(i record.Instance) bool { return i.Presence != record.Live })
	for i := range charts.Lines {
		charts.Lines[i].Threshold = threshold(live.Set, charts.Lines[i].Series, len(running))
	}
	return charts, err
}

// thinned takes several minutes or hours to a step. Each length divides a week, for the comparison.
func thinned(p record.Period) record.Period {
	for _, step := range map[int64][]int64{60: {300}, 3600: {2 * 3600, 6 * 3600, 24 * 3600}}[p.Step] {
		if (p.To.Unix()-p.From.Unix())/p.Step > smallChartPoints {
			p = traffic.InSteps(p.From, p.To, step)
		}
	}
	return p
}

// ChartUpdate returns the points from since until to of the lines that shown has.
func (s *Service) ChartUpdate(ctx context.Context, actor record.Actor, name string, shown record.Charts, since, to time.Time) (record.Charts, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.Charts{}, err
	}
	series := make([]record.Series, len(shown.Lines))
	for i, line := range shown.Lines {
		series[i] = line.Series
	}
	return s.readCharts(ctx, app, traffic.InSteps(since, to, shown.Step), series)
}

func (s *Service) readCharts(ctx context.Context, app record.App, period record.Period, series []record.Series) (record.Charts, error) {
	points, err := s.traffic.Read(ctx, app.ID, period, append(slices.Clip(series), record.Series{Kind: record.DegradedSeries}))
	if err != nil {
		return record.Charts{}, err
	}
	charts := record.Charts{Period: period, Degraded: points[len(series)]}
	for i, one := range series {
		charts.Lines = append(charts.Lines, record.Line{Series: one, Points: points[i]})
	}
	// A release shows at once, though the second that it falls in is still being counted.
	charts.Releases, err = s.store.ReleasesBetween(ctx, app.ID, period.From, period.To.Add(2*time.Second), chartReleases)
	return charts, err
}

// chooseSeries ranks what had traffic ahead of what the rules only name. Within a
// page the order is by name, so that charts keep their places.
func (s *Service) chooseSeries(ctx context.Context, app record.App, live *rules.Set, period record.Period, q record.ChartQuery) ([]record.Series, int, error) {
	if q.Name != "" {
		current, err := s.traffic.NamesOf(ctx, app)
		if err != nil {
			return nil, 0, err
		}
		name := current.Now(record.Series{Kind: q.Kind, Name: q.Name})
		return []record.Series{{Kind: q.Kind, Name: name}}, 1, nil
	}
	names, err := s.traffic.Busiest(ctx, app.ID, period, q.Kind)
	if err != nil {
		return nil, 0, err
	}
	for _, rule := range live.All() {
		if record.SeriesOf(rule).Kind == q.Kind {
			names = append(names, rule.Head().Name)
		}
	}
	seen, search := make(map[string]bool, len(names)), strings.ToLower(q.Search)
	names = slices.DeleteFunc(names, func(name string) bool {
		drop := seen[name] || !strings.Contains(strings.ToLower(name), search)
		seen[name] = true
		return drop
	})
	pages := max((len(names)+chartsPerPage-1)/chartsPerPage, 1)
	page := names[min(q.Page, pages-1)*chartsPerPage:]
	series := []record.Series{{Kind: record.TotalSeries}}
	for _, name := range slices.Sorted(slices.Values(page[:min(len(page), chartsPerPage)])) {
		series = append(series, record.Series{Kind: q.Kind, Name: name})
	}
	return series, pages, nil
}

// threshold is the tightest rate that covers all of a series's traffic, if one does.
func threshold(live *rules.Set, series record.Series, instances int) (tightest *float64) {
	for _, l := range live.Limits {
		covers := series == record.SeriesOf(l) || series == tuning.SeriesOfResource(l.Resource) && !l.Selective() && rules.ModeOf(l) == rules.Enforce
		if !covers {
			continue
		}
		if rate, ok := l.FleetRate(instances); ok && (tightest == nil || rate < *tightest) {
			tightest = &rate
		}
	}
	return tightest
}
