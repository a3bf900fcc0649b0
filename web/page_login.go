package web

import (
	"net/http"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/ui"
)

const sessionCookie = "sluice_session"

func (s *Server) session(r *http.Request) (record.Actor, error) {
	return s.Auth.Session(r.Context(), cookie(r, sessionCookie))
}

// enter redirects with a session's cookie, or clears it if secret is "".
func enter(r *http.Request, location, secret string) reply {
	answer := redirect(location)
	answer.cookie = &http.Cookie{
		Name: sessionCookie, Value: secret, Path: "/", MaxAge: int(auth.SessionLife.Seconds()),
		HttpOnly: true, Secure: overTLS(r), SameSite: http.SameSiteLaxMode,
	}
	if secret == "" {
		answer.cookie.MaxAge = -1
	}
	return answer
}

func (s *Server) loginForm(r *http.Request, f ui.Form) (templ.Component, error) {
	needsAdmin, err := s.Auth.NeedsAdmin(r.Context())
	return ui.Login(f, needsAdmin, s.OIDC != nil), err
}

func (s *Server) loginPage(r *http.Request, _ record.Actor) (reply, error) {
	page, err := s.loginForm(r, ui.Form{Values: r.Form})
	return show(page), err
}

func (s *Server) login(r *http.Request, _ record.Actor) (reply, error) {
	secret, err := s.Auth.Login(r.Context(), r.PostForm.Get("name"), r.PostForm.Get("password"), s.ClientAddr(r))
	if err != nil {
		return s.loginAgain(r, err)
	}
	return enter(r, localPath(r.PostForm.Get("next")), secret), nil
}

func (s *Server) logout(r *http.Request, _ record.Actor) (reply, error) {
	return enter(r, "/login", ""), s.Auth.Logout(r.Context(), cookie(r, sessionCookie))
}

func (s *Server) setupForm(r *http.Request, f ui.Form) (templ.Component, error) {
	owner, err := s.Auth.LinkUser(r.Context(), f.Get("token"))
	return ui.Setup(f, owner), err
}

func (s *Server) setupPage(r *http.Request, _ record.Actor) (reply, error) {
	page, err := s.setupForm(r, ui.Form{Values: r.Form})
	return show(page), err
}

func (s *Server) setUp(r *http.Request, _ record.Actor) (reply, error) {
	form := r.PostForm
	secret, err := s.Auth.UseLink(r.Context(), form.Get("token"), form.Get("name"), form.Get("password"), s.ClientAddr(r))
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.setupForm(r, f) })
	}
	return enter(r, "/", secret), nil
}
