package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/schema"
)

// The generator refers to a named schema in one way, and OpenAPI in another.
const (
	generatedRef = "#/$defs/"
	componentRef = "#/components/schemas/"
)

// schemas collects the named schemas of what calls take and answer. A request is closed, as the console refuses unknown
// fields. An answer is open, as it may gain some.
type schemas struct {
	requests, answers jsonschema.Definitions
	bodies            map[string]bool         // those of requests that are a whole body
	types             map[string]reflect.Type // by name
}

func newSchemas() *schemas {
	return &schemas{
		requests: jsonschema.Definitions{}, answers: jsonschema.Definitions{}, bodies: map[string]bool{}, types: map[string]reflect.Type{},
	}
}

func (s *schemas) request(t reflect.Type) *jsonschema.Schema {
	s.bodies[s.name(t)] = true
	return s.add(s.requests, t, jsonschema.Reflector{RequiredFromJSONSchemaTags: true})
}

func (s *schemas) answer(t reflect.Type) *jsonschema.Schema {
	return s.add(s.answers, t, jsonschema.Reflector{AllowAdditionalProperties: true})
}

// add puts t and all that it uses among definitions, and returns a reference to it.
func (s *schemas) add(definitions jsonschema.Definitions, t reflect.Type, reflector jsonschema.Reflector) *jsonschema.Schema {
	reflector.Namer, reflector.Mapper, reflector.LookupComment = s.name, special, description
	root := reflector.ReflectFromType(t)
	maps.Copy(definitions, root.Definitions)
	return &jsonschema.Schema{Ref: root.Ref}
}

// name gives "" for a type that is written in place.
func (s *schemas) name(t reflect.Type) string {
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[time.Time]() || special(t) != nil {
		return ""
	}
	name := cmp.Or(renamed[t], t.Name())
	if other, taken := s.types[name]; taken && other != t {
		panic(fmt.Sprintf("%s and %s would have one schema; put one of them in renamed", t, other))
	}
	s.types[name] = t
	return name
}

func (s *schemas) components() object {
	all := object{}
	for name, request := range s.requests {
		all[name] = request
	}
	for name, answer := range s.answers {
		if s.bodies[name] { // it goes both ways, and a request may leave more out
			answer.Required = s.requests[name].Required
		}
		answer.Required = slices.DeleteFunc(answer.Required, func(field string) bool { return inOptionalPart(s.types[name], field) })
		all[name] = answer
	}
	for name, rule := range schema.Components(componentRef) {
		if all[name] != nil {
			panic(fmt.Sprintf("%s has the name of a schema of the rule file; put it in renamed", s.types[name]))
		}
		all[name] = rule
	}
	return all
}

// inOptionalPart reports whether t has a JSON field through an embedded pointer, and so lacks it when that is nil.
func inOptionalPart(t reflect.Type, name string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		return field.Tag.Get("json") == name && len(field.Index) > 1 && t.Field(field.Index[0]).Type.Kind() == reflect.Pointer
	})
}

func isRequired(field reflect.StructField) bool {
	return slices.Contains(strings.Split(field.Tag.Get("jsonschema"), ","), "required")
}

// special returns the schema of a type whose JSON does not follow from its Go, or else nil.
func special(t reflect.Type) *jsonschema.Schema {
	set := &jsonschema.Schema{Ref: componentRef + schema.SetName}
	switch t {
	case reflect.TypeFor[api.RuleSet]():
		return set
	case reflect.TypeFor[api.RuleFile]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{set, {Type: "string"}}}
	case reflect.TypeFor[api.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[rules.Duration]():
		return &jsonschema.Schema{Type: "string", Examples: []any{"30m"}}
	}
	if words := choices[t]; words != nil {
		return &jsonschema.Schema{Type: "string", Enum: words}
	}
	return nil
}

// description returns that of a field of t or, for "", of t itself.
func description(t reflect.Type, name string) string {
	if name == "" {
		return notes[t][""]
	}
	field, _ := t.FieldByName(name)
	return cmp.Or(field.Tag.Get("doc"), notes[t][name])
}
