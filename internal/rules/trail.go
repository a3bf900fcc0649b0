package rules

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// Trail is what a change did, kept so that it can be taken back after others have edited too.
type Trail struct {
	Settings [2]Settings `json:"settings"` // before and after
	Marks    []*Mark     `json:"marks"`
	Version  int64       `json:"version,omitempty"` // of the release whose names it has, if that is not the one that the change made
	// SettingsRestated are those that it set to the values that they had, and SettingsCeded those that a lasting change has set since.
	SettingsRestated []string `json:"settingsRestated,omitempty"`
	SettingsCeded    []string `json:"settingsCeded,omitempty"`
}

// A Mark is what a change did to one rule.
type Mark struct {
	Name   string   `json:"name"` // the rule's name now; see Follow
	Before Stored   `json:"before,omitzero"`
	After  Stored   `json:"after,omitzero"`
	Fields []string `json:"fields,omitempty"` // those set, if the rule is there on both sides
	// Followers are, before and after, the next few routes behind one that came, went or moved.
	Followers *[2][]string `json:"followers,omitempty"`
	// Entries are, by path, those that it set in an access rule.
	Entries map[string]Entry `json:"entries,omitzero"`
	// Revives has a deny list that is gone come back for the entries that an undo puts in it.
	Revives bool `json:"revives,omitempty"`
	// Ceded are fields that it set, and that a lasting change has set since. "" stands for a rule that it added.
	Ceded []string `json:"ceded,omitempty"`
	// Readds means that it was to add the rule, and found one of that name there.
	Readds bool `json:"readds,omitempty"`
}

// UnmarshalJSON implements json.Unmarshaler. A stored mark may name a list as one field.
func (m *Mark) UnmarshalJSON(data []byte) error {
	type fields Mark
	err := json.Unmarshal(data, (*fields)(m))
	m.splitEntries()
	return err
}

// Stored is a rule, or none, that keeps its kind in JSON.
type Stored struct{ Rule Rule }

// MarshalJSON implements json.Marshaler.
func (s Stored) MarshalJSON() ([]byte, error) { return json.Marshal([]any{s.Rule.Kind(), s.Rule}) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Stored) UnmarshalJSON(data []byte) error {
	var (
		kind Kind
		spec json.RawMessage
	)
	if err := json.Unmarshal(data, &[]any{&kind, &spec}); err != nil {
		return err
	}
	s.Rule = New(kind)
	return json.Unmarshal(spec, s.Rule)
}

// Spot is one field of a rule or, with no Field, all of it.
type Spot struct {
	Rule  string `json:"rule"`
	Field string `json:"field,omitempty"`
}

// keptFollowers is how many routes may go before one that comes back loses its place.
const keptFollowers = 8

// TrailOf records the change from before to after. A field that one of made sets counts
// even if it had that value already, so that the value outlasts an earlier change that ends.
func TrailOf(before, after *Set, renames map[string]string, made []Amendment) *Trail {
	t := &Trail{Settings: [2]Settings{before.Settings, after.Settings}}
	t.SettingsRestated = restatedSettings(before.Settings, after.Settings, made)
	named, added := map[string][]string{}, map[string]bool{}
	for _, a := range made {
		added[a.Rule] = added[a.Rule] || a.Add != "" && len(a.entries()) == 0
		for path := range a.Set {
			named[a.Rule] = append(named[a.Rule], path)
		}
	}
	olds, news := before.All(), after.All()
	was, oldIndex := pair(olds, news, renames), indexByName(olds)
	for _, r := range unpaired(olds, was) {
		m := &Mark{Name: r.Head().Name, Before: Stored{r}}
		if r.Kind() == KindRoute {
			m.Followers = &[2][]string{before.followers(oldIndex[m.Name]), nil}
		}
		t.Marks = append(t.Marks, m)
	}
	moved := outOfOrder(was[:len(after.Routes)])
	for i, r := range news {
		m := &Mark{Name: r.Head().Name, After: Stored{r}}
		if i < len(moved) && (moved[i] || was[i] < 0) {
			m.Followers = &[2][]string{before.followers(was[i]), after.followers(i)}
		}
		if was[i] >= 0 {
			old := olds[was[i]]
			m.Before, m.Readds = Stored{old}, added[old.Head().Name]
			for _, c := range changedFields(old, r) {
				m.Fields = append(m.Fields, c.Field)
			}
			for _, path := range named[old.Head().Name] {
				slot, _, _ := locate(reflect.ValueOf(r).Elem(), path)
				if slot.IsValid() && !slices.Contains(m.Fields, path) && sameField(r, old, path) {
					m.Fields = append(m.Fields, path)
				}
			}
		}
		if was[i] < 0 || len(m.Fields)+len(named[m.Before.Rule.Head().Name]) > 0 {
			m.splitEntries()
		}
		if was[i] >= 0 {
			m.claimEntries(named[m.Before.Rule.Head().Name])
		}
		if was[i] < 0 || len(m.Fields) > 0 || m.Entries != nil || m.Followers != nil {
			t.Marks = append(t.Marks, m)
		}
	}
	return t
}

func (s *Set) followers(route int) (names []string) {
	for i := route + 1; route >= 0 && i < len(s.Routes) && len(names) < keptFollowers; i++ {
		names = append(names, s.Routes[i].Name)
	}
	return names
}

func sameField(r, other Rule, path string) bool { return Equal(withFields(r, other, path), r) }

