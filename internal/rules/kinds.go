package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Kind names a section of the rule file, in the singular.
type Kind string

// The kinds of rule.
const (
	KindRoute   Kind = "route"
	KindGroup   Kind = "group"
	KindLimit   Kind = "limit"
	KindBreaker Kind = "breaker"
	KindAccess  Kind = "access"
	KindSystem  Kind = "system"
)

// KindSettings stands for the app's settings, which are no rule but have fields like one.
const KindSettings Kind = "settings"

// Set is an app's whole rule set.
type Set struct {
	Settings Settings   `json:"settings,omitzero"`
	Routes   []*Route   `json:"routes,omitempty"`
	Groups   []*Group   `json:"groups,omitempty"`
	Limits   []*Limit   `json:"limits,omitempty"`
	Breakers []*Breaker `json:"breakers,omitempty"`
	Access   []*Access  `json:"access,omitempty"`
	System   []*System  `json:"system,omitempty"`
}

// kindTable is the one list of kinds, in the order of Set. Each spec stands beside its struct.
var kindTable = []*KindSpec{
	declare[*Route](routeSpec),
	declare[*Group](groupSpec),
	declare[*Limit](limitSpec),
	declare[*Breaker](breakerSpec),
	declare[*Access](accessSpec),
	declare[*System](systemSpec),
}

var settingsEntry = settingsSpec.bind(KindSettings, reflect.TypeFor[Settings](), reflect.TypeFor[Settings]())

// Kinds lists every kind in the order of the rule file.
var Kinds = func() (kinds []Kind) {
	for _, spec := range kindTable {
		kinds = append(kinds, spec.Kind)
	}
	return kinds
}()

// KindSpec states what the rest of the program needs to know of a kind. It is shared, so nothing changes it.
type KindSpec struct {
	Noun    string // as in "New access list"
	Heading string // above a list of such rules
	About   string
	// Export is Written, or says why Sentinel gets no such rule: Noted leaves it out, and Refused is an error.
	Export Export
	// Preview is Modelled, or says why recorded counts cannot tell what such a rule would do.
	Preview Preview
	Form    []FormSection

	// The rest follows from the structs.
	Kind    Kind
	Section string       // its name in the rule file
	Type    reflect.Type // its struct
	Fields  []*Field     // those of Form, in that order

	schema      *schema // of Type
	byPath      map[string]*Field
	references  []*Field // those that name a resource
	keyFields   []*Field // those of the type Key or []Key
	section     []int    // its index in Set
	appendRules func(all []Rule, section reflect.Value) []Rule
	fillSection func(section reflect.Value, all []Rule)
}

// FormSection is a part of a kind's form. One with a title is folded away while it is empty.
type FormSection struct {
	Title  string
	Fields []Field
}

func declare[R Rule](spec KindSpec) *KindSpec {
	var rule R
	spec.appendRules, spec.fillSection = appendRules[R], fillSection[R]
	return spec.bind(rule.Kind(), reflect.TypeFor[R]().Elem(), reflect.TypeFor[[]R]())
}

// bind ties a spec to its struct and to the section of Set that has that type.
// It panics if they disagree, which stops every test at its start.
func (s KindSpec) bind(kind Kind, structType, sectionType reflect.Type) *KindSpec {
	s.Kind, s.Type, s.byPath = kind, structType, map[string]*Field{}
	s.schema = schemaOf(structType)
	setType := reflect.TypeFor[Set]()
	for _, section := range schemaOf(setType).fields {
		if setType.FieldByIndex(section.index).Type == sectionType {
			s.Section, s.section = section.name, section.index
		}
	}
	if s.section == nil {
		panic(fmt.Sprintf("rules.Set has no section of type %s", sectionType))
	}
	for _, part := range s.Form {
		for _, f := range part.Fields {
			f.bind(structType)
			s.Fields = append(s.Fields, &f)
			s.byPath[f.Path] = &f
			if f.Control == ResourceName {
				s.references = append(s.references, &f)
			}
			if f.Type == reflect.TypeFor[Key]() || f.Type == reflect.TypeFor[[]Key]() {
				s.keyFields = append(s.keyFields, &f)
			}
		}
	}
	return &s
}

// Spec returns the kind's entry in the table, or nil if there is no such kind.
func (k Kind) Spec() *KindSpec {
	for _, spec := range kindTable {
		if spec.Kind == k {
			return spec
		}
	}
	if k == KindSettings {
		return settingsEntry
	}
	return nil
}

// Field returns the field at a dotted path, which may go on to an entry of that field's map, or nil.
func (s *KindSpec) Field(path string) *Field {
	for s.byPath[path] == nil {
		dot := strings.LastIndexByte(path, '.')
		if dot < 0 {
			return nil
		}
		path = path[:dot]
	}
	return s.byPath[path]
}

// IsResource reports whether rules of the kind select requests, under a name that other rules refer to.
func (k Kind) IsResource() bool {
	spec := k.Spec()
	return spec != nil && spec.byPath["match.paths"] != nil
}

// New returns an empty rule of kind k, or nil if there is no such kind.
func New(k Kind) Rule {
	if !slices.Contains(Kinds, k) {
		return nil
	}
	return reflect.New(k.Spec().Type).Interface().(Rule)
}

// sectionOf returns the list in which s keeps the rules of a kind.
func (s *Set) sectionOf(spec *KindSpec) reflect.Value {
	return reflect.ValueOf(s).Elem().FieldByIndex(spec.section)
}

// part points at the rule's top-level field of that name, or is nil if its kind has none.
// A name means the same in every kind, so the functions below serve a new kind as they are.
func part[T any](r Rule, name string) *T {
	if r == nil {
		return nil
	}
	s := r.Kind().Spec().schema
	at, ok := s.byName[name]
	if !ok {
		return nil
	}
	return reflect.ValueOf(r).Elem().FieldByIndex(s.fields[at].index).Addr().Interface().(*T)
}

// valueOf is what part points at, or zero.
func valueOf[T any](r Rule, name string) (value T) {
	if p := part[T](r, name); p != nil {
		return *p
	}
	return value
}

// ResourceOf returns the resource that a rule protects, or "" for nil and for a kind that names none.
func ResourceOf(r Rule) string { return valueOf[string](r, "resource") }

// IsRegex reports whether the rule's resource is a pattern.
func IsRegex(r Rule) bool { return valueOf[bool](r, "regex") }

// KeyOf returns the key that a rule tells requests apart by, if it has one.
func KeyOf(r Rule) []Key { return valueOf[[]Key](r, "key") }

// MatchOf returns the requests that a route or a group selects, and zero for other rules.
func MatchOf(r Rule) Match { return valueOf[Match](r, "match") }

// ModeOf returns the mode in force, or "" for nil and for a kind of rule that has none.
func ModeOf(r Rule) Mode {
	mode := part[Mode](r, "mode")
	if mode == nil {
		return ""
	}
	return cmp.Or(*mode, Enforce)
}

// InShadow returns a copy of r in shadow mode under that name, or nil if it has no mode.
func InShadow(r Rule, name string) Rule {
	if ModeOf(r) == "" {
		return nil
	}
	copied := withName(r, name)
	*part[Mode](copied, "mode") = Shadow
	return copied
}
