package spring

import (
	"regexp"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// frameworks check who calls before any route does. Their names serve --drop-filter.
var frameworks = []struct{ property, name string }{
	{"spring.security", "SpringSecurity"},
	{"security.oauth2", "SpringSecurity"}, // until Spring Boot 2
	{"okta.oauth2", "SpringSecurity"},
	{"keycloak", "SpringSecurity"},
	{"sa-token", "SaToken"},
	{"spring.sa-token", "SaToken"},
}

// findSecurity looks for a framework whose checks the routes would lose. Production often runs
// another profile than the file names, so skipped documents count unless the user has chosen.
func (im *importer) findSecurity() {
	docs := []*setting{im.root}
	if len(im.Profiles) == 0 {
		docs = append(docs, im.skipped...)
	}
	named := map[string]bool{}
	for _, doc := range docs {
		for _, framework := range frameworks {
			s := doc.get(framework.property)
			if s.blank() || named[framework.name] {
				continue
			}
			named[framework.name] = true
			if im.mayDrop(framework.name) {
				im.Note(s.line, "", "%s is not carried over, and the routes are open without it", s.name)
				continue
			}
			if framework.property == "spring.security" && im.useIssuer() {
				continue
			}
			im.security = framework.name
			im.Note(s.line, "", "%s checks who may call and is not carried over, so an access rule closes each route; "+
				"to open them, delete those rules or use sluice import --drop-filter %s",
				s.name, framework.name)
		}
	}
	if len(named) == 0 {
		im.noteOwnSecurity(im.root, 2)
	}
}

// soundsLikeSecurity matches the names that teams give the settings of their own global filters.
var soundsLikeSecurity = regexp.MustCompile(`^(security|secure|auth|jwt|oauth2?|token|ignore(urls)?|white(list|s|urls)|blacklist)$`)

// noteOwnSecurity looks that many levels down. A name is only a hint, so it closes nothing.
func (im *importer) noteOwnSecurity(s *setting, levels int) {
	for _, field := range s.fields() {
		if soundsLikeSecurity.MatchString(tree.Fold(field.key)) {
			im.Note(field.line, "", "%s suggests that Java code checks who may call; the routes come in open, without that check", field.name)
		} else if levels > 1 {
			im.noteOwnSecurity(field, levels-1)
		}
	}
}
