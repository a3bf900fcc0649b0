package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

// changePlan answers a plan's page. That is one form, so each of its buttons saves all that was typed, or says why not.
func (s *Server) changePlan(r *http.Request, actor record.Actor) (reply, error) {
	plan, err := s.Control.Plan(r.Context(), actor, planOf(r))
	if err == nil {
		plan, err = s.pressOnPlan(r, actor, plan)
	}
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.planView(r, actor, f) })
	}
	return redirect(ui.PlanLink(plan.ID)), nil
}

func (s *Server) pressOnPlan(r *http.Request, actor record.Actor, plan record.Plan) (record.Plan, error) {
	form := params{Values: r.PostForm}
	op, override := strings.CutSuffix(form.Get("op"), ui.Overriding)
	op, subject, _ := strings.Cut(op, " ")
	decision := record.Decision{Revision: form.number("revision", 1, 0), Reason: form.Get("comment"), Override: override}
	if op == "extend" {
		decision.By = form.duration("by")
	}
	if form.err != nil {
		return plan, form.err
	}
	verb := control.Verbs[op]
	// A form from before another's edit differs from the plan, and is refused for its revision.
	retyped := form.Has("name") && !ui.ShowsHeading(form.Values, plan.Heading)
	if op == "approve" && decision.Revision == plan.Revision && (retyped || form.text("rule")+form.text("value") != "") {
		return plan, fault.New(fault.Invalid,
			"what you have typed is not part of this plan; save it, or reload the page and approve the plan as it is")
	}
	if verb != nil && op != "submit" {
		return s.Control.Decide(r.Context(), actor, plan.ID, decision, verb)
	}
	heading, err := plan.Heading, error(nil)
	if retyped {
		heading, err = headingOf(form.Values)
	}
	if heading.Guard != nil && plan.Guard != nil { // the form has no such field
		heading.Guard.MinRequests = plan.Guard.MinRequests
	}
	change, changeErr := changeOfDraft(&form, op, subject)
	if err := cmp.Or(err, changeErr, checkStart(op, heading.Start)); err != nil {
		return plan, err
	}
	save := s.Control.EditPlan
	if submits(op) {
		save = s.Control.SubmitEdited
	}
	return save(r.Context(), actor, plan.ID, decision.Revision, func(d *record.Draft) {
		d.Heading = heading
		change(d)
	})
}

func submits(op string) bool { return op == "submit" || op == "schedule" || op == "start" }

// checkStart keeps Schedule from starting a plan now, and Start now from only scheduling it.
func checkStart(op string, start time.Time) error {
	ahead := start.After(time.Now())
	switch {
	case op == "schedule" && !ahead:
		return fault.Field("start", "to schedule the plan, give a start that lies ahead")
	case op == "start" && ahead:
		return fault.Field("start", "this start lies ahead; clear it to start the plan now")
	}
	return nil
}

// changeOfDraft reads what a button does to the changes of a draft. subject is the index and app of one to take out.
func changeOfDraft(form *params, op, subject string) (func(*record.Draft), error) {
	intent := record.Intent{App: form.Get("app")}
	rule, value := form.text("rule"), form.text("value")
	adds := op == "set" || op == "edit" && rule+value != ""
	switch {
	case adds && (rule == "" || value == ""):
		return nil, fault.Field("rule", "name a rule, and give its new value")
	case adds:
		encoded, err := json.Marshal(value)
		values := map[string]json.RawMessage{cmp.Or(form.text("field"), "threshold"): encoded}
		intent.Changes = []rules.Amendment{{Rule: rule, Set: values}}
		return func(d *record.Draft) { d.Add(intent) }, err
	case rule+value != "":
		return nil, fault.Field("rule", "this change is not in the plan yet; add it or clear it first")
	case op == "shadow":
		intent.Shadow = true
		return func(d *record.Draft) { d.Add(intent) }, nil
	case op == "edit" || submits(op):
		return func(*record.Draft) {}, nil
	}
	place, app, _ := strings.Cut(subject, " ")
	index, err := strconv.Atoi(place)
	if op != "remove" || err != nil {
		return nil, fault.New(fault.Malformed, "the form does not say what to do")
	}
	return func(d *record.Draft) { d.Remove(app, index) }, nil
}
