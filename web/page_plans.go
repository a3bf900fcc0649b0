package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

// recentPlans is how many closed plans an app's status line looks through for a fresh rollback.
const recentPlans = 3

func (s *Server) planPages(r chi.Router) {
	r.Get("/plans", s.page(s.plansPage))
	r.Post("/plans", s.page(s.addPlan))
	r.Get("/plans/{id}", s.page(s.planPage))
	r.Post("/plans/{id}", s.page(s.changePlan))
	r.Get("/apps/{app}/plans", s.appPage(s.appPlansPage))
	r.Get("/apps/{app}/shadow", s.appPage(s.shadowForm))
	r.Post("/apps/{app}/shadow", s.appPage(s.shadowForm))
	r.Post("/apps/{app}/approval", s.appPage(s.approvalForm))
}

func (s *Server) planList(r *http.Request, actor record.Actor, f ui.Form) (templ.Component, error) {
	plans, err := s.Control.Plans(r.Context(), actor, "", pageSize)
	return ui.Plans(plans, f), err
}

func (s *Server) plansPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.planList(r, actor, ui.Form{})
	return show(page), err
}

func (s *Server) appPlansPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	plans, err := s.Control.Plans(r.Context(), actor, app.Name, pageSize)
	return show(ui.AppPlans(app, plans)), err
}

func (s *Server) addPlan(r *http.Request, actor record.Actor) (reply, error) {
	var plan record.Plan
	heading, err := headingOf(r.PostForm)
	if err == nil {
		plan, err = s.Control.CreatePlan(r.Context(), actor, record.Draft{Heading: heading})
	}
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.planList(r, actor, f) })
	}
	return redirect(ui.PlanLink(plan.ID)), nil
}

func (s *Server) planView(r *http.Request, actor record.Actor, f ui.Form) (_ templ.Component, err error) {
	view := ui.PlanView{Sent: f}
	if view.Plan, err = s.Control.Plan(r.Context(), actor, planOf(r)); err != nil {
		return nil, err
	}
	if view.Target != 0 {
		if view.TargetPlan, err = s.Control.Plan(r.Context(), actor, view.Target); err != nil {
			return nil, err
		}
	}
	if !view.Editable() {
		return ui.Plan(view), nil
	}
	apps, err := s.Control.VisibleApps(r.Context(), actor)
	for _, app := range apps {
		if !app.Archived && actor.Can(record.Editor, app.Name) {
			view.Apps = append(view.Apps, app.Name)
		}
	}
	return ui.Plan(view), err
}

func (s *Server) planPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.planView(r, actor, ui.Form{})
	return show(page), err
}

func headingOf(values url.Values) (record.Heading, error) {
	form := params{Values: values}
	h := record.Heading{
		Name: form.Get("name"), Reason: form.Get("reason"), Start: form.time("start", time.Time{}), End: form.time("end", time.Time{}), Terms: form.terms(),
	}
	return h, form.err
}

func (p *params) terms() record.Terms {
	terms := record.Terms{ExpiresIn: p.duration("expiresIn"), Canary: p.canary()}
	guard := record.Guard{MaxRefused: p.percent("guard.maxRefused"), MaxErrors: p.percent("guard.maxErrors")}
	if within := p.duration("guard.within"); within != nil {
		guard.Within = *within
	} else if guard != (record.Guard{}) {
		guard.Within = record.UsualGuard
	}
	if guard != (record.Guard{}) {
		terms.Guard = &guard
	}
	return terms
}

func (p *params) duration(name string) *rules.Duration {
	if p.text(name) == "" {
		return nil
	}
	d := new(rules.Duration)
	if d.UnmarshalText([]byte(p.text(name))) != nil {
		p.fail(name, "write a time with its unit, such as 30m, 2h or 1d")
	}
	return d
}

func (p *params) percent(name string) *float64 {
	if p.text(name) == "" {
		return nil
	}
	n, err := strconv.ParseFloat(strings.TrimRight(p.text(name), "%％ "), 64)
	inRange := n >= 0 && n < 100 // which NaN is not
	if err != nil || !inRange {
		p.fail(name, "write a percentage from 0 to under 100, such as 20")
	}
	return new(n / 100)
}

func (s *Server) shadowForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if strings.TrimSpace(r.PostForm.Get("expiresIn")) == "" {
		r.PostForm.Set("expiresIn", usualShadow.String())
	}
	return s.confirm(r, actor, app, "plans", ui.ShadowTitle(), control.ShadowLimits())
}

func (s *Server) approvalForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	decision := record.Decision{Reason: r.PostForm.Get("why"), Override: r.PostForm.Get("needed") == ui.Overriding}
	request, err := s.Control.SetApproval(r.Context(), actor, app.Name, r.PostForm.Get("needed") == "yes", decision)
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.Approval(app, f), nil })
	}
	if request != nil {
		return redirect(ui.PlanLink(request.ID)), nil
	}
	return redirect(ui.AppLink(app.Name, "settings")), nil
}
