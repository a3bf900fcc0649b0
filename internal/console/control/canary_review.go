package control

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// namedInstances is how many instances a review lists.
const namedInstances = 5

func checkCanary(t record.Terms) error {
	c := t.Canary
	if c == nil {
		return nil
	}
	ways := 0
	for _, given := range []bool{len(c.Labels) > 0, c.Percent != 0, c.Instances != 0} {
		if given {
			ways++
		}
	}
	switch {
	case ways != 1 || c.Instances < 0 || c.Percent < 0 || c.Percent >= 100:
		return fault.Field("canary", "choose the canary in one way: by labels such as zone=a, by a share under 100%%, or by a number from 1 up")
	case c.Labels.Check() != nil:
		return fault.Field("canary", "write each label as NAME=VALUE with one value, in letters, digits and . _ / : -")
	case c.ThenAll && t.Guard == nil:
		return fault.Field("canary.thenAll", "only a guard can send a canary to all by itself; give a bound on refusals or errors")
	}
	return nil
}

// A canaryReview is what a proposal means for canaries: its own, or one that runs.
type canaryReview struct {
	// mustRead are the notes that the digest stands for too.
	mustRead, notes rules.Problems
	// refusal is why the proposal cannot start as a canary now.
	refusal error
	chosen  []string
	running *canary
}

// addTo has p's outcome say what the review found.
func (r canaryReview) addTo(p *proposal) {
	if len(r.mustRead) > 0 {
		p.outcome.Digest = digestOf([]rules.Change{{New: p.outcome.Digest}}, r.mustRead)
	}
	p.outcome.Warnings = slices.Concat(p.outcome.Warnings, r.mustRead, r.notes)
}

// reviewCanary looks at p, which is to be made on those terms after b.
func (s *Service) reviewCanary(ctx context.Context, b *batch, terms record.Terms, p proposal) (r canaryReview, err error) {
	r.running, err = s.canaryIn(ctx, b, p.app, p.head)
	if err != nil {
		return r, err
	}
	r.notes, err = s.limitsOfGuard(ctx, p.app, terms.Guard)
	if err != nil {
		return r, err
	}
	if terms.Canary == nil {
		switch {
		case r.running == nil:
		case len(p.outcome.Changes) == 0: // whoever puts a rule back to its stable value means the canary's
			r.notes.Add(rules.Problem{}.Saying(
				"the stable rules are already so, and the canary stays as it is; to take that back, end plan %s", r.running.plan.Label()))
		default:
			after := r.running.over(r.running.stableIn(p))
			r.mustRead = append(r.running.overriddenBy(p, after), r.running.waysRound(p, after)...)
			r.notes.Add(rules.Problem{}.Saying(
				"plan %s runs as a canary; an edit reaches its instances too, and leaves the rest of it in force", r.running.plan.Label()))
		}
		return r, nil
	}
	instances, err := s.store.Instances(ctx, p.app.ID)
	if err != nil {
		return r, err
	}
	temporary, err := s.temporaryPlans(ctx, p.app, p.head)
	if err != nil {
		return r, err
	}
	trial := rules.Try(p.head.Set, p.edited())
	r.mustRead, err = s.limitsOfTrial(ctx, p.app, trial, instances)
	if err != nil {
		return r, err
	}
	r.chosen, r.refusal = choose(*terms.Canary, instances)
	if r.refusal == nil {
		r.notes = append(r.notes, whoGetsIt(r.chosen, instances)...)
	}
	r.refusal = cmp.Or(checkTrial(p, trial, r.running, overwritten(p, temporary)), r.refusal)
	return r, nil
}

// checkTrial says why a proposal cannot be a canary, whichever instances there are. forATime is what temporary changes hold of it.
func checkTrial(p proposal, trial rules.Trial, running *canary, forATime rules.Problems) error {
	nothingToTry := len(diff(p.head.Set, trial.Tried.Set, trial.Tried.Renames)) == 0
	switch {
	case p.head.Version == 0:
		return fault.Field("canary", "an app's first release goes to all instances, as there are no stable rules for the rest")
	case running != nil:
		return fault.Field("canary", "plan %s already runs as a canary in app %q; send that to all or take it back first",
			running.plan.Label(), p.app.Name).WithKind(fault.Conflict)
	case len(forATime) > 0:
		return fault.Field("canary", "a temporary change has set what the canary would change in %q; end or keep that first",
			forATime[0].Rule).WithKind(fault.Conflict)
	case nothingToTry && len(trial.Held) > 0:
		return fault.Field("canary", "all instances share the count or the bans of limit %q, so this change cannot go to some of them; "+
			"publish it to all, with a guard", trial.Held[0])
	case nothingToTry:
		return fault.Field("canary", "the canary would change nothing in app %q", p.app.Name)
	}
	return nil
}

// limitsOfTrial says what a canary does not try, or not as it will be on all instances.
func (s *Service) limitsOfTrial(ctx context.Context, app record.App, t rules.Trial, instances []record.Instance) (rules.Problems, error) {
	var notes rules.Problems
	for _, name := range t.Held {
		notes.Add(rules.Problem{Rule: name}.Saying(
			"all instances share this limit's count or bans, so the canary keeps the stable limit; the change waits until it goes to all"))
	}
	for _, name := range t.Shared {
		notes.Add(rules.Problem{Rule: name}.Saying(
			"the canary tries this cluster limit on the count of all instances, so it may refuse more than its share"))
	}
	for _, name := range t.Alone {
		notes.Add(rules.Problem{Rule: name}.Saying(
			"this cluster limit counts only the canary's requests for now, so it may refuse more once it goes to all"))
	}
	bound, err := s.bound(ctx, app.ID)
	if bound != nil || slices.ContainsFunc(instances, servesJava) {
		notes.Add(rules.Problem{}.Saying("Java apps and token servers keep the stable rules until the canary goes to all"))
	}
	return notes, err
}

