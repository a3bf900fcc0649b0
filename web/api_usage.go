package web

import (
	"io"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func (s *Server) usageRoutes(to apiRouter) {
	route(to, api.GetUsage, s.getUsage)
	route(to, api.ResetUsage, s.resetUsage)
	to.raw(api.ExchangeUsage.Operation, s.exchangeUsage)
}

func (s *Server) getUsage(r *http.Request, actor record.Actor, p api.UsageParams, _ api.None) (record.Usage, error) {
	return s.Insight.Usage(r.Context(), actor, p.App, p.Key)
}

func (s *Server) resetUsage(r *http.Request, actor record.Actor, p api.OfApp, reset record.UsageReset) (api.Done, error) {
	return api.Done{}, s.Control.ResetUsage(r.Context(), actor, p.App, reset)
}

// exchangeUsage takes fields that it does not know, as an instance may be newer, and scans its megabytes only once.
func (s *Server) exchangeUsage(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	down, err := s.Uplink.ExchangeUsage(r.Context(), actor, appOf(r), s.isLocal(r), func(up *wire.UsageUp) error {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return badBody(err)
		}
		if !wire.WithinMaxValues(body) {
			return errTooManyValues
		}
		if err := jsonv2.Unmarshal(body, up); err != nil {
			return badBody(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = jsonv2.MarshalWrite(w, &down) // fails only if the instance has left
	return nil
}
