package rules

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// In the lists of an access rule each entry stands for itself. A change names single
// entries, and takes back only those, so a ban for an hour ends even if others were
// banned meanwhile.
const (
	allowField = "allow"
	denyField  = "deny"
)

func isEntryList(field string) bool { return field == allowField || field == denyField }

// DenyPath names one entry of a deny list, as an Amendment sets it.
func DenyPath(value string) string { return denyField + "." + value }

// entryOf splits a path such as deny.10.0.0.1.
func entryOf(path string) (list, value string, ok bool) {
	list, value, ok = strings.Cut(path, ".")
	return list, value, ok && isEntryList(list)
}

func (a *Access) list(field string) *[]string {
	if field == allowField {
		return &a.Allow
	}
	return &a.Deny
}

// presence says, by path, whether an entry is in its list.
type presence map[string]bool

func (a *Access) presence() presence {
	listed := presence{}
	for _, field := range []string{allowField, denyField} {
		for _, value := range *a.list(field) {
			listed[field+"."+value] = true
		}
	}
	return listed
}

// with returns a copy of a that has or lacks those entries. New ones come last, sorted.
func (a *Access) with(wanted presence) *Access {
	next, had := *a, a.presence()
	for _, field := range []string{allowField, denyField} {
		*next.list(field) = slices.DeleteFunc(slices.Clone(*a.list(field)), func(value string) bool {
			stays, named := wanted[field+"."+value]
			return named && !stays
		})
	}
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		if field, value, _ := entryOf(path); wanted[path] && !had[path] {
			*next.list(field) = append(*next.list(field), value)
		}
	}
	return &next
}

// differences gives the entries in which after differs from before, as after has them.
func differences(before, after *Access) presence {
	was, is := before.presence(), after.presence()
	differing := presence{}
	for path := range is {
		if !was[path] {
			differing[path] = true
		}
	}
	for path := range was {
		if !is[path] {
			differing[path] = false
		}
	}
	return differing
}

// byEntry rewrites the values that turn before into after so that they name single entries.
// It leaves whole lists where entries alone would give another order.
func byEntry(values map[string]json.RawMessage, before, after *Access) {
	differing := differences(before, after)
	reached := before.with(differing)
	if !slices.Equal(reached.Allow, after.Allow) || !slices.Equal(reached.Deny, after.Deny) {
		return
	}
	delete(values, allowField)
	delete(values, denyField)
	for path, listed := range differing {
		values[path] = rawJSON(listed)
	}
}

// takeEntries sorts an amendment's values into entries and other fields.
func (d *decoder) takeEntries(values map[string]json.RawMessage) (wanted presence, fields map[string]json.RawMessage) {
	wanted, fields = presence{}, map[string]json.RawMessage{}
	for path, value := range values {
		if _, _, isEntry := entryOf(path); !isEntry {
			fields[path] = value
			continue
		}
		word := strings.ToLower(strings.Trim(string(value), `"`))
		if !slices.Contains([]string{"true", "false", "null"}, word) {
			d.problems.Add(Problem{Field: path}.Saying("an entry of a list is set to true, which adds it, or to false"))
		}
		wanted[path] = word == "true"
	}
	return wanted, fields
}

// An Entry is what a change did to one entry of a list. One that was listed and still is
// was asked for again, and so outlasts an earlier change that ends.
type Entry struct {
	Was bool `json:"was"`
	Is  bool `json:"is"`
}

// splitEntries has the mark track single entries, in place of a list's field or of a whole new deny list.
func (m *Mark) splitEntries() {
	after, isList := m.After.Rule.(*Access)
	if !isList || m.Entries != nil {
		return
	}
	before, existed := m.Before.Rule.(*Access)
	switch {
	case existed:
		m.Fields = slices.DeleteFunc(m.Fields, isEntryList)
	case len(after.Deny) > 0:
		before = new(Access)
	default:
		return // an allow list that loses entries refuses more, so it goes whole or not at all
	}
	m.Entries = map[string]Entry{}
	for path, listed := range differences(before, after) {
		m.Entries[path] = Entry{Was: !listed, Is: listed}
	}
}

// claimEntries adds those of paths that the change asked for and found as it wanted them.
func (m *Mark) claimEntries(paths []string) {
	after, isList := m.After.Rule.(*Access)
	if !isList || m.Entries == nil {
		return
	}
	listed := after.presence()
	for _, path := range paths {
		_, changed := m.Entries[path]
		if _, _, isEntry := entryOf(path); isEntry && !changed {
			m.Entries[path] = Entry{Was: listed[path], Is: listed[path]}
		}
	}
}

// undoEntries takes back the mark's entries, but for those that a later change holds too:
// that one will put them back in the end.
func (m *Mark) undoEntries(current *Rule, heirs []*Mark) {
	back := presence{}
	for path, entry := range m.Entries {
		at := slices.IndexFunc(heirs, func(heir *Mark) bool {
			_, holds := heir.Entries[path]
			return holds
		})
		if at >= 0 {
			heirs[at].Entries[path] = Entry{Was: entry.Was, Is: heirs[at].Entries[path].Is}
		} else if entry.Was != entry.Is {
			back[path] = entry.Was
		}
	}
	holder := current
	if at := slices.IndexFunc(heirs, func(heir *Mark) bool { return heir.After.Rule == nil }); at >= 0 {
		holder = &heirs[at].Before.Rule // it has removed the list, and will bring it back
	}
	list, there := (*holder).(*Access)
	before, existed := m.Before.Rule.(*Access)
	if *holder == nil && m.Revives && existed && len(before.Deny) > 0 {
		list, there = new(*before), true
		list.Name, list.Deny = m.Name, nil
	}
	if !there {
		return
	}
	next := list.with(back)
	if existed && len(differences(before, next)) == 0 {
		next.Allow, next.Deny = before.Allow, before.Deny // in their old order
	}
	*holder = next
	if len(list.Allow)+len(next.Allow)+len(next.Deny) == 0 { // a deny list goes with its last entry
		*holder = nil
		for _, heir := range heirs {
			heir.Revives = true
		}
	}
}
