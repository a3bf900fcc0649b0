package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const listedKeys = 100

func (s *Server) insightAPI(r chi.Router) {
	r.Get("/apps/{app}/top-keys", s.api(s.getTopKeys))
	r.Post("/apps/{app}/key", s.api(s.treatKey))
	r.Get("/apps/{app}/refusals", s.api(s.listRefusals))
	r.Post("/apps/{app}/explain", s.api(s.explainRequest))
}

func (s *Server) getTopKeys(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	to := q.time("to", time.Now())
	from, limit := q.time("from", to.Add(-time.Minute)), q.number("limit", 1, listedKeys)
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.TopKeys(r.Context(), actor, appOf(r), q.text("rule"), from, to, int(limit))
}

func (s *Server) treatKey(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		editBody
		wire.KeyID
		Rule      string   `json:"rule"`
		Threshold *float64 `json:"threshold"`
		Block     bool     `json:"block"`
		Unblock   bool     `json:"unblock"`
	}](r)
	if err != nil {
		return nil, err
	}
	switch {
	case body.Unblock && !body.Block && body.Threshold == nil:
		return s.submit(r, actor, body.editBody, control.UnblockKey(body.Rule, body.KeyID))
	case body.Unblock || body.Block == (body.Threshold != nil):
		return nil, fault.Field("threshold", "give the key either a threshold or a block")
	case body.Block:
		return s.submit(r, actor, body.editBody, control.BlockKey(body.Rule, body.KeyID))
	case body.Missing:
		return nil, fault.Field("missing", "requests that lack the key can be blocked by address, but have no threshold of their own")
	}
	return s.submit(r, actor, body.editBody, control.SetKeyThreshold(body.Rule, body.Key, *body.Threshold))
}

func (p *params) refusalFilter() record.RefusalFilter {
	return record.RefusalFilter{Search: p.text("q"), Rule: p.text("rule"), From: p.time("from", time.Time{}), To: p.time("to", time.Time{}), Limit: p.limit()}
}

func (s *Server) listRefusals(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	filter := q.refusalFilter()
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.Refusals(r.Context(), actor, appOf(r), filter)
}

func (s *Server) explainRequest(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		record.Probe
		Rules json.RawMessage `json:"rules"`
	}](r)
	if err != nil {
		return nil, err
	}
	var draft *rules.Set
	if body.Rules != nil && string(body.Rules) != "null" {
		if draft, err = parseRulesField(body.Rules); err != nil {
			return nil, err
		}
	}
	return s.Insight.Explain(r.Context(), actor, appOf(r), body.Probe, draft)
}
