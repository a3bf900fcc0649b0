package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/autorollback"
	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	planTick    = 500 * time.Millisecond
	planTimeout = 30 * time.Second
)

// planLoop moves plans on when their time has come, however long ago that was. Every
// console does so; the one whose transaction commits first has done it for all.
func (s *Service) planLoop(ctx context.Context) {
	var unbroken time.Time // since when the database has answered
	loop.Repeat(ctx, "start and end plans", planTick, nil, func(ctx context.Context) error {
		due, err := s.store.DuePlans(ctx, time.Now())
		if err != nil || unbroken.IsZero() {
			unbroken = time.Now()
		}
		for _, p := range due {
			if failure := s.attend(ctx, p, unbroken); failure != nil {
				err = errors.Join(err, fmt.Errorf("plan %d: %w", p.ID, failure))
			}
		}
		return err
	})
}

func (s *Service) attend(ctx context.Context, due record.Plan, listeningSince time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	now := time.Now()
	if due.State == record.Running && (due.Ends.IsZero() || due.Ends.After(now)) {
		return s.watch(ctx, due, now, listeningSince)
	}
	return s.ifUnmoved(ctx, due, func(b *batch, p *store.Plan) error {
		if p.State == record.Running {
			return s.takeBack(ctx, b, record.System, p, remarked(record.Say(record.TimeIsUp, p.Reason)))
		}
		return s.startDue(ctx, b, p)
	})
}

// watch attends to a running plan whose end has not come.
func (s *Service) watch(ctx context.Context, due record.Plan, now, listeningSince time.Time) (err error) {
	if !due.GuardUntil.IsZero() {
		err = s.actOnVerdict(ctx, due, now, listeningSince)
	}
	if err == nil && due.OnTrial() {
		err = s.tendCanary(ctx, due, listeningSince)
	}
	return err
}

// ifUnmoved stores what act does to a plan, unless that is no longer as it was listed.
func (s *Service) ifUnmoved(ctx context.Context, listed record.Plan, act func(*batch, *store.Plan) error) error {
	return s.transact(ctx, func(b *batch) error {
		p, err := s.store.Plan(ctx, listed.ID)
		if err != nil || p.State != listed.State || p.Revision != listed.Revision || !p.GuardUntil.Equal(listed.GuardUntil) {
			return err
		}
		return act(b, p)
	})
}

// startDue starts a submitted plan, or closes it if it never can.
func (s *Service) startDue(ctx context.Context, b *batch, p *store.Plan) error {
	if p.Target != 0 {
		target, err := s.store.Plan(ctx, p.Target)
		if err != nil {
			return err
		}
		if target.State != record.Running {
			b.giveUp(p, record.Missed, record.Say(record.TargetIsOver, target.Label()))
			return nil
		}
	}
	if isOver(p, b.now) {
		b.giveUp(p, record.Missed, record.Say(record.EndCameFirst))
		return nil
	}
	state, revision := p.State, p.Revision
	failure := s.proceed(ctx, b, p)
	if problemsOf(failure) == nil {
		return failure
	}
	// proceed has left its mark on both.
	*b = batch{now: b.now}
	p, err := s.store.Plan(ctx, p.ID)
	if err == nil && p.State == state && p.Revision == revision {
		b.giveUp(p, record.Failed, record.Say(record.CouldNotStart, failure))
	}
	return err
}

// isOver reports whether it is too late to start a plan.
func isOver(p *store.Plan, now time.Time) bool {
	end := p.EndIfStarted(now)
	return !end.IsZero() && !end.After(now)
}

