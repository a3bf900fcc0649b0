package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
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

// A proposal is an edit merged into the live release.
type proposal struct {
	draft
	app     record.App
	head    *store.Snapshot
	outcome record.Outcome
	// overwrites means that it is a rule file which undoes something that the last file did not have.
	overwrites bool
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
		outcome, err = s.publish(ctx, b, actor, e, p)
		if err != nil {
			return err
		}
		return s.rememberFile(ctx, b, e, p, outcome)
	})
	return outcome, err
}

func (s *Service) publish(ctx context.Context, b *batch, actor record.Actor, e Edit, p proposal) (record.Outcome, error) {
	if len(p.outcome.Changes) == 0 && (p.head.Version > 0 || p.app.NeedsApproval) {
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
		step.Changes = p.amendments()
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
		track(plan, &plan.Steps[0], p, p.head.Version+1)
		p.outcome.Plan = &plan.Plan
	} else if _, err := s.outlast(ctx, b, p); err != nil {
		return record.Outcome{}, err
	}
	p.outcome.Version, p.outcome.Published = p.head.Version+1, true
	return p.outcome, s.release(ctx, b, p, store.NewRelease{Entry: entry, Approved: cleared, FromFile: e.FromFile})
}

// ask files an edit's request for approval, and says so if that takes the place of an earlier one.
func (s *Service) ask(ctx context.Context, b *batch, actor record.Actor, plan *store.Plan, outcome record.Outcome) (record.Outcome, error) {
	filed, err := s.request(ctx, b, actor, plan)
	if err != nil {
		return record.Outcome{}, err
	}
	if filed.ID != plan.ID && len(b.Plans) > 0 {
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
	if e.KeepTemporary {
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
	p.outcome.Warnings = slices.Concat(undone, p.outcome.Warnings, notes, later)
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
	lint, notes := rules.Lint, rules.Problems(nil)
	if bound != nil || c.binds != nil {
		lint = rules.LintForJava
		if notes, err = s.fitSentinel(ctx, app, bound, c, head.Set, &next); err != nil {
			return proposal{}, err
		}
	}
	changes, warnings := diff(head.Set, next.set, next.renames), newWarnings(lint, head.Set, next.set)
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

// checkUpstreams refuses all but an admin a proposal that adds a route or gives one other upstreams.
func (p proposal) checkUpstreams(admin bool) error {
	for _, c := range p.outcome.Changes {
		if !admin && c.Kind == rules.KindRoute && (c.Field == "upstreams" || c.Field == "" && c.New != nil) {
			return fault.Field("upstreams", "only an admin of the app can change where route %q sends traffic", c.Rule).WithKind(fault.Forbidden)
		}
	}
	return nil
}

// A batch gathers what one transaction will store.
type batch struct {
	store.Batch
	now time.Time
}

// transact stores what fill gathers and starts its delivery. If another has changed
// what fill read, fill runs again, so only one of two consoles can act on the same facts.
func (s *Service) transact(ctx context.Context, fill func(*batch) error) error {
	for {
		b := batch{now: time.Now()}
		if err := fill(&b); err != nil || len(b.Releases)+len(b.Plans)+len(b.Entries)+len(b.Files) == 0 {
			return err
		}
		published, err := s.store.Publish(ctx, b.Batch)
		if errors.Is(err, store.ErrStale) {
			continue
		}
		if err != nil {
			return err
		}
		for _, r := range b.Releases {
			s.onRelease(published[r.Entry.App].AppID, r.Sealed)
			s.heads.Store(r.Entry.App, published[r.Entry.App].Snapshot)
			s.outbox.Raise()
		}
		return nil
	}
}

// release signs p and adds it to b. r gives the audit entry and the rights that it
// has, and may give a Version to reach and a Seq to take.
func (s *Service) release(ctx context.Context, b *batch, p proposal, r store.NewRelease) (err error) {
	r.Version, r.Seq = max(r.Version, p.head.Version+1), cmp.Or(r.Seq, max(p.head.Seq+1, b.now.UnixMilli()))
	if r.Identities == nil {
		r.Identities = p.head.Identities.Next(p.head.Set, p.set, p.renames, r.Version)
	}
	signed := wire.Release{App: r.Entry.App, Version: r.Version, Seq: r.Seq, Rules: p.set, Identities: r.Identities}
	signed.Ends, err = s.endsAfter(ctx, b, p)
	if err != nil {
		return err
	}
	r.Envelope, err = wire.Seal(signed, s.key)
	if err != nil {
		return err
	}
	if size := len(r.Envelope); size > wire.MaxEnvelope {
		return fault.New(fault.Invalid, "the release would be %d bytes, and Nacos takes at most %d; split the app", size, wire.MaxEnvelope)
	}
	r.Head, r.Set, r.Renames, r.Entry.Changes = p.head, p.set, p.renames, p.outcome.Changes
	b.Releases = append(b.Releases, r)
	return nil
}
