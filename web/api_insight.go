package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// How far calls look back unless they are given a period.
const (
	usualTrafficSpan = 5 * time.Minute
	usualTopKeysSpan = time.Minute
	usualPreviewSpan = time.Hour
	usualAdviceSpan  = 24 * time.Hour
)

// period fills in the ends that a call was not given: it lasts span, and ends now.
func period(givenFrom, givenTo *time.Time, span time.Duration) (from, to time.Time) {
	to = orElse(givenTo, time.Now())
	return orElse(givenFrom, to.Add(-span)), to
}

func (s *Server) getOverview(r *http.Request, actor record.Actor, _, _ api.None) (record.Overview, error) {
	return s.Insight.Overview(r.Context(), actor)
}

func (s *Server) getTraffic(r *http.Request, actor record.Actor, p api.TrafficParams, _ api.None) (record.Traffic, error) {
	series, err := seriesOf(p)
	if err != nil {
		return record.Traffic{}, err
	}
	from, to := period(p.From, p.To, usualTrafficSpan)
	return s.Insight.Traffic(r.Context(), actor, p.App, series, from, to, p.Step)
}

// seriesOf returns the one of resource, rule and instance that is given, or the total if none is.
func seriesOf(p api.TrafficParams) (record.Series, error) {
	given := slices.DeleteFunc([]record.Series{
		{Kind: record.ResourceSeries, Name: p.Resource}, {Kind: record.RuleSeries, Name: p.Rule}, {Kind: record.InstanceSeries, Name: p.Instance},
	}, func(s record.Series) bool { return s.Name == "" })
	switch len(given) {
	case 0:
		return record.Series{Kind: record.TotalSeries}, nil
	case 1:
		return given[0], nil
	}
	return record.Series{}, fault.Field(string(given[1].Kind), "give only one of resource, rule and instance").WithKind(fault.Malformed)
}

func (s *Server) listResources(r *http.Request, actor record.Actor, p api.OfApp, _ api.None) (api.ResourceList, error) {
	resources, err := s.Insight.Resources(r.Context(), actor, p.App)
	return api.ResourceList{Resources: resources}, err
}

func (s *Server) getTopKeys(r *http.Request, actor record.Actor, p api.TopKeysParams, _ api.None) (record.TopKeys, error) {
	from, to := period(p.From, p.To, usualTopKeysSpan)
	return s.Insight.TopKeys(r.Context(), actor, p.App, p.Rule, from, to, int(p.Limit))
}

func (s *Server) listRefusals(r *http.Request, actor record.Actor, p api.RefusalsParams, _ api.None) (record.Refusals, error) {
	return s.Insight.Refusals(r.Context(), actor, p.App, p.Filter())
}

func (s *Server) explainRequest(r *http.Request, actor record.Actor, p api.OfApp, body api.Probe) (record.Explanation, error) {
	if !body.Rules.Given() {
		return s.Insight.Explain(r.Context(), actor, p.App, body.Probe, nil)
	}
	draft, err := body.Rules.Parse()
	if err != nil {
		return record.Explanation{}, err
	}
	return s.Insight.Explain(r.Context(), actor, p.App, body.Probe, draft)
}

func (s *Server) previewRules(r *http.Request, actor record.Actor, p api.PreviewParams, body api.DraftRules) (record.Forecast, error) {
	set, err := wholeSet(body.Rules)
	if err != nil {
		return record.Forecast{}, err
	}
	from, to := period(p.From, p.To, usualPreviewSpan)
	return s.Insight.Forecast(r.Context(), actor, control.Edit{App: p.App, Base: control.Live, Change: control.ReplaceAll(set)}, from, to)
}

func (s *Server) previewPlan(r *http.Request, actor record.Actor, p api.PlanPreviewParams, _ api.None) (record.Forecast, error) {
	from, to := period(p.From, p.To, usualPreviewSpan)
	return s.Insight.PlanForecast(r.Context(), actor, p.ID, p.App, from, to)
}

func (s *Server) getAdvice(r *http.Request, actor record.Actor, p api.AdviceParams, _ api.None) (api.AdviceList, error) {
	from, to := period(p.From, p.To, usualAdviceSpan)
	advice, err := s.Insight.Advice(r.Context(), actor, p.App, p.Resource, from, to)
	return api.AdviceList{Advice: advice}, err
}

func (s *Server) getLint(r *http.Request, actor record.Actor, p api.OfApp, _ api.None) (record.Lint, error) {
	return s.Insight.Lint(r.Context(), actor, p.App, nil)
}

func (s *Server) lintRules(r *http.Request, actor record.Actor, p api.OfApp, body api.DraftRules) (record.Lint, error) {
	set, err := wholeSet(body.Rules)
	if err != nil {
		return record.Lint{}, err
	}
	return s.Insight.Lint(r.Context(), actor, p.App, set)
}
