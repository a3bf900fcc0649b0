// Package convert is what the importers share. An import never drops a rule
// or a field silently: what does not carry over as written becomes a Finding,
// and what would lose a protection that runs today becomes an error.
package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Options steer an import.
type Options struct {
	// Desc serves each rule that has no desc in the file or in Descs, which is by rule name.
	Desc  string
	Descs map[string]string
	// Literal takes what runs today wherever that differs from what was meant.
	// Literally does so for single findings, by their Choice.
	Literal   bool
	Literally map[string]bool
	// Existing is the set that the result will be laid over, name by name. May be nil.
	Existing *rules.Set
	// Key stands in where the source leaves a request's key to Java code.
	Key rules.Key
	// App picks one app's data IDs from a Nacos archive.
	App string
	Spring
}

// Spring holds the options for a Spring Cloud Gateway's file.
type Spring struct {
	// Profiles are active in place of those that the file names.
	Profiles []string `json:"profiles,omitempty"`
	// LBSchemes are schemes of the gateway's own, such as grayLb, to read as lb.
	LBSchemes []string `json:"lbSchemes,omitempty"`
	// DropFilters are filters without which a route may be served.
	DropFilters []string `json:"dropFilters,omitempty"`
}

// Result is an import's outcome. With an error, Set is nil and the rest says
// what was found so far.
type Result struct {
	Set      *rules.Set
	Findings []Finding
	// Undescribed names the rules that still need a desc.
	Undescribed []string
}

// Finding is something that the user should read before publishing. Where the
// source can be taken two ways, Today and Meant give the field's two values,
// and Choice names the finding in Options.Literally.
type Finding struct {
	rules.Problem
	Source  string `json:"source,omitempty"` // the data ID, in an archive
	Today   string `json:"today,omitempty"`
	Meant   string `json:"meant,omitempty"`
	Choice  string `json:"choice,omitempty"`
	Literal bool   `json:"literal,omitempty"` // Today was taken
	LeftOut bool   `json:"leftOut,omitempty"` // the whole rule is not in the result
}

func (f Finding) String() string {
	s := f.Problem.String()
	if f.Source != "" {
		s = tree.Quote(f.Source) + ": " + s
	}
	switch {
	case f.LeftOut:
		s += " [rule left out]"
	case f.Literal:
		s += fmt.Sprintf(" [runs today: %s (taken); meant: %s]", f.Today, f.Meant)
	case f.Choice != "":
		s += fmt.Sprintf(" [runs today: %s; meant: %s (taken)]", f.Today, f.Meant)
	}
	return s
}

// Import gathers the rules and findings of one import.
type Import struct {
	Options
	Source string
	// Settings are those that the source states.
	Settings rules.Settings

	rules       []rules.Rule
	findings    []Finding
	problems    rules.Problems
	undescribed []string
	drafts      int
	regexes     rules.RegexBudget
	existing    map[string]rules.Rule
	taken       map[string]rules.Kind
	repeats     map[string]int    // by the name asked for
	bodies      map[string]string // a rule's JSON to its name
}

// New starts an import.
func New(opts Options) *Import {
	im := &Import{
		// A draft may be checked twice. Result holds the whole to the exact limit.
		Options: opts, regexes: 2 * rules.MaxRegexSize, existing: map[string]rules.Rule{},
		taken: map[string]rules.Kind{}, repeats: map[string]int{}, bodies: map[string]string{},
	}
	im.Desc = strings.TrimSpace(im.Desc)
	if opts.Existing != nil {
		for _, r := range opts.Existing.All() {
			im.existing[r.Head().Name] = r
		}
	}
	return im
}

// KindOf returns the kind of the existing or already imported rule with that name, or "".
func (im *Import) KindOf(name string) rules.Kind {
	if r, ok := im.existing[name]; ok {
		return r.Kind()
	}
	return im.taken[name]
}

// Spare keeps the import from replacing the existing rule of that name. One that asks for the name gets a number.
func (im *Import) Spare(name string) { im.taken[name] = im.KindOf(name) }

// Note records a finding about the file as a whole.
func (im *Import) Note(line int, field, format string, args ...any) {
	im.findings = append(im.findings, Finding{Problem: rules.Problem{Line: line, Field: field}.Saying(format, args...), Source: im.Source})
}

// Fail makes the import fail.
func (im *Import) Fail(p rules.Problem) {
	if im.Source != "" {
		p.Field = strings.TrimSpace(tree.Quote(im.Source) + " " + p.Field)
	}
	im.problems.Add(p)
}

// Result ends the import. The error is rules.Problems.
func (im *Import) Result() (Result, error) {
	slices.SortStableFunc(im.findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Source, b.Source), a.Line-b.Line) })
	result := Result{Findings: im.findings, Undescribed: im.undescribed}
	if err := im.regexes.Err(); err != nil {
		return Result{}, rules.Problems{rules.Problem{}.Because(err)}
	}
	if len(im.rules) == 0 {
		// An empty result would clear the rules of whoever applies it.
		for _, f := range im.findings {
			if f.LeftOut {
				im.problems.Add(f.Problem)
			}
		}
	}
	if len(im.problems) == 0 {
		for _, name := range im.undescribed {
			im.problems.Add(rules.Problem{Rule: name, Field: "desc"}.Saying("is required: say why the rule exists (--desc serves every rule that has none)"))
		}
	}
	if len(im.problems) > 0 {
		return result, im.problems
	}
	set := rules.NewSet(im.Settings, im.rules)
	if err := set.Validate(); err != nil {
		return result, err
	}
	result.Set = set
	return result, nil
}

