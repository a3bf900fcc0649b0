package control

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/autorollback"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// replaceAfter lets an instance restart, and keep its place in a canary.
const replaceAfter = 20 * time.Second

// startCanary puts a step's proposal on the instances that the plan chooses, in a release whose own rules stay as they are.
func (s *Service) startCanary(ctx context.Context, b *batch, author record.Actor, p *store.Plan, step *record.Step, proposed proposal) error {
	review, err := s.reviewCanary(ctx, new(batch), p.Terms, proposed)
	if err := cmp.Or(err, review.refusal); err != nil {
		return err
	}
	step.Trial, step.Shown = &record.Trial{Version: proposed.head.Version + 1}, ""
	if len(p.Canary.Labels) == 0 {
		step.Trial.Chosen = review.chosen
	}
	entry := author.Did(record.StartCanary)
	entry.App, entry.Subject, entry.Reason = step.App, p.Label(), p.Reason
	proposed.draft = draft{set: proposed.head.Set} // its outcome stays, so that the audit has what is tried
	return s.release(ctx, b, proposed, store.NewRelease{Entry: entry, Approved: step.ApprovedBy != "", Origin: step.PromotedFrom})
}

// checkCanaryMatches refuses to submit a plan whose canary would find no instance now.
func (s *Service) checkCanaryMatches(ctx context.Context, p *store.Plan, app record.App) error {
	if p.Canary == nil {
		return nil
	}
	instances, err := s.store.Instances(ctx, app.ID)
	if err == nil {
		_, err = choose(*p.Canary, instances)
	}
	return err
}

// withdrawCanary closes a plan that is on trial, and returns its instances to the stable rules.
func (s *Service) withdrawCanary(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, state record.PlanState, why cause) error {
	b.close(p, state, actor, why)
	entry := actor.Did(record.EndCanary)
	if state == record.RolledBack {
		entry.Action = record.GuardRollback
	}
	entry.Subject, entry.Reason, entry.Remark = p.Label(), p.Note, p.Remark
	for i := range p.Steps {
		step := &p.Steps[i]
		if state == record.RolledBack {
			b.alertOf(step.App, p, "A guard took back the canary %[1]s, by %[2]s: ", "发布保护已撤回 %[2]s 的灰度 %[1]s：", why.remark)
		}
		if b.releaseOf(step.App) != nil { // a rollback, which has left the canary out
			b.noteIn(step.App, actor, entry.Action, entry.Subject, entry.Reason)
		} else if err := s.resealIn(ctx, b, step.App, entry); err != nil {
			return err
		}
		step.EndVersion = b.releaseOf(step.App).Version
	}
	return s.closeRequestsAbout(ctx, b, p)
}

func (b *batch) releaseOf(app string) *store.NewRelease {
	at := slices.IndexFunc(b.Releases, func(r store.NewRelease) bool { return r.Entry.App == app })
	if at < 0 {
		return nil
	}
	return &b.Releases[at]
}

// checkUncovered refuses to make a canary the stable rules while a temporary change hides a part of it, which would be lost.
func (s *Service) checkUncovered(ctx context.Context, c *canary, now proposal) error {
	running, err := s.runningIn(ctx, new(batch), now.app, now.head)
	if err != nil {
		return err
	}
	lasting := withoutTemporary(now.set, now.app.Name, running)
	later := proposal{draft: draft{set: lasting.Set, renames: lasting.Renames}, head: now.head}
	if len(c.changesOver(later)) > len(c.changesOver(now)) {
		return fault.New(fault.Conflict, "a temporary change has set some of what plan %d changes; end or keep that first", c.plan.ID)
	}
	return nil
}

