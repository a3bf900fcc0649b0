package control

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// MaxReason is the longest reason, in characters.
const MaxReason = 2000

// Edit is a change to an app's rules.
type Edit struct {
	App    string
	Base   int64 // the version that its author saw: 0 for none, or Live
	Reason string
	Change Change
	record.Terms
	// Override has an admin publish without the second person that the app needs.
	Override bool
	// KeepTemporary leaves what temporary changes have set, where the edit has the value from before them.
	KeepTemporary bool
	// Seen is the version of a conflict that its author has been shown, and goes ahead with.
	Seen int64
	// Shown is the digest of the outcome that its author reviewed, if they did. No other is published.
	Shown string
	Apply
}

// Publish merges an edit into the live release, rule by rule, and stores the result
// as the next one. An edit that changes nothing adds no release, unless it is the first.
// In an app that needs approval, it files a request instead.
func (s *Service) Publish(ctx context.Context, actor record.Actor, e Edit) (outcome record.Outcome, err error) {
	if e.Change.then != nil {
		return s.publishThen(ctx, actor, e)
	}
	if err := auth.Require(actor, record.Editor, e.App); err != nil {
		return outcome, err
	}
	if e.Reason, err = checkReason(e.Reason); err != nil {
		return outcome, err
	}
	if err := cmp.Or(CheckAppName(e.App), checkTerms(e.Terms)); err != nil {
		return outcome, err
	}
	defer s.takeTurn(e.App)()
	err = s.transact(ctx, func(b *batch) error {
		p, err := s.propose(ctx, actor, e)
		if err != nil {
			return err
		}
		if e.Reviewed() && e.Shown != p.outcome.Digest {
			return ErrNotAsShown
		}
		publish := s.publish
		if p.takesBack != nil {
			publish = s.publishOverCanary
		}
		outcome, err = publish(ctx, b, actor, e, p)
		if err != nil {
			return err
		}
		return s.rememberFile(ctx, b, e, p, outcome)
	})
	return outcome, err
}

func (s *Service) publish(ctx context.Context, b *batch, actor record.Actor, e Edit, p proposal) (record.Outcome, error) {
	runsAlready := p.outcome.Plan != nil
	if runsAlready || len(p.outcome.Changes) == 0 && (p.head.Version > 0 || p.app.NeedsApproval) {
		return p.outcome, nil
	}
	if err := p.checkUpstreams(actor.Can(record.Admin, e.App)); err != nil {
		return record.Outcome{}, err
	}
	entry := actor.Did(e.Change.action)
	entry.App, entry.Subject, entry.Reason = e.App, e.Change.subject, e.Reason
	cleared := actor.IsSystem()
	if p.app.NeedsApproval && e.Override {
		if err := b.override(actor, e.App, "", e.Reason); err != nil {
			return record.Outcome{}, err
		}
		cleared = true
	}
	waits := p.app.NeedsApproval && !cleared
	if waits || e.Terms != (record.Terms{}) {
		step := record.Step{Intent: record.Intent{App: e.App}, BaseVersion: p.head.Version, ByAdmin: actor.Can(record.Admin, e.App)}
		step.Changes, step.PromotedFrom = p.amendments(), e.Change.origin()
		plan, err := s.newPlan(ctx, actor, e.Change.action, record.Heading{Reason: e.Reason, Terms: e.Terms}, step)
		if err != nil {
			return record.Outcome{}, err
		}
		if waits {
			if err := wire.CheckSize(p.set); err != nil {
				return record.Outcome{}, err
			}
			plan.FromFile = e.FromFile
			return s.ask(ctx, b, actor, plan, p.outcome)
		}
		if p.app.NeedsApproval {
			plan.Steps[0].NeedsApproval, plan.Steps[0].ApprovedBy, plan.Steps[0].Overridden = true, actor.Name, true
		}
		b.save(plan)
		b.begin(plan)
		p.outcome.Plan = &plan.Plan
		if plan.Canary != nil {
			plan.FromFile = e.FromFile
			p.outcome.Version, p.outcome.Published = p.head.Version+1, true
			return p.outcome, s.startCanary(ctx, b, actor, plan, &plan.Steps[0], p)
		}
		track(plan, &plan.Steps[0], p, p.head.Version+1)
	} else if _, err := s.outlast(ctx, b, p); err != nil {
		return record.Outcome{}, err
	}
	p.outcome.Version, p.outcome.Published = p.head.Version+1, true
	return p.outcome, s.release(ctx, b, p, store.NewRelease{Entry: entry, Approved: cleared, FromFile: e.FromFile, Origin: e.Change.origin()})
}

// ask files an edit's request for approval, and says so if that takes the place of an earlier one.
func (s *Service) ask(ctx context.Context, b *batch, actor record.Actor, plan *store.Plan, outcome record.Outcome) (record.Outcome, error) {
	filed, err := s.request(ctx, b, actor, plan)
	if err != nil {
		return record.Outcome{}, err
	}
	if filed.ID != plan.ID && b.saves(filed.ID) {
		outcome.Warnings.Add(rules.Problem{}.Saying("this file replaces the one that waited as request %s", filed.Label()))
	}
	outcome.Plan = filed
	return outcome, nil
}

// takeTurn spares this console's publishers of one app a race that only one could
// win. Against other consoles, the store's ErrStale decides.
func (s *Service) takeTurn(app string) (done func()) {
	stored, _ := s.publishing.LoadOrStore(app, new(sync.Mutex))
	turn, _ := stored.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}

func checkReason(reason string) (string, error) {
	reason = strings.TrimSpace(reason)
	switch {
	case reason == "":
		return "", fault.Field("reason", "give a reason: it tells the next person why this changed")
	case utf8.RuneCountInString(reason) > MaxReason || strings.ContainsRune(reason, 0):
		return "", fault.Field("reason", "a reason is text of at most %d characters", MaxReason)
	}
	return reason, nil
}
