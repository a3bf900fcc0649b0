package web

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// usualShadow is how long all limits stay in shadow unless someone says otherwise.
const usualShadow = rules.Duration(30 * time.Minute)

func (s *Server) planAPI(r chi.Router) {
	r.Get("/plans", s.api(s.listPlans))
	r.Post("/plans", s.api(s.savePlan))
	r.Get("/plans/{id}", s.api(s.getPlan))
	for name, verb := range control.Verbs {
		r.Post("/plans/{id}/"+name, s.api(s.decide(verb)))
	}
	r.Put("/apps/{app}/approval", s.api(s.putApproval))
	r.Post("/apps/{app}/shadow", s.api(s.shadowLimits))
}

func planOf(r *http.Request) int64 {
	id, _ := strconv.ParseInt(pathValue(r, "id"), 10, 64) // no plan has the ID 0
	return id
}

func (s *Server) listPlans(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	closed := int(q.number("closed", 0, pageSize))
	if q.err != nil {
		return nil, q.err
	}
	plans, err := s.Control.Plans(r.Context(), actor, q.text("app"), closed)
	return object{"plans": plans}, err
}

func (s *Server) getPlan(r *http.Request, actor record.Actor) (any, error) {
	return s.Control.Plan(r.Context(), actor, planOf(r))
}

func (s *Server) savePlan(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		record.Draft
		Start     string `json:"start"`
		End       string `json:"end"`
		Submit    bool   `json:"submit"`
		Overwrite bool   `json:"overwrite"`
	}](r)
	if err != nil {
		return nil, err
	}
	times := params{Values: url.Values{"start": {body.Start}, "end": {body.End}}}
	body.Draft.Start, body.Draft.End = times.time("start", time.Time{}), times.time("end", time.Time{})
	if times.err != nil {
		return nil, times.err
	}
	if body.Overwrite {
		return s.Control.OverwritePlan(r.Context(), actor, body.Draft, body.Submit)
	}
	return s.Control.SavePlan(r.Context(), actor, body.Draft, body.Submit)
}

func (s *Server) decide(verb control.Verb) call {
	return func(r *http.Request, actor record.Actor) (any, error) {
		body, err := decode[struct {
			record.Decision
			Until string `json:"until"`
		}](r)
		if err != nil {
			return nil, err
		}
		times := params{Values: url.Values{"until": {body.Until}}}
		body.Decision.Until = times.time("until", time.Time{})
		if times.err != nil {
			return nil, times.err
		}
		return s.Control.Decide(r.Context(), actor, planOf(r), body.Decision, verb)
	}
}

func (s *Server) putApproval(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		Needed   *bool  `json:"needsApproval"`
		Reason   string `json:"reason"`
		Override bool   `json:"override"`
	}](r)
	if err != nil {
		return nil, err
	}
	needed := body.Needed == nil || *body.Needed
	request, err := s.Control.SetApproval(r.Context(), actor, appOf(r), needed, record.Decision{Reason: body.Reason, Override: body.Override})
	return record.ApprovalSetting{Needed: needed || request != nil, Plan: request}, err
}

func (s *Server) shadowLimits(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[editBody](r)
	if err != nil {
		return nil, err
	}
	if body.ExpiresIn == nil {
		body.ExpiresIn = new(usualShadow)
	}
	return s.submit(r, actor, body, control.ShadowLimits())
}

// statusOf is 202 for a change that was only filed for approval, so that no script takes it for done.
func statusOf(answer any) int {
	if change, ok := answer.(interface{ Waits() bool }); ok && change.Waits() {
		return http.StatusAccepted
	}
	return http.StatusOK
}
