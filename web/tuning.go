package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) tuningRoutes(r chi.Router) {
	r.Get("/apps/{app}/lint", s.appPage(s.lintPage))
	r.Get("/apps/{app}/advice", s.appPage(s.advicePage))
	r.Post("/plans/{id}/preview", s.page(s.planForecastPanel))
}

func (s *Server) tuningAPIRoutes(r chi.Router) {
	r.Post("/apps/{app}/preview", s.api(s.forecastRules))
	r.Get("/plans/{id}/preview", s.api(s.getPlanForecast))
	r.Get("/apps/{app}/advice", s.api(s.getAdvice))
	r.Get("/apps/{app}/lint", s.api(s.getLint))
	r.Post("/apps/{app}/lint", s.api(s.lintRules))
}

// lookBack reads from and to, by default the span up to now.
func (p *params) lookBack(span time.Duration) (from, to time.Time) {
	to = p.time("to", time.Now())
	return p.time("from", to.Add(-span)), to
}

// forecastPanel answers the preview box of a page. What goes wrong shows in the box.
func forecastPanel(r *http.Request, panel ui.ForecastPanel, forecast func(from, to time.Time) (record.Forecast, error)) (reply, error) {
	form := params{Values: r.PostForm}
	panel.Range = form.Get("preview")
	from, to := form.lookBack(ui.RangeSpan(panel.Range))
	err := form.err
	if err == nil {
		panel.Forecast, err = forecast(from, to)
	}
	if err != nil {
		f, meant := explain(err)
		if !meant || f.status == http.StatusForbidden {
			return reply{}, err
		}
		panel.Problems = f.problems
	}
	return show(ui.Forecast(panel)), nil
}

// reviewForecast previews a form's edit, as long as that is the one whose diff the page shows.
func (s *Server) reviewForecast(r *http.Request, actor record.Actor, edit control.Edit, unchanged bool) (reply, error) {
	return forecastPanel(r, ui.ForecastPanel{InForm: true}, func(from, to time.Time) (record.Forecast, error) {
		if !unchanged {
			return record.Forecast{}, fault.New(fault.Conflict, "the change is no longer the one in the diff; review it again for a preview")
		}
		return s.Insight.Forecast(r.Context(), actor, edit, from, to)
	})
}

func (s *Server) planForecastPanel(r *http.Request, actor record.Actor) (reply, error) {
	return forecastPanel(r, ui.ForecastPanel{}, func(from, to time.Time) (record.Forecast, error) {
		return s.Insight.PlanForecast(r.Context(), actor, planOf(r), r.Form.Get("app"), from, to)
	})
}

func (s *Server) getPlanForecast(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	from, to := q.lookBack(time.Hour)
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.PlanForecast(r.Context(), actor, planOf(r), q.Get("app"), from, to)
}

// rulesBody reads a body that holds only a rule set.
func rulesBody(r *http.Request) (*rules.Set, error) {
	body, err := decode[struct {
		Rules json.RawMessage `json:"rules"`
	}](r)
	if err != nil {
		return nil, err
	}
	if body.Rules == nil || string(body.Rules) == "null" {
		return nil, fault.Field("rules", "give the whole rule set, or {} for none")
	}
	return parseRulesField(body.Rules)
}

func (s *Server) forecastRules(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	from, to := q.lookBack(time.Hour)
	set, err := rulesBody(r)
	if err := cmp.Or(q.err, err); err != nil {
		return nil, err
	}
	return s.Insight.Forecast(r.Context(), actor, control.Edit{App: appOf(r), Base: control.Live, Change: control.ReplaceAll(set)}, from, to)
}

func (s *Server) advise(r *http.Request, actor record.Actor, span time.Duration) ([]record.Advice, error) {
	q := params{Values: r.URL.Query()}
	from, to := q.lookBack(span)
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.Advice(r.Context(), actor, appOf(r), q.text("resource"), from, to)
}

func (s *Server) getAdvice(r *http.Request, actor record.Actor) (any, error) {
	advice, err := s.advise(r, actor, ui.RangeSpan(ui.AdviceRange))
	return object{"advice": advice}, err
}

func (s *Server) advicePage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	advice, err := s.advise(r, actor, ui.RangeSpan(cmp.Or(r.Form.Get("range"), ui.AdviceRange)))
	return show(ui.Advice(app, advice)), err
}

func (s *Server) getLint(r *http.Request, actor record.Actor) (any, error) {
	return s.Insight.Lint(r.Context(), actor, appOf(r), nil)
}

func (s *Server) lintRules(r *http.Request, actor record.Actor) (any, error) {
	set, err := rulesBody(r)
	if err != nil {
		return nil, err
	}
	return s.Insight.Lint(r.Context(), actor, appOf(r), set)
}

func (s *Server) lintPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	lint, err := s.Insight.Lint(r.Context(), actor, app.Name, nil)
	if r.Form.Has("count") {
		return show(ui.LintCount(app, lint)), err
	}
	return show(ui.Lint(app, lint)), err
}
