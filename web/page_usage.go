package web

import (
	"cmp"
	"net/http"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/ui"
)

// A key is in the address of its page only if a link has put it there, and links have keys as instances let them be shown.
// A key that someone types may be a credential, so it travels in the bodies of forms.

func (s *Server) usagePages(r chi.Router) {
	r.Get("/apps/{app}/usage", s.appPage(s.usagePage))
	r.Post("/apps/{app}/usage", s.appPage(s.usagePage))
	r.Post("/apps/{app}/usage/find", s.appPage(s.findKeyForm))
	r.Post("/apps/{app}/usage/reset", s.appPage(s.resetUsageForm))
	r.Post("/apps/{app}/usage/tier", s.appPage(s.keyTierForm))
	r.Get("/apps/{app}/usage.csv", s.serve(s.session, s.exportUsage, 0, failPage))
}

func linkedKey(r *http.Request) string { return r.URL.Query().Get("key") }

func typedKey(r *http.Request) string {
	form := params{Values: r.PostForm}
	return form.text("key")
}

func keyOfPage(r *http.Request) string { return cmp.Or(linkedKey(r), typedKey(r)) }

// readUsageView fills in what the console knows of the page's key.
func (s *Server) readUsageView(r *http.Request, actor record.Actor, v *ui.UsageView) (err error) {
	v.Linked = linkedKey(r)
	if v.Linked == "" {
		v.Typed = typedKey(r)
	}
	v.KeyUsage, err = s.Insight.KeyUsage(r.Context(), actor, appOf(r), keyOfPage(r))
	if err == nil && keyOfPage(r) == "" {
		v.Quotas, err = s.Insight.Quotas(r.Context(), actor, appOf(r))
	}
	return err
}

func (s *Server) showUsage(r *http.Request, actor record.Actor, app ui.AppPage, v ui.UsageView) (reply, error) {
	err := s.readUsageView(r, actor, &v)
	return show(ui.Usage(app, v)), err
}

func (s *Server) refillUsage(r *http.Request, actor record.Actor, app ui.AppPage, refusal error) (reply, error) {
	return refill(r, refusal, func(f ui.Form) (templ.Component, error) {
		page, err := s.showUsage(r, actor, app, ui.UsageView{Sent: f})
		return page.body, err
	})
}

func (s *Server) usagePage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	return s.showUsage(r, actor, app, ui.UsageView{})
}

// findKeyForm leads to an address that can be reloaded and passed on, if the key is known to be no secret.
func (s *Server) findKeyForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if typedKey(r) == "" {
		return s.refillUsage(r, actor, app, fault.Field("key", "give a key"))
	}
	var v ui.UsageView
	if err := s.readUsageView(r, actor, &v); err != nil {
		return reply{}, err
	}
	if v.IsPublic {
		return redirect(ui.UsageLink(app.Name, v.Key)), nil
	}
	return show(ui.Usage(app, v)), nil
}

func (s *Server) resetUsageForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	reset := record.UsageReset{Rule: r.URL.Query().Get("rule"), Key: keyOfPage(r), Reason: r.PostForm.Get("why")}
	if err := s.Control.ResetUsage(r.Context(), actor, app.Name, reset); err != nil {
		return s.refillUsage(r, actor, app, err)
	}
	return s.showUsage(r, actor, app, ui.UsageView{WasReset: reset.Rule})
}

func (s *Server) keyTierForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	var before ui.UsageView
	if err := s.readUsageView(r, actor, &before); err != nil {
		return reply{}, err
	}
	entry := cmp.Or(before.Linked, before.TableEntry)
	edit := oneTier(entry, api.TierEdit{Tier: r.PostForm.Get("tier"), Reason: r.PostForm.Get("reason")})
	edit.App = app.Name
	outcome, err := s.Control.SetTiers(r.Context(), actor, edit)
	if err != nil {
		return s.refillUsage(r, actor, app, err)
	}
	return s.showUsage(r, actor, app, ui.UsageView{TierOutcome: &outcome})
}
