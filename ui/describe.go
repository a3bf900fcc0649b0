package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func perSecond(rate float64) string {
	if rate > 0 && rate < 10 {
		return strconv.FormatFloat(rate, 'f', 1, 64)
	}
	return strconv.FormatFloat(rate, 'f', 0, 64)
}

// shownItems is how many entries of a list a table or sentence spells out.
const shownItems = 8

func some[S ~string](ctx context.Context, list []S) string {
	var shown []string
	for _, item := range list[:min(len(list), shownItems)] {
		shown = append(shown, string(item))
	}
	if len(list) > shownItems {
		shown = append(shown, t(ctx, "and %d more", len(list)-shownItems))
	}
	return strings.Join(shown, ", ")
}

// valueText writes one side of a change.
func valueText(ctx context.Context, value any) string {
	switch value := value.(type) {
	case nil:
		return t(ctx, "none")
	case string:
		return value
	case float64:
		return number(value)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = valueText(ctx, item)
		}
		return some(ctx, items)
	case map[string]any:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entries = append(entries, key+": "+valueText(ctx, value[key]))
		}
		return some(ctx, entries)
	}
	text, _ := json.Marshal(value)
	return string(text)
}

// isCut reports whether valueText leaves out part of a value.
func isCut(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) > shownItems || slices.ContainsFunc(value, isCut)
	case map[string]any:
		return len(value) > shownItems || isCut(slices.Collect(maps.Values(value)))
	}
	return false
}

// entriesOf spells out all of a value, an entry to a line.
func entriesOf(value any) (entries []string) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, item := range value {
			entries = append(entries, strings.Join(entriesOf(item), ", "))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, entry := range entriesOf(value[key]) {
				entries = append(entries, key+": "+entry)
			}
		}
	case float64:
		entries = []string{number(value)}
	default:
		entries = []string{fmt.Sprint(value)}
	}
	return entries
}

// lacking returns the entries of other that list lacks.
func lacking(list, other []string) []string {
	has := make(map[string]bool, len(list))
	for _, entry := range list {
		has[entry] = true
	}
	return slices.DeleteFunc(slices.Clone(other), func(entry string) bool { return has[entry] })
}

// sides are the old and new text of a change. Of two long lists, only what differs shows.
func sides(ctx context.Context, c rules.Change) (before, after string) {
	was, _ := c.Old.([]any)
	is, _ := c.New.([]any)
	if max(len(was), len(is)) <= shownItems {
		return valueText(ctx, c.Old), valueText(ctx, c.New)
	}
	only := func(list, other []any) string {
		shared := make(map[string]bool, len(other))
		for _, item := range other {
			shared[valueText(ctx, item)] = true
		}
		own := slices.DeleteFunc(slices.Clone(list), func(item any) bool { return shared[valueText(ctx, item)] })
		if len(own) == 0 {
			return t(ctx, "%d entries", len(list))
		}
		return t(ctx, "%d entries, with %s", len(list), valueText(ctx, own))
	}
	return only(was, is), only(is, was)
}

// wholeRule lists the fields of a rule that was added or removed.
func wholeRule(c rules.Change) (fields []string, values map[string]any) {
	if values, _ = c.New.(map[string]any); values == nil {
		values, _ = c.Old.(map[string]any)
	}
	for _, spec := range RuleFields(c.Kind) {
		top, _, _ := strings.Cut(spec.Path, ".")
		if _, set := values[top]; set && top != "name" && !slices.Contains(fields, top) {
			fields = append(fields, top)
		}
	}
	return fields, values
}

// verb says what a change did.
func verb(ctx context.Context, c rules.Change) string {
	was, wasNumber := c.Old.(float64)
	is, isNumber := c.New.(float64)
	switch {
	case c.Field == "" && c.Old == nil:
		return t(ctx, "added")
	case c.Field == "":
		return t(ctx, "removed")
	case c.Field == "name":
		return t(ctx, "renamed")
	case c.Field == "position":
		return t(ctx, "moved")
	case wasNumber && isNumber && is > was:
		return t(ctx, "raised")
	case wasNumber && isNumber:
		return t(ctx, "lowered")
	}
	return t(ctx, "changed")
}

func kindName(ctx context.Context, k rules.Kind) string {
	spec := k.Spec()
	if spec == nil {
		return ""
	}
	return word(ctx, spec.Noun)
}

// stateText words a rule's state. A limit in the state "split" is not always divided: it may
// be on the only instance, or be a quota that instances share through the console.
func stateText(ctx context.Context, state string) string {
	if state == wire.StateSplit {
		return t(ctx, "no Redis")
	}
	return word(ctx, state)
}

// headsEveryPage is false for a state that a healthy app may have for good. The rule's row shows it.
func headsEveryPage(state string) bool { return state != wire.StatePartly }

func stateTone(state string) string {
	if state == wire.StateOpen || state == wire.StateShedding {
		return "bad"
	}
	return "warn"
}
