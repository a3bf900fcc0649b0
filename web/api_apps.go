package web

import (
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func (s *Server) listApps(r *http.Request, actor record.Actor) (any, error) {
	apps, err := s.Insight.Apps(r.Context(), actor)
	return object{"apps": apps}, err
}

func (s *Server) createApp(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		Name string `json:"name"`
	}](r)
	if err != nil {
		return nil, err
	}
	return record.App{Name: body.Name}, s.Control.CreateApp(r.Context(), actor, body.Name)
}

func (s *Server) setArchived(archived bool) call {
	return func(r *http.Request, actor record.Actor) (any, error) {
		body, err := decode[struct {
			Reason string `json:"reason"`
		}](r)
		if err != nil {
			return nil, err
		}
		return object{"archived": archived}, s.Control.SetArchived(r.Context(), actor, appOf(r), archived, body.Reason)
	}
}

func (s *Server) listInstances(r *http.Request, actor record.Actor) (any, error) {
	instances, err := s.Insight.Instances(r.Context(), actor, appOf(r))
	return object{"instances": instances}, err
}

func (s *Server) getTraffic(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	to := q.time("to", time.Now())
	from, series, step := q.time("from", to.Add(-5*time.Minute)), q.series(), q.number("step", 1, 1)
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.Traffic(r.Context(), actor, appOf(r), series, from, to, step)
}

func (s *Server) getSigningKey(*http.Request, record.Actor) (any, error) {
	return object{"key": s.Control.PublicKey()}, nil
}
