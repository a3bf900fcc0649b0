package web

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/ui"
)

const (
	oidcPath     = "/login/oidc"
	oidcCallback = oidcPath + "/callback"
	oidcCookie   = "sluice_oidc"
	oidcPatience = 10 * time.Minute
)

func noOIDC() error { return fault.New(fault.NotFound, "this console has no single sign-on") }

func (s *Server) beginOIDC(r *http.Request, _ record.Actor) (reply, error) {
	if s.OIDC == nil {
		return reply{}, noOIDC()
	}
	location, secret, err := s.OIDC.Begin(r.Context(), s.callbackURL(r))
	if err != nil {
		return s.loginAgain(r, err)
	}
	answer := redirect(location)
	answer.cookie = &http.Cookie{
		Name: oidcCookie, Value: url.Values{"secret": {secret}, "next": {r.Form.Get("next")}}.Encode(),
		Path: oidcPath, MaxAge: int(oidcPatience.Seconds()), HttpOnly: true, Secure: overTLS(r), SameSite: http.SameSiteLaxMode,
	}
	return answer, nil
}

func (s *Server) finishOIDC(r *http.Request, _ record.Actor) (reply, error) {
	if s.OIDC == nil {
		return reply{}, noOIDC()
	}
	begun, _ := url.ParseQuery(cookie(r, oidcCookie)) // Finish refuses what is missing
	session, err := s.OIDC.Finish(r.Context(), s.callbackURL(r), begun.Get("secret"), r.Form, s.ClientAddr(r))
	if err != nil {
		return s.loginAgain(r, err)
	}
	return enter(r, localPath(begun.Get("next")), session), nil
}

func (s *Server) callbackURL(r *http.Request) string {
	return cmp.Or(s.PublicURL, origin(r)) + oidcCallback
}

func (s *Server) loginAgain(r *http.Request, err error) (reply, error) {
	return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.loginForm(r, f) })
}
