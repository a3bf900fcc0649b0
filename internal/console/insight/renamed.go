package insight

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
)

// RenamedTo returns the other name that the live release has for a rule which was once called old.
func (s *Service) RenamedTo(ctx context.Context, actor record.Actor, appName, old string) (string, error) {
	app, err := s.control.App(ctx, actor, appName)
	if err != nil {
		return "", err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return "", err
	}
	names, err := s.traffic.NamesOf(ctx, app)
	if err != nil {
		return "", err
	}
	for _, kind := range []record.SeriesKind{record.RuleSeries, record.ResourceSeries} {
		name := names.Now(record.Series{Kind: kind, Name: old})
		if name != old && live.Set.Find(name) != nil {
			return name, nil
		}
	}
	return "", control.NoSuchRule(old)
}