// forAll proposes, for each step of a plan on trial, its canary as the stable rules.
func (s *Service) forAll(ctx context.Context, p *store.Plan) ([]proposal, error) {
	proposals := make([]proposal, len(p.Steps))
	for i := range p.Steps {
		now, err := s.asItIs(ctx, p.Steps[i].App)
		if err != nil {
			return nil, err
		}
		if now.app.Archived {
			return nil, fault.New(fault.Conflict, "app %q is archived; restore it to change its rules", now.app.Name)
		}
		c, err := s.canaryOf(ctx, p, &p.Steps[i], now.app, now.head)
		if err != nil {
			return nil, err
		}
		if err := s.checkUncovered(ctx, c, now); err != nil {
			return nil, err
		}
		wanted := c.over(c.stableIn(now)).Wanted
		next := draft{set: wanted.Set, renames: wanted.Renames}
		if p.Steps[i].PromotedFrom != "" {
			if err := checkNewBlocks(c.base, now.head, next); err != nil {
				return nil, err
			}
		}
		proposals[i], err = s.newProposal(ctx, now.app, now.head, next, Change{})
		if err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(proposals, func(p proposal) bool { return len(p.outcome.Changes) > 0 }) {
		return nil, fault.New(fault.Conflict, "later edits cover all that plan %d changes, so there is nothing to send to all", p.ID)
	}
	return proposals, nil
}

// forAllUnattended is forAll for when nobody is there to decide: what held at the canary's start must still hold.
func (s *Service) forAllUnattended(ctx context.Context, p *store.Plan) ([]proposal, error) {
	proposals, err := s.forAll(ctx, p)
	if err != nil {
		return nil, err
	}
	for i, proposed := range proposals {
		if proposed.app.NeedsApproval && p.Steps[i].ApprovedBy == "" {
			return nil, fault.New(fault.Conflict, "app %q has come to need approval", proposed.app.Name)
		}
	}
	author, err := s.authorNow(ctx, p.Plan)
	if err != nil {
		return nil, err
	}
	if !p.Allows(author, record.Editor) {
		return nil, fault.New(fault.Conflict, "%s may no longer edit the plan's apps", p.Author())
	}
	for i, proposed := range proposals {
		if err := proposed.checkUpstreams(p.Steps[i].ByAdmin && author.Can(record.Admin, proposed.app.Name)); err != nil {
			return nil, err
		}
	}
	return proposals, nil
}

// keepCanary is sendToAll at a person's word, which ends any guard.
func (s *Service) keepCanary(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, reason string) error {
	proposals, err := s.forAll(ctx, p)
	if err != nil {
		return err
	}
	p.GuardUntil = time.Time{}
	return s.sendToAll(ctx, b, actor, p, proposals, reason)
}

// sendToAll makes a plan's canary the stable rules. The plan runs on if it has an end, or a guard that is to watch.
func (s *Service) sendToAll(ctx context.Context, b *batch, actor record.Actor, p *store.Plan, proposals []proposal, reason string) error {
	p.SentToAll, p.Awaited, p.Unreached = b.now, nil, nil
	p.Revision++ // so that nobody who means to send it to all keeps it for good instead
	b.save(p)
	lasting := p.Ends.IsZero() && p.GuardUntil.IsZero()
	for i, proposed := range proposals {
		if lasting {
			if _, err := s.outlast(ctx, b, proposed); err != nil {
				return err
			}
		}
		track(p, &p.Steps[i], proposed, proposed.head.Version+1)
	}
	if lasting {
		b.close(p, record.Done, actor, typed(reason))
	}
	for i, proposed := range proposals {
		entry := actor.Did(record.CanaryToAll)
		entry.App, entry.Subject, entry.Reason = proposed.app.Name, p.Label(), reason
		release := store.NewRelease{Entry: entry, Approved: true, FromFile: p.FromFile, Origin: p.Steps[i].PromotedFrom}
		if err := s.release(ctx, b, proposed, release); err != nil {
			return err
		}
	}
	return s.closeRequestsAbout(ctx, b, p)
}

// concludeTrial acts on a guard that has watched a canary to the end, and seen it pass no bound.
func (s *Service) concludeTrial(ctx context.Context, b *batch, p *store.Plan, v autorollback.Verdict) error {
	if v.Deserted { // whatever took its instances away must not meet the next ones unwatched
		return s.withdrawCanary(ctx, b, record.System, p, record.RolledBack, remarked(v.Passed))
	}
	p.Verdict, p.GuardUntil, p.Awaited = v.Passed, time.Time{}, nil
	b.save(p)
	var proposals []proposal
	if p.Canary.ThenAll && !p.Unproven() {
		var err error
		proposals, err = s.forAllUnattended(ctx, p)
		if problemsOf(err) != nil {
			p.Verdict = p.Verdict.And(record.CouldNotGoToAll, err)
		} else if err != nil {
			return err
		}
	}
	if p.Unproven() {
		p.Verdict = p.Verdict.And(record.CanaryStays)
	}
	for _, step := range p.Steps {
		b.remarkIn(step.App, record.PassGuard, p, p.Verdict)
		if p.Unproven() {
			b.alertOf(step.App, p, "The canary %[1]s, by %[2]s, needs a decision: ", "%[2]s 的灰度 %[1]s 需要人工决定：", p.Verdict)
		}
	}
	if proposals == nil {
		return nil
	}
	// Some trouble shows only on all instances: in a cluster limit, a Java app, or an upstream that they share.
	p.GuardUntil = b.now.Add(time.Duration(p.Guard.Within))
	return s.sendToAll(ctx, b, record.Actor{Name: p.Author(), Via: p.Via}, p, proposals, p.Reason)
}

// tendCanary gives the places of a canary's instances that have left to others. One that is merely lost keeps
// its place for as long as it is listed: it may still serve, or the canary may be what has brought it down.
func (s *Service) tendCanary(ctx context.Context, due record.Plan, listeningSince time.Time) error {
	if len(due.Canary.Labels) > 0 || time.Since(listeningSince) < replaceAfter {
		return nil
	}
	for i, step := range due.Steps {
		app, err := s.store.App(ctx, step.App)
		if err != nil {
			return err
		}
		instances, err := s.store.Instances(ctx, app.ID)
		if err != nil {
			return err
		}
		chosen := replaced(step.Trial.Chosen, instances, time.Now())
		if slices.Equal(chosen, step.Trial.Chosen) {
			continue
		}
		return s.ifUnmoved(ctx, due, func(b *batch, p *store.Plan) error {
			if !slices.Equal(p.Steps[i].Trial.Chosen, step.Trial.Chosen) { // another console was first
				return nil
			}
			p.Steps[i].Trial.Chosen = chosen
			b.save(p)
			entry := record.System.Did(record.MoveCanary)
			entry.Subject, entry.Remark = p.Label(), record.Say(record.CanaryMoved, strings.Join(chosen, ", "))
			entry.Reason = entry.Remark.English()
			return s.resealIn(ctx, b, step.App, entry)
		})
	}
	return nil
}

func replaced(chosen []string, instances []record.Instance, now time.Time) []string {
	spare := slices.DeleteFunc(candidates(instances, nil), func(id string) bool { return slices.Contains(chosen, id) })
	present := map[string]bool{}
	for _, i := range instances {
		// A pod that died counts as stopped once another has come, but it is no less lost.
		present[i.ID] = i.Presence != record.Stopped || i.Replaced || now.Sub(i.LastSeen) < replaceAfter
	}
	chosen = slices.Clone(chosen)
	for i, id := range chosen {
		if !present[id] && len(spare) > 0 {
			chosen[i], spare = spare[0], spare[1:]
		}
	}
	return chosen
}
