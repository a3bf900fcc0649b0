package web

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

func (s *Server) listAlerts(r *http.Request, actor record.Actor, _, _ api.None) (api.AlertList, error) {
	alerts, err := s.Alerts.Alerts(r.Context(), actor)
	return api.AlertList{Alerts: alerts}, err
}

func (s *Server) addAlert(r *http.Request, actor record.Actor, _ api.None, alert record.Alert) (record.Alert, error) {
	return s.Alerts.AddAlert(r.Context(), actor, alert)
}

func (s *Server) changeAlert(r *http.Request, actor record.Actor, p api.ByID, alert record.Alert) (record.Alert, error) {
	return s.Alerts.ChangeAlert(r.Context(), actor, p.ID, alert)
}

func (s *Server) deleteAlert(r *http.Request, actor record.Actor, p api.ByID, _ api.None) (api.Done, error) {
	return api.Done{}, s.Alerts.DeleteAlert(r.Context(), actor, p.ID)
}

func (s *Server) silenceAlert(r *http.Request, actor record.Actor, p api.ByID, ask record.SilenceRequest) (record.Silence, error) {
	return s.Alerts.Silence(r.Context(), actor, p.ID, ask)
}

func (s *Server) unsilenceAlert(r *http.Request, actor record.Actor, p api.ByID, _ api.None) (api.Done, error) {
	return api.Done{}, s.Alerts.Unsilence(r.Context(), actor, p.ID)
}

func (s *Server) listChannels(r *http.Request, actor record.Actor, _, _ api.None) (api.ChannelList, error) {
	channels, err := s.Alerts.Channels(r.Context(), actor)
	return api.ChannelList{Channels: channels}, err
}

func (s *Server) addChannel(r *http.Request, actor record.Actor, _ api.None, edit record.ChannelEdit) (api.Done, error) {
	return api.Done{}, s.Alerts.AddChannel(r.Context(), actor, edit)
}

func (s *Server) changeChannel(r *http.Request, actor record.Actor, p api.ByName, edit record.ChannelEdit) (api.Done, error) {
	return api.Done{}, s.Alerts.ChangeChannel(r.Context(), actor, p.Name, edit)
}

func (s *Server) deleteChannel(r *http.Request, actor record.Actor, p api.ByName, _ api.None) (api.Done, error) {
	return api.Done{}, s.Alerts.DeleteChannel(r.Context(), actor, p.Name)
}

func (s *Server) testChannel(r *http.Request, actor record.Actor, p api.ByName, _ api.None) (api.Done, error) {
	return api.Done{}, s.Alerts.TestChannel(r.Context(), actor, p.Name)
}
