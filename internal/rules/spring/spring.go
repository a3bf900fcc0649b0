// Package spring imports a Spring Cloud Gateway's configuration: its routes,
// their rate limiters, and a hand-made rate-limit section. A route is carried
// over with all of its conditions or not at all, and is never made wider:
// one that loses something which may check who calls comes in closed.
package spring

import (
	"regexp"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// prefixes are where each release line keeps the gateway's properties, newest first.
var prefixes = []string{
	"spring.cloud.gateway.server.webflux", "spring.cloud.gateway.server.webmvc", "spring.cloud.gateway.mvc", "spring.cloud.gateway",
}

// Import converts the file. The error is rules.Problems.
func Import(data []byte, opts convert.Options) (convert.Result, error) {
	im := &importer{
		Import: convert.New(opts), root: &setting{},
		carried: map[*setting]bool{}, resolved: map[string]string{}, groups: map[string]string{}, said: map[string]bool{},
	}
	docs, err := read(data)
	if err == nil {
		err = im.load(docs)
	}
	if err != nil {
		im.Fail(rules.Problem{}.Because(err))
		return im.Result()
	}
	definitions, sections := im.definitions(), rateLimitSections(im.root)
	if len(definitions) == 0 && len(sections) == 0 {
		im.failEmpty()
	}
	im.findSecurity()
	im.spareRenamed()
	im.routes(definitions)
	for _, section := range sections {
		im.rateLimits(section, scope{})
	}
	im.noteSettings()
	return im.Result()
}

type importer struct {
	*convert.Import
	root     *setting
	skipped  []*setting        // the documents of inactive profiles
	carried  map[*setting]bool // the gateway's properties that the import has read
	resolved map[string]string // placeholders
	groups   map[string]string // a rate-limit path to its group
	said     map[string]bool   // findings about default filters
	security string            // the framework that checks who calls every route, if any
}

// definitions finds the routes: under the gateway's prefix, or bare, as they are kept in Nacos.
func (im *importer) definitions() []*setting {
	if routes := im.gateway("routes"); routes != nil {
		return routes.each()
	}
	for _, bare := range []*setting{im.root, im.root.get("routes")} {
		if items := bare.each(); len(items) > 0 && items[0].get("uri") != nil {
			return items
		}
	}
	return nil
}

// gateway returns one of the gateway's properties, which then counts as carried over.
func (im *importer) gateway(name string) *setting {
	for _, prefix := range prefixes {
		if s := im.root.get(prefix).get(name); s != nil {
			im.carried[s] = true
			return s
		}
	}
	return nil
}

// placeholder matches the innermost of nested placeholders.
var placeholder = regexp.MustCompile(`\$\{([^{}:]+)(:[^{}]*)?\}`)

// unfilled reports whether text still has a placeholder, Spring's or Maven's, or an expression.
func unfilled(text string) bool {
	return strings.Contains(text, "${") || computed(text)
}

// computed reports whether Maven or Java code makes a part of text.
func computed(text string) bool {
	return strings.Contains(text, "#{") || mavenPlaceholder.MatchString(text)
}

// text returns a value with its placeholders filled in from the file or their
// defaults. The environment is not read: it is the gateway's, not this machine's.
func (im *importer) text(s *setting) string {
	if s == nil {
		return ""
	}
	text := strings.TrimSpace(s.text)
	for depth := 0; depth < 8 && len(text) <= rules.MaxTextLength && strings.Contains(text, "${"); depth++ {
		text = placeholder.ReplaceAllStringFunc(text, im.resolve)
	}
	return text
}

func (im *importer) resolve(whole string) string {
	if value, ok := im.resolved[whole]; ok {
		return value
	}
	im.resolved[whole] = whole // a placeholder that names itself stays as it is
	value := whole
	parts := placeholder.FindStringSubmatch(whole)
	if s := im.root.get(parts[1]); s != nil && (s.text != "" || len(s.members) == 0) {
		value = im.text(s)
	} else if parts[2] != "" {
		value = parts[2][1:]
	}
	if len(value) <= rules.MaxTextLength {
		im.resolved[whole] = value
	}
	return im.resolved[whole]
}

// list reads a list, or text with commas.
func (im *importer) list(s *setting) []string {
	var values []string
	for _, item := range s.each() {
		values = append(values, splitCommas(im.text(item))...)
	}
	return values
}

func splitCommas(text string) []string {
	var values []string
	for value := range strings.SplitSeq(text, ",") {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// says reports whether text is that boolean. What is absent or something else is neither.
func says(text string, want bool) bool {
	value, err := scalar(text).Bool()
	return err == nil && value == want
}

// isOff reports whether s has enabled: false.
func (im *importer) isOff(s *setting) bool { return says(im.text(s.get("enabled")), false) }

func scalar(text string) *tree.Node { return &tree.Node{Kind: tree.Scalar, Text: text} }
