package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/autorollback"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	maxPlanApps = 100
	maxExpiry   = rules.Duration(366 * 24 * time.Hour)
)

func (s *Service) newPlan(ctx context.Context, actor record.Actor, action record.Action, h record.Heading, steps ...record.Step) (*store.Plan, error) {
	id, err := s.store.NewPlanID(ctx)
	p := &store.Plan{Plan: record.Plan{ID: id, Heading: h, State: record.Drafted, Action: action, Revision: 1, Steps: steps, Created: time.Now()}}
	sign(p, actor)
	return p, err
}

// sign makes the actor the plan's latest author. The people behind a service account are authors too, and so cannot approve.
func sign(p *store.Plan, actor record.Actor) {
	for _, author := range slices.Concat(actor.Behind, []string{actor.Name}) {
		p.Authors = append(slices.DeleteFunc(p.Authors, func(name string) bool { return name == author }), author)
	}
	p.Via = actor.Via
}

// requireEditor refuses an actor who may not change every app of p.
func requireEditor(actor record.Actor, p record.Plan) error {
	for _, step := range p.Steps {
		if err := auth.Require(actor, record.Editor, step.App); err != nil {
			return err
		}
	}
	if !actor.EditsSomeApp() {
		return auth.Require(actor, record.Editor, "")
	}
	return nil
}

// CreatePlan stores a draft whose name no open plan has.
func (s *Service) CreatePlan(ctx context.Context, actor record.Actor, d record.Draft) (record.Plan, error) {
	return s.changePlan(ctx, actor, func(b *batch) (*store.Plan, error) { return s.createPlan(ctx, b, actor, d) })
}

func (s *Service) createPlan(ctx context.Context, b *batch, actor record.Actor, d record.Draft) (*store.Plan, error) {
	p, err := s.newPlan(ctx, actor, record.StartPlan, record.Heading{})
	if err != nil {
		return nil, err
	}
	p.Revision = 0
	return p, s.redraft(ctx, b, actor, p, d)
}

// EditPlan changes the draft of a plan. revision, unless 0, is the one that the actor saw.
func (s *Service) EditPlan(ctx context.Context, actor record.Actor, id, revision int64, edit func(*record.Draft)) (record.Plan, error) {
	return s.Decide(ctx, actor, id, record.Decision{Revision: revision}, func(ctx context.Context, s *Service, c call) error {
		d := c.plan.Draft()
		edit(&d)
		return s.redraft(ctx, c.batch, actor, c.plan, d)
	})
}

// SubmitEdited is EditPlan, and then sends the plan on its way, even if that starts it now.
func (s *Service) SubmitEdited(ctx context.Context, actor record.Actor, id, revision int64, edit func(*record.Draft)) (record.Plan, error) {
	return s.Decide(ctx, actor, id, record.Decision{Revision: revision}, func(ctx context.Context, s *Service, c call) error {
		d := c.plan.Draft()
		edit(&d)
		withdraw(c.plan, d)
		if err := s.redraft(ctx, c.batch, actor, c.plan, d); err != nil {
			return err
		}
		return submit(ctx, s, c)
	})
}

// withdraw makes a draft of a plan that is about to be submitted anew as d.
func withdraw(p *store.Plan, d record.Draft) {
	if p.Editable() && !sameDraft(p.Draft(), d) {
		p.State = record.Drafted
	}
}

// AddToPlan puts an edit into a plan's draft, in place of publishing it.
func (s *Service) AddToPlan(ctx context.Context, actor record.Actor, id int64, e Edit) (record.Plan, error) {
	p, err := s.propose(ctx, actor, e)
	if err != nil {
		return record.Plan{}, err
	}
	if e.Reviewed() && e.Shown != p.outcome.Digest {
		return record.Plan{}, ErrNotAsShown
	}
	intent := record.Intent{App: e.App, Changes: p.amendments()}
	return s.Decide(ctx, actor, id, record.Decision{}, func(ctx context.Context, s *Service, c call) error {
		d := c.plan.Draft()
		d.Add(intent)
		err := s.redraft(ctx, c.batch, actor, c.plan, d)
		for i := range c.plan.Steps {
			if step := &c.plan.Steps[i]; step.App == e.App {
				step.PromotedFrom = cmp.Or(e.Change.origin(), step.PromotedFrom)
			}
		}
		return err
	})
}

// changePlan stores what change does, and returns the plan that it names.
func (s *Service) changePlan(ctx context.Context, actor record.Actor, change func(*batch) (*store.Plan, error)) (record.Plan, error) {
	var p *store.Plan
	err := s.transact(ctx, func(b *batch) (err error) {
		p, err = change(b)
		return err
	})
	if err != nil {
		return record.Plan{}, err
	}
	return s.Plan(ctx, actor, p.ID)
}

