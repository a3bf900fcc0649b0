package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// Change is one difference between two sets. Old and New are what
// encoding/json would decode, or nil for absent. With no Field, the whole rule
// was added or removed.
type Change struct {
	Kind  Kind   `json:"kind"`
	Rule  string `json:"rule"`
	Field string `json:"field"`
	Old   any    `json:"old"`
	New   any    `json:"new"`
}

// Diff lists the changes to the values in force: removals first, then the rest
// in the order of after. renames maps old names to new ones. A nil set is empty.
func Diff(before, after *Set, renames map[string]string) []Change {
	before, after = orEmpty(before), orEmpty(after)
	d := differ{kind: KindSettings}
	d.value("", reflect.ValueOf(before.Settings.withDefaults()), reflect.ValueOf(after.Settings.withDefaults()))

	olds, news := before.All(), after.All()
	was := pair(olds, news, renames)
	kept := make([]bool, len(olds))
	for _, i := range was {
		if i >= 0 {
			kept[i] = true
		}
	}
	for i, r := range olds {
		if !kept[i] {
			d.changes = append(d.changes, Change{Kind: r.Kind(), Rule: r.Head().Name, Old: plain(reflect.ValueOf(r))})
		}
	}
	moved := outOfOrder(was[:len(after.Routes)])
	for i, r := range news {
		d.kind, d.rule = r.Kind(), r.Head().Name
		if was[i] < 0 {
			d.add("", nil, plain(reflect.ValueOf(r)))
			continue
		}
		d.rules(olds[was[i]], r)
		if i < len(moved) && moved[i] {
			d.add("position", float64(was[i]+1), float64(i+1))
		}
	}
	return d.changes
}

// Equal reports whether two rules have the same values in force. Either may be nil.
func Equal(a, b Rule) bool {
	if a == nil || b == nil || a.Kind() != b.Kind() {
		return a == b
	}
	var d differ
	d.rules(a, b)
	return len(d.changes) == 0
}

// pair returns, for each of news, the index of the same rule in olds, or -1.
func pair(olds, news []Rule, renames map[string]string) []int {
	was := make([]int, len(news))
	// Most edits leave most rules in their places, and those need no index.
	lead, trail := 0, 0
	if len(renames) == 0 {
		lead, trail = commonEnds(olds, news)
	}
	for i := range lead {
		was[i] = i
	}
	for i := 1; i <= trail; i++ {
		was[len(news)-i] = len(olds) - i
	}
	olds, news = olds[lead:len(olds)-trail], news[lead:len(news)-trail]

	index := make(map[string]int, len(olds))
	for i, r := range olds {
		if _, renamed := renames[r.Head().Name]; !renamed {
			index[r.Head().Name] = i
		}
	}
	for i, r := range olds {
		if name, renamed := renames[r.Head().Name]; renamed {
			index[name] = i
		}
	}
	for i, r := range news {
		was[lead+i] = -1
		if j, ok := index[r.Head().Name]; ok && olds[j].Kind() == r.Kind() {
			was[lead+i] = lead + j
		}
	}
	return was
}

// commonEnds counts the rules at the start of two lists that agree in name and kind, and then those at their ends.
func commonEnds(olds, news []Rule) (lead, trail int) {
	same := func(a, b Rule) bool { return a == b || a.Head().Name == b.Head().Name && a.Kind() == b.Kind() }
	shorter := min(len(olds), len(news))
	for lead < shorter && same(olds[lead], news[lead]) {
		lead++
	}
	for lead+trail < shorter && same(olds[len(olds)-1-trail], news[len(news)-1-trail]) {
		trail++
	}
	return lead, trail
}

// Unshared lists the rules of s that are not the very ones of base, as an edit shares those that it leaves alone.
func (s *Set) Unshared(base *Set) (own []Rule) {
	olds, news := base.All(), s.All()
	for i, was := range pair(olds, news, nil) {
		if was < 0 || olds[was] != news[i] {
			own = append(own, news[i])
		}
	}
	return own
}

// Sharing returns s with base's own rule in place of each that is written the same. All that then compares the two is quick.
func (s *Set) Sharing(base *Set) *Set {
	olds, news := base.All(), s.All()
	for i, was := range pair(olds, news, nil) {
		if was >= 0 && reflect.DeepEqual(olds[was], news[i]) {
			news[i] = olds[was]
		}
	}
	return NewSet(s.Settings, news)
}

