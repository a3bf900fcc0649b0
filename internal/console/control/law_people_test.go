package control_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A form is a page on which someone is changing rules.
type form struct {
	control.Edit
	kind          string
	before, after facts // the rules when it was opened, and as its author wants them
	asked         facts // holds even where the rules had it already
	total         bool  // after is to be all that is live
	rollsBackTo   int64

	shown *record.Outcome
	told  []string // the reasons that its notices gave
}

// work has a person open a form, or go on with the one that they have open.
func (w *world) work(n int) {
	f := w.forms[n]
	if f == nil {
		w.forms[n] = w.open()
		f = w.forms[n]
		w.tell("%s opens on v%d, expiring %v: %v", f.Reason, f.Base, f.ExpiresIn != nil, f.before.to(f.after))
	}
	w.tell("%s is sent", f.Reason)
	if f.shown == nil {
		w.review(n)
		return
	}
	version, live := w.head().Version, w.live()
	change := carriedOver(f.before, f.after, live)
	if f.total {
		change = live.to(f.after)
	}
	maps.Copy(change, f.asked)
	if slices.ContainsFunc(slices.Collect(maps.Keys(change)), func(at spot) bool { return at.field == "name" }) {
		f.Terms = record.Terms{} // the model has no rule that exists only for a time
	}
	toPlan := f.ExpiresIn == nil && f.asked == nil && text(f.shown.Changes) != "" && w.random.IntN(8) == 0
	outcome, done, err := w.press(person(n), f, toPlan)
	if _, setsKeys := live.to(live.with(change))[jwks]; setsKeys && n == editor && done && !toPlan {
		w.wantRefusal(err, fault.Forbidden)
		w.forms[n] = nil
		w.done["needs an admin"]++
		w.check("a forbidden publish")
		return
	}
	w.must(err)
	if !done {
		w.done["outdated"]++
		w.check("a refused publish")
		w.review(n)
		return
	}
	w.forms[n] = nil
	if !toPlan {
		w.followRollback(f)
	}
	w.checkSeen(f.kind, change, f.before, f.told)
	switch {
	case outcome.Waits():
		w.await(n, f, outcome.Plan.ID, change)
	case outcome.Published:
		w.checkShown(f.kind, version, f.shown.Changes)
		w.change(change, planOf(outcome.Plan), writing{reason: f.Reason})
		w.done["published"]++
		w.checkToldOfCanary(f, live)
		w.checkToldOfTiers(f.Reason, live, f.shown.Warnings)
		w.checkOrigin(f)
	case f.ExpiresIn == nil || len(live.to(live.with(change))) > 0:
		w.change(change, 0, writing{reason: f.Reason})
	}
	w.check(f.kind)
}

func planOf(p *record.Plan) int64 {
	if p == nil || p.State != record.Running {
		return 0
	}
	return p.ID
}

func (w *world) review(n int) {
	f := w.forms[n]
	outcome, told, err := w.preview(person(n), f)
	w.must(err)
	if len(told) > 0 {
		w.tell("its notice names %q", told)
		w.done["conflict"]++
	}
	f.shown, f.told = &outcome, append(f.told, told...)
}

func (w *world) open() *form {
	base := w.head().Set
	f := &form{Edit: control.Edit{App: w.app, Base: w.head().Version}, before: factsOf(base)}
	f.kind = pick(w, []string{
		"form", "form", "rename", "rename", "add", "delete", "file", "import", "adopt", "rollback", "rollback one", "key", "key",
		"promote", "form", "settings", "settings", "rename a tier",
	})
	if len(base.Limits) == 0 {
		f.kind = "add"
	}
	after := w.fill(f, base)
	if f.after == nil {
		f.after = factsOf(after)
	}
	if (f.kind == "form" || f.kind == "key" || f.kind == "settings") && w.random.IntN(2) == 0 {
		f.Terms = lasting(time.Hour)
	}
	f.Reason = fmt.Sprint(f.kind, " ", w.fresh())
	return f
}