func sameDraft(a, b record.Draft) bool {
	text := func(d record.Draft) string {
		d.Name, d.Reason, d.Start, d.End = strings.TrimSpace(d.Name), strings.TrimSpace(d.Reason), d.Start.UTC(), d.End.UTC()
		d.Apps = append([]record.Intent{}, d.Apps...)
		encoded, _ := json.Marshal(d) // it came from JSON or a form
		return string(encoded)
	}
	return text(a) == text(b)
}

// redraft gives p another draft, which voids its approvals. A plan that was submitted
// stays so, and an edit that would start it at once is refused.
func (s *Service) redraft(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, d record.Draft) (err error) {
	if err := requireEditor(actor, p.Plan); err != nil || p.Revision > 0 && sameDraft(p.Draft(), d) {
		return err
	}
	if p.Revision > 0 && !p.Editable() {
		return cannot(p)
	}
	if d.Heading, err = s.checkHeading(ctx, p.ID, d.Heading); err != nil {
		return err
	}
	before := p.Steps
	if p.Steps, err = s.stepsOf(ctx, actor, d.Apps, before); err != nil {
		return err
	}
	movedBack := !d.Start.IsZero() && !d.Start.Equal(p.Start) && !d.Start.After(b.now)
	p.Heading = d.Heading
	p.Revision++
	sign(p, actor)
	if !slices.Contains(p.EditedBy, actor.Name) {
		p.EditedBy = append(p.EditedBy, actor.Name)
	}
	b.save(p)
	b.note(actor, record.SavePlan, p, p.Reason, before...)
	if p.State == record.Drafted || len(p.Steps) == 0 {
		p.State = record.Drafted
		return nil
	}
	if movedBack {
		return fault.Field("start", "this time has passed, so nothing was saved; give a later start")
	}
	if err := s.submit(ctx, b, actor, p); err != nil || p.State.Unstarted() {
		return err
	}
	return fault.Field("start", "the plan would start at once, so nothing was saved; give it a start that lies ahead, or start it now")
}

func (s *Service) checkHeading(ctx context.Context, id int64, h record.Heading) (_ record.Heading, err error) {
	if h.Name = strings.TrimSpace(h.Name); !record.IsTitle(h.Name) {
		return h, fault.Field("name", "a plan needs a name of up to 100 characters")
	}
	if h.Reason, err = checkReason(h.Reason); err != nil {
		return h, err
	}
	switch {
	case !h.End.IsZero() && h.ExpiresIn != nil:
		return h, fault.Field("end", "give an end or how long the plan lasts, not both")
	case !h.End.IsZero() && !h.End.After(h.Start):
		return h, fault.Field("end", "the end must be after the start")
	}
	other, err := s.store.PlanNamed(ctx, h.Name)
	if err == nil && other.ID != id && other.State.Open() {
		return h, fault.Field("name", "plan %d has this name and is not over yet", other.ID).WithKind(fault.Conflict)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return h, err
	}
	return h, checkTerms(h.Terms)
}

func checkTerms(t record.Terms) error {
	if t.ExpiresIn != nil && (*t.ExpiresIn < rules.Duration(time.Second) || *t.ExpiresIn > maxExpiry) {
		return fault.Field("expiresIn", "a change can last from 1s to 366d; leave this out for one that stays")
	}
	if err := checkCanary(t); err != nil {
		return err
	}
	if t.Guard != nil {
		return autorollback.Check(*t.Guard)
	}
	return nil
}

// stepsOf checks a draft's intents. One that the plan had already may have stopped
// fitting its app, and must not keep the others from being edited.
func (s *Service) stepsOf(ctx context.Context, actor record.Actor, intents []record.Intent, before []record.Step) ([]record.Step, error) {
	if len(intents) > maxPlanApps {
		return nil, fault.Field("apps", "a plan changes at most %d apps", maxPlanApps)
	}
	var steps []record.Step
	for _, intent := range intents {
		ofApp := func(step record.Step) bool { return step.App == intent.App }
		app, err := s.app(ctx, actor, record.Editor, intent.App)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(steps, ofApp) {
			return nil, fault.Field("apps", "app %q is in the plan twice", app.Name)
		}
		if !intent.Shadow && len(intent.Changes) == 0 {
			return nil, fault.Field("apps", "the plan says nothing of what to change in app %q", app.Name)
		}
		step, fitted := record.Step{Intent: intent, BaseVersion: app.Version}, true
		if i := slices.IndexFunc(before, ofApp); i >= 0 {
			_, err := s.proposeStep(ctx, before[i])
			step.BaseVersion, fitted = before[i].BaseVersion, err == nil
			step.Written, step.PromotedFrom = writtenAt(app.Version, intent.Changes, before[i]), before[i].PromotedFrom
		}
		if _, err := s.proposeStep(ctx, step); err != nil && fitted {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}
