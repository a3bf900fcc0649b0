package web

import (
	"net/http"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) getKeyStatus(r *http.Request, actor record.Actor, _, _ api.None) (record.KeyStatus, error) {
	return s.Control.KeyStatus(r.Context(), actor)
}

func (s *Server) replaceKey(r *http.Request, actor record.Actor, _ api.None, asked record.KeyReplacement) (record.KeyStatus, error) {
	return s.Control.ReplaceKey(r.Context(), actor, asked)
}

func (s *Server) keyView(r *http.Request, actor record.Actor, f ui.Form) (templ.Component, error) {
	status, err := s.Control.KeyStatus(r.Context(), actor)
	return ui.SigningKey(status, f), err
}

func (s *Server) signingKeyPage(r *http.Request, actor record.Actor) (reply, error) {
	page, err := s.keyView(r, actor, ui.Form{})
	return show(page), err
}

func (s *Server) replaceKeyForm(r *http.Request, actor record.Actor) (reply, error) {
	form := r.PostForm
	asked := record.KeyReplacement{Reason: form.Get("reason"), Old: form.Get("old"), CutOff: form.Has("cutOff")}
	if _, err := s.Control.ReplaceKey(r.Context(), actor, asked); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.keyView(r, actor, f) })
	}
	return redirect(ui.SigningKeyLink), nil
}
