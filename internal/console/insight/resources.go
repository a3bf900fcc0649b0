package insight

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const resourceMemory = 30 * 24 * time.Hour

// Resources returns, by name, what an app's instances have counted lately or, for Java ones, listed.
func (s *Service) Resources(ctx context.Context, actor record.Actor, name string) ([]record.Resource, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	period, err := s.traffic.Period(time.Now().Add(-resourceMemory), time.Now(), int64(time.Hour.Seconds()), traffic.MaxPoints)
	if err != nil {
		return nil, err
	}
	counted, err := s.traffic.Busiest(ctx, app.ID, period, record.ResourceSeries)
	if err != nil {
		return nil, err
	}
	listed, err := s.store.ListedResources(ctx, app.ID)
	if err != nil {
		return nil, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return nil, err
	}
	rates, err := s.traffic.Rates(ctx, []int64{app.ID}, record.ResourceSeries)
	named, resources := rulesByResource(live.Set), []record.Resource{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(counted, listed...)))) {
		if name != wire.OtherResources {
			resources = append(resources, record.Resource{Name: name, Rules: named[name], Rate: rates[app.ID][record.Series{Kind: record.ResourceSeries, Name: name}]})
		}
	}
	return resources, err
}

func rulesByResource(set *rules.Set) map[string]int {
	named := map[string]int{}
	for _, rule := range set.All() {
		if resource := rules.ResourceOf(rule); resource != "" {
			named[resource]++
		}
	}
	return named
}
