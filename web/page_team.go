package web

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) team(r *http.Request, actor record.Actor, f ui.Form) (templ.Component, error) {
	users, err := s.Auth.Users(r.Context(), actor)
	return ui.Team(users, f), err
}

func (s *Server) teamPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.team(r, actor, ui.Form{Values: url.Values{"role": {string(record.Editor)}}})
	return show(page), err
}

func (s *Server) addMember(r *http.Request, actor record.Actor) (reply, error) {
	if r.PostForm.Has("service") {
		return s.addServiceAccountForm(r, actor)
	}
	name := strings.TrimSpace(r.PostForm.Get("name"))
	link, err := s.Auth.AddUser(r.Context(), actor, name, r.PostForm.Get("password"), rightsOf(r.PostForm))
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.team(r, actor, f) })
	}
	if link == "" {
		return redirect("/team"), nil
	}
	page, err := s.member(r, actor, ui.Member{Name: name, Link: linkURL(r, link)})
	return show(page), err
}

func rightsOf(form url.Values) record.Rights {
	rights := record.Rights{Role: record.Role(form.Get("role")), Apps: map[string]record.Role{}}
	for field := range form {
		if app, ok := strings.CutPrefix(field, ui.AppRoleField); ok && record.Role(form.Get(field)) != record.NoRole {
			rights.Apps[app] = record.Role(form.Get(field))
		}
	}
	return rights
}

// standingValues gives a standing as its form has it, without the fields that are empty or say "none".
func standingValues(s record.Standing) url.Values {
	values := url.Values{"role": {string(s.Role)}}
	if s.Disabled {
		values.Set("disabled", "true")
	}
	for app, role := range s.Apps {
		if role != record.NoRole {
			values.Set(ui.AppRoleField+app, string(role))
		}
	}
	return values
}

// typedStanding gives a user's form as standingValues would. It keeps the roles
// that have no field on the page, which are those in apps that do not exist yet.
func typedStanding(form url.Values) url.Values {
	all := shownIn(form)
	maps.Copy(all, form)
	typed := standingValues(record.Standing{Rights: rightsOf(all), Disabled: form.Has("disabled")})
	if form.Has(ui.ShownField) {
		typed.Set(ui.ShownField, form.Get(ui.ShownField))
	}
	return typed
}

// member completes m, whose form is filled in from the store unless it was sent.
func (s *Server) member(r *http.Request, actor record.Actor, m ui.Member) (templ.Component, error) {
	user, err := s.Auth.User(r.Context(), actor, m.Name)
	if err != nil {
		return nil, err
	}
	m.Name, m.Service = user.Name, user.Service
	if m.Values == nil {
		m.Values = showing(standingValues(user.Standing()))
	}
	if m.Apps, err = s.Control.VisibleApps(r.Context(), actor); err != nil {
		return nil, err
	}
	m.Tokens, err = s.Auth.Tokens(r.Context(), actor)
	m.Tokens = slices.DeleteFunc(m.Tokens, func(t record.Token) bool { return t.User != user.Name })
	return ui.User(m), err
}

func (s *Server) memberPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.member(r, actor, ui.Member{Name: pathValue(r, "name")})
	return show(page), err
}

func (s *Server) saveMember(r *http.Request, actor record.Actor) (reply, error) {
	name := pathValue(r, "name")
	user, err := s.Auth.User(r.Context(), actor, name)
	if err != nil {
		return reply{}, err
	}
	page := func(f ui.Form) (templ.Component, error) { return s.member(r, actor, ui.Member{Form: f, Name: name}) }
	typed := typedStanding(r.PostForm)
	if again, is := overtaken(typed, standingValues(user.Standing())); is {
		body, err := page(again)
		return reply{status: http.StatusConflict, body: body}, err
	}
	edit := record.UserEdit{Rights: rightsOf(typed), Base: new(user.Standing())}
	// Only a form that showed the user as disabled can enable them.
	if typed.Has("disabled") != shownIn(typed).Has("disabled") {
		edit.Disabled = new(typed.Has("disabled"))
	}
	if err := s.Auth.UpdateUser(r.Context(), actor, name, edit); err != nil {
		return refill(r, err, page)
	}
	return redirect("/team"), nil
}

func (s *Server) linkMember(r *http.Request, actor record.Actor) (reply, error) {
	name := pathValue(r, "name")
	link, err := s.Auth.PasswordLink(r.Context(), actor, name)
	if err != nil {
		return reply{}, err
	}
	page, err := s.member(r, actor, ui.Member{Name: name, Link: linkURL(r, link)})
	return show(page), err
}
