package rules_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// senseless returns a value that parses and that the field can have no use for, or nil if its type does not tell.
func senseless(f *rules.Field) any {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[rules.Duration](), t == reflect.TypeFor[rules.Window]():
		return "100000h"
	case t == reflect.TypeFor[[]rules.Key]():
		return []string{"no such key"}
	case f.Control == rules.ResourceName:
		return strings.Repeat("x", rules.MaxTextLength+1)
	case reflect.Zero(t).CanInt() || reflect.Zero(t).CanFloat():
		return -1
	default:
		return nil
	}
}

// The engine trusts a set that is valid, so a value that no check reads reaches it as it was typed.
func TestTableIsChecked(t *testing.T) {
	for _, kind := range rules.Kinds {
		spec := kind.Spec()
		for _, f := range spec.Fields {
			value := senseless(f)
			if value == nil {
				continue
			}
			rule := value
			for _, name := range slices.Backward(strings.Split(f.Path, ".")) {
				rule = map[string]any{name: rule}
			}
			text, err := json.Marshal(map[string]any{spec.Section: []any{rule}})
			if err != nil {
				t.Fatal(err)
			}
			var set rules.Set
			if err := json.Unmarshal(text, &set); err != nil {
				t.Fatal(err)
			}
			problems, _ := errors.AsType[rules.Problems](set.Validate())
			if !slices.ContainsFunc(problems, func(p rules.Problem) bool { return p.Field == f.Path }) {
				t.Errorf("%s %s: its kind's check lets %.40s through", kind, f.Path, fmt.Sprint(value))
			}
		}
	}
}
