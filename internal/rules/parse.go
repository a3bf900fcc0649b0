package rules

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// MaxFileSize is the most bytes that a rule file may have.
const MaxFileSize = tree.MaxSize

// Parse reads and validates a rule file in YAML or JSON. The error is Problems.
func Parse(data []byte) (*Set, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	set := new(Set)
	d := decoder{seen: newCensus(0), regexes: MaxRegexSize}
	d.value(root, reflect.ValueOf(set).Elem(), "")
	d.checker(root, d.problems).settings(set.Settings)
	if err := d.err(); err != nil {
		return nil, err
	}
	return set, nil
}

// ParseRule reads and validates one rule of kind k. As in a form, numbers and
// booleans may be text, and a blank field counts as left out.
func ParseRule(k Kind, data []byte) (Rule, error) {
	r := New(k)
	if r == nil {
		return nil, problem("there is no kind of rule named %s", tree.Quote(string(k)))
	}
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	d := decoder{seen: newCensus(1), regexes: MaxRegexSize}
	d.rule(root, r)
	if err := d.err(); err != nil {
		return nil, err
	}
	return r, nil
}

func parseDocument(data []byte) (*tree.Node, error) {
	docs, err := tree.Parse(data)
	switch {
	case err != nil:
		return nil, Problems{Problem{}.Because(err)}
	case len(docs) == 0 || docs[0].Blank():
		return nil, problem("the file is empty; write {} if you mean no rules at all")
	case len(docs) > 1:
		return nil, Problems{Problem{Line: docs[1].Line}.Saying("a second YAML document starts here; a rule file holds one")}
	case docs[0].Kind == tree.List:
		return nil, Problems{Problem{Line: docs[0].Line}.Saying(
			"a rule file is an object with sections such as limits, not a list; `sluice import` converts Sentinel's rules")}
	}
	return &docs[0], nil
}

// rule decodes and validates one entry of a section.
func (d *decoder) rule(n *tree.Node, r Rule) {
	first := len(d.problems)
	d.kind = r.Kind()
	d.object(n, reflect.ValueOf(r).Elem(), "")
	if n.Kind == tree.Object {
		c := d.checker(n, d.problems[first:])
		c.rule(r)
		d.seen.add(c, r)
	}
	for i := first; i < min(len(d.problems), MaxProblems); i++ {
		d.problems[i].Rule = r.Head().Name
	}
}

// checker reports at lines within n. It is silent about fields that could not
// be read, since their zero values are not what the author wrote.
func (d *decoder) checker(n *tree.Node, unread Problems) checker {
	return checker{&d.regexes, func(field, entry string, p Problem) {
		known := slices.ContainsFunc(unread, func(u Problem) bool {
			return u.Rule == "" && (u.Field == field || strings.HasPrefix(field, u.Field+".") || strings.HasPrefix(u.Field, field+"."))
		})
		if !known && !d.problems.full() {
			p.Line, p.Field = lineOf(n, field, entry), field
			d.problems.Add(p)
		}
	}}
}

// lineOf finds a field within n, and then an entry of that list or map.
func lineOf(n *tree.Node, field, entry string) int {
	for name := range strings.SplitSeq(field, ".") {
		inner := n.Get(name)
		if inner == nil {
			return n.Line
		}
		n = inner
	}
	for _, item := range n.Items {
		if entry != "" && (item.Key == entry || n.Kind == tree.List && item.Text == entry) {
			return item.Line
		}
	}
	return n.Line
}

func (d *decoder) err() error {
	slices.SortStableFunc(d.problems[:min(len(d.problems), MaxProblems)], func(a, b Problem) int { return a.Line - b.Line })
	return d.problems.Err()
}
