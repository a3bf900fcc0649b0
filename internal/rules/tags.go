package rules

import (
	"reflect"
	"strings"
	"sync"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A taggedField is what a JSON tag says of one field of a struct. Decoding,
// encoding and diffing walk the structs by these.
type taggedField struct {
	name     string
	index    []int
	optional bool
}

type schema struct {
	fields []taggedField
	names  []string
	byName map[string]int // as written and folded
}

var schemas sync.Map

func schemaOf(t reflect.Type) *schema {
	if s, ok := schemas.Load(t); ok {
		return s.(*schema)
	}
	s := &schema{byName: map[string]int{}}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		s.byName[name], s.byName[tree.Fold(name)] = len(s.fields), len(s.fields)
		s.fields = append(s.fields, taggedField{name, f.Index, options != ""})
		s.names = append(s.names, name)
	}
	schemas.Store(t, s)
	return s
}

func (s *schema) find(name string) (int, bool) {
	if i, ok := s.byName[name]; ok {
		return i, true
	}
	i, ok := s.byName[tree.Fold(name)]
	return i, ok
}

// in returns the field's value in the struct v, and whether a file would show it.
func (f *taggedField) in(v reflect.Value) (reflect.Value, bool) {
	value := v.FieldByIndex(f.index)
	if f.name == "threshold" && value.IsZero() {
		l, isLimit := v.Interface().(Limit)
		return value, !isLimit || l.HasThreshold()
	}
	return value, !f.optional || !isEmpty(value)
}

func isEmpty(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}

func joinPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
