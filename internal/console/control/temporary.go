package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxEnds is how many of the soonest ends a release foretells, as each costs its publisher a pass over the rules.
const maxEnds = 200

// runningIn returns an app's running plans as b leaves them, in the order of their starts.
// The trails of those that had started by head call its rules as head does.
func (s *Service) runningIn(ctx context.Context, b *batch, app record.App, head *store.Snapshot) ([]*store.Plan, error) {
	stored, err := s.store.PlansIn(ctx, app.Name, record.Running)
	if err != nil {
		return nil, err
	}
	byID := map[int64]*store.Plan{}
	for _, p := range slices.Concat(stored, b.Plans) {
		byID[p.ID] = p
	}
	maps.DeleteFunc(byID, func(_ int64, p *store.Plan) bool { return p.State != record.Running || p.Trails[app.Name] == nil })
	running := slices.SortedFunc(maps.Values(byID), byStartIn(app.Name))
	for _, p := range running {
		if err := s.follow(ctx, p, app, head); err != nil {
			return nil, err
		}
	}
	return running, nil
}

// follow tells a plan's trail in an app of the renames up to head.
func (s *Service) follow(ctx context.Context, p *store.Plan, app record.App, head *store.Snapshot) error {
	trail := p.Trails[app.Name]
	known := cmp.Or(trail.Version, stepIn(p, app.Name).StartVersion)
	if known >= head.Version {
		return nil
	}
	then, err := s.Snapshot(ctx, app, known)
	if err != nil {
		return err
	}
	trail.Follow(then.Set, then.RenamesTo(head))
	trail.Version = head.Version
	return nil
}

// temporaryPlans returns the plans that are in force in an app and have an end.
func (s *Service) temporaryPlans(ctx context.Context, app record.App, head *store.Snapshot) ([]*store.Plan, error) {
	plans, err := s.runningIn(ctx, new(batch), app, head)
	return slices.DeleteFunc(plans, func(p *store.Plan) bool { return p.Ends.IsZero() }), err
}

// byStartIn orders plans by the releases that started them. Their times come from
// several consoles' clocks, and are read before a commit, so they may say otherwise.
func byStartIn(app string) func(x, y *store.Plan) int {
	return func(x, y *store.Plan) int {
		a, b := stepIn(x, app), stepIn(y, app)
		return cmp.Or(cmp.Compare(a.StartVersion, b.StartVersion), cmp.Compare(a.BaseVersion, b.BaseVersion),
			x.Started.Compare(y.Started), cmp.Compare(x.ID, y.ID))
	}
}

func stepIn(p *store.Plan, app string) record.Step {
	return p.Steps[slices.IndexFunc(p.Steps, func(step record.Step) bool { return step.App == app })]
}

// without returns set with a change taken back. later are the trails of those that started after it.
func without(set *rules.Set, trail *rules.Trail, later []*rules.Trail) (draft, []rules.Spot) {
	undone := trail.Undo(set, later)
	return draft{set: undone.Set, renames: undone.Renames}.followRenames(), undone.Left
}

// endsAfter works out what the ends of the running plans will do to p, which is to be that release, if nobody steps in.
// Whatever changes that, be it only a plan's time, must add a release.
func (s *Service) endsAfter(ctx context.Context, b *batch, p proposal, release wire.Release) ([]wire.End, error) {
	running, err := s.runningIn(ctx, b, p.app, p.head)
	if err != nil {
		return nil, err
	}
	trails := make([]*rules.Trail, len(running))
	for i, plan := range running {
		trails[i] = plan.Trails[p.app.Name].Clone()
		if stepIn(plan, p.app.Name).StartVersion <= p.head.Version {
			trails[i].Follow(p.head.Set, p.renames)
		}
	}
	ending := slices.DeleteFunc(slices.Clone(running), func(plan *store.Plan) bool { return plan.Ends.IsZero() })
	slices.SortFunc(ending, func(x, y *store.Plan) int { return cmp.Or(x.Ends.Compare(y.Ends), cmp.Compare(x.ID, y.ID)) })
	var ends []wire.End
	set, identities := p.set, release.Identities
	for _, plan := range ending[:min(len(ending), maxEnds)] {
		at := slices.Index(running, plan)
		next, _ := without(set, trails[at], trails[at+1:])
		running, trails = slices.Delete(running, at, at+1), slices.Delete(trails, at, at+1)
		if changes := rules.Amendments(set, next.set, next.renames); len(changes) > 0 {
			former, err := s.formerIdentities(ctx, p.app.ID, set, identities, next)
			if err != nil {
				return nil, err
			}
			ends = append(ends, wire.End{At: plan.Ends, Plan: plan.ID, Changes: changes, Former: former})
			identities = identities.NextRecalling(former, set, next.set, next.renames, release.Version+int64(len(ends)))
		}
		for _, trail := range trails {
			trail.Follow(set, next.renames)
		}
		set = next.set
	}
	return ends, nil
}