// limitsOfGuard says what a guard will be unable to judge.
func (s *Service) limitsOfGuard(ctx context.Context, app record.App, g *record.Guard) (notes rules.Problems, _ error) {
	if g == nil || g.MaxErrors == nil || app.ID == 0 {
		return nil, nil
	}
	instances, err := s.store.Instances(ctx, app.ID)
	if slices.ContainsFunc(instances, func(i record.Instance) bool { return i.Kind == wire.DecideKind }) {
		notes.Add(rules.Problem{}.Saying("sluice decide serves this app, and a guard cannot see errors through forward auth or Envoy"))
	}
	return notes, err
}

func servesJava(i record.Instance) bool {
	return i.Presence != record.Stopped && (i.Kind == record.SentinelKind || i.Kind == wire.TokenServerKind)
}

// candidates returns the IDs of the instances that can take a canary and have those labels, the best choice first.
func candidates(instances []record.Instance, labels wire.Labels) (ids []string) {
	// A gateway enforces every kind of rule, and one that lags behind may never get the canary.
	rank := func(i record.Instance) int {
		switch {
		case i.Error != "":
			return 2
		case i.Kind != wire.GatewayKind:
			return 1
		}
		return 0
	}
	better := func(x, y record.Instance) int { return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x.ID, y.ID)) }
	for _, i := range slices.SortedFunc(slices.Values(instances), better) {
		if i.Presence == record.Live && i.TakesCanary && i.Labels.Include(labels) {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

// choose returns the instances that would run a canary now.
func choose(c record.Canary, instances []record.Instance) ([]string, error) {
	ids := candidates(instances, c.Labels)
	switch {
	case len(ids) == 0 && len(c.Labels) > 0:
		return nil, fault.Field("canary", "the canary matches no instance: none that is connected and can take one has the labels %s", c.Labels)
	case len(ids) == 0:
		return nil, fault.Field("canary",
			"the canary matches no instance: it needs a connected gateway or Go service that is new enough, and is not on a rule file")
	case c.Instances > len(ids):
		return nil, fault.Field("canary", "the canary asks for %d instances, and only %d can take one", c.Instances, len(ids))
	case c.Instances > 0:
		return ids[:c.Instances], nil
	case c.Percent > 0:
		return ids[:max(int(math.Ceil(c.Percent*float64(len(ids))/100)), 1)], nil
	}
	return ids, nil
}

func whoGetsIt(chosen []string, instances []record.Instance) (notes rules.Problems) {
	live := 0
	for _, i := range instances {
		if i.Presence == record.Live {
			live++
		}
	}
	names := strings.Join(chosen[:min(len(chosen), namedInstances)], ", ")
	if len(chosen) > namedInstances {
		names += ", …"
	}
	notes.Add(rules.Problem{}.Saying("the canary goes to %d of %d connected instances: %s", len(chosen), live, names))
	if len(chosen) == live {
		notes.Add(rules.Problem{}.Saying("that leaves no connected instance on the stable rules"))
	}
	return notes
}

// overriddenBy lists what the canary tries now, and would no longer try under p. after is the canary over p's rules.
func (c *canary) overriddenBy(p proposal, after rules.Trial) (notes rules.Problems) {
	stable := proposal{draft: draft{set: p.head.Set}, head: p.head}
	left := map[rules.Spot]bool{}
	for _, change := range diff(p.set, after.Wanted.Set, after.Wanted.Renames) {
		left[rules.Spot{Rule: change.Rule, Field: change.Field}] = true
	}
	for _, change := range c.changesOver(stable) {
		name := cmp.Or(p.renames[change.Rule], change.Rule)
		if !left[rules.Spot{Rule: name, Field: change.Field}] {
			notes.Add(rules.Problem{Rule: name, Field: change.Field}.Saying(
				"plan %s tries a change to this on its canary; your edit takes its place there", c.plan.Label()))
		}
	}
	return notes
}

// waysRound lists the rules through which the canary's instances would let in a key that p blocks.
func (c *canary) waysRound(p proposal, after rules.Trial) (notes rules.Problems) {
	for _, freed := range p.freedBy(after.Tried) {
		notes.Add(rules.Problem{Rule: freed.Rule}.Saying(
			"on the canary of plan %s, this rule lets in what your edit blocks; take the canary back, or block the same on *", c.plan.Label()))
	}
	return notes
}

// reviewEdit is reviewCanary for an edit that would be made now.
func (s *Service) reviewEdit(ctx context.Context, e Edit, p *proposal) error {
	r, err := s.reviewCanary(ctx, new(batch), e.Terms, *p)
	if err != nil {
		return err
	}
	unchanged := len(p.outcome.Changes) == 0
	switch c := r.running; {
	case c != nil && unchanged && e.Canary == nil && e.Change.rollsBackTo > 0 && e.Change.rollsBackTo < c.step.Trial.Version:
		return fault.New(fault.Conflict, "the stable rules are already those of v%d; to take the canary back, end plan %s",
			e.Change.rollsBackTo, c.plan.Label())
	case e.Canary != nil && unchanged && p.head.Version > 0:
		return nil
	case c != nil && e.Canary != nil && c.isRepeatedBy(e, *p):
		p.outcome.Plan = &c.plan.Plan
		return nil
	}
	r.addTo(p)
	return r.refusal
}

// isRepeatedBy reports whether an edit asks for the canary that runs, as a job does that is run again.
func (c *canary) isRepeatedBy(e Edit, p proposal) bool {
	return len(c.plan.Steps) == 1 && reflect.DeepEqual(c.plan.Terms, e.Terms) && c.step.Shown == digestOf(p.outcome.Changes, nil)
}