// Follow tells the trail that rules of a set have been renamed.
func (t *Trail) Follow(of *Set, renames map[string]string) {
	if len(renames) == 0 {
		return
	}
	resources := of.ResourceRenames(renames)
	for _, m := range t.Marks {
		if slices.Contains(m.Fields, "name") { // its own rename is overtaken, so what followed that stays too
			delete(resources, m.Name)
			delete(resources, Reference(KindLimit, m.Name))
		}
	}
	for _, m := range t.Marks {
		m.Before.Rule, m.After.Rule = Following(m.Before.Rule, resources), Following(m.After.Rule, resources)
		if m.After.Rule != nil {
			m.Name = cmp.Or(renames[m.Name], m.Name)
		}
		if m.Before.Rule == nil && m.After.Rule != nil { // a rule that it added is the same under a new name
			m.After.Rule = withName(m.After.Rule, m.Name)
		}
		for side := 0; m.Followers != nil && side < len(m.Followers); side++ {
			for i, name := range m.Followers[side] {
				m.Followers[side][i] = cmp.Or(renames[name], name)
			}
		}
	}
}

// Reversed is the trail whose Undo makes the change again.
func (t *Trail) Reversed() *Trail {
	reversed := &Trail{Settings: [2]Settings{t.Settings[1], t.Settings[0]}, SettingsCeded: t.SettingsCeded}
	for _, m := range slices.Backward(t.Marks) {
		rule := cmp.Or(m.Before.Rule, m.After.Rule)
		if rule == nil { // it removed what an earlier change had added, and that has ended
			continue
		}
		back := &Mark{Name: rule.Head().Name, Before: m.After, After: m.Before, Fields: m.Fields, Revives: true}
		if m.Entries != nil {
			back.Entries = make(map[string]Entry, len(m.Entries))
		}
		for path, entry := range m.Entries {
			back.Entries[path] = Entry{Was: entry.Is, Is: entry.Was}
		}
		if m.Followers != nil {
			back.Followers = &[2][]string{m.Followers[1], m.Followers[0]}
		}
		reversed.Marks = append(reversed.Marks, back)
	}
	return reversed
}

// Spots returns all that the change set.
func (t *Trail) Spots() map[Spot]bool {
	spots := map[Spot]bool{}
	for _, path := range t.settingsHeld() {
		spots[settingSpot(path)] = true
	}
	for _, m := range t.Marks {
		if m.whole() && m.Entries == nil || m.Readds {
			spots[Spot{Rule: m.Name}] = true
		}
		for _, field := range m.Fields {
			spots[Spot{m.Name, field}] = true
		}
		for path := range m.Entries {
			spots[Spot{m.Name, path}] = true
		}
	}
	return spots
}

// Touched is Spots, and what the change has ceded since.
func (t *Trail) Touched() map[Spot]bool {
	spots := t.Spots()
	for _, path := range t.SettingsCeded {
		spots[settingSpot(path)] = true
	}
	for _, m := range t.Marks {
		for _, field := range m.Ceded {
			spots[Spot{m.Name, field}] = true
		}
	}
	return spots
}

func (m *Mark) whole() bool { return m.Before.Rule == nil || m.After.Rule == nil }

// Clone returns a trail that Follow, Cede and Undo can edit without harm to t.
func (t *Trail) Clone() *Trail {
	clone := &Trail{Settings: t.Settings, Version: t.Version, SettingsRestated: t.SettingsRestated, SettingsCeded: slices.Clone(t.SettingsCeded)}
	for _, m := range t.Marks {
		copied := *m
		copied.Fields, copied.Ceded, copied.Entries = slices.Clone(m.Fields), slices.Clone(m.Ceded), maps.Clone(m.Entries)
		if m.Followers != nil {
			copied.Followers = &[2][]string{slices.Clone(m.Followers[0]), slices.Clone(m.Followers[1])}
		}
		clone.Marks = append(clone.Marks, &copied)
	}
	return clone
}

// Restated returns the fields and entries that the change set to the values that they had.
func (t *Trail) Restated() map[Spot]bool {
	spots := map[Spot]bool{}
	for _, path := range t.SettingsRestated {
		if t.Settings[0].agreesWith(t.Settings[1], path) {
			spots[settingSpot(path)] = true
		}
	}
	for _, m := range t.Marks {
		for _, field := range m.Fields {
			if !m.whole() && sameField(m.After.Rule, m.Before.Rule, field) {
				spots[Spot{m.Name, field}] = true
			}
		}
		for path, entry := range m.Entries {
			if entry.Was == entry.Is {
				spots[Spot{m.Name, path}] = true
			}
		}
	}
	return spots
}

// Cede gives up the fields, entries and added rules that a lasting change has set since, so that they
// stay as that made them even where it chose the same value. It reports whether there were any.
func (t *Trail) Cede(lasting map[Spot]bool) (ceded bool) {
	ceded = t.cedeSettings(lasting)
	for _, m := range t.Marks {
		held := len(m.Fields) + len(m.Entries)
		if m.Before.Rule == nil && m.Entries == nil && lasting[Spot{Rule: m.Name}] && !slices.Contains(m.Ceded, "") {
			m.Ceded, ceded = append(m.Ceded, ""), true
		}
		m.Fields = slices.DeleteFunc(m.Fields, func(field string) bool {
			lost := lasting[Spot{m.Name, field}]
			if lost {
				m.Ceded = append(m.Ceded, field)
			}
			return lost
		})
		maps.DeleteFunc(m.Entries, func(path string, _ Entry) bool { return lasting[Spot{m.Name, path}] })
		ceded = ceded || len(m.Fields)+len(m.Entries) < held
	}
	return ceded
}
