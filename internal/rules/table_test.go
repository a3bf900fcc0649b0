package rules_test

// The tests named TestTable… fail on whatever a new field or kind leaves out.

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func specs() []*rules.KindSpec {
	all := []*rules.KindSpec{rules.KindSettings.Spec()}
	for _, kind := range rules.Kinds {
		all = append(all, kind.Spec())
	}
	return all
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

func jsonPaths(t reflect.Type, prefix string) (paths []string) {
	for _, f := range reflect.VisibleFields(t) {
		switch {
		case f.Anonymous:
		case f.Type.Kind() == reflect.Struct:
			paths = append(paths, jsonPaths(f.Type, prefix+jsonName(f)+".")...)
		default:
			paths = append(paths, prefix+jsonName(f))
		}
	}
	return paths
}

// statements gives what a field states: once, or for each of its choices.
func statements(f *rules.Field) []rules.Choice {
	if len(f.Choices) > 0 {
		return f.Choices
	}
	return []rules.Choice{{Export: f.Export, Preview: f.Preview}}
}

func TestTableHasEverySectionOfASet(t *testing.T) {
	var inSet, inTable []string
	for f := range reflect.TypeFor[rules.Set]().Fields() {
		inSet = append(inSet, jsonName(f))
	}
	for _, spec := range specs() {
		inTable = append(inTable, spec.Section)
		if spec.Kind.Spec() != spec {
			t.Errorf("%s gives the kind %q, which another has", spec.Type, spec.Kind)
		}
	}
	if !slices.Equal(inSet, inTable) {
		t.Errorf("Set has the sections %v, but kindTable has %v", inSet, inTable)
	}
}

// A field that the table lacked would be dropped by each edit in a form, and by export.
func TestTableHasEveryFieldOfItsStructs(t *testing.T) {
	for _, spec := range specs() {
		for _, path := range jsonPaths(spec.Type, "") {
			declared := 0
			for _, f := range spec.Fields {
				if f.Path == path {
					declared++
				}
			}
			if declared != 1 {
				t.Errorf("%s: the kind's spec declares %s %d times, not once", spec.Kind, path, declared)
			}
		}
	}
}

func TestTableStatesEachKind(t *testing.T) {
	for _, spec := range specs() {
		if spec.Noun == "" || spec.Heading == "" || spec.About == "" {
			t.Errorf("%s: state a Noun, a Heading and an About", spec.Kind)
		}
		if spec.Export != rules.Written && spec.Export.Why == "" {
			t.Errorf("%s: state an Export: Written, Noted(why) or Refused(why)", spec.Kind)
		}
		if spec.Kind != rules.KindLimit && spec.Preview.Way != rules.PreviewCannotKnow {
			t.Errorf("%s: preview models only limits, so state Preview: Unknowable(why)", spec.Kind)
		}
	}
	for _, kind := range rules.Kinds {
		if !kind.IsResource() && rules.ModeOf(rules.New(kind)) == "" {
			t.Errorf("%s: a rule that refuses needs a mode, or preview and shadow pass it over", kind)
		}
	}
}

func TestTableStatesExportAndPreviewOfEachField(t *testing.T) {
	for _, spec := range specs() {
		for _, f := range spec.Fields {
			for _, s := range statements(f) {
				if s.Export.Way == 0 && spec.Export == rules.Written {
					t.Errorf("%s %s: state an Export: Written, Dropped, Noted(why) or Refused(why)", spec.Kind, f.Path)
				}
				if s.Preview.Way == 0 {
					t.Errorf("%s %s: state a Preview: Modelled, Inert, Estimated(why) or Unknowable(why)", spec.Kind, f.Path)
				}
			}
			if len(f.Choices) == 0 {
				continue
			}
			if f.Export.Way != 0 || f.Preview.Way != 0 {
				t.Errorf("%s %s: its choices state Export and Preview, and its own would be ignored", spec.Kind, f.Path)
			}
			first := f.Choices[0]
			if !f.Required && (first.Export.Why != "" || first.Preview.Why != "") {
				t.Errorf("%s %s: the default holds for rules that leave the field out, so it can give no note", spec.Kind, f.Path)
			}
		}
	}
}

func TestTableAgreesWithTheDefaults(t *testing.T) {
	for _, spec := range specs() {
		for _, f := range spec.Fields {
			value := spec.Default(f)
			if len(f.Choices) > 0 && !f.Required && value != f.Choices[0].Word {
				t.Errorf("%s %s: the first choice is %s, but the default in force is %v", spec.Kind, f.Path, f.Choices[0].Word, value)
			}
			isNumber := reflect.Zero(f.Type).CanInt() || reflect.Zero(f.Type).CanFloat()
			if isNumber && value != nil && !f.NeverZero {
				t.Errorf("%s %s: a written 0 would turn into %v; state NeverZero, or make it a pointer", spec.Kind, f.Path, value)
			}
		}
	}
}

func controlsFor(t reflect.Type) []rules.Control {
	switch {
	case t.Kind() == reflect.Slice:
		return []rules.Control{rules.Commas, rules.Lines}
	case t == reflect.TypeFor[map[string]rules.Filter]():
		return []rules.Control{rules.Filters}
	case t.Kind() == reflect.Map:
		return []rules.Control{rules.Pairs}
	case t.Kind() == reflect.Bool:
		return []rules.Control{rules.Checkbox, rules.Hidden}
	case t == reflect.TypeFor[string]():
		return []rules.Control{rules.Line, rules.Verbatim, rules.Prose, rules.ResourceName}
	case t.Kind() == reflect.String && t != reflect.TypeFor[rules.Key]():
		return []rules.Control{rules.Select}
	default:
		return []rules.Control{rules.Line}
	}
}

func TestTableGivesEachFieldAFormThatHoldsIt(t *testing.T) {
	for _, spec := range specs() {
		for _, f := range spec.Fields {
			if f.Label == "" {
				t.Errorf("%s %s: state a Label", spec.Kind, f.Path)
			}
			if !slices.Contains(controlsFor(f.Type), f.Control) {
				t.Errorf("%s %s: its Control does not suit a %s", spec.Kind, f.Path, f.Type)
			}
			if (f.Control == rules.Select) != (len(f.Choices) > 0) {
				t.Errorf("%s %s: Select and Choices go together", spec.Kind, f.Path)
			}
			if f.When == "" {
				continue
			}
			path, words, _ := strings.Cut(f.When, "=")
			for word := range strings.SplitSeq(words, ",") {
				if other := spec.Field(path); other == nil || !slices.Contains(other.Words(), word) {
					t.Errorf("%s %s: it shows when %s is %s, which is no choice", spec.Kind, f.Path, path, word)
				}
			}
		}
	}
}

func readChinese(t *testing.T) map[string]string {
	t.Helper()
	chinese := map[string]string{}
	files, _ := filepath.Glob("../../ui/locale/zh/*.json")
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(content, &chinese); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
	}
	return chinese
}

func TestTableHasChinese(t *testing.T) {
	chinese := readChinese(t)
	for _, spec := range specs() {
		texts := []string{spec.Noun, spec.Heading, spec.About, spec.Export.Why, spec.Preview.Why}
		for _, section := range spec.Form {
			texts = append(texts, section.Title)
		}
		for _, f := range spec.Fields {
			texts = append(texts, f.Label, f.Help)
			for _, s := range statements(f) {
				texts = append(texts, s.Export.Why, s.Preview.Why)
			}
		}
		slices.Sort(texts)
		for _, text := range slices.Compact(texts) {
			if text != "" && chinese[text] == "" {
				t.Errorf("%s: ui/locale/zh lacks %q", spec.Kind, text)
			}
		}
	}
}
