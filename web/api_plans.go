package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
)

func (s *Server) listPlans(r *http.Request, actor record.Actor, p api.PlansParams, _ api.None) (api.PlanList, error) {
	plans, err := s.Control.Plans(r.Context(), actor, p.App, int(*p.Closed))
	return api.PlanList{Plans: plans}, err
}

func (s *Server) getPlan(r *http.Request, actor record.Actor, p api.ByID, _ api.None) (record.Plan, error) {
	return s.Control.Plan(r.Context(), actor, p.ID)
}

func (s *Server) savePlan(r *http.Request, actor record.Actor, _ api.None, body api.PlanDraft) (record.Plan, error) {
	times := params{Values: url.Values{"start": {string(body.Start)}, "end": {string(body.End)}}}
	draft := body.Draft
	draft.Start, draft.End = times.time("start", time.Time{}), times.time("end", time.Time{})
	if times.err != nil {
		return record.Plan{}, times.err
	}
	if body.Overwrite {
		return s.Control.OverwritePlan(r.Context(), actor, draft, body.Submit)
	}
	return s.Control.SavePlan(r.Context(), actor, draft, body.Submit)
}

func (s *Server) decide(verb control.Verb) apiHandler[api.ByID, api.Decision, record.Plan] {
	return func(r *http.Request, actor record.Actor, p api.ByID, body api.Decision) (record.Plan, error) {
		times := params{Values: url.Values{"until": {string(body.Until)}}}
		decision := body.Decision
		decision.Until = times.time("until", time.Time{})
		if times.err != nil {
			return record.Plan{}, times.err
		}
		return s.Control.Decide(r.Context(), actor, p.ID, decision, verb)
	}
}

func (s *Server) putApproval(r *http.Request, actor record.Actor, p api.OfApp, body api.ApprovalEdit) (record.ApprovalSetting, error) {
	needed := orElse(body.Needed, true)
	request, err := s.Control.SetApproval(r.Context(), actor, p.App, needed, record.Decision{Reason: body.Reason, Override: body.Override})
	return record.ApprovalSetting{Needed: needed || request != nil, Plan: request}, err
}
