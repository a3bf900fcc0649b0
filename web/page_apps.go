package web

import (
	"net/http"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/ui"
	"github.com/sluice-gateway/sluice/ui/snippets"
)

func (s *Server) appList(r *http.Request, actor record.Actor, f ui.Form) (templ.Component, error) {
	apps, err := s.Insight.Apps(r.Context(), actor)
	return ui.Apps(apps, f), err
}

func (s *Server) appsPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.appList(r, actor, ui.Form{})
	return show(page), err
}

func (s *Server) addApp(r *http.Request, actor record.Actor) (reply, error) {
	name := (&params{Values: r.PostForm}).text("name")
	if err := s.Control.CreateApp(r.Context(), actor, name); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.appList(r, actor, f) })
	}
	return redirect(ui.AppLink(name, "rules")), nil
}

func (s *Server) searchPage(r *http.Request, actor record.Actor) (reply, error) {
	found, err := s.Insight.SearchAll(r.Context(), actor, (&params{Values: r.Form}).text("q"))
	return show(ui.Search(found)), err
}

func statusLine(_ *http.Request, _ record.Actor, app ui.AppPage) (reply, error) {
	return show(ui.AppStatus(app)), nil
}

func (s *Server) settingsPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	if !posted(r) {
		return show(ui.Settings(app, ui.Form{})), auth.Require(actor, record.Admin, app.Name)
	}
	if err := s.Control.SetArchived(r.Context(), actor, app.Name, r.PostForm.Has("archive"), r.PostForm.Get("reason")); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return ui.Settings(app, f), nil })
	}
	return redirect("/apps"), nil
}

func (s *Server) instancesPage(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	tokens, status, err := s.tokenList(r, actor, app.Name)
	if err != nil {
		return reply{}, err
	}
	instances, err := s.Insight.Instances(r.Context(), actor, app.Name)
	fleet := ui.Fleet{Instances: instances, Tokens: tokens, ConsoleURL: origin(r), SigningKey: s.Control.PublicKey()}
	if err == nil && r.Header.Get("Hx-Request") == "" { // a poll does not show these, and must not take the port from a gateway that is starting
		fleet.Listen = freeGatewayAddress(instances)
		var live record.Rules
		live, err = s.Control.Rules(r.Context(), actor, app.Name, control.Live)
		fleet.Snippets = snippets.For(live.Set)
	}
	return reply{status: status, body: ui.Instances(app, fleet)}, err
}
