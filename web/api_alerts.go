package web

import (
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func (s *Server) alertAPIRoutes(r chi.Router) {
	r.Get("/overview", s.api(s.getOverview))
	r.Get("/alerts", s.api(s.listAlerts))
	r.Post("/alerts", s.api(s.addAlert))
	r.Put("/alerts/{id}", s.api(s.changeAlert))
	r.Delete("/alerts/{id}", s.api(s.deleteAlert))
	r.Post("/alerts/{id}/silence", s.api(s.silenceAlert))
	r.Delete("/alerts/{id}/silence", s.api(s.unsilenceAlert))
	r.Get("/channels", s.api(s.listChannels))
	r.Post("/channels", s.api(s.addChannel))
	r.Patch("/channels/{name}", s.api(s.changeChannel))
	r.Delete("/channels/{name}", s.api(s.deleteChannel))
	r.Post("/channels/{name}/test", s.api(s.testChannel))
}

func (s *Server) getOverview(r *http.Request, actor record.Actor) (any, error) {
	return s.Insight.Overview(r.Context(), actor)
}

func alertID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(pathValue(r, "id"), 10, 64) // no alert has the ID 0
	return id
}

func (s *Server) listAlerts(r *http.Request, actor record.Actor) (any, error) {
	alerts, err := s.Alerts.Alerts(r.Context(), actor)
	return object{"alerts": alerts}, err
}

func (s *Server) addAlert(r *http.Request, actor record.Actor) (any, error) {
	alert, err := decode[record.Alert](r)
	if err != nil {
		return nil, err
	}
	return s.Alerts.AddAlert(r.Context(), actor, alert)
}

func (s *Server) changeAlert(r *http.Request, actor record.Actor) (any, error) {
	alert, err := decode[record.Alert](r)
	if err != nil {
		return nil, err
	}
	return s.Alerts.ChangeAlert(r.Context(), actor, alertID(r), alert)
}

func (s *Server) deleteAlert(r *http.Request, actor record.Actor) (any, error) {
	return object{}, s.Alerts.DeleteAlert(r.Context(), actor, alertID(r))
}

func (s *Server) silenceAlert(r *http.Request, actor record.Actor) (any, error) {
	ask, err := decode[record.SilenceRequest](r)
	if err != nil {
		return nil, err
	}
	return s.Alerts.Silence(r.Context(), actor, alertID(r), ask)
}

func (s *Server) unsilenceAlert(r *http.Request, actor record.Actor) (any, error) {
	return object{}, s.Alerts.Unsilence(r.Context(), actor, alertID(r))
}

func (s *Server) listChannels(r *http.Request, actor record.Actor) (any, error) {
	channels, err := s.Alerts.Channels(r.Context(), actor)
	return object{"channels": channels}, err
}

func (s *Server) addChannel(r *http.Request, actor record.Actor) (any, error) {
	edit, err := decode[record.ChannelEdit](r)
	if err != nil {
		return nil, err
	}
	return object{}, s.Alerts.AddChannel(r.Context(), actor, edit)
}

func (s *Server) changeChannel(r *http.Request, actor record.Actor) (any, error) {
	edit, err := decode[record.ChannelEdit](r)
	if err != nil {
		return nil, err
	}
	return object{}, s.Alerts.ChangeChannel(r.Context(), actor, pathValue(r, "name"), edit)
}

func (s *Server) deleteChannel(r *http.Request, actor record.Actor) (any, error) {
	return object{}, s.Alerts.DeleteChannel(r.Context(), actor, pathValue(r, "name"))
}

func (s *Server) testChannel(r *http.Request, actor record.Actor) (any, error) {
	return object{}, s.Alerts.TestChannel(r.Context(), actor, pathValue(r, "name"))
}
