package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// RuleValues fills in a rule's form.
func RuleValues(rule rules.Rule) url.Values { return valuesOf(rule.Kind(), rule) }

// SettingsValues fills in the form of an app's settings.
func SettingsValues(settings rules.Settings) url.Values {
	return valuesOf(rules.KindSettings, settings)
}

func valuesOf(kind rules.Kind, rule any) url.Values {
	var object map[string]any
	encoded, _ := json.Marshal(rule) // a valid rule always encodes
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber() // a flowId may not fit a float
	_ = decoder.Decode(&object)
	values := url.Values{}
	for _, f := range RuleFields(kind) {
		var value any = object
		for key := range strings.SplitSeq(f.Path, ".") {
			parent, _ := value.(map[string]any)
			value = parent[key]
		}
		f.fill(values, value)
	}
	return values
}

func (f Field) fill(values url.Values, value any) {
	switch value := value.(type) {
	case nil:
	case []any:
		values.Set(f.Path, f.listText(values, value))
	case map[string]any:
		f.fillRows(values, value)
	default:
		values.Set(f.Path, fmt.Sprint(value))
	}
}

func (f Field) listText(values url.Values, list []any) string {
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = fmt.Sprint(item)
	}
	if f.Control == rules.Commas {
		return strings.Join(items, ", ")
	}
	for i, item := range items {
		items[i] = f.entryText(values, item)
	}
	return strings.Join(items, "\n")
}

// RuleOf reads a rule from its form, through the parser that reads rule files.
// The error is rules.Problems, with no line numbers.
func RuleOf(kind rules.Kind, values url.Values) (rules.Rule, error) {
	document, err := documentOf(kind, values)
	if err != nil {
		return nil, err
	}
	rule, err := rules.ParseRule(kind, document)
	if problems, ok := err.(rules.Problems); ok { //nolint:errorlint // it is returned as it is
		for i := range problems {
			problems[i].Line, problems[i].Rule = 0, ""
		}
	}
	return rule, err
}

// SettingsOf reads an app's settings from their form. They are checked along with its rules.
func SettingsOf(values url.Values) (settings rules.Settings, err error) {
	document, err := documentOf(rules.KindSettings, values)
	if err == nil {
		err = json.Unmarshal(document, &settings)
	}
	return settings, err
}

// documentOf returns what a form says, as JSON.
func documentOf(kind rules.Kind, values url.Values) ([]byte, error) {
	var problems rules.Problems
	object := map[string]any{}
	for _, f := range RuleFields(kind) {
		value, err := f.value(values)
		if err != nil {
			problems.Add(rules.Problem{Field: f.Path}.Because(err))
		} else if value != nil {
			put(object, f.Path, value)
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return json.Marshal(object)
}

// put sets a dotted path in object.
func put(object map[string]any, path string, value any) {
	outer, inner, nested := strings.Cut(path, ".")
	if !nested {
		object[path] = value
		return
	}
	if object[outer] == nil {
		object[outer] = map[string]any{}
	}
	put(object[outer].(map[string]any), inner, value)
}

// value gives nil for a field left empty or at its default.
func (f Field) value(values url.Values) (any, error) {
	if f.Control == rules.Pairs || f.Control == rules.Filters {
		return f.rowsValue(values)
	}
	text := strings.ReplaceAll(values.Get(f.Path), "\r\n", "\n")
	trimmed := strings.TrimSpace(text)
	if trimmed == "" || f.isDefault(trimmed) {
		return nil, nil
	}
	switch f.Control {
	case rules.Commas:
		return CommaList(trimmed), nil
	case rules.Lines:
		return f.entries(values, split(trimmed, "\n"))
	case rules.Prose, rules.Verbatim:
		return text, nil
	default:
		return trimmed, nil
	}
}

// separators are what people put between the entries of a list, on English and Chinese keyboards.
const separators = ",;，；、"

// CommaList reads a list that was typed on one line.
func CommaList(text string) []string { return split(text, separators) }

// split cuts text at any of those characters, and drops blank parts.
func split(text, characters string) (items []string) {
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(characters, r) }) {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			items = append(items, trimmed)
		}
	}
	return items
}

func (f Field) entries(values url.Values, typed []string) ([]string, error) {
	entries := make([]string, len(typed))
	for i, text := range typed {
		entry, err := f.entry(values, text)
		if err != nil {
			return nil, err
		}
		entries[i] = entry
	}
	return entries, nil
}

// entry reads one entry of a list. Saved as one, "bot1, bot2" would look like two and match
// neither, but a User-Agent has commas too. So the author says which, with double quotes.
func (f Field) entry(values url.Values, text string) (string, error) {
	text = strings.TrimSpace(text)
	if len(text) > 1 && strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`) {
		return text[1 : len(text)-1], nil
	}
	if f.looksLikeSeveral(values, text) {
		return "", tree.Errorf("%s looks like several entries: give each a line of its own or, if it is one, put it in double quotes",
			tree.Quote(text))
	}
	return text, nil
}

// entryText is the text that entry reads back as the same entry.
func (f Field) entryText(values url.Values, entry string) string {
	read, err := f.entry(values, entry)
	if err != nil || read != entry {
		return `"` + entry + `"`
	}
	return entry
}

// bracketed finds the parts of a pattern in which a comma is syntax, as in \d{1,3} or [^,;].
var bracketed = regexp.MustCompile(`\{[^{}]*\}|\[[^\[\]]*\]`)

func (f Field) looksLikeSeveral(values url.Values, text string) bool {
	if strings.HasPrefix(f.Path, "match.") {
		text = bracketed.ReplaceAllString(text, "")
	}
	// The value of a key with several parts has a comma between each two.
	keyParts := len(CommaList(values.Get("key")))
	if keyParts > 1 {
		text = strings.Replace(text, ",", "", keyParts-1)
	}
	return strings.ContainsAny(text, separators)
}
