package spring

import (
	"go/build/constraint"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// load lays the documents over each other, but for those of inactive profiles.
func (im *importer) load(docs []tree.Node) error {
	alone := make([]*setting, len(docs))
	conditions := make([][]string, len(docs))
	// Only documents with no condition can say which profiles are active.
	for i := range docs {
		alone[i] = &setting{}
		if err := alone[i].bind(&docs[i], i+1, 0); err != nil {
			return err
		}
		conditions[i] = im.profilesOf(alone[i])
		if len(conditions[i]) == 0 {
			im.layOver(&docs[i], i)
		}
	}
	active := im.activeProfiles()
	im.root = &setting{}
	for i := range docs {
		applies := func(condition string) bool { return im.holds(condition, active, docs[i].Line) }
		if len(conditions[i]) == 0 || slices.ContainsFunc(conditions[i], applies) {
			im.layOver(&docs[i], i)
			continue
		}
		im.skipped = append(im.skipped, alone[i])
		im.Note(docs[i].Line, "", "the document for profile %s is skipped, as that is not active; choose with --profile",
			tree.Quote(strings.Join(conditions[i], ",")))
	}
	for _, profile := range im.Profiles {
		names := func(condition string) bool { return strings.Contains(condition, strings.TrimSpace(profile)) }
		isGroup := im.root.get("spring.profiles.group").get(profile) != nil
		if !isGroup && !slices.ContainsFunc(slices.Concat(conditions...), names) {
			im.Note(0, "", "no document of this file is for profile %s; if it has a file of its own, add that below a line of ---", tree.Quote(profile))
		}
	}
	return nil
}

func (im *importer) layOver(doc *tree.Node, number int) {
	_ = im.root.bind(doc, number+1, 0) // it has been bound alone, without an error
	clear(im.resolved)
}

// profilesOf returns the conditions of which one must hold for a document to count.
func (im *importer) profilesOf(doc *setting) []string {
	if on := doc.get("spring.config.activate.on-profile"); on != nil {
		return im.list(on)
	}
	old := doc.get("spring.profiles") // until Spring Boot 2.4
	if old.isList() {
		return im.list(old)
	}
	return splitCommas(im.text(old))
}

func (im *importer) activeProfiles() []string {
	active := splitCommas(strings.Join(im.Profiles, ","))
	if len(active) == 0 {
		active = im.list(im.root.get("spring.profiles.active"))
	}
	active = append(active, im.list(im.root.get("spring.profiles.include"))...)
	if len(active) == 0 {
		active = im.list(im.root.get("spring.profiles.default"))
	}
	if len(active) == 0 {
		active = []string{"default"}
	}
	for _, profile := range slices.Clone(active) {
		active = append(active, im.list(im.root.get("spring.profiles.group").get(profile))...)
	}
	return active
}

// asBuildTags turns Spring's profile expressions, such as prod & !eu-west, into Go's, which have a parser.
var asBuildTags = strings.NewReplacer("&", "&&", "|", "||", "-", "_")

func (im *importer) holds(condition string, active []string, line int) bool {
	if !strings.ContainsAny(condition, "!&|()") {
		return slices.Contains(active, condition)
	}
	expression, err := constraint.Parse("//go:build " + asBuildTags.Replace(condition))
	if err != nil {
		im.Fail(rules.Problem{Line: line}.Saying("%s is not a profile, or profiles joined by !, & and |", tree.Quote(condition)))
		return false
	}
	return expression.Eval(func(tag string) bool {
		return slices.ContainsFunc(active, func(profile string) bool { return asBuildTags.Replace(profile) == tag })
	})
}
