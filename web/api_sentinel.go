package web

import (
	"cmp"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
)

func (s *Server) getSentinel(r *http.Request, actor record.Actor, p api.OfApp, _ api.None) (record.SentinelStatus, error) {
	return s.Control.Sentinel(r.Context(), actor, p.App)
}

func (s *Server) bind(r *http.Request, actor record.Actor, p api.OfApp, body api.BindEdit) (api.Outcome, error) {
	change, result, err := s.Control.Bind(r.Context(), actor, p.App, body.Binding, body.Options())
	if err != nil {
		return api.Outcome{}, err
	}
	outcome, err := s.submit(r, actor, body.Edit, control.Edit{App: p.App, Change: change})
	outcome.Findings = result.Findings
	return outcome, err
}

func (s *Server) unbind(r *http.Request, actor record.Actor, p api.OfApp, body api.Reason) (api.Done, error) {
	return api.Done{}, s.Control.Unbind(r.Context(), actor, p.App, body.Reason)
}

func (s *Server) adoptDrift(r *http.Request, actor record.Actor, p api.OfDrift, body api.AdoptEdit) (api.Outcome, error) {
	edit, result, err := s.Control.AdoptDrift(r.Context(), actor, p.App, p.ID, body.Options())
	if err != nil {
		return api.Outcome{}, err
	}
	body.Base = cmp.Or(body.Base, &edit.Base)
	outcome, err := s.submit(r, actor, body.Edit, control.Edit{App: p.App, Change: edit.Change})
	outcome.Findings = result.Findings
	return outcome, err
}

func (s *Server) overwriteDrift(r *http.Request, actor record.Actor, p api.OfDrift, body api.Reason) (api.Done, error) {
	return api.Done{}, s.Control.OverwriteDrift(r.Context(), actor, p.App, p.ID, body.Reason)
}
