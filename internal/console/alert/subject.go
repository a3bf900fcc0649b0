package alert

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// resourceMemory is how long a name used in code counts as a resource after its last call.
const resourceMemory = 30 * 24 * time.Hour

// subjectKinds are the only kinds of rule that can meet those conditions.
var subjectKinds = map[record.Condition]rules.Kind{record.BreakerOpen: rules.KindBreaker, record.LimitDegraded: rules.KindLimit}

// A roster is the apps at one moment, with the names of their rules.
type roster struct {
	apps  map[string]record.App
	names map[string]*traffic.Names
}

func (s *Service) roster(ctx context.Context) (roster, error) {
	apps, err := s.store.Apps(ctx)
	if err != nil {
		return roster{}, err
	}
	r := roster{make(map[string]record.App, len(apps)), make(map[string]*traffic.Names, len(apps))}
	for _, app := range apps {
		r.apps[app.Name] = app
		r.names[app.Name], err = s.traffic.NamesOf(ctx, app)
		if err != nil {
			return roster{}, err
		}
	}
	return r, nil
}

// currentAlerts returns every alert, each with its rule or resource under the name that it has now.
func (s *Service) currentAlerts(ctx context.Context) ([]record.Alert, roster, error) {
	alerts, err := s.store.Alerts(ctx)
	if err != nil {
		return nil, roster{}, err
	}
	r, err := s.roster(ctx) // afterwards, so that it has each alert's app
	if err != nil {
		return nil, r, err
	}
	for i, a := range alerts {
		switch {
		case a.Resource != "":
			alerts[i].Resource = r.names[a.App].Since(seriesOf(a), a.NamedIn)
		case a.Rule != "":
			alerts[i].Rule = r.names[a.App].Since(seriesOf(a), a.NamedIn)
		}
	}
	return alerts, r, nil
}

func seriesOf(a record.Alert) record.Series {
	if a.Resource != "" {
		return record.Series{Kind: record.ResourceSeries, Name: a.Resource}
	}
	return record.Series{Kind: record.RuleSeries, Name: a.Rule}
}

// checkSubject says why an alert could never fire, if the app, rule or resource that it names is the cause.
func (s *Service) checkSubject(ctx context.Context, a record.Alert, app record.App) error {
	if app.Archived {
		return fault.Field("app", "%s is archived, so this alert cannot fire", app.Name)
	}
	if a.Rule+a.Resource == "" {
		return nil
	}
	kind, named, err := s.store.LiveUse(ctx, app.ID, a.Rule+a.Resource)
	if err != nil {
		return err
	}
	isResource := named || record.SeriesKindOf(kind) == record.ResourceSeries
	if a.Resource != "" {
		if isResource {
			return nil
		}
		return s.checkCounted(ctx, a, app)
	}
	switch wanted := subjectKinds[a.Condition]; {
	case isResource:
		return fault.Field("rule", "%q is a resource: give it as the alert's resource", a.Rule)
	case kind == "":
		return fault.Field("rule", "the live release of %s has no rule %q, so this alert cannot fire", app.Name, a.Rule)
	case wanted != "" && kind != wanted:
		return fault.Field("rule", "the condition %s never holds for %q, which is another kind of rule", a.Condition, a.Rule)
	}
	instances, err := s.store.Instances(ctx, app.ID)
	namesRules := func(i record.Instance) bool { return i.Kind != record.SentinelKind }
	if len(instances) > 0 && !slices.ContainsFunc(instances, namesRules) && a.Condition != record.LimitDegraded {
		return fault.Field("rule", "Java instances report nothing by rule, so this alert cannot fire: watch a resource instead")
	}
	return err
}

// checkCounted looks for a resource that only code names.
func (s *Service) checkCounted(ctx context.Context, a record.Alert, app record.App) error {
	listed, err := s.store.ListedResources(ctx, app.ID)
	if err != nil || slices.Contains(listed, a.Resource) {
		return err
	}
	now := time.Now()
	period := traffic.InSteps(now.Add(-resourceMemory), now, int64((24 * time.Hour).Seconds()))
	points, err := s.traffic.Read(ctx, app.ID, period, []record.Series{seriesOf(a)})
	if err != nil || len(points[0]) > 0 {
		return err
	}
	return fault.Field("resource", "no rule or instance of %s knows a resource %q, so this alert cannot fire", app.Name, a.Resource)
}
