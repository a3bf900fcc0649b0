package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// SavePlan stores a draft as the open plan of its name, or as a new one, and with submit
// sends it on its way. Saving what is there already changes nothing, even once a plan
// with a fixed start is over. It stops rather than undo what others did to the plan.
func (s *Service) SavePlan(ctx context.Context, actor record.Actor, d record.Draft, submit bool) (record.Plan, error) {
	return s.savePlan(ctx, actor, d, submit, false)
}

// OverwritePlan is SavePlan that goes ahead whatever others did.
func (s *Service) OverwritePlan(ctx context.Context, actor record.Actor, d record.Draft, submit bool) (record.Plan, error) {
	return s.savePlan(ctx, actor, d, submit, true)
}

func (s *Service) savePlan(ctx context.Context, actor record.Actor, d record.Draft, submit, overwrite bool) (record.Plan, error) {
	return s.changePlan(ctx, actor, func(b *batch) (*store.Plan, error) {
		p, err := s.store.PlanNamed(ctx, strings.TrimSpace(d.Name))
		if err == nil && !overwrite && requireEditor(actor, p.Plan) == nil {
			err = checkUndoesNobody(actor, p, d)
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			p, err = s.createPlan(ctx, b, actor, d)
		case err != nil:
		case p.State.Open() || !p.Started.IsZero() && !d.Start.IsZero() && sameDraft(p.Draft(), d):
			if submit {
				withdraw(p, d)
			}
			err = s.redraft(ctx, b, actor, p, d)
		default:
			p, err = s.createPlan(ctx, b, actor, d)
		}
		if err != nil {
			return nil, err
		}
		if len(p.EditedBy) > 0 {
			p.EditedBy = nil
			b.save(p)
		}
		if submit && p.State == record.Drafted {
			err = s.submit(ctx, b, actor, p)
		}
		return p, err
	})
}

// checkUndoesNobody refuses a plan's file that would take back a colleague's edit to p, or their decision against it.
func checkUndoesNobody(actor record.Actor, p *store.Plan, d record.Draft) error {
	others := slices.DeleteFunc(slices.Clone(p.EditedBy), func(name string) bool { return name == actor.Name })
	calledOff := p.State == record.Cancelled || p.State == record.Rejected
	same := sameDraft(p.Draft(), d)
	switch {
	case p.Editable() && !same && len(others) > 0:
		return fault.New(fault.Conflict,
			"%s edited plan %d outside this file, so nothing was saved. Put that into the file, or undo it with --overwrite",
			strings.Join(others, ", "), p.ID)
	case calledOff && same && !d.Start.IsZero() && p.ClosedBy != actor.Name:
		return fault.New(fault.Conflict,
			"%s called off plan %d, so nothing was saved. Change the file, or schedule it again with --overwrite", p.ClosedBy, p.ID)
	}
	return nil
}
