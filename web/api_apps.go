package web

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

func (s *Server) listApps(r *http.Request, actor record.Actor, _, _ api.None) (api.AppList, error) {
	apps, err := s.Insight.Apps(r.Context(), actor)
	return api.AppList{Apps: apps}, err
}

func (s *Server) createApp(r *http.Request, actor record.Actor, _ api.None, body api.NewApp) (record.App, error) {
	return record.App{Name: body.Name}, s.Control.CreateApp(r.Context(), actor, body.Name)
}

func (s *Server) setArchived(archived bool) apiHandler[api.OfApp, api.Reason, api.Archival] {
	return func(r *http.Request, actor record.Actor, p api.OfApp, body api.Reason) (api.Archival, error) {
		return api.Archival{Archived: archived}, s.Control.SetArchived(r.Context(), actor, p.App, archived, body.Reason)
	}
}

func (s *Server) listInstances(r *http.Request, actor record.Actor, p api.OfApp, _ api.None) (api.InstanceList, error) {
	instances, err := s.Insight.Instances(r.Context(), actor, p.App)
	return api.InstanceList{Instances: instances, RedisMismatch: record.RedisMismatch(instances)}, err
}

func (s *Server) getSigningKey(*http.Request, record.Actor, api.None, api.None) (api.SigningKey, error) {
	return api.SigningKey{Key: s.Control.PublicKey()}, nil
}
