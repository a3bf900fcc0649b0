package rules

import "slices"

// HoldsIn reports whether live still has anything that the change set and has not ceded.
// The trail must call rules as live does.
func (t *Trail) HoldsIn(live *Set) bool {
	if slices.ContainsFunc(t.settingsHeld(), func(path string) bool { return live.Settings.agreesWith(t.Settings[1], path) }) {
		return true
	}
	all := live.All()
	index := indexByName(all)
	for _, m := range t.Marks {
		var current Rule
		at, exists := index[m.Name]
		if exists {
			current = all[at]
		}
		if m.holdsIn(current) {
			return true
		}
		moved := m.Followers != nil && !m.whole()
		if moved && exists && !slices.Equal(live.followers(at), m.Followers[0]) {
			return true
		}
	}
	return false
}

// holdsIn is HoldsIn for one rule, which is nil if it is gone.
func (m *Mark) holdsIn(current Rule) bool {
	var listed presence
	if list, isList := current.(*Access); isList && m.Entries != nil {
		listed = list.presence()
	}
	for path, entry := range m.Entries {
		if listed[path] == entry.Is {
			return true
		}
	}
	switch {
	case m.After.Rule == nil:
		return m.Before.Rule != nil && current == nil
	case current == nil || current.Kind() != m.After.Rule.Kind():
		return false
	case m.Before.Rule == nil:
		return m.Entries == nil && !slices.Contains(m.Ceded, "") && Equal(current, m.After.Rule)
	}
	return slices.ContainsFunc(m.Fields, func(field string) bool { return sameField(current, m.After.Rule, field) })
}
