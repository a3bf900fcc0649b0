// Package rules is the rule model: what a rule file, the API and a release
// hold. It parses, validates, compares and lints, and does no I/O.
//
// A Set keeps what its author wrote: a field left out stays zero, and each
// rule's WithDefaults gives the values in force. A Set and its rules are
// shared between goroutines, so nothing changes one after it is built.
package rules

import "reflect"

// AllTraffic is the resource that every inbound request belongs to.
const AllTraffic = "*"

// Rule is one entry of a Set.
type Rule interface {
	Head() Meta
	Kind() Kind
	// check reports the rule's faults, but for those of its Meta and its choices.
	check(c checker)
	// inForce returns the rule's struct with its defaults filled in. Those that follow other fields are filled
	// in only where other, of the same kind, spells them out, so that one edit is one change.
	inForce(other Rule) any
}

// Meta is what every rule has: a name unique in its app, and why it exists.
type Meta struct {
	Name string `json:"name"`
	Desc string `json:"desc"`
}

// Head returns the rule's name and description.
func (m Meta) Head() Meta { return m }

// Mode says whether a rule refuses, only counts, or is ignored.
type Mode string

// The modes. The zero value enforces.
const (
	Enforce Mode = "enforce"
	Shadow  Mode = "shadow"
	Off     Mode = "off"
)

// NewSet sorts rules into their sections, keeping their order within each.
func NewSet(settings Settings, rules []Rule) *Set {
	s := &Set{Settings: settings}
	for _, spec := range kindTable {
		spec.fillSection(s.sectionOf(spec), rules)
	}
	return s
}

// All returns every rule in the order of the rule file, in a new slice.
func (s *Set) All() []Rule {
	count := 0
	for _, spec := range kindTable {
		count += s.sectionOf(spec).Len()
	}
	all := make([]Rule, 0, count)
	for _, spec := range kindTable {
		all = spec.appendRules(all, s.sectionOf(spec))
	}
	return all
}

// Find returns the rule with that name, or nil.
func (s *Set) Find(name string) Rule {
	for _, r := range s.All() {
		if r.Head().Name == name {
			return r
		}
	}
	return nil
}

// appendRules appends a section, which is a []R. It spares All a reflection for each rule.
func appendRules[R Rule](all []Rule, section reflect.Value) []Rule {
	for _, r := range *section.Addr().Interface().(*[]R) {
		all = append(all, r)
	}
	return all
}

// fillSection is the reverse: it gives a section those of the rules that are of its type.
func fillSection[R Rule](section reflect.Value, all []Rule) {
	var own []R
	for _, r := range all {
		if r, isOwn := r.(R); isOwn {
			own = append(own, r)
		}
	}
	section.Set(reflect.ValueOf(own))
}