// fill gives a form its change, and returns what that makes of base.
func (w *world) fill(f *form, base *rules.Set) *rules.Set {
	switch f.kind {
	case "rename":
		old := pick(w, slices.DeleteFunc(base.All(), func(r rules.Rule) bool { return r.Kind() == rules.KindAccess })).Head().Name
		after, name := w.renamed(base, old)
		f.Change = control.PutRule(old, after.Find(name))
		return after
	case "add":
		added := w.newLimit(base)
		f.Change = control.PutRule("", added)
		return base.With("", added)
	case "delete":
		name := pick(w, base.Limits).Name
		f.Change = control.DeleteRule(name)
		return base.Without(name)
	case "file":
		after := w.editedFile(base)
		f.Change = control.ReplaceAll(after)
		return after
	case "settings":
		after := w.withEditedSettings(base)
		f.Change = control.PutSettings(after.Settings)
		return after
	case "import":
		return w.fillImport(f, base)
	case "promote":
		return w.fillPromotion(f, base)
	case "adopt":
		return w.fillAdopt(f, base)
	case "rollback":
		to := pick(w, w.releases)
		f.Change, f.total = control.RollBack(to.Version, ""), true
		f.rollsBackTo = to.Version
		return to.Set
	case "rollback one":
		to, l := pick(w, w.releases), pick(w, base.Limits)
		f.Change = control.RollBack(to.Version, l.Name)
		f.after = f.before.with(f.before.of(l.Desc).to(factsOf(to.Set).of(l.Desc)))
		return nil
	case "rename a tier":
		if at := slices.IndexFunc(base.Limits, func(l *rules.Limit) bool { return l.Tiers[lawTiers[1]] > 0 }); at >= 0 {
			renamed := *base.Limits[at]
			renamed.Tiers = w.withTierRenamed(renamed.Tiers)
			f.Change = control.PutRule(renamed.Name, &renamed)
			return base.With(renamed.Name, &renamed)
		}
	case "key":
		if at := slices.IndexFunc(base.Limits, func(l *rules.Limit) bool { return len(l.Key) > 0 }); at >= 0 {
			l, key := base.Limits[at], pick(w, []string{"x", "y", "z"})
			f.Change = control.BlockKey(l.Name, wire.KeyID{Key: key})
			f.asked = facts{{l.Name + "-blocked", "deny " + key}: f.before[spot{l.Desc, "resource"}]}
			f.after = f.before.with(f.asked)
			return nil
		}
	}
	edited := w.edited(pick(w, base.Limits))
	f.Change = control.PutRule(edited.Name, edited)
	return base.With(edited.Name, edited)
}

func (w *world) fillImport(f *form, base *rules.Set) *rules.Set {
	l := w.newLimitOf(plain, base)
	flow := fmt.Appendf(nil, `[{"name": %q, "desc": %q, "resource": %q, "count": %v}]`, l.Name, l.Desc, l.Resource, l.Threshold)
	var err error
	f.Change, _, err = w.console.Import(w.Context(), person(0), w.app, foreign.File{Type: "flow", Data: flow}, convert.Options{})
	w.must(err)
	return base.With("", l)
}

// fillAdopt takes in a flow list to which a dashboard has added a rule, and in which it has changed one.
func (w *world) fillAdopt(f *form, base *rules.Set) *rules.Set {
	after := base.With("", w.newLimitOf(plain, base))
	inFlow := func() []*rules.Limit {
		return slices.DeleteFunc(slices.Clone(after.Limits), func(l *rules.Limit) bool { return sentinel.Target{}.ListOf(l) != sentinel.Flow })
	}
	changed := *pick(w, inFlow())
	changed.Threshold = float64(w.fresh())
	after = after.With(changed.Name, &changed)
	f.Change = control.AdoptFlow(&rules.Set{Limits: inFlow()})
	return after
}

// proposed is a request, or a plan's draft, that someone else will look at and set going.
type proposed struct {
	id     int64
	author int
	reason string
	change facts
	seen   *record.Plan // as its reader last saw it
}

func (w *world) await(author int, f *form, id int64, change facts) {
	w.tell("it waits as plan %d", id)
	for _, earlier := range w.waiting {
		if earlier.id == id && !maps.Equal(earlier.change, change) {
			w.Fatalf("a request replaced: %q by %q", earlier.reason, f.Reason)
		}
		if earlier.id == id {
			return
		}
	}
	w.waiting = append(w.waiting, &proposed{id: id, author: author, reason: f.Reason, change: change})
}

// decide has someone read a waiting plan, or set one going that they have read.
func (w *world) decide() {
	if len(w.waiting) == 0 {
		return
	}
	p := pick(w, w.waiting)
	reader := person(len(w.forms) + w.fresh())
	if p.seen == nil {
		plan, err := w.console.Plan(w.Context(), reader, p.id)
		w.must(err)
		p.seen = &plan
		w.tell("plan %d is read", p.id)
		return
	}
	seen, version, live := *p.seen, w.head().Version, w.live()
	verb := map[record.PlanState]string{record.Drafted: "submit", record.Waiting: "approve"}[seen.State]
	plan, err := w.console.Decide(w.Context(), reader, p.id, record.Decision{Revision: seen.Revision}, control.Verbs[verb])
	w.tell("%s plan %d: %v", verb, p.id, err)
	p.seen = nil
	if fault.Is(err, fault.Conflict) || plan.Waits() {
		w.done["diff moved"]++
		w.check("a refused approval")
		return
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(other *proposed) bool { return other == p })
	if err != nil && slices.ContainsFunc(slices.Collect(maps.Keys(p.change)), func(at spot) bool { return !live.has(at.rule) }) {
		w.check("a plan that does not fit") // someone has removed its rule
		return
	}
	w.must(err)
	w.checkShown(verb, version, seen.Steps[0].Diff)
	w.change(p.change, planOf(&plan), writing{reason: p.reason})
	w.checkToldOfTiers(verb, live, seen.Steps[0].Warnings)
	w.done["started"]++
	w.check(verb)
}
