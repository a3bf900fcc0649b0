package control

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Whoever rolls an app back to a release from before a canary wants every instance as it was then, so the canary goes too.

// canaryField ends the field of a change that only a canary's instances see.
const canaryField = "on the canary"

// canaryUndoneBy returns the canary that an edit takes back, or nil.
func (s *Service) canaryUndoneBy(ctx context.Context, actor record.Actor, e Edit, p proposal) (*canary, error) {
	if e.Change.rollsBackTo == 0 || e.Canary != nil {
		return nil, nil
	}
	c, err := s.canaryIn(ctx, new(batch), p.app, p.head)
	if c == nil || e.Change.rollsBackTo >= c.step.Trial.Version {
		return nil, err
	}
	// A canary ends in all its apps or in none.
	isBeyondActor := func(step record.Step) bool { return step.App != e.App && !actor.Can(record.Editor, step.App) }
	if slices.ContainsFunc(c.plan.Steps, isBeyondActor) {
		return nil, nil
	}
	return c, nil
}

// addTakeBack has p's diff and digest say what the end of the canary changes.
func (p *proposal) addTakeBack() {
	c := p.takesBack
	for _, change := range c.changesOver(proposal{draft: draft{set: p.head.Set}, head: p.head}) {
		change.Field = strings.TrimSpace(change.Field + " " + canaryField)
		change.Old, change.New = change.New, change.Old
		p.outcome.Changes = append(p.outcome.Changes, change)
	}
	var note rules.Problems
	note.Add(rules.Problem{}.Saying("to publish this also takes back the canary of plan %s, at once and for good", c.plan.Label()))
	p.outcome.Digest = digestOf(append([]rules.Change{{New: p.outcome.Digest}}, p.outcome.Changes...), note)
	p.outcome.Warnings = append(note, p.outcome.Warnings...)
}

// stableChanges is p's diff without what addTakeBack has added.
func (p proposal) stableChanges() []rules.Change {
	return slices.DeleteFunc(slices.Clone(p.outcome.Changes), func(c rules.Change) bool {
		return p.takesBack != nil && strings.HasSuffix(c.Field, canaryField)
	})
}

// publishOverCanary is publish for a rollback that takes a canary back. That needs no second person, even if the rest does.
func (s *Service) publishOverCanary(ctx context.Context, b *batch, actor record.Actor, e Edit, p proposal) (record.Outcome, error) {
	plan, shown := p.takesBack.plan, p.outcome.Changes
	p.outcome.Changes = p.stableChanges()
	b.close(plan, record.Ended, actor, typed(e.Reason)) // so that the rollback's own release leaves it out
	outcome, err := s.publish(ctx, b, actor, e, p)
	if err != nil {
		return outcome, err
	}
	outcome.Changes, outcome.Version, outcome.Published = shown, p.head.Version+1, !outcome.Waits()
	return outcome, s.withdrawCanary(ctx, b, actor, plan, record.Ended, typed(e.Reason))
}
