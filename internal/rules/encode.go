package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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

// EncodeYAML writes a valid set as a rule file. The layout is written here, as the
// library would take half a second over a large set. It quotes whatever text may need it.
func EncodeYAML(s *Set) []byte {
	w := yamlWriter{quoted: map[string]string{}}
	if !w.object(reflect.ValueOf(orEmpty(s)).Elem(), 0, "") {
		return []byte("{}\n")
	}
	return w.Bytes()
}

type yamlWriter struct {
	bytes.Buffer
	quoted map[string]string // what the library made of each text
}

// maxSimpleKey is the longest key that may stand before its colon without a "?".
const maxSimpleKey = 128

// object writes the members of a struct or a map, a line each at that depth, and reports whether it has any.
// lead comes first, and goes on the current line. If it ends that line, the first member is indented as the others are.
func (w *yamlWriter) object(v reflect.Value, depth int, lead string) (written bool) {
	member := func(key string, value reflect.Value) {
		if !written {
			w.WriteString(lead)
		}
		if written || lead == "\n" {
			w.indent(depth)
		}
		written = true
		if len(key) > maxSimpleKey {
			w.WriteString("? " + key + "\n")
			w.indent(depth)
		} else {
			w.WriteString(key)
		}
		w.WriteByte(':')
		w.value(value, depth+1, "\n")
	}
	if v.Kind() == reflect.Map {
		for _, key := range mapKeys(v) {
			member(w.text(key), v.MapIndex(reflect.ValueOf(key)))
		}
		return written
	}
	for _, f := range schemaOf(v.Type()).fields {
		if inner, shown := f.in(v); shown {
			member(f.name, inner)
		}
	}
	return written
}

// value writes what follows a colon or a dash. lead is as for object.
func (w *yamlWriter) value(v reflect.Value, depth int, lead string) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct, reflect.Map:
		if !w.object(v, depth, lead) {
			w.endLine("{}")
		}
	case reflect.Slice:
		w.list(v, depth)
	case reflect.String:
		w.endLine(w.text(v.String()))
	case reflect.Float64:
		w.endLine(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	default:
		w.endLine(fmt.Sprint(v.Interface()))
	}
}

func (w *yamlWriter) list(v reflect.Value, depth int) {
	if fitsOneLine(v) {
		items := make([]string, v.Len())
		for i := range items {
			items[i] = w.text(v.Index(i).String())
		}
		w.endLine("[" + strings.Join(items, ", ") + "]")
		return
	}
	w.WriteByte('\n')
	for i := range v.Len() {
		w.indent(depth)
		w.WriteByte('-')
		w.value(v.Index(i), depth+1, " ")
	}
}

// fitsOneLine holds for a short list of texts, none of which would need quotes only inside [...].
func fitsOneLine(list reflect.Value) bool {
	width := 0
	for i := range list.Len() {
		item := list.Index(i)
		if item.Kind() != reflect.String || strings.ContainsAny(item.String(), ":,?[]{}") {
			return false
		}
		width += item.Len() + len(", ")
	}
	return width <= 80
}

func (w *yamlWriter) indent(depth int) {
	for range depth {
		w.WriteString("  ")
	}
}

func (w *yamlWriter) endLine(text string) {
	w.WriteByte(' ')
	w.WriteString(text)
	w.WriteByte('\n')
}

// text returns a scalar of one line that reads as that text.
func (w *yamlWriter) text(text string) string {
	if isPlain(text) {
		return text
	}
	if w.quoted[text] == "" {
		w.quoted[text] = quoteYAML(text)
	}
	return w.quoted[text]
}

// isPlain holds for most names, paths and sentences, and never for text that needs quotes.
func isPlain(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	couldBeKeyword := len(text) <= len("false")
	isOdd := func(r rune) bool { return r == '#' || r > 0xFFFF || !unicode.IsPrint(r) }
	return !couldBeKeyword && (unicode.IsLetter(first) || first == '/') && !strings.ContainsFunc(text, isOdd) &&
		!strings.Contains(text, ": ") && !strings.HasSuffix(text, ":") && !strings.HasSuffix(text, " ")
}

func quoteYAML(text string) string {
	const unwrapped = -1
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// Only double quotes keep every kind of white space as it is.
	if text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	document, err := yaml.Dump(n, yaml.WithV3Defaults(), yaml.WithLineWidth(unwrapped))
	if err != nil {
		panic(err) // only broken UTF-8 fails, and Validate refuses it
	}
	return strings.TrimSuffix(string(document), "\n")
}
