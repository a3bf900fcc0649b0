package control

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/autorollback"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

// actOnVerdict acts on the verdict of a plan's automatic rollback, if there is one yet.
func (s *Service) actOnVerdict(ctx context.Context, due record.Plan, now, listeningSince time.Time) error {
	v, err := s.judge.Verdict(ctx, due, now, listeningSince)
	waitsAsBefore := slices.Equal(v.Awaited, due.Awaited) && slices.Equal(v.Behind, due.Unreached)
	if err != nil || v.Breach == nil && v.Passed == nil && waitsAsBefore {
		return err
	}
	return s.ifUnmoved(ctx, due, func(b *batch, p *store.Plan) error {
		switch {
		case v.Breach != nil:
			p.Breach = v.Breach
			return s.takeBack(ctx, b, record.System, p, remarked(autorollback.BreachRemark(*v.Breach)))
		case v.Passed != nil && p.OnTrial():
			return s.concludeTrial(ctx, b, p, v)
		case v.Passed != nil:
			return s.stopWatching(ctx, b, p, v.Passed)
		}
		p.Awaited, p.Unreached = v.Awaited, v.Behind
		b.save(p)
		return nil
	})
}

// tellOfBreach words a plan's end by what its guard could really take back, alerts, and returns the audit's action.
func (b *batch) tellOfBreach(p *store.Plan, undoings []undoing) record.Action {
	tookBack := func(u undoing) bool { return len(u.outcome.Changes) > 0 }
	if !slices.ContainsFunc(undoings, tookBack) {
		b.close(p, record.Breached, record.System, remarked(p.Remark.And(record.NothingTakenBack)))
		b.alertOf(p.Breach.App, p, "A guard could not roll back %[1]s, by %[2]s: ", "发布保护无法回滚 %[2]s 的变更 %[1]s：", p.Remark)
		return record.GuardBreach
	}
	why := p.Remark
	for i, step := range p.Steps {
		if len(step.Left) > 0 || step.App == p.Breach.App && !tookBack(undoings[i]) {
			why = p.Remark.And(record.PartTakenBack)
		}
	}
	b.close(p, record.RolledBack, record.System, remarked(why))
	b.alertOf(p.Breach.App, p, "A guard rolled back %[1]s, by %[2]s: ", "发布保护已回滚 %[2]s 的变更 %[1]s：", why)
	return record.GuardRollback
}

// stopWatching lets a change stay, until its end if it has one.
func (s *Service) stopWatching(ctx context.Context, b *batch, p *store.Plan, why record.Remark) error {
	for _, step := range p.Steps {
		b.remarkIn(step.App, record.PassGuard, p, why)
	}
	if p.Ends.IsZero() {
		return s.keep(ctx, b, record.System, p, remarked(why))
	}
	p.GuardUntil, p.Awaited = time.Time{}, nil
	b.save(p)
	return nil
}