// Draft is one rule on its way in. Its findings wait until it has a name.
type Draft struct {
	im       *Import
	number   int
	line     int
	findings []Finding
	problems rules.Problems
	leftOut  bool
}

// Draft starts a rule that the source has at that line.
func (im *Import) Draft(line int) *Draft {
	im.drafts++
	return &Draft{im: im, number: im.drafts, line: line}
}

func (d *Draft) finding(field, format string, args ...any) Finding {
	return Finding{Problem: rules.Problem{Line: d.line, Field: field}.Saying(format, args...), Source: d.im.Source}
}

// Note records something that does not carry over as written.
func (d *Draft) Note(field, format string, args ...any) {
	d.findings = append(d.findings, d.finding(field, format, args...))
}

// Meant records two readings of a field, and reports whether to take the second.
func (d *Draft) Meant(field string, today, meant any, format string, args ...any) bool {
	f := d.finding(field, format, args...)
	f.Today, f.Meant = fmt.Sprint(today), fmt.Sprint(meant)
	f.Choice = fmt.Sprintf("%d:%s:%s", d.number, field, f.Meant)
	f.Literal = d.im.Literal || d.im.Literally[f.Choice]
	d.findings = append(d.findings, f)
	return !f.Literal
}

// LeaveOut drops the rule, giving the first reason only.
func (d *Draft) LeaveOut(field, format string, args ...any) {
	if !d.leftOut {
		f := d.finding(field, format, args...)
		f.LeftOut, d.leftOut = true, true
		d.findings = append(d.findings, f)
	}
}

// LeftOut reports whether LeaveOut was called.
func (d *Draft) LeftOut() bool { return d.leftOut }

// Fail makes the import fail because of this rule.
func (d *Draft) Fail(field string, err error) {
	d.problems.Add(rules.Problem{Line: d.line, Field: field}.Because(err))
}

// Failed reports whether Fail was called.
func (d *Draft) Failed() bool { return len(d.problems) > 0 }

// Faults returns what Validate has against r, whose meta it ignores.
func (d *Draft) Faults(r rules.Rule) rules.Problems {
	all, _ := errors.AsType[rules.Problems](rules.NewSet(rules.Settings{}, []rules.Rule{r}).ValidateWithin(&d.im.regexes))
	var faults rules.Problems
	for _, p := range all {
		if p.Field != "name" && p.Field != "desc" {
			faults = append(faults, p)
		}
	}
	return faults
}

// Finish adds r, whose Meta is meta, and reports whether it did. meta.Name is
// the name asked for, and becomes the one given.
func (d *Draft) Finish(r rules.Rule, meta *rules.Meta) bool {
	if !d.leftOut && !d.Failed() {
		d.problems = d.Faults(r)
	}
	added := !d.leftOut && !d.Failed() && d.name(r, meta)
	if added {
		d.im.describe(meta)
		d.im.rules = append(d.im.rules, r)
	}
	d.Into(meta.Name)
	return added
}

// Into ends the draft and files its findings under a rule's name.
func (d *Draft) Into(name string) {
	for _, f := range d.findings {
		if f.Rule = name; f.LeftOut || !d.leftOut {
			d.im.findings = append(d.im.findings, f)
		}
	}
	for _, p := range d.problems {
		p.Line, p.Rule = d.line, name
		d.im.Fail(p)
	}
}

func (d *Draft) name(r rules.Rule, meta *rules.Meta) bool {
	im := d.im
	encoded, _ := json.Marshal(r) // it is valid, so it encodes
	body := string(r.Kind()) + string(encoded)
	if twin, ok := im.bodies[body]; ok {
		meta.Name = twin
		d.findings = []Finding{d.finding("", "repeats an earlier entry, as a dashboard does for each machine; the two are one rule")}
		return false
	}
	asked := tidyName(meta.Name)
	free := func(name string) bool { return im.taken[name] == "" && cmp.Or(im.KindOf(name), r.Kind()) == r.Kind() }
	// Other rules refer to routes and groups by name, so those keep theirs.
	if r.Kind().IsResource() {
		if !free(asked) {
			d.Fail("name", tree.Errorf("is already the name of another rule; rename one of them"))
			return false
		}
		asked = meta.Name
	}
	for meta.Name = asked; !free(meta.Name); {
		im.repeats[asked]++
		meta.Name = fmt.Sprint(asked, "-", im.repeats[asked]+1)
	}
	im.taken[meta.Name], im.bodies[body] = r.Kind(), meta.Name
	return true
}

func (im *Import) describe(meta *rules.Meta) {
	meta.Desc = cmp.Or(strings.TrimSpace(meta.Desc), strings.TrimSpace(im.Descs[meta.Name]), im.Desc)
	if old, ok := im.existing[meta.Name]; ok {
		meta.Desc = cmp.Or(meta.Desc, old.Head().Desc)
	}
	if meta.Desc == "" {
		im.undescribed = append(im.undescribed, meta.Name)
	}
}

// tidyName makes any text a rule's name, with room left for a number.
func tidyName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, name)
	return strings.TrimSpace(fmt.Sprintf("%.*s", rules.MaxNameLength-8, name))
}