// proceed takes a submitted plan as far as it can go now.
func (s *Service) proceed(ctx context.Context, b *batch, p *store.Plan) error {
	b.save(p)
	if isOver(p, b.now) {
		return fault.Field("end", "the plan's end has passed")
	}
	if err := s.holdIfOrphaned(ctx, b, p); err != nil {
		return err
	}
	for i := range p.Steps {
		app, err := s.app(ctx, record.System, record.Viewer, p.Steps[i].App)
		if err != nil {
			return err
		}
		p.Steps[i].NeedsApproval = p.Steps[i].NeedsApproval || app.NeedsApproval
	}
	author := record.Actor{Name: p.Author(), Via: p.Via}
	switch {
	case slices.ContainsFunc(p.Steps, record.Step.Awaits):
		p.State = record.Waiting
	case p.Start.After(b.now):
		p.State = record.Scheduled
	case p.ChangesRules():
		return s.start(ctx, b, author, p)
	case p.Action == record.SetTiers:
		return s.grantTiers(ctx, b, author, p)
	case p.Action == record.ApprovalOff:
		b.close(p, record.Done, author, cause{})
		b.setApproval(author, p.Steps[0].App, false, p.Reason)
	default:
		target, err := s.store.Plan(ctx, p.Target)
		if err != nil {
			return err
		}
		if target.State != record.Running {
			return cannot(target)
		}
		b.close(p, record.Done, author, cause{})
		return s.intervene(ctx, b, author, p.Plan, target)
	}
	return nil
}

// start makes the plan's changes in all its apps, or in none.
func (s *Service) start(ctx context.Context, b *batch, author record.Actor, p *store.Plan) error {
	b.begin(p)
	for i := range p.Steps {
		step := &p.Steps[i]
		proposed, err := s.foresee(ctx, new(batch), p.Heading, step)
		if err := cmp.Or(err, proposed.checkUpstreams(step.ByAdmin)); err != nil {
			return err
		}
		if p.Canary != nil {
			if err := s.startCanary(ctx, b, author, p, step, proposed); err != nil {
				return err
			}
			continue
		}
		// Instances must hear of each end that is set or dropped, even if no rule changes now.
		movesAnEnd := p.State == record.Running
		if !movesAnEnd {
			if movesAnEnd, err = s.outlast(ctx, b, proposed); err != nil {
				return err
			}
		}
		if !movesAnEnd && len(proposed.outcome.Changes) == 0 {
			track(p, step, proposed, proposed.head.Version)
			b.relyOn(proposed)
			b.noteIn(step.App, author, record.StartPlan, p.Label(), p.Reason)
			continue
		}
		track(p, step, proposed, proposed.head.Version+1)
		entry := author.Did(p.Action)
		entry.App, entry.Reason = step.App, p.Reason
		if p.Action != record.Rollback { // whose subject is a version
			entry.Subject = p.Label()
		}
		if p.Action == record.Promote {
			entry.Subject = step.PromotedFrom
		}
		release := store.NewRelease{Entry: entry, Approved: step.ApprovedBy != "", FromFile: p.FromFile, Origin: step.PromotedFrom}
		if err := s.release(ctx, b, proposed, release); err != nil {
			return err
		}
	}
	return nil
}

// begin marks a plan as in force from now.
func (b *batch) begin(p *store.Plan) {
	p.State, p.Started, p.Ends, p.Trails = record.Running, b.now, p.EndIfStarted(b.now), map[string]*rules.Trail{}
	if p.Guard != nil {
		p.GuardUntil = b.now.Add(time.Duration(p.Guard.Within))
	} else if p.Ends.IsZero() && p.Canary == nil {
		p.State, p.Closed = record.Done, b.now
	}
}

// track keeps what it takes to undo a step, which is in force as that version.
func track(p *store.Plan, step *record.Step, made proposal, version int64) {
	step.BaseVersion, step.StartVersion = made.head.Version, version
	if p.State == record.Running {
		p.Trails[step.App] = rules.TrailOf(made.head.Set, made.set, made.renames, made.made)
	}
	if p.Guard != nil {
		step.Watched = autorollback.Watched(p.Trails[step.App])
		step.Reroutes = reroutes(made.outcome.Changes)
	}
}
