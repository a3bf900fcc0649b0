package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/tuning"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// historyPoints allows a day by the second, or two months by the minute.
	historyPoints = 90_000
	// advisedResources is how many of the busiest resources get advice when none is named.
	advisedResources = 6
	advisedStretches = 24
)

// Forecast says what the rules that an edit changes would have refused in a period.
func (s *Service) Forecast(ctx context.Context, actor record.Actor, e control.Edit, from, to time.Time) (record.Forecast, error) {
	p, err := s.control.Propose(ctx, actor, e)
	if err != nil {
		return record.Forecast{}, err
	}
	history, err := s.history(ctx, p.App, from, to)
	if err != nil {
		return record.Forecast{}, err
	}
	forecast, err := tuning.Forecast(tuning.Edit{Before: p.Before, After: p.After, Renames: p.Renames, Changes: p.Changes}, history)
	if err != nil {
		return forecast, err
	}
	forecast.Canary, _, err = s.control.CanaryChanges(ctx, actor, p.App.Name)
	return forecast, err
}

// PlanForecast is Forecast for what a plan would do to one of its apps.
func (s *Service) PlanForecast(ctx context.Context, actor record.Actor, id int64, app string, from, to time.Time) (record.Forecast, error) {
	e, err := s.control.PlannedEdit(ctx, actor, id, app)
	if err != nil {
		return record.Forecast{}, err
	}
	return s.Forecast(ctx, actor, e, from, to)
}

// Advice looks for the bend of one resource or, for "", of each of the busiest.
func (s *Service) Advice(ctx context.Context, actor record.Actor, name, resource string, from, to time.Time) ([]record.Advice, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return nil, err
	}
	history, err := s.history(ctx, app, from, to)
	if err != nil {
		return nil, err
	}
	resources := []string{resource}
	if resource == "" {
		if resources, err = s.traffic.Busiest(ctx, app.ID, history.Period, record.ResourceSeries); err != nil {
			return nil, err
		}
	}
	all := make([]record.Advice, min(len(resources), advisedResources))
	var reading errgroup.Group
	reading.SetLimit(3) // each holds one of the database's connections
	for i := range all {
		reading.Go(func() (err error) {
			all[i], err = tuning.Advise(resources[i], live.Set, history)
			return err
		})
	}
	err = reading.Wait()
	// Those with something to propose come first.
	slices.SortStableFunc(all, func(a, b record.Advice) int { return cmp.Compare(min(b.Bend, 1), min(a.Bend, 1)) })
	return all, err
}

// history reads a period in the finest steps that are still kept.
func (s *Service) history(ctx context.Context, app record.App, from, to time.Time) (tuning.History, error) {
	period, err := s.traffic.Period(from, to, 1, historyPoints)
	if err != nil {
		return tuning.History{}, err
	}
	// "The last day" starts just before the oldest second that is kept, and is worth more without that edge.
	if trimmed, err := s.traffic.Period(from.Add(time.Minute), to, 1, historyPoints); err == nil && trimmed.Step < period.Step {
		period = trimmed
	}
	instances, err := s.store.Instances(ctx, app.ID)
	return tuning.History{
		Period: period, Instances: enforcing(instances)[app.Name],
		Java: slices.ContainsFunc(instances, func(i record.Instance) bool { return i.Kind == record.SentinelKind }),
		Scan: func(series record.Series, visit func(record.Point)) error {
			return s.traffic.Scan(ctx, app.ID, period, series, visit)
		},
		Sample: func(series record.Series) ([]record.Point, bool, error) {
			return s.traffic.Sample(ctx, app.ID, period, series, advisedStretches)
		},
		Tiers: func(keys []string) (map[string]string, error) { return s.tiersOf(ctx, app, keys) },
		Keys:  func(rule string) ([]record.KeyStretch, error) { return s.traffic.KeyHistory(ctx, app.ID, rule, period) },
	}, err
}

// enforcing counts, by app, the live instances that each hand out an instance limit.
func enforcing(instances []record.Instance) map[string]int {
	counts := map[string]int{}
	for _, i := range instances {
		if i.Presence == record.Live && i.Kind != wire.TokenServerKind {
			counts[i.App]++
		}
	}
	return counts
}
