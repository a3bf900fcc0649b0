package rules

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// An Amendment changes one rule and names only what it changes, so it still fits
// after other fields and rules have been edited.
type Amendment struct {
	Rule string `json:"rule,omitempty"` // "" for the app's settings
	// Add makes a rule of this kind from Set alone, in place of any with its name. An access
	// rule that is given by single entries only adds those to one that is there.
	Add Kind `json:"add,omitempty"`
	// Set gives values by field, such as threshold or exceptions.vip; null takes one away.
	// An entry of an access rule, such as deny.10.0.0.1, is set to true or false.
	Set    map[string]json.RawMessage `json:"set,omitempty"`
	Remove bool                       `json:"remove,omitempty"`
	Before string                     `json:"before,omitempty"` // puts a route ahead of this one
	Last   bool                       `json:"last,omitempty"`   // puts a route after all others
}

// Amendments returns those that turn before into after. renames maps old names to new ones.
func Amendments(before, after *Set, renames map[string]string) (all []Amendment) {
	if before.Settings.withDefaults() != after.Settings.withDefaults() {
		all = append(all, Amendment{Set: newValues(rawChanges(before.Settings, after.Settings))})
	}
	olds, news := before.All(), after.All()
	was := pair(olds, news, renames)
	for _, r := range unpaired(olds, was) {
		all = append(all, Amendment{Rule: r.Head().Name, Remove: true})
	}
	moved := outOfOrder(was[:len(after.Routes)])
	anchors, anchor := make([]string, len(moved)), ""
	for i := range slices.Backward(moved) {
		if anchors[i] = anchor; was[i] >= 0 && !moved[i] {
			anchor = olds[was[i]].Head().Name
		}
	}
	for i, r := range news {
		a := Amendment{Rule: r.Head().Name}
		if was[i] < 0 {
			a.Add, a.Set = r.Kind(), map[string]json.RawMessage{}
			for field, value := range plain(reflect.ValueOf(r)).(map[string]any) {
				a.Set[field] = rawJSON(value)
			}
			delete(a.Set, "name")
		} else {
			a.Rule, a.Set = olds[was[i]].Head().Name, newValues(changedFields(olds[was[i]], r))
			if list, ok := r.(*Access); ok {
				byEntry(a.Set, olds[was[i]].(*Access), list)
			}
		}
		if i < len(moved) && (moved[i] || was[i] < 0) {
			a.Before, a.Last = anchors[i], anchors[i] == ""
		}
		if len(a.Set) > 0 || a.Before != "" || a.Last {
			all = append(all, a)
		}
	}
	return all
}

// ShadowLimits returns the amendments that stop every limit of s from refusing.
func ShadowLimits(s *Set) (all []Amendment) {
	shadow := map[string]json.RawMessage{"mode": rawJSON(Shadow)}
	for _, limit := range s.Limits {
		if limit.Mode != Off {
			all = append(all, Amendment{Rule: limit.Name, Set: shadow})
		}
	}
	// Only where Envoy is in use: an older instance would refuse the whole release for a setting that it does not know.
	if s.Settings.EnvoyOverrides != "" || slices.ContainsFunc(s.Limits, (*Limit).IsForEnvoy) {
		all = append(all, Amendment{Set: map[string]json.RawMessage{"envoyOverrides": rawJSON(Shadow)}})
	}
	return all
}

