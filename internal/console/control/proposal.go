package control

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A proposal is an edit merged into the live release.
type proposal struct {
	draft
	app     record.App
	head    *store.Snapshot
	outcome record.Outcome
	// overwrites means that it is a rule file which undoes something that the last file did not have.
	overwrites bool
	// takesBack is the canary that it ends, as a rollback to before that.
	takesBack *canary
}

func (s *Service) propose(ctx context.Context, actor record.Actor, e Edit) (proposal, error) {
	app, err := s.App(ctx, actor, e.App)
	if fault.Is(err, fault.NotFound) && (e.Base == 0 || e.Base == Live && (e.Change.action == record.Import || e.FromFile)) {
		app, err = record.App{Name: e.App}, CheckAppName(e.App)
	}
	if err != nil {
		return proposal{}, err
	}
	head, mine, err := s.merge(ctx, app, e)
	if err != nil {
		return proposal{}, err
	}
	temporary, err := s.temporaryPlans(ctx, app, head)
	if err != nil {
		return proposal{}, err
	}
	var notes rules.Problems
	if e.KeepTemporary || e.Change.action == record.Promote {
		var kept *rules.Set
		kept, notes = keepTemporary(mine.set, app.Name, temporary)
		mine = mine.with(kept, head.Set)
	}
	p, err := s.newProposal(ctx, app, head, mine, e.Change)
	if err != nil {
		return proposal{}, err
	}
	p.addProlonged(record.Heading{Terms: e.Terms}, temporary)
	if e.ExpiresIn == nil {
		notes = append(notes, overwritten(p, temporary)...)
	}
	undone, err := s.checkApply(ctx, e, &p, temporary)
	if err != nil {
		return proposal{}, err
	}
	later, err := s.setAnewLater(ctx, p)
	if err != nil {
		return proposal{}, err
	}
	apart, err := s.countedApart(ctx, p)
	if err != nil {
		return proposal{}, err
	}
	p.outcome.Warnings = slices.Concat(undone, apart, p.outcome.Warnings, e.Change.notes, notes, later)
	p.takesBack, err = s.canaryUndoneBy(ctx, actor, e, p)
	if err != nil {
		return proposal{}, err
	}
	if p.takesBack != nil {
		p.addTakeBack()
		return p, nil
	}
	err = s.reviewEdit(ctx, e, &p)
	return p, err
}

func (s *Service) newProposal(ctx context.Context, app record.App, head *store.Snapshot, next draft, c Change) (proposal, error) {
	if err := next.set.Validate(); err != nil {
		return proposal{}, err
	}
	bound, err := s.bound(ctx, app.ID)
	if err != nil {
		return proposal{}, err
	}
	lint, err := s.fitInstances(ctx, app, head.Set, next.set)
	if err != nil {
		return proposal{}, err
	}
	var notes rules.Problems
	if bound != nil || c.binds != nil {
		lint = rules.LintForJava
		if notes, err = s.fitSentinel(ctx, app, bound, c, head.Set, &next); err != nil {
			return proposal{}, err
		}
	}
	if c.unlinted {
		lint = func(*rules.Set) rules.Problems { return nil }
	}
	// Each takes a good part of a large review.
	diffed := make(chan []rules.Change, 1)
	go func() { diffed <- diff(head.Set, next.set, next.renames) }()
	warnings := newWarnings(lint, head.Set, next.set)
	changes := <-diffed
	lostTiers, err := s.tierWarnings(ctx, app, head.Set, next)
	if err != nil {
		return proposal{}, err
	}
	warnings = append(lostTiers, warnings...)
	return proposal{draft: next, app: app, head: head, outcome: record.Outcome{
		Version: head.Version, Changes: changes, Digest: digestOf(changes, warnings),
		Warnings: append(notes, warnings...), NeedsApproval: app.NeedsApproval,
	}}, nil
}

func newWarnings(lint func(*rules.Set) rules.Problems, before, after *rules.Set) rules.Problems {
	warnings := lint(after)
	if len(warnings) == 0 {
		return nil
	}
	known := map[string]bool{}
	for _, warning := range lint(before) {
		known[warning.String()] = true
	}
	return slices.DeleteFunc(warnings, func(p rules.Problem) bool { return known[p.String()] })
}

// checkUpstreams refuses all but an admin a proposal that adds a route or gives one other upstreams,
// or that changes where instances fetch the keys for tokens.
func (p proposal) checkUpstreams(admin bool) error {
	for _, c := range p.outcome.Changes {
		if !admin && c.Kind == rules.KindRoute && (c.Field == "upstreams" || c.Field == "" && c.New != nil) {
			return fault.Field("upstreams", "only an admin of the app can change where route %q sends traffic", c.Rule).WithKind(fault.Forbidden)
		}
		if !admin && c.Kind == rules.KindSettings && c.Field == rules.JWKSField {
			return fault.Field("settings."+c.Field, "only an admin of the app can change the address of the keys that sign tokens").
				WithKind(fault.Forbidden)
		}
	}
	return nil
}
