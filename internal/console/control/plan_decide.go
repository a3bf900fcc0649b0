package control

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A Verb moves a plan on.
type Verb func(context.Context, *Service, call) error

// Verbs are what people can do to a plan, by name.
var Verbs = map[string]Verb{
	"submit": submit, "approve": approve, "reject": reject, "cancel": cancel, "copy": copyPlan,
	"end": askFor(record.EndPlan), "keep": askFor(record.KeepPlan), "extend": askFor(record.ExtendPlan),
}

// A call is one try at a Verb.
type call struct {
	*batch
	record.Decision
	actor  record.Actor
	plan   *store.Plan
	result **store.Plan // the plan to answer with
}

// Decide applies a verb to a plan. It returns that plan, or the one that the verb
// made: a copy, or a request that waits for a second person.
func (s *Service) Decide(ctx context.Context, actor record.Actor, id int64, d record.Decision, verb Verb) (_ record.Plan, err error) {
	if d.Reason = strings.TrimSpace(d.Reason); d.Reason != "" || d.Override {
		if _, err = checkReason(d.Reason); err != nil {
			return record.Plan{}, err
		}
	}
	decided, err := s.changePlan(ctx, actor, func(b *batch) (*store.Plan, error) {
		p, err := s.plan(ctx, actor, id)
		if err != nil {
			return nil, err
		}
		if err := s.requireRevision(ctx, b, p, d.Revision); err != nil {
			return nil, err
		}
		err = verb(ctx, s, call{b, d, actor, p, &p})
		return p, err
	})
	if decided.Action == record.SetTiers && decided.State == record.Done {
		s.startTierImport(ctx, decided.Steps[0].App)
	}
	return decided, err
}

// cannot refuses what does not fit the plan's state.
func cannot(p *store.Plan) error {
	switch {
	case !p.State.Open():
		return fault.New(fault.Conflict, "plan %d is over", p.ID)
	case p.State == record.Running:
		return fault.New(fault.Conflict, "plan %d is in force; you can end it, extend it or keep it", p.ID)
	case p.State == record.Drafted:
		return fault.New(fault.Conflict, "plan %d is a draft; submit it first", p.ID)
	case p.State == record.Waiting:
		return fault.New(fault.Conflict, "plan %d waits for approval", p.ID)
	}
	return fault.New(fault.Conflict, "plan %d waits for its start", p.ID)
}

func submit(ctx context.Context, s *Service, c call) error {
	if err := requireEditor(c.actor, c.plan.Plan); err != nil {
		return err
	}
	if c.plan.State != record.Drafted {
		return cannot(c.plan)
	}
	return s.submit(ctx, c.batch, c.actor, c.plan)
}

func (s *Service) submit(ctx context.Context, b *batch, actor record.Actor, p *store.Plan) error {
	if len(p.Steps) == 0 {
		return fault.Field("apps", "the plan changes nothing yet")
	}
	sign(p, actor)
	p.HeldFor = ""
	for i := range p.Steps {
		step := &p.Steps[i]
		proposed, err := s.proposeStep(ctx, *step)
		step.ByAdmin, step.NeedsApproval = actor.Can(record.Admin, step.App), proposed.app.NeedsApproval
		if err := cmp.Or(err, proposed.checkUpstreams(step.ByAdmin)); err != nil {
			return err
		}
		if step.NeedsApproval && !actor.Answerable() {
			return nobodyBehind(step.App)
		}
		if err := s.checkCanaryMatches(ctx, p, proposed.app); err != nil {
			return err
		}
	}
	b.note(actor, record.SubmitPlan, p, p.Reason)
	return s.proceed(ctx, b, p)
}

func cancel(_ context.Context, _ *Service, c call) error {
	if err := requireEditor(c.actor, c.plan.Plan); err != nil {
		return err
	}
	if !c.plan.State.Unstarted() {
		return cannot(c.plan)
	}
	c.close(c.plan, record.Cancelled, c.actor, typed(c.Reason))
	c.note(c.actor, record.CancelPlan, c.plan, c.Reason)
	return nil
}

// copyPlan makes a draft with the same changes and length, and no start or approval.
func copyPlan(ctx context.Context, s *Service, c call) (err error) {
	p := c.plan
	if err := requireEditor(c.actor, p.Plan); err != nil {
		return err
	}
	if !p.ChangesRules() {
		return fault.New(fault.Conflict, "plan %d has no changes to copy", p.ID)
	}
	d := p.Draft()
	if from := cmp.Or(d.Start, p.Started); !d.End.IsZero() && !from.IsZero() {
		d.ExpiresIn = new(rules.Duration(max(d.End.Sub(from).Round(time.Second), time.Second)))
	}
	if d.Start, d.End = (time.Time{}), (time.Time{}); p.Name == "" || p.State.Open() {
		d.Name = p.Label()
	}
	// Its rules go by the names that they had then.
	again, err := s.newPlan(ctx, c.actor, record.StartPlan, record.Heading{}, p.Steps...)
	if err != nil {
		return err
	}
	again.Revision, *c.result = 0, again
	return s.redraft(ctx, c.batch, c.actor, again, d)
}

// askFor ends a running plan now, extends it, or keeps its changes for good. Each is another
// outcome than the one that was approved, and so needs a second person too.
func askFor(action record.Action) Verb {
	return func(ctx context.Context, s *Service, c call) error {
		p := c.plan
		_, err := checkReason(c.Reason)
		if err := cmp.Or(requireEditor(c.actor, p.Plan), err); err != nil {
			return err
		}
		if p.State != record.Running {
			return cannot(p)
		}
		asked := record.Plan{Heading: record.Heading{Reason: c.Reason}, Action: action}
		if action == record.ExtendPlan {
			if asked.Until, err = newEnd(p, c.Decision, c.now); err != nil {
				return err
			}
		}
		if action == record.KeepPlan && p.OnTrial() {
			asked.Action = record.CanaryToAll
		}
		if action == record.EndPlan && p.OnTrial() { // back to rules that were approved, and that the rest runs
			return s.intervene(ctx, c.batch, c.actor, asked, p)
		}
		var gated []record.Step
		for _, step := range p.Steps {
			app, err := s.store.App(ctx, step.App)
			if err == nil && action != record.EndPlan {
				err = s.checkKeptUpstreams(ctx, c.actor, p.Plan, step)
			}
			if err == nil && app.NeedsApproval && c.Override {
				err = c.override(c.actor, app.Name, p.Label(), c.Reason)
			} else if app.NeedsApproval {
				gated = append(gated, record.Step{Intent: record.Intent{App: app.Name}, NeedsApproval: true})
			}
			if err != nil {
				return err
			}
		}
		if len(gated) == 0 {
			return s.intervene(ctx, c.batch, c.actor, asked, p)
		}
		ask, err := s.newPlan(ctx, c.actor, asked.Action, asked.Heading, gated...)
		if err != nil {
			return err
		}
		ask.Target, ask.Until = p.ID, asked.Until
		c.save(p) // so that an end that comes just now sees the request, and closes it
		filed, err := s.request(ctx, c.batch, c.actor, ask)
		if err == nil {
			*c.result = &store.Plan{Plan: *filed}
		}
		return err
	}
}

func (s *Service) checkKeptUpstreams(ctx context.Context, actor record.Actor, p record.Plan, step record.Step) error {
	app, err := s.App(ctx, actor, step.App)
	if err != nil {
		return err
	}
	changes, err := s.changesOf(ctx, p, step, app)
	return cmp.Or(err, proposal{outcome: record.Outcome{Changes: changes}}.checkUpstreams(actor.Can(record.Admin, step.App)))
}