// Amend returns s with the amendments made, and the new name of each rule that they
// rename. They name rules as s does. The result is not validated; the error is Problems.
func (s *Set) Amend(amendments []Amendment) (_ *Set, renames map[string]string, err error) {
	var problems Problems
	settings, all := s.Settings, s.All()
	index := indexByName(all)
	renames = map[string]string{}
	type move struct{ at, before int }
	var moves []move
	parsed := parsedValues{}
	for _, a := range amendments {
		d := decoder{parsed: parsed}
		at, exists := index[a.Rule]
		if exists && a.joins(all[at]) {
			a.Add, a.Set = "", a.entries()
		}
		switch {
		case a.Remove == (a.Add != "" || len(a.Set) > 0 || a.Before != "" || a.Last):
			d.problems = problem("a change either removes its rule, or adds it, sets its fields or moves it")
		case a.Rule == "" && (a.Remove || a.Add != ""):
			d.problems = problem("name the rule to add or remove")
		case a.Rule == "":
			d.fields(reflect.ValueOf(&settings).Elem(), a.Set)
		case a.Add != "":
			rule, err := a.added()
			if d.problems, _ = errors.AsType[Problems](err); err != nil {
				break
			}
			// A rule that was removed or renamed has freed its name.
			if !exists || all[at] == nil || all[at].Head().Name != a.Rule {
				at, all = len(all), append(all, nil)
			}
			if all[at] = rule; !exists {
				index[a.Rule] = at
			}
		case !exists || all[at] == nil:
			d.problems = problem("the app has no such rule")
		case a.Remove:
			all[at] = nil
		default:
			all[at] = d.amended(all[at], a.Set)
			if name := all[at].Head().Name; name != a.Rule {
				renames[a.Rule] = name
			}
		}
		before, anchored := index[a.Before]
		switch {
		case len(d.problems) > 0 || a.Before == "" && !a.Last:
		case a.Rule == "" || all[at] == nil || all[at].Kind() != KindRoute:
			d.problems = problem("only a route has a place in the order")
		case a.Last:
			moves = append(moves, move{at, -1})
		case !anchored || all[before] == nil || all[before].Kind() != KindRoute:
			d.problems = problem("there is no route %s to put it before", tree.Quote(a.Before))
		default:
			moves = append(moves, move{at, before})
		}
		for _, p := range d.problems {
			p.Line, p.Rule = 0, a.Rule
			problems.Add(p)
		}
	}
	next := NewSet(settings, all)
	for _, m := range moves {
		var before *Route
		if m.before >= 0 {
			before, _ = all[m.before].(*Route)
		}
		if route, ok := all[m.at].(*Route); ok {
			next.place(route, before)
		}
	}
	return next, renames, problems.Err()
}

// entries returns those of the amendment's values that are about single entries of a list.
func (a Amendment) entries() map[string]json.RawMessage {
	entries := maps.Clone(a.Set)
	maps.DeleteFunc(entries, func(path string, _ json.RawMessage) bool {
		_, _, isEntry := entryOf(path)
		return !isEntry
	})
	return entries
}

// joins reports whether the amendment would add a list that is there by now.
func (a Amendment) joins(r Rule) bool {
	list, ok := r.(*Access)
	return ok && a.Add == KindAccess && list.Name == a.Rule && len(a.entries()) > 0
}

// amended returns a copy of r that has those values.
func (d *decoder) amended(r Rule, values map[string]json.RawMessage) Rule {
	r = cloneRule(r)
	d.kind = r.Kind()
	list, isList := r.(*Access)
	if !isList {
		d.fields(reflect.ValueOf(r).Elem(), values)
		return r
	}
	entries, fields := d.takeEntries(values)
	d.fields(reflect.ValueOf(list).Elem(), fields)
	return list.with(entries)
}

func (a Amendment) added() (Rule, error) {
	if a.Add == KindAccess && len(a.entries()) > 0 {
		var d decoder
		list := d.amended(&Access{Meta: Meta{Name: a.Rule}}, a.Set)
		return list, d.problems.Err()
	}
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, a.Set)
	fields["name"] = rawJSON(a.Rule)
	return ParseRule(a.Add, rawJSON(fields))
}

// place moves a route of s ahead of another, or to the end. s must not be shared yet.
func (s *Set) place(route, before *Route) {
	from := slices.Index(s.Routes, route)
	s.Routes = slices.Delete(s.Routes, from, from+1)
	to := slices.Index(s.Routes, before)
	if to < 0 {
		to = len(s.Routes)
	}
	s.Routes = slices.Insert(s.Routes, to, route)
}

// fields reads values into the struct v, whose other fields stay.
func (d *decoder) fields(v reflect.Value, values map[string]json.RawMessage) {
	owner := v.Addr().Interface()
	hasThreshold := !lacksThreshold(owner)
	for _, path := range sortedKeys(values) {
		slot, key, canonical := locate(v, path)
		docs, err := d.parsed.list(values[path])
		switch {
		case !slot.IsValid():
			d.unknown(&tree.Node{Key: path}, schemaOf(v.Type()), "")
		case err != nil:
			d.problems.Add(Problem{Field: path}.Because(err))
		case len(docs[0].Items) == 0 || docs[0].Items[0].Kind == tree.Null:
			hasThreshold = hasThreshold && canonical != "threshold"
			store(slot, key, reflect.Value{})
		default:
			value := reflect.New(slot.Type()).Elem()
			if key.IsValid() {
				value = reflect.New(slot.Type().Elem()).Elem()
			}
			if d.value(&docs[0].Items[0], value, canonical) && value.IsZero() && d.declared(canonical).NeverZero {
				d.fail(&docs[0], canonical, "must be above 0; leave it out for the default")
			}
			hasThreshold = hasThreshold || canonical == "threshold"
			store(slot, key, value)
		}
	}
	d.threshold(new(tree.Node), owner, hasThreshold)
}

