package control_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A trial is the model of a canary: the facts that it set, of which those hold that nobody has set otherwise since.
type trial struct {
	plan, since  int64
	reason       string
	base, change facts
	seen         *record.Plan // as someone last read it
}

// over returns the rules that sending the canary to all would make.
func (t *trial) over(stable facts) facts {
	left := maps.Clone(t.change)
	maps.DeleteFunc(left, func(at spot, _ string) bool {
		if strings.HasPrefix(at.field, "deny ") || at.rule == settings {
			return stable[at] != t.base[at]
		}
		theirs := t.base.of(at.rule).to(stable.of(at.rule))
		switch stays := t.base.with(t.change).has(at.rule); {
		case !t.base.has(at.rule) || !stable.has(at.rule): // a rule comes and goes whole
			return len(theirs) > 0
		case !stays: // to rename a rule is not to want it
			delete(theirs, spot{at.rule, "name"})
			return len(theirs) > 0
		}
		return stable[at] != t.base[at]
	})
	return stable.with(left)
}

// triedOver returns the rules of the canary's instances. Of a count that all share, they try only a new ban, or a quota's lower threshold.
func (t *trial) triedOver(stable facts) facts {
	wanted := t.over(stable)
	tried := stable.to(wanted)
	maps.DeleteFunc(tried, func(at spot, value string) bool {
		isNewBan := isBan(at.rule) && !stable.has(at.rule)
		isAlone := len(stable.of(at.rule).to(wanted.of(at.rule))) == 1
		isLower := isQuota(at.rule) && at.field == "threshold" && isAlone && value < stable[at] // all have three digits
		return isShared(at.rule) && !isNewBan && !isLower
	})
	return stable.with(tried)
}

func (w *world) liveRelease() wire.Release {
	app, err := w.db.App(w.Context(), w.app)
	w.must(err)
	release, err := w.console.LiveRelease(w.Context(), app)
	w.must(err)
	return release
}

// checkCanary compares what the envelope has for the canary's instances with the model.
func (w *world) checkCanary(after string) {
	w.Helper()
	release, want := w.liveRelease(), w.live()
	if w.trial != nil {
		want = w.trial.triedOver(want)
	}
	switch {
	case release.Canary != nil && w.trial == nil:
		w.Fatalf("a canary runs after %s", after)
	case release.Canary != nil:
		w.checkCanaryAtTheEnd(release)
		var err error
		release, err = release.Canary.Over(release, 0)
		w.must(err)
	case w.trial != nil:
		want, w.trial = w.trial.over(w.live()), nil
		w.done["canary overtaken"]++
	}
	if got := factsOf(release.Rules); !maps.Equal(got, want) {
		w.Fatalf("wrong rules on the canary after %s: got %v; want %v", after, want.to(got), got.to(want))
	}
}

// checkCanaryAtTheEnd looks at what the canary's instances will enforce once every temporary change is over, with no console.
func (w *world) checkCanaryAtTheEnd(release wire.Release) {
	w.Helper()
	stable, err := release.After(len(release.Ends))
	w.must(err)
	tried, err := release.Canary.Over(stable, len(release.Ends))
	w.must(err)
	if got, want := factsOf(tried.Rules), w.trial.triedOver(factsOf(stable.Rules)); !maps.Equal(got, want) {
		w.Fatalf("wrong rules on the canary after all ends: got %v; want %v", want.to(got), got.to(want))
	}
}

// checkToldOfCanary fails if a form that was published on top of before has taken something from the canary, unannounced.
func (w *world) checkToldOfCanary(f *form, before facts) {
	if w.trial == nil {
		return
	}
	had, has := before.to(w.trial.over(before)), w.live().to(w.trial.over(w.live()))
	for at := range had {
		if _, left := has[at]; left {
			continue
		}
		w.done["canary overridden"]++
		if !strings.Contains(f.shown.Warnings.Error(), "takes its place") {
			w.Fatalf("%s took %v from the canary unseen: %v", f.Reason, at, f.shown.Warnings)
		}
	}
}

// followRollback ends the model's canary if a form that was published goes back to before it.
func (w *world) followRollback(f *form) {
	if w.trial == nil || f.rollsBackTo == 0 || f.rollsBackTo >= w.trial.since {
		return
	}
	if !strings.Contains(f.shown.Warnings.Error(), "takes back the canary") {
		w.Fatalf("%s took the canary back unseen: %v", f.Reason, f.shown.Warnings)
	}
	w.trial = nil
}

// workOnCanary has someone start a canary, read the one that runs, or decide on one that they have read.
func (w *world) workOnCanary() {
	switch t := w.trial; {
	case t == nil || w.random.IntN(6) == 0:
		w.startCanary()
	case t.seen == nil:
		plan, err := w.console.Plan(w.Context(), person(0), t.plan)
		w.must(err)
		t.seen = &plan
	default:
		w.settleCanary(pick(w, []string{"keep", "keep", "end"}))
	}
}

