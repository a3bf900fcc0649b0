package spring

import (
	"cmp"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

const (
	resourceServer = "spring.security.oauth2.resourceserver.jwt"
	openIDPath     = "/.well-known/openid-configuration"
)

// useIssuer carries over the issuer of tokens that the active profiles name, and reports whether it could.
func (im *importer) useIssuer() bool {
	s := im.root.get(resourceServer)
	jwt := rules.JWT{JWKS: im.text(s.get("jwk-set-uri")), Issuer: im.text(s.get("issuer-uri"))}
	if jwt == (rules.JWT{}) {
		return false
	}
	jwt.JWKS = cmp.Or(jwt.JWKS, strings.TrimSuffix(jwt.Issuer, "/")+openIDPath)
	audiences := im.list(s.get("audiences"))
	if len(audiences) > 0 {
		jwt.Audience = audiences[0]
	}
	if unfilled(jwt.JWKS+jwt.Issuer+jwt.Audience) || rules.NewSet(rules.Settings{JWT: jwt}, nil).Validate() != nil {
		im.Note(s.line, "", "%s gives no URL that the import can work out, so tokens cannot open the routes", s.name)
		return false
	}
	if im.Existing != nil && !agrees(im.Existing.Settings.JWT, jwt) {
		im.Note(s.line, "", "%s differs from the app's settings.jwt, which stay as they are, so tokens cannot open the routes", s.name)
		return false
	}
	if len(audiences) > 1 {
		im.Note(s.line, "", "settings.jwt takes one audience, so only tokens for %s are accepted", tree.Quote(jwt.Audience))
	}
	im.Settings.JWT = jwt
	im.Note(s.line, "", "%s becomes settings.jwt, and an access rule lets only its tokens into each route; "+
		"roles and public paths are set in Java, so add those yourself, or open all routes with sluice import --drop-filter SpringSecurity",
		s.name)
	return true
}

// agrees reports whether imported settings would leave the app's other rules believing the same tokens.
func agrees(existing, imported rules.JWT) bool {
	imported.Issuer = cmp.Or(imported.Issuer, existing.Issuer)
	imported.Audience = cmp.Or(imported.Audience, existing.Audience)
	return existing == rules.JWT{} || existing == imported
}

// requireToken has the name of the rule that would close the route, so that a later import replaces either with the other.
func (r *route) requireToken() {
	signedIn := &rules.Access{
		Meta: rules.Meta{
			Name: r.rule.Name + closedSuffix,
			Desc: "In Spring this route took only verified tokens. Any roles that Java code asked for are not checked here.",
		},
		Resource: r.rule.Name, Key: []rules.Key{"jwt:sub"}, Allow: []string{rules.AnyClaim},
	}
	r.im.Draft(r.line).Finish(signedIn, &signedIn.Meta)
}