// parsedValues remembers the values of amendments, as thousands may set the same one. A nil one remembers nothing.
type parsedValues map[string][]tree.Node

// list parses a value as the only item of a list.
func (p parsedValues) list(value json.RawMessage) ([]tree.Node, error) {
	if docs, known := p[string(value)]; known {
		return docs, nil
	}
	docs, err := tree.Parse(slices.Concat([]byte("["), value, []byte("]")))
	if err == nil && p != nil {
		p[string(value)] = docs
	}
	return docs, err
}

// locate finds a dotted path in the struct v: a field or, with a valid key, an entry of
// that field's map. The slot is invalid if there is no such field.
func locate(v reflect.Value, path string) (slot, key reflect.Value, canonical string) {
	for more := true; more; {
		if v.Kind() == reflect.Map {
			return v, reflect.ValueOf(path), canonical
		}
		if v.Kind() != reflect.Struct {
			return slot, key, ""
		}
		var name string
		name, path, more = strings.Cut(path, ".")
		s := schemaOf(v.Type())
		at, ok := s.find(name)
		if !ok {
			return slot, key, ""
		}
		v, canonical = v.FieldByIndex(s.fields[at].index), joinPath(canonical, s.fields[at].name)
	}
	return v, key, canonical
}

// store writes to what locate found; an invalid value clears it. Other rules share the map.
func store(slot, key, value reflect.Value) {
	if key.IsValid() {
		entries := reflect.MakeMapWithSize(slot.Type(), slot.Len())
		for k, v := range slot.Seq2() {
			entries.SetMapIndex(k, v)
		}
		entries.SetMapIndex(key, value)
		if value = entries; entries.Len() == 0 {
			value = reflect.Value{}
		}
	}
	if value.IsValid() {
		slot.Set(value)
	} else {
		slot.SetZero()
	}
}

// withFields returns a copy of r that has those fields as from has them.
func withFields(r, from Rule, paths ...string) Rule {
	lacked := lacksThreshold(r)
	if slices.Contains(paths, "threshold") {
		lacked = lacksThreshold(from)
	}
	r = cloneRule(r)
	for _, path := range paths {
		slot, key, _ := locate(reflect.ValueOf(r).Elem(), path)
		value, _, _ := locate(reflect.ValueOf(from).Elem(), path)
		if key.IsValid() {
			value = value.MapIndex(key)
		}
		store(slot, key, value)
	}
	if lacked != lacksThreshold(r) {
		r.(*Limit).Threshold = misfitThreshold
	}
	return r
}

func cloneRule(r Rule) Rule {
	clone := New(r.Kind())
	reflect.ValueOf(clone).Elem().Set(reflect.ValueOf(r).Elem())
	return clone
}

// changedFields compares two rules as written, less what only spells out or drops a
// default. Diff would leave out a burst that stays when its threshold moves.
func changedFields(before, after Rule) []Change {
	if Equal(before, after) {
		return nil
	}
	return slices.DeleteFunc(rawChanges(before, after), func(c Change) bool {
		return (c.Old == nil || c.New == nil) && sameField(after, before, c.Field) && sameField(before, after, c.Field)
	})
}

func rawChanges(before, after any) []Change {
	var d differ
	d.value("", reflect.Indirect(reflect.ValueOf(before)), reflect.Indirect(reflect.ValueOf(after)))
	return d.changes
}

func newValues(changes []Change) map[string]json.RawMessage {
	values := make(map[string]json.RawMessage, len(changes))
	for _, c := range changes {
		values[c.Field] = rawJSON(c.New)
	}
	return values
}

func rawJSON(value any) json.RawMessage {
	text, _ := json.Marshal(value) // it is made of what JSON has
	return text
}

func indexByName(all []Rule) map[string]int {
	index := make(map[string]int, len(all))
	for i, r := range all {
		index[r.Head().Name] = i
	}
	return index
}

// unpaired returns the olds that pair found no place for.
func unpaired(olds []Rule, was []int) []Rule {
	gone := slices.Clone(olds)
	for _, i := range was {
		if i >= 0 {
			gone[i] = nil
		}
	}
	return slices.DeleteFunc(gone, func(r Rule) bool { return r == nil })
}
