// Package envoy imports the configuration of envoyproxy/ratelimit. Each descriptor with a rate_limit
// becomes a fixed-window cluster limit on its domain. What that service would refuse to load is an error here too.
package envoy

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// importer reads a whole file before it adds any rule, as a limit may replace a later one.
type importer struct {
	*convert.Import
	found  []*found
	seen   map[string]bool // each descriptor, with its domain
	failed bool
}

// Fail makes the import fail.
func (im *importer) Fail(p rules.Problem) {
	im.failed = true
	im.Import.Fail(p)
}

// found is a limit on its way in.
type found struct {
	*convert.Draft
	limit    *rules.Limit
	label    string   // its name in the file, which several may share
	replaces []string // labels
}

// Import converts a file with a document for each domain, or a Kubernetes ConfigMap of such files. The error is rules.Problems.
func Import(data []byte, opts convert.Options) (convert.Result, error) {
	im := &importer{Import: convert.New(opts), seen: map[string]bool{}}
	im.file(data, 0, true)
	if len(im.seen) == 0 && !im.failed {
		im.Fail(rules.Problem{}.Saying(
			"the file has no descriptors; it should hold a domain and its descriptors, as envoyproxy/ratelimit reads them"))
	}
	im.finish()
	return im.Result()
}

// file reads text that begins after that many lines of the user's file.
func (im *importer) file(data []byte, linesBefore int, outermost bool) {
	documents, err := tree.Parse(data)
	if err != nil {
		problem := rules.Problem{}.Because(err)
		if placed, ok := errors.AsType[*tree.Error](err); ok {
			problem.Line = placed.Line + linesBefore
		}
		im.Fail(problem)
		return
	}
	for i := range documents {
		root := &documents[i]
		shift(root, linesBefore)
		switch kind := root.Get("kind"); {
		case kind.Blank() || !outermost:
			im.domain(root)
		case kind.Text == "ConfigMap":
			im.configMap(root.Get("data"))
		default:
			im.Note(root.Line, "kind", "%s is no configuration of the rate limit service, and is skipped", kind)
		}
	}
}

func shift(n *tree.Node, lines int) {
	n.Line += lines
	for i := range n.Items {
		shift(&n.Items[i], lines)
	}
}

func (im *importer) configMap(files *tree.Node) {
	if files == nil {
		return
	}
	for _, file := range files.Items {
		if strings.Contains(file.Text, "domain") {
			im.file([]byte(file.Text), file.Line, false)
		} else {
			im.Note(file.Line, "data", "%s is no configuration of the rate limit service, and is skipped", tree.Quote(file.Key))
		}
	}
}

func (im *importer) fail(at *tree.Node, field, format string, args ...any) {
	im.Fail(rules.Problem{Line: at.Line, Field: field}.Saying(format, args...))
}

// hasOnly reports whether n is an object, and fails the import for each of its fields that is not among known.
func (im *importer) hasOnly(n *tree.Node, field string, known ...string) bool {
	if n.Kind != tree.Object {
		im.fail(n, field, "must have fields such as %s, but is %s", known[0], n)
		return false
	}
	for i := range n.Items {
		member := &n.Items[i]
		if !slices.ContainsFunc(known, func(name string) bool { return tree.Fold(name) == tree.Fold(member.Key) }) {
			im.fail(member, field, "%s is not one of: %s", tree.Quote(member.Key), strings.Join(known, ", "))
		}
	}
	return true
}

// text is empty for a field that is left out.
func (im *importer) text(of *tree.Node, field string) string {
	n := of.Get(field)
	switch {
	case n == nil || n.Kind == tree.Null:
		return ""
	case n.Kind != tree.Scalar:
		im.fail(n, field, "must be text, not %s", n)
	}
	return n.Text
}

func (im *importer) flag(of *tree.Node, field string) bool {
	n := of.Get(field)
	if n.Blank() {
		return false
	}
	set, err := n.Bool()
	if err != nil {
		im.Fail(rules.Problem{Line: n.Line, Field: field}.Because(err))
	}
	return set
}

func (im *importer) domain(root *tree.Node) {
	if !im.hasOnly(root, "", "domain", "descriptors") {
		return
	}
	name := im.text(root, "domain")
	if name == "" || name == rules.AllTraffic {
		im.fail(root, "domain", "is required: the name that Envoy's rate limit filter sends")
		return
	}
	im.descriptors(root, place{domain: name})
}

// finish adds the limits, and then tells each what its labels have come to be named.
func (im *importer) finish() {
	type label struct{ domain, name string }
	named := map[label][]string{}
	for _, f := range im.found {
		added := f.Finish(f.limit, &f.limit.Meta)
		if added && f.label != "" {
			at := label{f.limit.Resource, f.label}
			named[at] = append(named[at], f.limit.Name)
		}
	}
	for _, f := range im.found {
		if f.limit.Mode == rules.Shadow && len(f.replaces) > 0 {
			im.Note(0, "replaces", "%s is in shadow, so the enforced limits that it replaces stay in force", tree.Quote(f.limit.Name))
		}
		for _, replaced := range f.replaces {
			names := named[label{f.limit.Resource, replaced}]
			if len(names) == 0 {
				im.Note(0, "replaces", "no limit of the domain is named %s, so nothing is replaced", tree.Quote(replaced))
			}
			f.limit.Replaces = append(f.limit.Replaces, names...)
		}
	}
}