// outlast has the running plans of p's app give up what p sets for good. It reports whether they had any of it.
func (s *Service) outlast(ctx context.Context, b *batch, p proposal) (bool, error) {
	running, err := s.runningIn(ctx, b, p.app, p.head)
	if err != nil || len(running) == 0 {
		return false, err
	}
	return b.cede(running, p.app.Name, p.trail(p.made)), nil
}

// trail is what p sets, under the names that the live release has. made are values that count even if they are there already.
func (p proposal) trail(made []rules.Amendment) *rules.Trail {
	// To rename a route is not to choose another resource for its limits.
	before := p.head.Set.Following(p.head.Set.ResourceRenames(p.renames))
	trail := rules.TrailOf(before, p.set, p.renames, made)
	oldNames := map[string]string{}
	for old, name := range p.renames {
		oldNames[name] = old
	}
	trail.Follow(p.set, oldNames)
	return trail
}

// settle is outlast for a running plan whose changes are to stay.
func (s *Service) settle(ctx context.Context, b *batch, p *store.Plan) error {
	for _, step := range p.Steps {
		now, err := s.asItIs(ctx, step.App)
		if err != nil {
			return err
		}
		running, err := s.runningIn(ctx, b, now.app, now.head)
		if err := cmp.Or(err, s.follow(ctx, p, now.app, now.head)); err != nil {
			return err
		}
		earlier := slices.DeleteFunc(running, func(other *store.Plan) bool { return byStartIn(step.App)(other, p) >= 0 })
		b.cede(earlier, step.App, p.Trails[step.App])
	}
	return nil
}

func (b *batch) cede(plans []*store.Plan, app string, lasting *rules.Trail) (ceded bool) {
	spots := lasting.Spots()
	for _, p := range plans {
		if p.Trails[app].Cede(spots) {
			ceded = true
			b.save(p)
		}
	}
	return ceded
}

// asItIs proposes an app's live rules, even if it is archived.
func (s *Service) asItIs(ctx context.Context, name string) (proposal, error) {
	app, err := s.store.App(ctx, name)
	if err != nil {
		return proposal{}, err
	}
	head, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return proposal{}, err
	}
	return proposal{draft: draft{set: head.Set}, app: app, head: head}, nil
}

