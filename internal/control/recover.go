package control

import (
	"context"
	"fmt"

	"github.com/sluice-gateway/sluice/internal/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// adopt recovers r, which we signed, if the database has lost it by being restored
// from a backup. It reports whether that was so.
func (s *Service) adopt(ctx context.Context, app record.App, r wire.Release, foundIn string) (lost bool, err error) {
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
func (s *Service) recoverAfter(ctx context.Context, b *batch, app record.App, base int64, r wire.Release, foundIn string) error {
	head, err := s.snapshot(ctx, app, Live)
	if err != nil {
		return err
	}
	entry := record.System.Did(record.Recover)
	entry.App = app.Name
	entry.Reason = fmt.Sprintf("%s held release %d, which is newer than release %d in the database. Who made the changes between them, and why, is lost.",
		foundIn, r.Version, base)
	set, sealed := r.Rules, store.Sealed{Version: r.Version}
	switch {
	case head.Seq > r.Seq: // a person or a plan has published on top of the backup
		backedUp, err := s.snapshot(ctx, app, base)
		if err != nil {
			return err
		}
		set, _ = rules.Merge(backedUp.Set, head.Set, r.Rules)
		outcome := " What was published since the restore is kept."
		if set.Validate() != nil {
			set, outcome = r.Rules, " What was published since the restore does not fit these rules, and is undone."
		}
		entry.Reason += outcome
	case r.Version > head.Version:
		sealed.Seq = r.Seq // the time of day would outrank a later lost release that is yet to be found
	default: // it needs another version, so instances must take it anew
		sealed.Seq = r.Seq + 1
	}
	p := proposal{draft{set: set}, app, head, record.Outcome{Changes: diff(head.Set, set, nil)}}
	recovered := store.NewRelease{Sealed: sealed, Entry: entry, Approved: true, Restores: true}
	if set == r.Rules { // instances already count by these
		recovered.Identities = r.Identities
	}
	return s.release(b, p, recovered)
}

// adoptSealed is adopt for an envelope that is not yet opened.
func (s *Service) adoptSealed(ctx context.Context, app record.App, envelope []byte, foundIn string) error {
	release, err := wire.Open(envelope, app.Name, s.publicKey())
	if err == nil {
		_, err = s.adopt(ctx, app, release, foundIn)
	}
	return err
}
