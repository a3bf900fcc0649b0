package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// A plan is checked at its start too. This is so that the team hears of it while there is time to decide.
const holdTick = 2 * time.Second

// holdOrphans holds each submitted plan whose submitter could no longer submit it.
func (s *Service) holdOrphans(ctx context.Context) error {
	open, err := s.store.Plans(ctx, nil, 0)
	if err != nil {
		return err
	}
	for _, listed := range open {
		if listed.State != record.Scheduled && listed.State != record.Waiting {
			continue
		}
		orphaned, err := s.orphaned(ctx, listed)
		if orphaned {
			err = s.ifUnmoved(ctx, listed, func(b *batch, p *store.Plan) error { return s.holdIfOrphaned(ctx, b, p) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// orphaned reports whether a plan would act in the name of someone who has been
// disabled or has lost the right, and nobody has been asked about that yet.
func (s *Service) orphaned(ctx context.Context, p record.Plan) (bool, error) {
	author, err := s.authorNow(ctx, p)
	if err != nil {
		return false, err
	}
	if !p.Allows(author, record.Editor) {
		return true, nil
	}
	demoted := func(step record.Step) bool { return step.ByAdmin && !author.Can(record.Admin, step.App) }
	if !p.ChangesRules() || !slices.ContainsFunc(p.Steps, demoted) {
		return false, nil
	}
	whole, err := s.store.Plan(ctx, p.ID) // a listed plan lacks its changes
	if err != nil {
		return false, err
	}
	for _, step := range whole.Steps {
		if !demoted(step) {
			continue
		}
		proposed, err := s.proposeStep(ctx, step)
		if err != nil && problemsOf(err) == nil { // a step that no longer fits fails at its start
			return false, err
		}
		editorMay := proposed.checkUpstreams(false) == nil
		if !editorMay {
			return true, nil
		}
	}
	return false, nil
}

// authorNow has the rights that a plan's author has today. It has all if there is
// no account to ask, or if the plan has been held so that others decide on it.
func (s *Service) authorNow(ctx context.Context, p record.Plan) (record.Actor, error) {
	unchecked := record.Actor{Rights: record.Rights{Role: record.Admin}}
	if p.HeldFor == p.Author() {
		return unchecked, nil
	}
	account, err := s.store.Account(ctx, p.Author())
	if errors.Is(err, store.ErrNotFound) { // the bootstrap token has no account
		return unchecked, nil
	}
	if err != nil || account.Disabled {
		return record.Actor{}, err
	}
	return record.Actor{Rights: account.Rights}, nil
}

// holdIfOrphaned has such a plan wait for a new approval in each of its apps.
func (s *Service) holdIfOrphaned(ctx context.Context, b *batch, p *store.Plan) error {
	orphaned, err := s.orphaned(ctx, p.Plan)
	if !orphaned {
		return err
	}
	p.State, p.HeldFor = record.Waiting, p.Author()
	p.Revision++
	b.save(p)
	why := record.Say(record.SubmitterIsGone, p.HeldFor)
	for i := range p.Steps {
		step := &p.Steps[i]
		step.NeedsApproval, step.ApprovedBy, step.Overridden = true, "", false
		b.remarkIn(step.App, record.HoldPlan, p, why)
		b.alertOf(step.App, p, "Plan %[1]s is held. ", "计划 %[1]s 已暂停。", why)
	}
	return nil
}

// holdScheduled has an app's scheduled plans wait for approval from now, and not only
// from their start, when nobody may be there to give it.
func (s *Service) holdScheduled(ctx context.Context, b *batch, app string) error {
	plans, err := s.submittedIn(ctx, app)
	for _, p := range plans {
		step := &p.Steps[slices.IndexFunc(p.Steps, func(step record.Step) bool { return step.App == app })]
		if !step.NeedsApproval {
			step.NeedsApproval, p.State = true, record.Waiting
			b.save(p)
		}
	}
	return err
}

// submittedIn returns an app's plans that wait for their start or for approval.
func (s *Service) submittedIn(ctx context.Context, app string) ([]*store.Plan, error) {
	scheduled, err := s.store.PlansIn(ctx, app, record.Scheduled)
	if err != nil {
		return nil, err
	}
	waiting, err := s.store.PlansIn(ctx, app, record.Waiting)
	return append(scheduled, waiting...), err
}

// checkNoPlanAhead refuses to archive an app that a submitted plan would change: that plan would fail, in its other apps too.
func (s *Service) checkNoPlanAhead(ctx context.Context, app string) error {
	plans, err := s.submittedIn(ctx, app)
	var labels []string
	for _, p := range plans {
		if p.ChangesRules() {
			labels = append(labels, p.Label())
		}
	}
	if err != nil || len(labels) == 0 {
		return err
	}
	return fault.New(fault.Conflict,
		"these plans could no longer start: %s. Call them off, or take the app out of them, before you archive it",
		strings.Join(labels, ", "))
}
