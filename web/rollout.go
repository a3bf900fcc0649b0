package web

import (
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) promoteRules(r *http.Request, actor record.Actor, p api.OfApp, body api.PromoteEdit) (api.Outcome, error) {
	needed := record.Editor
	if body.DryRun {
		needed = record.Viewer
	}
	if err := auth.Require(actor, needed, p.App); err != nil {
		return api.Outcome{}, err
	}
	asked := control.Promotion{From: body.From, Rule: body.Rule, Upstreams: body.Upstreams}
	change, _, err := s.Control.Promote(r.Context(), actor, p.App, asked)
	if err != nil {
		return api.Outcome{}, err
	}
	return s.submit(r, actor, body.Edit, control.Edit{App: p.App, Change: change})
}

func (s *Server) promoteForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if err := auth.Require(actor, record.Editor, app.Name); err != nil {
		return reply{}, err
	}
	apps, err := s.Control.VisibleApps(r.Context(), actor)
	if err != nil {
		return reply{}, err
	}
	var view ui.PromotionView
	for _, other := range apps {
		if other.Name != app.Name && other.Version > 0 && !other.Archived {
			view.Sources = append(view.Sources, other.Name)
		}
	}
	if r.Method == http.MethodGet {
		return show(ui.Promotion(app, view, blankReview(r.Form, app.Version))), nil
	}
	form := params{Values: r.PostForm}
	return s.review(r, actor, editor{
		app: app,
		change: func() (change control.Change, err error) {
			asked := control.Promotion{From: form.Get("source"), Rule: form.text("rule"), Upstreams: map[string][]string{}}
			// The first try finds the new routes: the form may still have fields for those of another source.
			change, view.NewRoutes, err = s.Control.Promote(r.Context(), actor, app.Name, asked)
			if len(view.NewRoutes) == 0 {
				return change, err
			}
			for _, route := range view.NewRoutes {
				asked.Upstreams[route] = strings.Fields(strings.ReplaceAll(form.Get(ui.UpstreamField(route)), ",", " "))
			}
			change, _, err = s.Control.Promote(r.Context(), actor, app.Name, asked)
			return change, err
		},
		page: func(state ui.Review) templ.Component { return ui.Promotion(app, view, state) },
		next: ui.AppLink(app.Name, "history"),
	})
}

func (p *params) canary() *record.Canary {
	thenAll := p.text("canary.thenAll") != ""
	if p.text("canary") == "" && !thenAll {
		return nil
	}
	canary, ok := record.ParseCanary(p.text("canary"))
	if !ok {
		p.fail("canary", "write labels such as zone=a, a share such as 10%%, or a number of instances")
		return nil
	}
	canary.ThenAll = thenAll
	return &canary
}