// reseal adds to each app of a plan a release with the same rules, which tells instances of the plan's new end.
func (s *Service) reseal(ctx context.Context, b *batch, actor record.Actor, action record.Action, p *store.Plan, reason string) error {
	entry := actor.Did(action)
	entry.Subject, entry.Reason = p.Label(), reason
	for _, step := range p.Steps {
		if err := s.resealIn(ctx, b, step.App, entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) resealIn(ctx context.Context, b *batch, app string, entry record.AuditEntry) error {
	same, err := s.asItIs(ctx, app)
	if err != nil {
		return err
	}
	entry.App = app
	return s.release(ctx, b, same, store.NewRelease{Entry: entry, Approved: true, Restores: true})
}

// amendments are what a plan must hold to make p's changes later.
func (p proposal) amendments() []rules.Amendment {
	if p.made != nil {
		return p.made
	}
	// The rules that follow a renamed route will do so at the start, whichever they are by then.
	followed := maps.Clone(p.renames)
	maps.DeleteFunc(followed, func(old, _ string) bool { return p.set.Find(old) != nil })
	return rules.Amendments(p.head.Set.Following(p.head.Set.ResourceRenames(followed)), p.set, p.renames)
}

// addProlonged has p's diff say what p makes last longer. h gives its end.
func (p *proposal) addProlonged(h record.Heading, temporary []*store.Plan) {
	if longer := prolonged(*p, h, temporary); len(longer) > 0 {
		p.outcome.Changes = append(p.outcome.Changes, longer...)
		p.outcome.Digest = digestOf(p.outcome.Changes, p.outcome.Warnings)
	}
}

// prolonged lists what p asks for that temporary changes have already set, but would take back before p's end.
// Without these lines, to block a key for good that is blocked for a minute would be no change.
func prolonged(p proposal, h record.Heading, temporary []*store.Plan) (changes []rules.Change) {
	if len(p.made) == 0 || len(temporary) == 0 {
		return nil
	}
	until, inForceForATime := map[rules.Spot]time.Time{}, map[rules.Spot]bool{}
	for _, plan := range temporary {
		restated := plan.Trails[p.app.Name].Restated()
		for spot := range plan.Trails[p.app.Name].Spots() {
			inForceForATime[spot] = inForceForATime[spot] || !restated[spot]
			if plan.Ends.After(until[spot]) {
				until[spot] = plan.Ends
			}
		}
	}
	end, asked := h.EndIfStarted(time.Now()), "never"
	if h.ExpiresIn != nil {
		asked = "after " + h.ExpiresIn.String()
	} else if !end.IsZero() {
		asked = end.UTC().Format(time.RFC3339)
	}
	kinds := map[string]rules.Kind{string(rules.KindSettings): rules.KindSettings}
	for _, rule := range p.set.All() {
		kinds[rule.Head().Name] = rule.Kind()
	}
	for spot := range rules.TrailOf(p.head.Set, p.set, p.renames, p.made).Restated() {
		if inForceForATime[spot] && (end.IsZero() || end.After(until[spot])) {
			was := until[spot].UTC().Format(time.RFC3339)
			changes = append(changes, rules.Change{Kind: kinds[spot.Rule], Rule: spot.Rule, Field: spot.Field + " expires", Old: was, New: asked})
		}
	}
	slices.SortFunc(changes, func(x, y rules.Change) int { return cmp.Or(cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Field, y.Field)) })
	return changes
}

// keepTemporary makes the plans' changes in a rule file that knows nothing of them.
func keepTemporary(set *rules.Set, app string, plans []*store.Plan) (_ *rules.Set, notes rules.Problems) {
	for _, p := range plans {
		redone := p.Trails[app].Reversed().Undo(set, nil)
		if len(rules.Diff(set, redone.Set, redone.Renames)) > 0 {
			notes.Add(rules.Problem{}.Saying("what plan %s has set stays until its end", p.Label()))
		}
		set = redone.Set
	}
	return set, notes
}

// overwritten warns of changes that will outlast the plan whose values they replace, or bring back.
func overwritten(p proposal, plans []*store.Plan) (notes rules.Problems) {
	if len(plans) == 0 {
		return nil
	}
	edited := slices.SortedFunc(maps.Keys(p.trail(nil).Spots()), func(x, y rules.Spot) int {
		return cmp.Or(cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Field, y.Field))
	})
	for _, plan := range plans {
		touched := plan.Trails[p.app.Name].Touched()
		for _, spot := range edited {
			// A rule that the plan added goes under any name.
			if touched[spot] || touched[rules.Spot{Rule: spot.Rule}] && spot.Field != "name" {
				at := rules.Problem{Rule: cmp.Or(p.renames[spot.Rule], spot.Rule), Field: spot.Field}
				notes.Add(at.Saying("plan %s set this for a time; your edit will stay when that ends", plan.Label()))
			}
		}
	}
	return notes
}
