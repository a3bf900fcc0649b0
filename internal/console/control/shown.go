package control

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// ErrNotAsShown means that an edit would no longer do what its review showed.
var ErrNotAsShown = fault.New(fault.Conflict, "the change is no longer the one you reviewed; review it again")

// digestOf stands for what a review shows: the changes, and what lint says of them.
func digestOf(changes []rules.Change, warnings rules.Problems) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode([]any{changes, warnings.WithoutTallies().Error()}) // changes are made of what JSON has
	return hex.EncodeToString(sum.Sum(nil))
}

// Reviewed reports whether the edit's author has been shown its diff.
func (e Edit) Reviewed() bool { return e.Shown != "" }

// AlreadyPublished reports whether the actor has published an edit with this one's reason since its
// base. If the edit now changes nothing, it was sent twice.
func (s *Service) AlreadyPublished(ctx context.Context, actor record.Actor, e Edit) (bool, error) {
	app, err := s.App(ctx, actor, e.App)
	if err != nil {
		return false, err
	}
	releases, err := s.store.Releases(ctx, app.ID, "", 0, MaxPage)
	return slices.ContainsFunc(releases, func(r record.Release) bool {
		return r.Version > e.Base && r.Actor == actor.Name && r.Reason == strings.TrimSpace(e.Reason)
	}), err
}

// awaitsAPerson tells the plans that someone will set going after a look at their diff.
func awaitsAPerson(p record.Plan) bool {
	return p.ChangesRules() && (p.State == record.Drafted || p.State == record.Waiting)
}

// refresh fills in what a plan that awaits a person would do now, and has b fail if that moves. A revision stands for
// that diff too: if it is another than was last shown, the plan gets a new one, and loses its approval in that app.
func (s *Service) refresh(ctx context.Context, b *batch, p *store.Plan) error {
	if p.Action == record.SetTiers && p.State == record.Waiting {
		return s.refreshTiers(ctx, b, p)
	}
	if !awaitsAPerson(p.Plan) {
		return nil
	}
	moved := false
	for i := range p.Steps {
		step := &p.Steps[i]
		proposed, err := s.foresee(ctx, b, p.Heading, step)
		shown := digestOf(nil, nil) // of a step that no longer fits, which shows no diff
		if err == nil {
			shown = proposed.outcome.Digest
			b.relyOn(proposed)
		} else if step.Problems == nil {
			return err
		}
		if step.Shown == shown {
			continue
		}
		if step.Shown != "" {
			moved, step.ApprovedBy, step.Overridden = true, "", false
		}
		step.Shown = shown
		b.save(p)
	}
	if moved {
		p.Revision++
		p.DiffMovedAt = p.Revision
	}
	return nil
}

// requireRevision refuses a decision on a plan that is no longer as it was at that revision. 0 stands for any.
func (s *Service) requireRevision(ctx context.Context, b *batch, p *store.Plan, revision int64) error {
	if revision == 0 {
		return nil
	}
	if err := s.refresh(ctx, b, p); err != nil || revision == p.Revision {
		return err
	}
	if p.DiffMovedAt == p.Revision && p.Action == record.SetTiers {
		return fault.New(fault.Conflict, "the tier table has changed since you looked, and plan %d now does more; read it again first", p.ID)
	}
	if p.DiffMovedAt == p.Revision {
		return fault.New(fault.Conflict, "the rules that plan %d changes have been edited since you looked; read its new diff first", p.ID)
	}
	return fault.New(fault.Conflict, "%s has edited the plan since you looked; it is now at revision %d", p.Author(), p.Revision)
}
