package control

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// undoneAt is the IDs of an app's running plans that have nothing to take back in one release.
type undoneAt struct {
	seq   int64
	plans map[int64]bool
}

// markUndone fills in Step.Undone, where the actor may view the app.
func (s *Service) markUndone(ctx context.Context, actor record.Actor, plans ...record.Plan) error {
	if !slices.ContainsFunc(plans, func(p record.Plan) bool { return p.State == record.Running }) {
		return nil
	}
	visible, err := s.VisibleApps(ctx, actor)
	if err != nil {
		return err
	}
	apps := make(map[string]record.App, len(visible))
	for _, app := range visible {
		apps[app.Name] = app
	}
	for _, p := range plans {
		for i, step := range p.Steps {
			app := apps[step.App]
			if p.State != record.Running || app.Version <= step.StartVersion {
				continue
			}
			undone, err := s.undoneIn(ctx, app)
			if err != nil {
				return err
			}
			p.Steps[i].Undone = undone[p.ID]
		}
	}
	return nil
}

// undoneIn works its answer out once for each release, as every page of an app asks for it.
func (s *Service) undoneIn(ctx context.Context, app record.App) (map[int64]bool, error) {
	if cached, ok := s.undone.Load(app.Name); ok && cached.(undoneAt).seq == app.Seq {
		return cached.(undoneAt).plans, nil
	}
	head, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	running, err := s.runningIn(ctx, new(batch), app, head)
	if err != nil {
		return nil, err
	}
	undone := map[int64]bool{}
	// What a later plan has set over comes back at that one's end, so it is covered and not undone.
	covered := map[string]bool{}
	for _, p := range slices.Backward(running) {
		trail := p.Trails[app.Name]
		spots := slices.Collect(maps.Keys(trail.Spots()))
		mayComeBack := slices.ContainsFunc(spots, func(spot rules.Spot) bool { return covered[spot.Rule] })
		if !mayComeBack && !trail.HoldsIn(head.Set) {
			undone[p.ID] = true
			continue
		}
		for _, spot := range spots {
			covered[spot.Rule] = true
		}
	}
	s.undone.Store(app.Name, undoneAt{seq: app.Seq, plans: undone})
	return undone, nil
}
