package insight

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/denylist"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// TopKeys returns the busiest keys of a limit, which may since have been renamed or deleted.
func (s *Service) TopKeys(ctx context.Context, actor record.Actor, name, rule string, from, to time.Time, limit int) (record.TopKeys, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.TopKeys{}, err
	}
	if rule == "" {
		return record.TopKeys{}, fault.Field("rule", "name a limit that has a key").WithKind(fault.Malformed)
	}
	top, err := s.traffic.TopKeys(ctx, app.ID, []string{rule}, from, to, min(limit, control.MaxPage))
	if err != nil {
		return record.TopKeys{}, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return record.TopKeys{}, err
	}
	names, err := s.traffic.NamesOf(ctx, app)
	if err != nil {
		return record.TopKeys{}, err
	}
	found := top[0]
	found.Rule = names.Now(record.Series{Kind: record.RuleSeries, Name: rule})
	if len(rules.FairKeysOf(live.Set.Find(found.Rule))) > 0 {
		return found, nil
	}
	l, err := control.KeyedLimit(live.Set, found.Rule)
	if err != nil && found.Requests > 0 { // the limit is gone, but not its counts
		return found, nil
	}
	if err != nil {
		return found, err
	}
	found.Blocked, found.MoreBlocked = denylist.Blocks(live.Set, l, found.Keys, min(limit, control.MaxPage))
	found.Standings, err = s.standings(ctx, app, live, l, found.Keys)
	if err != nil {
		return found, err
	}
	return found, s.addBlockEnds(ctx, app, found)
}

// HotKeys returns the busiest keys of some of the live limits: those that refused most, and then the busiest.
// A limit that had no traffic is among them if it has blocked keys.
func (s *Service) HotKeys(ctx context.Context, actor record.Actor, name string, from, to time.Time, limits, keys int) ([]record.TopKeys, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return nil, err
	}
	period, err := s.traffic.Period(from, to, 1, 120) // a ranking needs no fine steps
	if err != nil {
		return nil, err
	}
	busiest, err := s.traffic.Busiest(ctx, app.ID, period, record.RuleSeries)
	if err != nil {
		return nil, err
	}
	keyed := make(map[string]bool, len(live.Set.Limits))
	for _, rule := range live.Set.All() {
		keyed[rule.Head().Name] = rules.CountsKeys(rule)
	}
	busiest = slices.DeleteFunc(busiest, func(rule string) bool { return !keyed[rule] })
	for _, l := range live.Set.Limits {
		if len(busiest) < limits && len(denylist.Covering(live.Set, l, l.Key)) > 0 && !slices.Contains(busiest, l.Name) {
			busiest = append(busiest, l.Name)
		}
	}
	// By name, so that each keeps its place on the page.
	top, err := s.traffic.TopKeys(ctx, app.ID, slices.Sorted(slices.Values(busiest[:min(len(busiest), limits)])), from, to, keys)
	if err != nil {
		return nil, err
	}
	for i, t := range top {
		if l, isLimit := live.Set.Find(t.Rule).(*rules.Limit); isLimit && len(l.Key) > 0 {
			top[i].Blocked, top[i].MoreBlocked = denylist.Blocks(live.Set, l, t.Keys, keys)
			top[i].Standings, err = s.standings(ctx, app, live, l, t.Keys)
			if err != nil {
				return nil, err
			}
		}
	}
	top = slices.DeleteFunc(top, func(t record.TopKeys) bool { return t.Requests == 0 && len(t.Blocked) == 0 })
	return top, s.addBlockEnds(ctx, app, top...)
}
