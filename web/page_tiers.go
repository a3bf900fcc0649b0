package web

import (
	"io"
	"net/http"
	"slices"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) tierPages(r chi.Router) {
	r.Get("/apps/{app}/tiers", s.appPage(s.tiersPage))
	r.Post("/apps/{app}/tiers", s.appPage(s.changeTiersForm))
	r.Post("/apps/{app}/tiers/find", s.appPage(s.tiersPage))
	r.Post("/apps/{app}/tier-tokens", s.appPage(s.issueTierToken))
	r.Get("/apps/{app}/tiers.csv", s.serve(s.session, s.exportTiers, 0, failPage))
}

// tiersView fills in the table and the tokens.
func (s *Server) tiersView(r *http.Request, actor record.Actor, app ui.AppPage, v ui.TiersView) (_ templ.Component, err error) {
	query := params{Values: r.URL.Query()}
	filter := record.TierFilter{Key: v.Sought, Tier: query.text("tier"), After: query.text("after"), Limit: pageSize}
	v.TierPage, err = s.Insight.Tiers(r.Context(), actor, app.Name, filter)
	if err != nil {
		return nil, err
	}
	v.Tokens.Tokens, err = s.tierTokens(r, actor, app.Name)
	return ui.Tiers(app, v), err
}

func (s *Server) tierTokens(r *http.Request, actor record.Actor, app string) ([]record.Token, error) {
	tokens, err := s.Auth.Tokens(r.Context(), actor)
	return slices.DeleteFunc(tokens, func(t record.Token) bool { return t.App != app || t.Scope != record.TiersScope }), err
}

func (s *Server) tiersPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	page, err := s.tiersView(r, actor, app, ui.TiersView{Sought: keyOfPage(r)})
	return show(page), err
}

func (s *Server) changeTiersForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	outcome, err := s.changeTiers(r, actor, readTierForm)
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.tiersView(r, actor, app, ui.TiersView{Sent: f}) })
	}
	if outcome.Waits() {
		return redirect(ui.PlanLink(outcome.Plan.ID)), nil
	}
	view := ui.TiersView{Outcome: &outcome}
	if r.PostForm.Get("op") == ui.CheckTiers {
		view.Sent.Values = r.PostForm
	}
	page, err := s.tiersView(r, actor, app, view)
	return show(page), err
}

func readTierForm(r *http.Request) (control.TierEdit, error) {
	form := params{Values: r.PostForm}
	switch op := form.Get("op"); op {
	case ui.SetTier:
		return oneTier(form.text("key"), api.TierEdit{Tier: form.Get("tier"), Reason: form.Get("reason")}), nil
	case ui.ImportTiers, ui.CheckTiers:
		file, _, err := r.FormFile("file")
		if err != nil {
			return control.TierEdit{}, fault.Field("file", "choose a CSV file")
		}
		defer file.Close()
		text, err := io.ReadAll(file)
		return control.TierEdit{File: text, Reason: form.Get("why"), Replace: form.Has("replace"), DryRun: op == ui.CheckTiers}, err
	default:
		return control.TierEdit{}, fault.New(fault.Malformed, "the form was sent without one of its buttons")
	}
}

func (s *Server) issueTierToken(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	terms := record.TokenTerms{Scope: record.TiersScope, SkipsApproval: r.PostForm.Has("skipsApproval")}
	secret, err := s.issueTokenOnce(r, actor, app.Name, terms)
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) {
			return s.tiersView(r, actor, app, ui.TiersView{Tokens: ui.TokenList{Form: f}})
		})
	}
	page, err := s.tiersView(r, actor, app, ui.TiersView{Tokens: ui.TokenList{Secret: secret}})
	return show(page), err
}
