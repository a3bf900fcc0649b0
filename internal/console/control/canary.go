package control

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/autorollback"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A release always holds the stable rules, which are also those of Java apps and of every view. A canary stays
// in its plan, and each release works it out anew over its own rules. So no edit can miss either side.

// A canary is a plan's change to one app, as it was when it began.
type canary struct {
	plan  *store.Plan
	step  *record.Step
	base  *store.Snapshot
	first rules.Edited // of base
}

// canaryIn returns the canary that runs in an app as b leaves it, or nil.
func (s *Service) canaryIn(ctx context.Context, b *batch, app record.App, head *store.Snapshot) (*canary, error) {
	stored, err := s.store.PlansIn(ctx, app.Name, record.Running)
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(p *store.Plan) bool { return b.saves(p.ID) })
	for _, p := range slices.Concat(b.Plans, stored) {
		at := slices.IndexFunc(p.Steps, func(step record.Step) bool { return step.App == app.Name && step.Trial != nil })
		if p.OnTrial() && at >= 0 {
			return s.canaryOf(ctx, p, &p.Steps[at], app, head)
		}
	}
	return nil, nil
}

func (s *Service) canaryOf(ctx context.Context, p *store.Plan, step *record.Step, app record.App, head *store.Snapshot) (*canary, error) {
	release := func(version int64) (*store.Snapshot, error) { return s.Snapshot(ctx, app, version) }
	// The release that begins a canary has the rules of the one before, which stands in until it is stored.
	base, err := release(min(step.Trial.Version, head.Version))
	if err != nil {
		return nil, err
	}
	first, err := StepChange(*step).apply(base, release)
	if problemsOf(err) != nil { // head is older than the plan, so whatever comes of this is stale
		first, err = draft{set: base.Set}, nil
	}
	return &canary{plan: p, step: step, base: base, first: first.edited()}, err
}

func (d draft) edited() rules.Edited { return rules.Edited{Set: d.set, Renames: d.renames} }

// stableIn gives the rules of p as an edit of the canary's base.
func (c *canary) stableIn(p proposal) rules.Edited {
	return rules.Edited{Set: p.head.Set, Renames: c.base.RenamesTo(p.head)}.Then(c.base.Set, p.edited())
}

func (c *canary) over(stable rules.Edited) rules.Trial {
	return rules.TryOver(c.base.Set, c.first, stable)
}

// changesOver is what sending the canary to all would change in the rules of p.
func (c *canary) changesOver(p proposal) []rules.Change {
	wanted := c.over(c.stableIn(p)).Wanted
	return diff(p.set, wanted.Set, wanted.Renames)
}

// canaryAfter works out the canary of p's release, if the app has one, and keeps its plan in step. ends are the release's.
func (s *Service) canaryAfter(ctx context.Context, b *batch, p proposal, ends []wire.End) (*wire.Canary, error) {
	c, err := s.canaryIn(ctx, b, p.app, p.head)
	if c == nil {
		return nil, err
	}
	stable := c.stableIn(p)
	b.followCanary(c, stable.Set, c.over(stable))
	stages, anyLeft, err := c.stages(stable, ends)
	if err != nil {
		return nil, err
	}
	if anyLeft || len(c.plan.Steps) > 1 {
		choice := c.plan.Choice(*c.step)
		return &wire.Canary{Plan: c.plan.ID, Choice: choice, Since: c.step.Trial.Version, Until: c.plan.Ends, Stages: stages}, nil
	}
	return nil, s.dropCanary(ctx, b, c, record.Say(record.CanaryOvertaken))
}

// dropCanary closes the plan of a canary that the release in hand leaves out.
func (s *Service) dropCanary(ctx context.Context, b *batch, c *canary, why record.Remark) error {
	b.close(c.plan, record.Ended, record.System, remarked(why))
	b.remarkIn(c.step.App, record.EndCanary, c.plan, why)
	return s.closeRequestsAbout(ctx, b, c.plan)
}

// stages works out the canary over the stable rules, now and after each of their ends. anyLeft says that it ever differs from them.
func (c *canary) stages(stable rules.Edited, ends []wire.End) (stages []wire.Stage, anyLeft bool, _ error) {
	addStage := func(ended int) {
		trial := c.over(stable)
		anyLeft = anyLeft || len(diff(stable.Set, trial.Wanted.Set, trial.Wanted.Renames)) > 0
		changes := rules.Amendments(stable.Set, trial.Tried.Set, trial.Tried.Renames)
		if ended == 0 || !reflect.DeepEqual(changes, stages[len(stages)-1].Changes) {
			stages = append(stages, wire.Stage{Ended: ended, Changes: changes})
		}
	}
	addStage(0)
	touched := rulesOf(diff(c.base.Set, c.first.Set, c.first.Renames), nil)
	meets := func(change rules.Change) bool { return change.Kind == rules.KindRoute || has(touched, ruleOf(change)) }
	for i, end := range ends {
		next, renames, err := stable.Set.Amend(end.Changes)
		if err != nil {
			return nil, false, err
		}
		// A merge is costly in a large app, and most ends, such as those of blocks, are about other rules.
		anyRenamed := len(renames)+len(stable.Renames)+len(c.first.Renames) > 0
		bears := anyRenamed || slices.ContainsFunc(diff(stable.Set, next, renames), meets)
		stable = stable.Then(c.base.Set, rules.Edited{Set: next, Renames: renames})
		if bears {
			addStage(i + 1)
		}
	}
	return stages, anyLeft, nil
}

