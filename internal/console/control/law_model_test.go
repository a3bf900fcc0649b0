package control_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// The model of the law knows no merging, lineages or trails. Rules are a heap of facts, a change
// is the facts that it sets, and what is live is the lasting facts with the temporary ones on top.

// A spot is one thing to know of a rule. The rule is known by its desc, which no edit touches.
type spot struct{ rule, field string }

// facts gives the value of each spot. In a change, "" takes one away.
type facts map[spot]string

// settings stands for a rule in the spots of the app's settings.
const settings = "SETTINGS"

var jwks = spot{settings, "jwks"}

func factsOf(set *rules.Set) facts {
	jwt := set.Settings.JWT
	f := facts{jwks: jwt.JWKS, {settings, "issuer"}: jwt.Issuer, {settings, "audience"}: jwt.Audience}
	resource := func(name string) string {
		if route := set.Find(name); route != nil {
			return route.Head().Desc
		}
		return "nothing, under the name " + name
	}
	for _, rule := range set.All() {
		switch r := rule.(type) {
		case *rules.Route:
			f[spot{r.Desc, "name"}] = r.Name
		case *rules.Limit:
			f[spot{r.Desc, "name"}], f[spot{r.Desc, "resource"}] = r.Name, resource(r.Resource)
			f[spot{r.Desc, "threshold"}], f[spot{r.Desc, "window"}] = fmt.Sprint(r.Threshold), r.WithDefaults().Window.String()
			f[spot{r.Desc, "fairBy"}] = rules.JoinKeys(r.FairBy)
			if r.BanFor != 0 {
				f[spot{r.Desc, "banFor"}] = r.BanFor.String()
			}
			for tier, threshold := range r.Tiers {
				f[spot{r.Desc, "tier " + tier}] = fmt.Sprint(threshold)
			}
		case *rules.Access:
			for _, key := range r.Deny {
				f[spot{r.Name, "deny " + key}] = resource(r.Resource)
			}
		}
		if _, isList := rule.(*rules.Access); !isList {
			f[spot{rule.Head().Desc, "copies"}] += "I"
		}
	}
	return f.with(nil)
}

// to returns the change that turns f into after.
func (f facts) to(after facts) facts {
	change := facts{}
	for _, side := range []facts{f, after} {
		for at := range side {
			if f[at] != after[at] {
				change[at] = after[at]
			}
		}
	}
	return change
}

func (f facts) with(change facts) facts {
	next := maps.Clone(f)
	maps.Copy(next, change)
	maps.DeleteFunc(next, func(_ spot, value string) bool { return value == "" })
	return next
}

func (f facts) of(rule string) facts {
	own := maps.Clone(f)
	maps.DeleteFunc(own, func(at spot, _ string) bool { return at.rule != rule })
	return own
}

func (f facts) has(rule string) bool { return f[spot{rule, "name"}] != "" }

func (f facts) String() string {
	var lines []string
	for at, value := range f {
		lines = append(lines, fmt.Sprintf("%s.%s=%s", at.rule, at.field, cmp.Or(value, "none")))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

// A timed change lies over the lasting facts until its plan ends.
type timed struct {
	plan   int64
	facts  facts
	limits []string // that it changed
}

// A writing is the change that last set a spot. Its reason is unique.
type writing struct {
	reason   string
	fromFile bool
}

type model struct {
	lasting facts
	timed   []timed
	written map[spot]writing
}

func (m *model) live() facts {
	live := m.lasting
	for _, t := range m.timed {
		live = live.with(t.facts)
	}
	return live
}

// change makes a change for good or, with a plan, until that ends.
func (m *model) change(change facts, plan int64, by writing) {
	for at := range m.live().to(m.live().with(change)) {
		m.written[at] = by
	}
	if plan != 0 {
		made := timed{plan: plan, facts: maps.Clone(change)}
		for at := range change {
			if m.live().with(change).has(at.rule) {
				made.limits = append(made.limits, at.rule)
			}
		}
		m.timed = append(m.timed, made)
		return
	}
	m.lasting = m.lasting.with(change)
	for _, t := range m.timed {
		maps.DeleteFunc(t.facts, func(at spot, _ string) bool {
			_, set := change[at]
			return set
		})
	}
}

func (m *model) end(plan int64) {
	before := m.live()
	m.timed = slices.DeleteFunc(m.timed, func(t timed) bool { return t.plan == plan })
	for at := range before.to(m.live()) {
		delete(m.written, at) // nobody chose the value that it has now
	}
}

// carriedOver is what an edit from before to after does to live: the same, except that a rule
// goes whole, and that one which others have removed comes back whole, unless it was only renamed.
func carriedOver(before, after, live facts) facts {
	change := before.to(after)
	for at := range before.to(after) {
		switch {
		case before.has(at.rule) && !after.has(at.rule):
			maps.Copy(change, live.of(at.rule).to(nil))
		case before.has(at.rule) && !live.has(at.rule) && len(before.of(at.rule).to(after.of(at.rule))) == 1 && at.field == "name":
			delete(change, at)
		case after.has(at.rule) && !live.has(at.rule):
			maps.Copy(change, after.of(at.rule))
		}
	}
	return live.to(live.with(change))
}
