package spring

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A call is a predicate or a filter, in its short or its long form.
type call struct {
	name string
	line int
	args []argument // in the order of the file
	// isDefault is true of a filter that every route has.
	isDefault bool
}

// An argument has a folded, dotted name, or none if its position says what it is.
type argument struct{ name, value string }

func (im *importer) call(s *setting) call {
	c := call{line: s.line}
	if len(s.members) == 0 {
		name, values, _ := strings.Cut(im.text(s), "=")
		c.name = strings.TrimSpace(name)
		for _, value := range splitCommas(values) {
			c.args = append(c.args, argument{value: value})
		}
		return c
	}
	c.name = im.text(s.get("name"))
	c.args = im.arguments(s.get("args"), "")
	return c
}

func (im *importer) arguments(s *setting, prefix string) (args []argument) {
	if len(s.fields()) == 0 {
		for _, value := range im.list(s) {
			args = append(args, argument{value: value})
		}
		return args
	}
	for _, field := range s.fields() {
		name := prefix + tree.Fold(strings.Trim(field.key, "[]"))
		switch {
		case len(field.fields()) > 0:
			args = append(args, im.arguments(field, name+".")...)
		case field.isList():
			args = append(args, argument{name, strings.Join(im.list(field), ",")})
		case strings.HasPrefix(name, "genkey"): // Spring goes by the order of _genkey_N, not by N
			args = append(args, argument{value: im.text(field)})
		default:
			args = append(args, argument{name, im.text(field)})
		}
	}
	return args
}

// arg returns an argument by its position or one of its names.
func (c call) arg(position int, names ...string) string {
	if position < len(c.args) && c.args[position].name == "" {
		return c.args[position].value
	}
	return c.named(names...)
}

func (c call) named(names ...string) string {
	for _, arg := range c.args {
		if slices.Contains(names, arg.name) {
			return arg.value
		}
	}
	return ""
}

// gathered returns the arguments of a call that takes one list. Spring ignores their names.
func (c call) gathered() (values []string) {
	for _, arg := range c.args {
		if arg.name == "" {
			values = append(values, arg.value)
		} else {
			values = append(values, splitCommas(arg.value)...)
		}
	}
	return values
}

func (c call) has(test func(value string) bool) bool {
	return slices.ContainsFunc(c.args, func(arg argument) bool { return test(arg.value) })
}

func (c call) sameArguments(other call) bool {
	return len(c.args) == len(other.args) && !slices.ContainsFunc(c.args, func(arg argument) bool { return !slices.Contains(other.args, arg) })
}

// noteFilter files a finding about c under the rule d, or once for the whole file if c is a default filter.
func (im *importer) noteFilter(d *convert.Draft, c call, field, format string, args ...any) {
	if !c.isDefault {
		d.Note(field, format, args...)
		return
	}
	finding := fmt.Sprint(c.line, field, format, args)
	if !im.said[finding] {
		im.said[finding] = true
		im.Note(c.line, strings.TrimSuffix("default-filters."+field, ".filters"), format, args...)
	}
}
