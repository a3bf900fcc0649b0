package control

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A Holder says who held a release that the database has lost.
type Holder func(version int64) record.Remark

// HeldBy names a Holder for the audit.
func HeldBy(code record.Code, who ...any) Holder {
	return func(version int64) record.Remark { return record.Say(code, append(who, version)...) }
}

// Recover brings back r, which we signed, if the database has lost it by being restored
// from a backup. It reports whether that was so.
func (s *Service) Recover(ctx context.Context, app record.App, r wire.Release, foundIn Holder) (lost bool, err error) {
	if _, lost, err = s.store.Lost(ctx, app.ID, r.Seq); !lost {
		return false, err
	}
	defer s.takeTurn(app.Name)()
	return true, s.transact(ctx, func(b *batch) error {
		// The app is read first, so that a recovery by another console shows in Lost or makes ours stale.
		app, err := s.store.App(ctx, app.Name)
		if err != nil {
			return err
		}
		base, lost, err := s.store.Lost(ctx, app.ID, r.Seq)
		if !lost {
			return err
		}
		return s.recoverAfter(ctx, b, app, base.Version, r, foundIn)
	})
}

// recoverAfter adds r to b, given the last release before r that the database has.
func (s *Service) recoverAfter(ctx context.Context, b *batch, app record.App, base int64, r wire.Release, foundIn Holder) error {
	head, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return err
	}
	entry := record.System.Did(record.Recover)
	entry.App = app.Name
	entry.Remark = foundIn(r.Version).And(record.NewerThanStored, base)
	set, sealed := r.Rules, store.Sealed{Version: r.Version}
	switch {
	case head.Seq > r.Seq: // a person or a plan has published on top of the backup
		backedUp, err := s.Snapshot(ctx, app, base)
		if err != nil {
			return err
		}
		set, _ = rules.Merge(backedUp.Set, head.Set, r.Rules)
		outcome := record.NewerEditsKept
		if set.Validate() != nil {
			set, outcome = r.Rules, record.NewerEditsUndone
		}
		entry.Remark = entry.Remark.And(outcome)
	case r.Version > head.Version && r.Canary == nil:
		sealed.Seq = r.Seq // the time of day would outrank a later lost release that is yet to be found
	default: // it needs another version, or its canary may be lost, so instances must take it anew
		sealed.Seq = r.Seq + 1
	}
	entry.Reason = entry.Remark.English()
	p := proposal{draft: draft{set: set}, app: app, head: head, outcome: record.Outcome{Changes: diff(head.Set, set, nil)}}
	recovered := store.NewRelease{Sealed: sealed, Entry: entry, Approved: true, Restores: true}
	if set == r.Rules { // instances already count by these
		recovered.Identities = r.Identities
	}
	if err := s.recoverCanary(ctx, b, p, base, r); err != nil {
		return err
	}
	if err := s.recoverEnds(ctx, b, p, r, entry.Reason); err != nil {
		return err
	}
	return s.release(ctx, b, p, recovered)
}

// recoverEnds gives each temporary change in r its plan back, as instances will end it whatever the database says.
func (s *Service) recoverEnds(ctx context.Context, b *batch, p proposal, r wire.Release, reason string) error {
	running, err := s.runningIn(ctx, b, p.app, p.head)
	if err != nil {
		return err
	}
	// The last to end is the first to start, so that each end leads to the rules that r foretells.
	for i, end := range slices.Backward(r.Ends) {
		if at := slices.IndexFunc(running, func(known *store.Plan) bool { return known.ID == end.Plan }); at >= 0 {
			if end.At.After(running[at].Ends) { // it was extended
				running[at].Ends = end.At
				running[at].Revision++
				b.save(running[at])
			}
			continue
		}
		during, err := r.After(i)
		if err != nil {
			return err
		}
		after, err := during.After(1)
		if err != nil {
			return err
		}
		renames := rules.InferRenames(after.Rules, during.Rules)
		step := record.Step{BaseVersion: p.head.Version, StartVersion: max(r.Version, p.head.Version+1)}
		step.App, step.Changes = p.app.Name, rules.Amendments(after.Rules, during.Rules, renames)
		plan, err := s.newPlan(ctx, record.System, record.Publish, record.Heading{Reason: reason, End: end.At}, step)
		if err != nil {
			return err
		}
		b.begin(plan)
		plan.Trails[step.App] = rules.TrailOf(after.Rules, during.Rules, renames, nil)
		b.save(plan)
	}
	return nil
}

// RecoverSealed is Recover for an envelope that is not yet opened.
func (s *Service) RecoverSealed(ctx context.Context, app record.App, envelope []byte, foundIn Holder) error {
	release, err := s.Open(app, envelope)
	if err == nil {
		_, err = s.Recover(ctx, app, release, foundIn)
	}
	return err
}
