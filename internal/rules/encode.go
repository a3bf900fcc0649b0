package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// EncodeJSON writes a valid set as an indented rule file.
func EncodeJSON(s *Set) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(orEmpty(s)); err != nil {
		panic(err) // only NaN and infinity fail, and Validate refuses them
	}
	return out.Bytes()
}

// EncodeYAML writes a valid set as a rule file.
func EncodeYAML(s *Set) []byte {
	var out []byte
	v := reflect.ValueOf(*orEmpty(s))
	for _, f := range schemaOf(v.Type()).fields {
		section, shown := f.in(v)
		if !shown {
			continue
		}
		out = append(out, f.name+":\n"...)
		if section.Kind() != reflect.Slice {
			out = appendIndented(out, section)
			continue
		}
		// The library keeps all of a document's events, so each rule is a document of its own.
		for i := range section.Len() {
			out = appendIndented(out, section.Slice(i, i+1))
		}
	}
	if out == nil {
		return []byte("{}\n")
	}
	return out
}

func appendIndented(out []byte, v reflect.Value) []byte {
	const unwrapped = -1
	text, err := yaml.Dump(yamlNode(v), yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(unwrapped))
	if err != nil {
		panic(err) // only broken UTF-8 fails, and Validate refuses it
	}
	for line := range bytes.Lines(text) {
		out = append(append(out, "  "...), line...)
	}
	return out
}

func yamlNode(v reflect.Value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		for _, f := range schemaOf(v.Type()).fields {
			if inner, shown := f.in(v); shown {
				n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: f.name}, yamlNode(inner))
			}
		}
	case reflect.Map:
		for _, key := range mapKeys(v) {
			n.Content = append(n.Content, yamlText(key), yamlNode(v.MapIndex(reflect.ValueOf(key))))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		width := 0
		for _, item := range v.Seq2() {
			inner := yamlNode(item)
			n.Content = append(n.Content, inner)
			width += len(inner.Value) + 2
		}
		if v.Type().Elem().Kind() == reflect.String && width <= 80 && !hasFlowSyntax(n.Content) {
			n.Style = yaml.FlowStyle
		}
	case reflect.String:
		return yamlText(v.String())
	case reflect.Float64:
		n.Kind, n.Value = yaml.ScalarNode, strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		n.Kind, n.Value = yaml.ScalarNode, fmt.Sprint(v.Interface())
	}
	return n
}

// hasFlowSyntax reports whether any item would need quotes inside [...].
func hasFlowSyntax(items []*yaml.Node) bool {
	for _, item := range items {
		if strings.ContainsAny(item.Value, ":,?[]{}") {
			return true
		}
	}
	return false
}

func yamlText(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// Only double quotes keep every kind of white space as it is.
	if text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