// outOfOrder marks the fewest entries that must have moved: those outside a
// longest rising run. Negative entries are new, and did not move.
func outOfOrder(was []int) []bool {
	moved := make([]bool, len(was))
	previous := make([]int, len(was))
	ends := []int{-1} // ends[n] is the last entry of the best run of length n
	for i, position := range was {
		if position < 0 {
			continue
		}
		moved[i] = true
		n, _ := slices.BinarySearchFunc(ends[1:], position, func(end, position int) int { return was[end] - position })
		previous[i] = ends[n]
		if n+1 == len(ends) {
			ends = append(ends, i)
		}
		ends[n+1] = i
	}
	for i := ends[len(ends)-1]; i >= 0; i = previous[i] {
		moved[i] = false
	}
	return moved
}

type differ struct {
	kind    Kind
	rule    string
	changes []Change
}

func (d *differ) add(field string, before, after any) {
	d.changes = append(d.changes, Change{d.kind, d.rule, field, before, after})
}

func (d *differ) rules(a, b Rule) {
	if a == b || reflect.DeepEqual(a, b) {
		return
	}
	d.value("", reflect.ValueOf(a.inForce(b)), reflect.ValueOf(b.inForce(a)))
}

// value compares two structs of one type.
func (d *differ) value(path string, a, b reflect.Value) {
	fields := schemaOf(a.Type()).fields
	for i := range fields {
		f := &fields[i]
		x, hasX := f.in(a)
		y, hasY := f.in(b)
		if !hasX && !hasY {
			continue
		}
		switch name := joinPath(path, f.name); {
		case x.Kind() == reflect.Struct:
			d.value(name, x, y)
		case x.Kind() == reflect.Map:
			d.entries(name, x, y)
		case hasX != hasY || !sameValue(x, y):
			isBool := x.Kind() == reflect.Bool
			d.add(name, plainIf(hasX || isBool, x), plainIf(hasY || isBool, y))
		}
	}
}

// sameValue is reflect.DeepEqual, which is slow, for the few fields that need it.
func sameValue(x, y reflect.Value) bool {
	if x.Kind() == reflect.Slice || x.Kind() == reflect.Pointer {
		return reflect.DeepEqual(x.Interface(), y.Interface())
	}
	return x.Equal(y)
}

func (d *differ) entries(path string, a, b reflect.Value) {
	keys := slices.Concat(mapKeys(a), mapKeys(b))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		x, y := a.MapIndex(reflect.ValueOf(key)), b.MapIndex(reflect.ValueOf(key))
		if !x.IsValid() || !y.IsValid() || !x.Equal(y) {
			d.add(joinPath(path, key), plainIf(x.IsValid(), x), plainIf(y.IsValid(), y))
		}
	}
}

func mapKeys(m reflect.Value) []string {
	keys := make([]string, 0, m.Len())
	for key := range m.Seq() {
		keys = append(keys, key.String())
	}
	slices.Sort(keys)
	return keys
}

func plainIf(present bool, v reflect.Value) any {
	if !present {
		return nil
	}
	return plain(v)
}

// plain returns what a trip through encoding/json would.
func plain(v reflect.Value) any {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		object := map[string]any{}
		for _, f := range schemaOf(v.Type()).fields {
			if inner, shown := f.in(v); shown {
				object[f.name] = plain(inner)
			}
		}
		return object
	case reflect.Map:
		object := make(map[string]any, v.Len())
		for key, entry := range v.Seq2() {
			object[key.String()] = plain(entry)
		}
		return object
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = plain(v.Index(i))
		}
		return list
	case reflect.String:
		return v.String()
	case reflect.Int, reflect.Int64:
		if d, ok := v.Interface().(fmt.Stringer); ok { // a Duration or a Window
			return d.String()
		}
		if v.Int() > 1<<53 {
			return v.Int() // a float would round this flowId
		}
		return float64(v.Int())
	default:
		return v.Interface()
	}
}

func orEmpty(s *Set) *Set { return cmp.Or(s, &Set{}) }
