package control

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A cause is why a plan moves on: in a person's words, or in Sluice's.
type cause struct {
	text   string
	remark record.Remark
}

func typed(reason string) cause { return cause{text: reason} }

func remarked(r record.Remark) cause { return cause{r.English(), r} }

func (b *batch) close(p *store.Plan, state record.PlanState, actor record.Actor, why cause) {
	p.State, p.Closed, p.ClosedBy = state, b.now, actor.Name
	p.Note, p.Remark = why.text, why.remark
	p.GuardUntil, p.Awaited = time.Time{}, nil
	b.save(p)
}

func (b *batch) giveUp(p *store.Plan, state record.PlanState, why record.Remark) {
	b.close(p, state, record.System, remarked(why))
	if p.Target != 0 { // a request about a plan is moot once that has ended
		return
	}
	for _, step := range p.Steps {
		b.remarkIn(step.App, record.FailPlan, p, why)
		b.alertOfFailure(step.App, p, why)
	}
}

func (b *batch) alertOfFailure(app string, p *store.Plan, why record.Remark) {
	b.alertOf(app, p, "Plan %[1]s failed. ", "计划 %[1]s 失败。", why)
}

// intervene does to a running plan what someone has asked: it ends it, keeps it, or extends it until a time.
func (s *Service) intervene(ctx context.Context, b *batch, actor record.Actor, asked record.Plan, p *store.Plan) error {
	switch asked.Action {
	case record.ExtendPlan:
		if err := checkExtension(p, asked.Until, b.now); err != nil {
			return err
		}
		p.Ends = asked.Until
		p.Revision++ // so that its old end, which a console may be about to make, no longer counts
		sign(p, actor)
		b.save(p)
	case record.CanaryToAll:
		return s.keepCanary(ctx, b, actor, p, asked.Reason)
	case record.KeepPlan:
		if err := s.keep(ctx, b, actor, p, typed(asked.Reason)); err != nil {
			return err
		}
	default:
		return s.takeBack(ctx, b, actor, p, typed(asked.Reason))
	}
	return s.reseal(ctx, b, actor, asked.Action, p, asked.Reason)
}

// newEnd reads until when a decision would extend a plan.
func newEnd(p *store.Plan, d record.Decision, now time.Time) (time.Time, error) {
	if (d.By == nil) == d.Until.IsZero() {
		return time.Time{}, fault.Field("by", "say by how long to extend it, such as 30m, or until when")
	}
	if d.By != nil {
		d.Until = p.Ends.Add(time.Duration(*d.By))
	}
	return d.Until, checkExtension(p, d.Until, now)
}

func checkExtension(p *store.Plan, until, now time.Time) error {
	switch {
	case p.Ends.IsZero():
		return fault.New(fault.Conflict, "plan %d has no end to put off", p.ID)
	case !until.After(p.Ends) || !until.After(now):
		return fault.Field("until", "the new end must be later than the present one, %s", p.Ends.UTC().Format(time.RFC3339))
	case until.Sub(now) > time.Duration(maxExpiry):
		return fault.Field("until", "the new end must be within 366 days; keep the change if it is to stay")
	}
	return nil
}

// keep closes a running plan, whose changes stay.
func (s *Service) keep(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, why cause) error {
	b.close(p, record.Done, actor, why)
	if err := s.settle(ctx, b, p); err != nil {
		return err
	}
	return s.closeRequestsAbout(ctx, b, p)
}

// closeRequestsAbout closes the requests to end, keep or extend a plan that is over.
func (s *Service) closeRequestsAbout(ctx context.Context, b *batch, p *store.Plan) error {
	for _, step := range p.Steps {
		waiting, err := s.store.PlansIn(ctx, step.App, record.Waiting)
		if err != nil {
			return err
		}
		for _, request := range waiting {
			if request.Target == p.ID && !b.saves(request.ID) {
				b.giveUp(request, record.Missed, record.Say(record.TargetIsOver, p.Label()))
			}
		}
	}
	return nil
}

// An undoing is a step's app without the step, or why it cannot be so.
type undoing struct {
	proposal
	refusal error
}

// takeBack closes a running plan and takes its changes back, in a release of each app.
// That is so even where nothing is left of them, as instances must forget its end.
func (s *Service) takeBack(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, why cause) error {
	switch {
	case p.OnTrial() && p.Breach != nil:
		return s.withdrawCanary(ctx, b, actor, p, record.RolledBack, why)
	case p.OnTrial():
		return s.withdrawCanary(ctx, b, actor, p, record.Ended, why)
	}
	b.close(p, record.Ended, actor, why)
	undoings := make([]undoing, len(p.Steps))
	for i := range p.Steps {
		undone, err := s.undo(ctx, b, p, &p.Steps[i])
		if err != nil && problemsOf(err) == nil {
			return err
		}
		undoings[i] = undoing{undone, err}
	}
	entry := actor.Did(record.EndPlan)
	if p.Breach != nil {
		entry.Action = b.tellOfBreach(p, undoings)
	}
	entry.Subject, entry.Reason, entry.Remark = p.Label(), p.Note, p.Remark
	for i, undone := range undoings {
		step := &p.Steps[i]
		entry.App = step.App
		err := undone.refusal
		if err == nil {
			err = s.release(ctx, b, undone.proposal, store.NewRelease{Entry: entry, Approved: true, Restores: true})
		}
		switch {
		case problemsOf(err) != nil: // one app that cannot take its old rules back must not hold up the others
			failure := record.Say(record.CouldNotEnd, step.App, err)
			b.close(p, record.Failed, actor, remarked(failure))
			b.alertOfFailure(step.App, p, failure)
			failed := record.System.Did(record.FailPlan)
			failed.Subject, failed.Reason, failed.Remark = p.Label(), p.Note, p.Remark
			if err := s.resealIn(ctx, b, step.App, failed); err != nil {
				return err
			}
		case err != nil:
			return err
		case len(undone.outcome.Changes) > 0:
			step.EndVersion = undone.head.Version + 1
		}
	}
	return s.closeRequestsAbout(ctx, b, p)
}

// undo proposes a step's app without the step. Plans that started later take over what they have overwritten.
func (s *Service) undo(ctx context.Context, b *batch, p *store.Plan, step *record.Step) (proposal, error) {
	now, err := s.asItIs(ctx, step.App)
	if err != nil {
		return proposal{}, err
	}
	running, err := s.runningIn(ctx, b, now.app, now.head)
	if err != nil {
		return proposal{}, err
	}
	if err := s.follow(ctx, p, now.app, now.head); err != nil {
		return proposal{}, err
	}
	var later []*rules.Trail
	for _, other := range running {
		if byStartIn(step.App)(other, p) > 0 {
			later = append(later, other.Trails[step.App])
			b.save(other)
		}
	}
	var next draft
	next, step.Left = without(now.set, p.Trails[step.App], later)
	return s.newProposal(ctx, now.app, now.head, next, Change{})
}
