package web

import (
	"cmp"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) tuningRoutes(r chi.Router) {
	r.Get("/apps/{app}/lint", s.appPage(s.lintPage))
	r.Get("/apps/{app}/advice", s.appPage(s.advicePage))
	r.Post("/plans/{id}/preview", s.page(s.planForecastPanel))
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

func (s *Server) advicePage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	p, err := readParams[api.AdviceParams](r)
	if err != nil {
		return reply{}, err
	}
	from, to := period(p.From, p.To, ui.RangeSpan(cmp.Or(r.Form.Get("range"), ui.AdviceRange)))
	advice, err := s.Insight.Advice(r.Context(), actor, app.Name, p.Resource, from, to)
	return show(ui.Advice(app, advice)), err
}

func (s *Server) lintPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	lint, err := s.Insight.Lint(r.Context(), actor, app.Name, nil)
	if r.Form.Has("count") {
		return show(ui.LintCount(app, lint)), err
	}
	return show(ui.Lint(app, lint)), err
}
