package control

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

// A request leaves alone the keys that are set after it. So it comes to do more than its approver has read only by what was
// ahead of it: an earlier request, or an import. Its effect, which may be over millions of keys, is worked out anew only then.

// maxTierRequests may wait for approval in one app. Nobody reads more, and every page of the app lists them.
const maxTierRequests = 200

func (s *Service) tierRequests(ctx context.Context, app string) ([]*store.Plan, error) {
	waiting, err := s.store.PlansIn(ctx, app, record.Waiting)
	return slices.DeleteFunc(waiting, func(p *store.Plan) bool { return p.Action != record.SetTiers }), err
}

// placeInQueue is the Shown of a request whose effect was worked out while those others waited.
func placeInQueue(p *store.Plan, waiting []*store.Plan) string {
	ahead := 0
	for _, other := range waiting {
		if other.ID < p.ID {
			ahead++
		}
	}
	return digestOf([]rules.Change{{New: ahead}}, nil)
}

// askForTiers files a change as a plan that waits. It returns nil if there is nothing to approve.
func (s *Service) askForTiers(ctx context.Context, b *batch, actor record.Actor, change *store.TierChange) (*record.Plan, error) {
	app := change.App.Name
	if !actor.Answerable() {
		return nil, nobodyBehind(app)
	}
	waiting, err := s.tierRequests(ctx, app)
	if err != nil {
		return nil, err
	}
	head, err := s.store.TierHead(ctx, change.App.ID)
	if err != nil {
		return nil, err
	}
	if err := s.store.ForeseeTiers(ctx, change); err != nil {
		return nil, err
	}
	// With another request or an import ahead of it, even a change of nothing may be the one that puts things right.
	if change.Effect.Changes() == 0 && len(waiting) == 0 && !head.Importing() {
		return nil, nil
	}
	if len(waiting) >= maxTierRequests {
		return nil, fault.New(fault.Conflict,
			"%d changes to the tier table wait for approval already: settle them, or use a token that skips approval", len(waiting))
	}
	step := record.Step{Intent: record.Intent{App: app}, NeedsApproval: true}
	p, err := s.newPlan(ctx, actor, record.SetTiers, record.Heading{Reason: change.Entry.Reason}, step)
	if err != nil {
		return nil, err
	}
	if !head.Importing() {
		p.Steps[0].Shown = placeInQueue(p, waiting)
	}
	p.State, change.Plan = record.Waiting, p.ID
	b.save(p)
	b.note(actor, record.AskApproval, p, p.Reason)
	b.TierRequest = change
	return &p.Plan, nil
}

// requestedChange checks what a waiting plan asks for against the rules as they are now.
func (s *Service) requestedChange(ctx context.Context, app record.App, p *store.Plan) (*store.TierChange, error) {
	entries, replace, err := s.store.RequestedTiers(ctx, p.ID)
	if err != nil {
		return nil, err
	}
	edit := TierEdit{Replace: replace, Rows: make([]tiercsv.Row, len(entries))}
	for i, entry := range entries {
		edit.Rows[i] = tiercsv.Row{Key: entry.Key, Tier: entry.Tier}
	}
	change, err := s.tierChange(ctx, app, edit)
	if err != nil {
		return nil, err
	}
	change.Plan = p.ID
	return change, nil
}

// refreshTiers is refresh for a request to change the tier table. One that has come to do more gets a new revision.
func (s *Service) refreshTiers(ctx context.Context, b *batch, p *store.Plan) error {
	step := &p.Steps[0]
	waiting, err := s.tierRequests(ctx, step.App)
	if err != nil || step.Shown == placeInQueue(p, waiting) {
		return err
	}
	app, err := s.store.App(ctx, step.App)
	if err != nil {
		return err
	}
	head, err := s.store.TierHead(ctx, app.ID)
	if err != nil || head.Importing() {
		return err
	}
	change, err := s.requestedChange(ctx, app, p)
	if err == nil {
		err = s.store.ForeseeTiers(ctx, change)
	}
	if problemsOf(err) != nil || errors.Is(err, store.ErrStale) {
		return nil //nolint:nilerr // it cannot be approved now, so it shows what it did
	}
	if err != nil {
		return err
	}
	shown, err := s.store.TierRequest(ctx, p.ID)
	if err != nil {
		return err
	}
	if doesMore(change.Effect, *shown) {
		p.Revision++
		p.DiffMovedAt = p.Revision
	}
	step.Shown, b.TierRequest = placeInQueue(p, waiting), change
	b.save(p)
	return nil
}

func doesMore(now, shown record.TierRequest) bool {
	isNew := func(c rules.Change) bool { return !slices.Contains(shown.Sample, c) }
	return now.Added > shown.Added || now.Changed > shown.Changed || now.Removed > shown.Removed || slices.ContainsFunc(now.Sample, isNew)
}

// grantTiers makes the change that an approved plan asked for.
func (s *Service) grantTiers(ctx context.Context, b *batch, author record.Actor, p *store.Plan) error {
	app, err := s.tierApp(ctx, record.System, p.Steps[0].App)
	if err != nil {
		return err
	}
	if err := s.awaitTierImport(ctx, app); err != nil {
		return err
	}
	if err := s.requireRevision(ctx, b, p, p.Revision); err != nil { // the import may have moved it
		return err
	}
	change, err := s.requestedChange(ctx, app, p)
	if err != nil {
		return err
	}
	change.Cleared, change.Entry = true, author.Did(record.SetTiers)
	change.Entry.App, change.Entry.Reason = app.Name, p.Reason
	if err := s.stageTiers(ctx, change); err != nil {
		return err
	}
	b.TierChange, b.TierRequest = change, nil
	b.close(p, record.Done, author, cause{})
	return nil
}