// followCanary tells a plan what its canary now changes. If that is something else than before, what
// was seen of it no longer counts: it gets a new revision, and its guard watches anew.
func (b *batch) followCanary(c *canary, stable *rules.Set, trial rules.Trial) {
	changes := diff(stable, trial.Wanted.Set, trial.Wanted.Renames)
	watched := autorollback.Watched(rules.TrailOf(stable, trial.Tried.Set, trial.Tried.Renames, nil))
	shown, p := digestOf(changes, nil), c.plan
	if c.step.Shown == shown && slices.Equal(c.step.Watched, watched) {
		return
	}
	if c.step.Shown != shown && c.step.Shown != "" {
		p.Revision++
		p.DiffMovedAt, p.Verdict = p.Revision, nil
		if p.Guard != nil {
			b.guardAnew(p)
		}
	}
	c.step.Shown, c.step.Reroutes, c.step.Watched = shown, reroutes(changes), watched
	b.save(p)
}

func (b *batch) guardAnew(p *store.Plan) {
	if p.GuardUntil.IsZero() { // the plan has asked for a person's decision, so nobody expects it to go to all by itself
		waits := *p.Canary
		waits.ThenAll = false
		p.Canary = &waits
	}
	p.GuardUntil, p.Awaited, p.Unreached = b.now.Add(time.Duration(p.Guard.Within)), nil, nil
}

func reroutes(changes []rules.Change) bool {
	return slices.ContainsFunc(changes, func(c rules.Change) bool { return c.Kind == rules.KindRoute })
}

// changesOf is what a step that has started changes in its app: on the canary, if it went no further.
func (s *Service) changesOf(ctx context.Context, p record.Plan, step record.Step, app record.App) ([]rules.Change, error) {
	if !p.CanaryOnly() {
		return s.Changes(ctx, app, step.BaseVersion, step.StartVersion)
	}
	head, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	c, err := s.canaryOf(ctx, nil, &step, app, head)
	if err != nil {
		return nil, err
	}
	if p.OnTrial() {
		return c.changesOver(proposal{draft: draft{set: head.Set}, head: head}), nil
	}
	return diff(c.base.Set, c.first.Set, c.first.Renames), nil
}

// CanaryChanges returns the plan whose canary runs in an app, or 0, and how its instances' rules differ from the stable ones.
func (s *Service) CanaryChanges(ctx context.Context, actor record.Actor, name string) (plan int64, _ []rules.Change, _ error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return 0, nil, err
	}
	head, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return 0, nil, err
	}
	c, err := s.canaryIn(ctx, new(batch), app, head)
	if c == nil {
		return 0, nil, err
	}
	return c.plan.ID, c.triedOver(head), nil
}

// triedOver is what the canary's instances enforce otherwise than the live release.
func (c *canary) triedOver(head *store.Snapshot) []rules.Change {
	tried := c.rulesOver(head)
	return diff(head.Set, tried.Set, tried.Renames)
}

// comparedResources keeps a canary's page short, and quick to read from the database.
const comparedResources = 10

// describeCanary fills in how a canary that has started fares beside the rest.
func (s *Service) describeCanary(ctx context.Context, p record.Plan, step *record.Step, app record.App) error {
	sides := &record.Sides{Running: []string{}}
	until := time.Now()
	switch {
	case !p.SentToAll.IsZero():
		until = p.SentToAll
	case !p.Closed.IsZero():
		until = p.Closed
	default:
		if err := s.describeTrial(ctx, p, step, sides); err != nil {
			return err
		}
	}
	names, err := s.traffic.NamesOf(ctx, app)
	if err != nil {
		return err
	}
	resources := names.Watched(*step)[:min(len(step.Watched), comparedResources)]
	// Only the seconds that are all the canary's compare like with like.
	from := p.Started.Truncate(time.Second).Add(time.Second)
	until = until.Truncate(time.Second)
	if !until.After(from) {
		until = from.Add(time.Second)
	}
	sides.Rows, err = s.traffic.Compare(ctx, app.ID, p.ID, from, until, resources)
	step.Sides = sides
	return err
}

// describeTrial fills in who runs a canary now, and what it leaves out.
func (s *Service) describeTrial(ctx context.Context, p record.Plan, step *record.Step, sides *record.Sides) error {
	now, err := s.asItIs(ctx, step.App)
	if err != nil {
		return err
	}
	instances, err := s.store.Instances(ctx, now.app.ID)
	if err != nil {
		return err
	}
	for _, i := range instances {
		switch {
		case i.Presence != record.Live:
		case i.Canary == p.ID:
			sides.Running = append(sides.Running, i.ID)
		default:
			sides.Others++
		}
	}
	c, err := s.canaryOf(ctx, nil, step, now.app, now.head)
	if err != nil {
		return err
	}
	step.Warnings, err = s.limitsOfTrial(ctx, now.app, c.over(c.stableIn(now)), instances)
	return err
}

// recoverCanary ends a canary that a restored database has running, but that was over by the lost release r.
// base is the last release before r that the database has.
func (s *Service) recoverCanary(ctx context.Context, b *batch, p proposal, base int64, r wire.Release) error {
	c, err := s.canaryIn(ctx, b, p.app, p.head)
	if c == nil {
		return err
	}
	stillRuns := r.Canary != nil && r.Canary.Plan == c.plan.ID
	if stillRuns || c.step.Trial.Version > base {
		return nil
	}
	return s.dropCanary(ctx, b, c, record.Say(record.CanaryWasOver))
}
