package control

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Plans lists, without their changes, the open plans and up to closed of the others,
// newest first: those of an app, or of every app that the actor may view for "".
func (s *Service) Plans(ctx context.Context, actor record.Actor, app string, closed int) ([]record.Plan, error) {
	var apps []string
	switch {
	case app != "":
		if err := auth.Require(actor, record.Viewer, app); err != nil {
			return nil, err
		}
		apps = []string{app}
	case !actor.Can(record.Viewer, ""):
		apps = slices.AppendSeq([]string{}, maps.Keys(actor.Apps))
	}
	plans, err := s.store.Plans(ctx, apps, min(closed, MaxPage))
	if err != nil {
		return nil, err
	}
	plans = slices.DeleteFunc(plans, func(p record.Plan) bool { return !visible(actor, p) || app != "" && len(p.Steps) == 0 })
	for i := range plans {
		plans[i] = seenBy(actor, plans[i])
	}
	return plans, s.markUndone(ctx, actor, plans...)
}

func visible(actor record.Actor, p record.Plan) bool {
	return actor.Can(record.Viewer, "") || len(p.Steps) == 0 && actor.EditsSomeApp() ||
		slices.ContainsFunc(p.Steps, func(step record.Step) bool { return actor.Can(record.Viewer, step.App) })
}

// seenBy leaves only the name and approval of apps that the actor may not view.
func seenBy(actor record.Actor, p record.Plan) record.Plan {
	p.Steps = append([]record.Step{}, p.Steps...)
	for i, step := range p.Steps {
		if !actor.Can(record.Viewer, step.App) {
			p.Steps[i] = record.Step{Intent: record.Intent{App: step.App}, NeedsApproval: step.NeedsApproval, ApprovedBy: step.ApprovedBy}
		}
	}
	if p.Breach != nil && !actor.Can(record.Viewer, p.Breach.App) {
		p.Breach = nil
	}
	return p
}

func (s *Service) plan(ctx context.Context, actor record.Actor, id int64) (*store.Plan, error) {
	p, err := s.store.Plan(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !visible(actor, p.Plan) {
		return nil, fault.New(fault.NotFound, "there is no plan %d", id)
	}
	return p, err
}

// Plan returns one plan, with what it did to each app or, until it starts, would do now.
func (s *Service) Plan(ctx context.Context, actor record.Actor, id int64) (record.Plan, error) {
	var stored *store.Plan
	err := s.transact(ctx, func(b *batch) (err error) {
		stored, err = s.plan(ctx, actor, id)
		if err != nil {
			return err
		}
		return s.refresh(ctx, b, stored)
	})
	if err != nil {
		return record.Plan{}, err
	}
	p := seenBy(actor, stored.Plan)
	for i := range p.Steps {
		if step := &p.Steps[i]; p.ChangesRules() && actor.Can(record.Viewer, step.App) {
			if err := s.describe(ctx, p, step); err != nil {
				return record.Plan{}, err
			}
		}
	}
	if p.Action == record.SetTiers {
		p.Tiers, err = s.store.TierRequest(ctx, p.ID)
		return p, err
	}
	return p, s.markUndone(ctx, actor, p)
}

func (s *Service) describe(ctx context.Context, p record.Plan, step *record.Step) error {
	app, err := s.store.App(ctx, step.App)
	if err != nil {
		return err
	}
	if p.State.Open() { // of a running plan, this tells whether one person can end it
		step.NeedsApproval = app.NeedsApproval || p.State == record.Waiting && step.NeedsApproval
	}
	if !p.Started.IsZero() {
		step.Diff, err = s.changesOf(ctx, p, *step, app)
		if err == nil && step.Trial != nil {
			err = s.describeCanary(ctx, p, step, app)
		}
	} else if p.State.Open() && !awaitsAPerson(p) {
		_, err = s.foresee(ctx, new(batch), p.Heading, step)
		if step.Problems != nil {
			return nil //nolint:nilerr // the plan shows why it no longer fits
		}
	}
	return err
}

// foresee fills in what a step would do after b, or why it cannot.
func (s *Service) foresee(ctx context.Context, b *batch, h record.Heading, step *record.Step) (proposal, error) {
	proposed, err := s.proposeStep(ctx, *step)
	step.Diff, step.Problems = nil, problemsOf(err)
	if err != nil {
		return proposed, err
	}
	temporary, err := s.temporaryPlans(ctx, proposed.app, proposed.head)
	if err != nil {
		return proposed, err
	}
	proposed.addProlonged(h, temporary)
	// What stands in a canary's way now may be gone by its start, so it is only a warning.
	review, err := s.reviewCanary(ctx, b, h.Terms, proposed)
	review.addTo(&proposed)
	step.Diff, step.Warnings = proposed.outcome.Changes, slices.Concat(problemsOf(review.refusal), proposed.outcome.Warnings)
	return proposed, err
}

// problemsOf returns what err says if it is meant for users, and else nil.
func problemsOf(err error) rules.Problems {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return rules.Problems{rules.Problem{}.Saying(e.Format, e.Args...)}
	}
	problems, _ := errors.AsType[rules.Problems](err)
	return problems
}

// proposeStep makes a step's changes to its app's live release.
func (s *Service) proposeStep(ctx context.Context, step record.Step) (proposal, error) {
	app, err := s.app(ctx, record.System, record.Viewer, step.App)
	if err != nil {
		return proposal{}, err
	}
	head, next, err := s.merge(ctx, app, Edit{Base: Live, Change: StepChange(step)})
	if err != nil {
		return proposal{}, err
	}
	if step.PromotedFrom != "" {
		asked, err := s.Snapshot(ctx, app, min(step.BaseVersion, head.Version))
		if err != nil {
			return proposal{}, err
		}
		if err := checkNewBlocks(asked, head, next); err != nil {
			return proposal{}, err
		}
	}
	return s.newProposal(ctx, app, head, next, Change{})
}
