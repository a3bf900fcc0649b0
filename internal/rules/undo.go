package rules

import (
	"errors"
	"slices"
)

// Undone is a set with a change taken back.
type Undone struct {
	Set     *Set
	Renames map[string]string // old name to new
	Left    []Spot            // what others have changed since, and stays as they made it
}

// Undo takes the change back in live, field by field. later are the trails of changes
// that were made since and will be undone too, oldest first. What one of them has
// overwritten stays for now, and Undo edits that trail to restore the older value in the end.
func (t *Trail) Undo(live *Set, later []*Trail) Undone {
	heirs := map[string][]*Mark{}
	for _, trail := range later {
		for _, m := range trail.Marks {
			heirs[m.Name] = append(heirs[m.Name], m)
		}
	}
	u := undoing{Undone: Undone{Renames: map[string]string{}}, all: live.All(), at: map[*Mark]int{}}
	u.index = indexByName(u.all)
	// Backwards, so that an added rule frees its name before a removed one takes it up again.
	for _, m := range slices.Backward(t.Marks) {
		u.mark(m, heirs[m.Name])
	}
	settings := u.settings(t, live.Settings, later)
	u.dropInvalid(live.All(), settings)
	u.reorder(t)
	slices.Reverse(u.Left)
	return u.Undone
}

type undoing struct {
	Undone
	all   []Rule
	index map[string]int // by live name
	at    map[*Mark]int  // where in all each mark's rule is, if it took part
}

func (u *undoing) leave(m *Mark, field string) { u.Left = append(u.Left, Spot{m.Name, field}) }

func (u *undoing) mark(m *Mark, heirs []*Mark) {
	var current Rule
	at, exists := u.index[m.Name]
	if exists {
		current = u.all[at]
	}
	switch {
	case m.Entries != nil:
		u.fields(m, &current, heirs)
		m.undoEntries(&current, heirs)
		if !exists && current != nil {
			at, exists, u.all = len(u.all), true, append(u.all, nil)
		}
	case !m.whole():
		u.fields(m, &current, heirs)
	case slices.Contains(m.Ceded, ""):
		if current != nil {
			u.leave(m, "")
		}
		return
	case len(heirs) > 0 && Equal(heirs[0].Before.Rule, m.After.Rule):
		heirs[0].Before = m.Before
		if m.Before.Rule != nil && heirs[0].After.Rule != nil {
			for _, c := range changedFields(m.Before.Rule, heirs[0].After.Rule) {
				heirs[0].Fields = append(heirs[0].Fields, c.Field)
			}
		}
		heirs[0].Entries = nil
		heirs[0].splitEntries()
		return
	case m.Before.Rule == nil && (current == nil || Equal(current, m.After.Rule)):
		current = nil
	case m.After.Rule == nil && (current == nil || current.Head().Name != m.Name):
		current, at, exists, u.all = m.Before.Rule, len(u.all), true, append(u.all, nil)
	case !Equal(current, m.Before.Rule):
		u.leave(m, "")
		return
	}
	if exists {
		u.all[at], u.at[m] = current, at
	}
}

func (u *undoing) fields(m *Mark, current *Rule, heirs []*Mark) {
	if m.whole() {
		return
	}
	before, after := m.Before.Rule, m.After.Rule
	// Each field is judged before any is written: a default may follow another field.
	back := map[*Rule][]string{}
	for _, field := range m.Fields {
		holder := current
		for _, heir := range slices.Backward(heirs) {
			if heir.After.Rule == nil || slices.Contains(heir.Fields, field) {
				holder = &heir.Before.Rule
			}
		}
		switch rule := *holder; {
		case rule == nil || rule.Kind() != after.Kind():
			u.leave(m, field)
		case sameField(rule, after, field):
			back[holder] = append(back[holder], field)
		case !sameField(rule, before, field):
			u.leave(m, field)
		}
	}
	for _, field := range m.Ceded {
		if rule := *current; rule == nil || rule.Kind() != after.Kind() || !sameField(rule, before, field) {
			u.leave(m, field)
		}
	}
	for holder, fields := range back {
		*holder = withFields(*holder, before, fields...)
	}
}

// dropInvalid leaves a rule as it is in live if its old values do not fit what was edited since.
func (u *undoing) dropInvalid(live []Rule, settings Settings) {
	for dropped := true; dropped; {
		u.Set, dropped = NewSet(settings, u.all), false
		problems, _ := errors.AsType[Problems](u.Set.Validate())
		for m, at := range u.at {
			if r := u.all[at]; r != nil && slices.ContainsFunc(problems, func(p Problem) bool { return p.Rule == r.Head().Name }) {
				if u.all[at], dropped = nil, true; at < len(live) {
					u.all[at] = live[at]
				}
				u.leave(m, "")
				delete(u.at, m)
			}
		}
	}
	for m, at := range u.at {
		if r := u.all[at]; r != nil && r.Head().Name != m.Name {
			u.Renames[m.Name] = r.Head().Name
		}
	}
}

// reorder puts routes back ahead of those that followed them, as the first to match wins.
func (u *undoing) reorder(t *Trail) {
	routes := make(map[string]*Route, len(u.Set.Routes))
	for _, route := range u.Set.Routes {
		routes[route.Name] = route
	}
	waiting := map[*Route]*Mark{}
	for _, m := range t.Marks {
		if at, ok := u.at[m]; ok && m.Followers != nil && m.Before.Rule != nil {
			if route, ok := u.all[at].(*Route); ok {
				waiting[route] = m
			}
		}
	}
	var settle func(*Route)
	settle = func(route *Route) {
		m := waiting[route]
		if m == nil {
			return
		}
		delete(waiting, route)
		var next *Route
		for _, name := range m.Followers[0] {
			if next = routes[name]; next != nil {
				settle(next)
				break
			}
		}
		u.Set.place(route, next)
	}
	for _, route := range slices.Clone(u.Set.Routes) {
		settle(route)
	}
}
