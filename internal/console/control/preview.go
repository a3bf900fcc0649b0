package control

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Preview says what Publish would change now. It needs no reason.
func (s *Service) Preview(ctx context.Context, actor record.Actor, e Edit) (record.Outcome, error) {
	if err := checkCanary(e.Terms); err != nil {
		return record.Outcome{}, err
	}
	p, err := s.propose(ctx, actor, e)
	if err != nil {
		return record.Outcome{}, err
	}
	if refusal := p.checkUpstreams(actor.Can(record.Admin, e.App)); refusal != nil && actor.Can(record.Editor, e.App) {
		p.outcome.NeedsAdmin = true
		p.outcome.Warnings = append(problemsOf(refusal), p.outcome.Warnings...)
	}
	return p.outcome, s.checkSize(ctx, p)
}

func (s *Service) checkSize(ctx context.Context, p proposal) error {
	headSize, err := s.store.EnvelopeSize(ctx, p.app.ID, p.head.Seq)
	if errors.Is(err, store.ErrNotFound) { // the app has no release, or has just moved on
		return wire.CheckSize(p.set)
	}
	if err != nil {
		return err
	}
	return wire.CheckEditedSize(p.set, p.head.Set, headSize)
}

// A Proposal is what an edit would make of the live release.
type Proposal struct {
	App           record.App
	Before, After *rules.Set
	Renames       map[string]string // old name to new
	Changes       []rules.Change
}

// Propose merges an edit into the live release as Publish does, and stores nothing.
func (s *Service) Propose(ctx context.Context, actor record.Actor, e Edit) (Proposal, error) {
	e.Canary = nil // what comes of an edit is the same, whoever gets it first
	e.Change.unlinted = true
	p, err := s.propose(ctx, actor, e)
	if err != nil {
		return Proposal{}, err
	}
	return Proposal{App: p.app, Before: p.head.Set, After: p.set, Renames: p.renames, Changes: p.stableChanges()}, nil
}

// PlannedEdit is the edit that a plan has yet to make in one of its apps.
func (s *Service) PlannedEdit(ctx context.Context, actor record.Actor, id int64, app string) (Edit, error) {
	stored, err := s.plan(ctx, actor, id)
	if err != nil {
		return Edit{}, err
	}
	plan := seenBy(actor, stored.Plan)
	at := slices.IndexFunc(plan.Steps, func(step record.Step) bool { return step.App == app })
	if at < 0 || !plan.State.Unstarted() || !plan.ChangesRules() {
		return Edit{}, fault.New(fault.NotFound, "the plan has no change still to make in app %q", app)
	}
	return Edit{App: app, Base: Live, Change: StepChange(plan.Steps[at])}, nil
}
