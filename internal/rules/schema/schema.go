// Package schema describes the rule file in JSON Schema, from the table of kinds and fields.
// It covers names, types and choices. What depends on several fields is left to rules.Parse.
package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Schema is one schema, ready for encoding/json.
type Schema = map[string]any

// SetName names the schema of a whole set among the Components.
const SetName = "RuleSet"

// NameOf names the schema of a kind, or of the settings, among the Components: Limit, Route, Settings.
func NameOf(kind rules.Kind) string { return kind.Spec().Type.Name() }

// Components returns by name the schemas of a set, of its settings and of each kind, in the form that
// Sluice writes. They refer to each other as refPrefix and a name, such as #/components/schemas/Limit.
func Components(refPrefix string) map[string]Schema {
	return builder{refPrefix: refPrefix}.components()
}

// File returns the schema of a rule file, for editors. It also takes the short forms that people write:
// one value for a list, plain text for a filter, a quoted number, and null for what is left out.
func File() []byte {
	components := builder{refPrefix: "#/definitions/", handWritten: true}.components()
	root := components[SetName]
	delete(components, SetName)
	root["$schema"] = "http://json-schema.org/draft-07/schema#" // the newest that all common editors read
	root["title"] = "Sluice rule file"
	root["definitions"] = components
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		panic(err) // it holds only plain values
	}
	return append(text, '\n')
}

const (
	durationPattern = `^(0|[0-9]+ ?d|([0-9]*\.?[0-9]+ ?(ns|us|µs|ms|s|m|h) ?)+)$`
	numberPattern   = `^-?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$`
)

type builder struct {
	refPrefix   string
	handWritten bool
}

func (b builder) components() map[string]Schema {
	set := object()
	components := map[string]Schema{SetName: set}
	for _, kind := range append([]rules.Kind{rules.KindSettings}, rules.Kinds...) {
		spec := kind.Spec()
		components[NameOf(kind)] = b.kind(spec)
		section := Schema{"$ref": b.refPrefix + NameOf(kind)}
		if kind != rules.KindSettings {
			section = b.list(section)
			section["description"] = spec.About
		}
		properties(set)[spec.Section] = section
	}
	return components
}

func object() Schema {
	return Schema{"type": "object", "properties": Schema{}, "additionalProperties": false}
}

func properties(object Schema) Schema { return object["properties"].(Schema) }

func (b builder) kind(spec *rules.KindSpec) Schema {
	root := object()
	root["description"] = spec.About
	var required []string
	for _, f := range spec.Fields {
		names := strings.Split(f.Path, ".")
		parent := root
		for _, name := range names[:len(names)-1] {
			if properties(parent)[name] == nil {
				properties(parent)[name] = b.nested(f)
			}
			parent = properties(parent)[name].(Schema)
		}
		properties(parent)[names[len(names)-1]] = b.field(spec, f)
		if spec.Kind == rules.KindLimit && f.Path == "threshold" { // which only an adaptive limit goes without
			root["if"] = Schema{"properties": Schema{"algorithm": Schema{"const": string(rules.Adaptive)}}, "required": []string{"algorithm"}}
			root["else"] = Schema{"required": []string{f.Path}}
		} else if f.Required {
			required = append(required, f.Path)
		}
	}
	if spec.Kind.IsResource() {
		required = append(required, "match")
	}
	if len(required) > 0 {
		root["required"] = required
	}
	return root
}

// nested starts the object that holds f.
func (b builder) nested(f *rules.Field) Schema {
	if f.Parent == reflect.TypeFor[rules.Filter]() {
		return b.filter()
	}
	s := object()
	b.allow(s, "null")
	return s
}

func (b builder) field(spec *rules.KindSpec, f *rules.Field) Schema {
	s := b.value(f.Type)
	if len(f.Choices) > 0 {
		s = Schema{"type": "string", "enum": f.Words()}
	} else if !f.Required {
		b.allow(s, "null")
	}
	s["title"] = f.Label
	if f.Help != "" {
		s["description"] = f.Help
	}
	if value := spec.Default(f); value != nil {
		s["default"] = value
	}
	return s
}

func (b builder) value(t reflect.Type) Schema {
	switch t {
	case reflect.TypeFor[rules.Duration]():
		return Schema{"type": "string", "pattern": durationPattern}
	case reflect.TypeFor[rules.Window]():
		return Schema{"type": "string", "pattern": "^(day|week|month)$|" + durationPattern}
	case reflect.TypeFor[rules.Filter]():
		return b.filter()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return b.value(t.Elem())
	case reflect.Slice:
		return b.list(b.value(t.Elem()))
	case reflect.Map:
		return Schema{"type": "object", "additionalProperties": b.value(t.Elem())}
	case reflect.Bool:
		return Schema{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		return b.number("integer")
	case reflect.Float64:
		return b.number("number")
	case reflect.String:
		s := Schema{"type": "string"}
		b.allow(s, "number", "boolean") // YAML takes an unquoted 007 or true for one
		return s
	default:
		panic(fmt.Sprintf("no schema is known for a field of type %s", t))
	}
}

func (b builder) number(jsonType string) Schema {
	s := Schema{"type": jsonType}
	if b.handWritten {
		b.allow(s, "string")
		s["pattern"] = numberPattern
	}
	return s
}

func (b builder) list(item Schema) Schema {
	list := Schema{"type": "array", "items": item}
	if !b.handWritten {
		return list
	}
	b.allow(list, "null")
	return Schema{"anyOf": []Schema{list, item}}
}

func (b builder) filter() Schema {
	s := object()
	for f := range reflect.TypeFor[rules.Filter]().Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		properties(s)[name] = b.value(f.Type)
	}
	b.allow(s, "string", "number", "boolean", "null")
	return s
}

// allow widens the type of s, in a file that people write.
func (b builder) allow(s Schema, more ...string) {
	if !b.handWritten {
		return
	}
	switch types := s["type"].(type) {
	case string:
		s["type"] = append([]string{types}, more...)
	case []string:
		s["type"] = append(types, more...)
	}
}
