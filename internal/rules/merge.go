package rules

import (
	"cmp"
	"slices"
)

// With returns a set that has r in the place of the rule named oldName, or
// after the others of its kind if there is no such rule.
func (s *Set) With(oldName string, r Rule) *Set {
	all := s.All()
	if i := slices.IndexFunc(all, named(oldName)); i >= 0 && all[i].Kind() == r.Kind() {
		all[i] = r
		return NewSet(s.Settings, all)
	}
	return NewSet(s.Settings, append(slices.DeleteFunc(all, named(oldName)), r))
}

// Without returns a set that lacks the rule with that name.
func (s *Set) Without(name string) *Set {
	return NewSet(s.Settings, slices.DeleteFunc(s.All(), named(name)))
}

// Overlay returns a set in which each rule of top replaces the one with its
// name, or is added. So does each setting that top states. s may be nil.
func (s *Set) Overlay(top *Set) *Set {
	s = orEmpty(s)
	all, laid := s.All(), top.All()
	for i, at := range pair(all, laid, nil) {
		if at < 0 {
			all = append(all, laid[i])
		} else {
			all[at] = laid[i]
		}
	}
	merged := NewSet(s.Settings.overlaid(top.Settings), all)
	merged.Routes = overlayRoutes(s.Routes, top.Routes)
	return merged
}

// overlayRoutes keeps the order of top's routes among themselves, as the first to match wins.
// A new one goes just ahead of the next that base has, so it pushes none behind base's other routes.
func overlayRoutes(base, top []*Route) (merged []*Route) {
	inBase, inTop := map[string]bool{}, map[string]bool{}
	for _, r := range base {
		inBase[r.Name] = true
	}
	for _, r := range top {
		inTop[r.Name] = true
	}
	for _, r := range base {
		if !inTop[r.Name] {
			merged = append(merged, r)
			continue
		}
		n := 1 + slices.IndexFunc(top, func(next *Route) bool { return inBase[next.Name] })
		merged = append(merged, top[:n]...)
		top = top[n:]
	}
	return append(merged, top...)
}

func named(name string) func(Rule) bool {
	return func(r Rule) bool { return r.Head().Name == name }
}

// Merge combines two edits of base, rule by rule. conflicts names the rules
// that both changed, and differently ("settings" for those); where both changed
// one field, merged has mine. A nil set is empty.
func Merge(base, mine, theirs *Set) (merged *Set, conflicts []string) {
	base, mine, theirs = orEmpty(base), orEmpty(mine), orEmpty(theirs)
	settings := theirs.Settings.with(mine.Settings, base.Settings.changedIn(mine.Settings)...)
	if b, m, t := base.Settings.withDefaults(), mine.Settings.withDefaults(), theirs.Settings.withDefaults(); m != b && t != b && t != m {
		conflicts = append(conflicts, string(KindSettings))
	}

	b, m, t := sidesOf(base, mine, theirs)
	var picked []Rule
	seen := make(map[string]bool, len(m.rules))
	for _, r := range slices.Concat(m.rules, t.rules) {
		name := r.Head().Name
		if seen[name] {
			continue
		}
		seen[name] = true
		was, my, their := b.rule(name), m.rule(name), t.rule(name)
		winner, clash := their, false
		if !Equal(my, was) {
			winner, clash = my, !Equal(their, was) && !Equal(their, my)
		}
		if clash {
			winner = blend(was, my, their)
		}
		if clash || m.moved[name] && t.moved[name] && m.routesAhead(name, t) != t.routesAhead(name, m) {
			conflicts = append(conflicts, name)
		}
		if winner != nil {
			picked = append(picked, winner)
		}
	}
	if !m.isLikeBase || !t.isLikeBase {
		place := mergeOrder(m, t)
		slices.SortStableFunc(picked, func(x, y Rule) int { return cmp.Compare(place[x.Head().Name], place[y.Head().Name]) })
	}
	return NewSet(settings, picked), conflicts
}

// A side is one of the sets in a merge.
type side struct {
	rules []Rule
	index map[string]int
	moved map[string]bool // since base
	// isLikeBase means that it has the same names and kinds in the same order, as after most edits.
	isLikeBase bool
}

func sidesOf(base, mine, theirs *Set) (b, m, t side) {
	b = side{rules: base.All()}
	b.index = indexByName(b.rules)
	return b, b.editedTo(mine), b.editedTo(theirs)
}

func (s side) editedTo(set *Set) side {
	all := set.All()
	if lead, _ := commonEnds(s.rules, all); lead == len(all) && lead == len(s.rules) {
		return side{rules: all, index: s.index, isLikeBase: true}
	}
	edited := side{rules: all, index: indexByName(all), moved: map[string]bool{}}
	for i, moved := range outOfOrder(pair(s.rules, all, nil)) {
		if moved {
			edited.moved[all[i].Head().Name] = true
		}
	}
	return edited
}

func (s side) rule(name string) Rule {
	if i, ok := s.index[name]; ok {
		return s.rules[i]
	}
	return nil
}

// routesAhead counts the routes before the named one that other has too. It is
// 0 for other kinds of rule, whose order has no meaning.
func (s side) routesAhead(name string, other side) int {
	n := 0
	if s.rule(name).Kind() == KindRoute {
		for _, r := range s.rules[:s.index[name]] {
			if other.rule(r.Head().Name) != nil {
				n++
			}
		}
	}
	return n
}

// mergeOrder keeps their order, and puts each rule that mine added or moved
// ahead of all that follow it in mine: the first route to match wins, so a
// route must stay ahead of those that its author put it before.
func mergeOrder(mine, theirs side) map[string]int {
	place := make(map[string]int, len(theirs.rules))
	for name, i := range theirs.index {
		place[name] = 2*i + 1
	}
	var kind Kind
	next := 0
	for _, r := range slices.Backward(mine.rules) {
		if r.Kind() != kind {
			kind, next = r.Kind(), 2*len(theirs.rules)
		}
		name := r.Head().Name
		if i, ok := theirs.index[name]; !ok || mine.moved[name] || theirs.rules[i].Kind() != kind {
			place[name] = next
		} else {
			next = min(next, 2*i)
		}
	}
	return place
}
