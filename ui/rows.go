package ui

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A map is typed as rows. Each column is one field of the form, repeated: the map's path and one of these.
const (
	nameColumn  = ":name"
	testColumn  = ":test"
	valueColumn = ":value"
)

// The tests of a row of filters are the fields of rules.Filter, and anyValue for a filter with none.
const (
	exactValue = "exact"
	anyValue   = "any"
)

type row struct{ name, test, value string }

// rows gives the rows that were typed, less the empty ones.
func (f Field) rows(values url.Values) (rows []row) {
	cell := func(column string, i int) string {
		cells := values[f.Path+column]
		if i >= len(cells) {
			return ""
		}
		return cells[i]
	}
	for i, name := range values[f.Path+nameColumn] {
		r := row{name: name, test: cell(testColumn, i), value: cell(valueColumn, i)}
		if strings.TrimSpace(r.name+r.value) != "" {
			rows = append(rows, r)
		}
	}
	return rows
}

func (f Field) fillRows(values url.Values, object map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value := object[name]
		if f.Control == rules.Filters {
			var test string
			test, value = filterTest(value)
			values.Add(f.Path+testColumn, test)
		}
		values.Add(f.Path+nameColumn, f.entryText(values, name))
		values.Add(f.Path+valueColumn, fmt.Sprint(value))
	}
}

// filterTest takes apart a rules.Filter in JSON, which has at most one member.
func filterTest(filter any) (test string, value any) {
	members, _ := filter.(map[string]any)
	for test, value := range members {
		return test, value
	}
	return anyValue, ""
}

// rowsValue reads rows as a map, or gives nil if there are none. Values stay exactly as typed.
func (f Field) rowsValue(values url.Values) (any, error) {
	object := map[string]any{}
	for _, r := range f.rows(values) {
		name, err := f.entry(values, r.name)
		if err != nil {
			return nil, err
		}
		if name == "" {
			return nil, tree.Errorf("the value %s has no name", tree.Quote(r.value))
		}
		if object[name] != nil {
			return nil, tree.Errorf("%s is given twice", tree.Quote(name))
		}
		object[name], err = f.rowValue(r)
		if err != nil {
			return nil, err
		}
	}
	if len(object) == 0 {
		return nil, nil
	}
	return object, nil
}

func (f Field) rowValue(r row) (any, error) {
	switch {
	case f.Control == rules.Pairs:
		return r.value, nil
	case r.test == anyValue && r.value != "":
		return nil, tree.Errorf(`%s has a value, which the test "is present" would ignore`, tree.Quote(r.name))
	case r.test == anyValue:
		return map[string]string{}, nil
	case r.value == "":
		return nil, tree.Errorf(`%s needs a value, or the test "is present"`, tree.Quote(r.name))
	default:
		return map[string]string{r.test: r.value}, nil
	}
}