func (w *world) startCanary() {
	w.must(w.db.Greet(w.Context(), w.appID(), wire.Hello{ID: "gw", Boot: "1"}, wire.Status{Side: wire.Side{TakesCanary: true}}))
	f := w.open()
	f.Terms, f.Override = record.Terms{Canary: &record.Canary{Instances: 1}}, true
	change := f.before.to(f.after)
	w.tell("%s is a canary: %v", f.Reason, change)
	outcome, err := w.console.Publish(w.Context(), person(0), f.Edit)
	live := w.live()
	next := &trial{reason: f.Reason, base: live, change: change}
	switch {
	case w.trial != nil && !outcome.Published:
		w.done["second canary"]++
	case w.trial != nil:
		w.Fatal("a second canary has started")
	case len(w.timed) > 0 && err != nil && strings.Contains(err.Error(), "canary"):
		w.tell("it is refused: %v", err)
	case len(change) > 0 && maps.Equal(next.triedOver(live), live):
		w.wantRefusal(err, fault.Invalid)
		w.done["canary held"]++
	case outcome.Published:
		next.plan, next.since = outcome.Plan.ID, outcome.Version
		w.trial = next
		w.done["canary"]++
	case err != nil || len(change) > 0:
		w.Fatalf("the canary did not start: %v", err)
	}
	w.check("the start of a canary")
}

func (w *world) settleCanary(verb string) {
	t, version, live := w.trial, w.head().Version, w.live()
	seen := t.seen
	t.seen = nil
	decision := record.Decision{Revision: seen.Revision, Reason: t.reason, Override: true}
	_, err := w.console.Decide(w.Context(), person(0), t.plan, decision, control.Verbs[verb])
	w.tell("%s the canary: %v", verb, err)
	if fault.Is(err, fault.Conflict) {
		w.done["canary moved on"]++
		w.check("a refused " + verb)
		return
	}
	w.must(err)
	w.trial = nil
	if verb == "end" {
		w.done["canary ended"]++
	} else {
		w.checkShown(verb, version, seen.Steps[0].Diff)
		w.change(live.to(t.over(live)), 0, writing{reason: t.reason})
		w.done["canary kept"]++
	}
	w.check(verb)
}

// fillPromotion edits a copy of the app that has its own upstreams and settings, no blocks and a temporary change, and promotes that.
func (w *world) fillPromotion(f *form, base *rules.Set) *rules.Set {
	staging := w.app + "-staging"
	publish := func(change control.Change, terms record.Terms) record.Outcome {
		edit := control.Edit{App: staging, Base: control.Live, Reason: "staged", Change: change, Terms: terms}
		edit.FromFile, edit.Overwrite = true, true
		outcome, err := w.console.Publish(w.Context(), person(0), edit)
		w.must(err)
		return outcome
	}
	after := rules.NewSet(base.Settings, w.editedFile(base).All())
	for _, set := range []*rules.Set{base, after} {
		staged, err := rules.Parse(rules.EncodeJSON(set))
		w.must(err)
		for _, r := range staged.Routes {
			r.Upstreams = []string{"http://staging.invalid"}
		}
		staged.Access, staged.Settings.JWT = nil, rules.JWT{JWKS: "https://staging.invalid", Audience: "staging"}
		publish(control.ReplaceAll(staged), record.Terms{})
	}
	loadTest := publish(control.ReplaceAll(w.stagedWith(staging, w.newLimit(after))), lasting(time.Hour))
	var err error
	f.Change, _, err = w.console.Promote(w.Context(), person(0), w.app, control.Promotion{From: staging})
	w.must(err)
	w.must(w.console.ExpireNow(w.Context(), loadTest.Plan.ID))
	return after
}

func (w *world) stagedWith(staging string, l *rules.Limit) *rules.Set {
	live, err := w.console.Rules(w.Context(), person(0), staging, control.Live)
	w.must(err)
	return live.Set.With("", l)
}

// checkOrigin looks at what the model does not know of a form that has just been published.
func (w *world) checkOrigin(f *form) {
	if f.kind != "promote" {
		return
	}
	w.done["promoted"]++
	release := w.liveRelease()
	if slices.ContainsFunc(release.Rules.Routes, func(r *rules.Route) bool { return strings.Contains(r.Upstreams[0], "staging") }) {
		w.Fatal("a route leads to staging")
	}
	stored, err := w.db.Release(w.Context(), w.appID(), release.Version)
	w.must(err)
	if !strings.HasPrefix(stored.PromotedFrom, w.app+"-staging v") {
		w.Fatalf("the release came from %q", stored.PromotedFrom)
	}
}
