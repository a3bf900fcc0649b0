package rules

import (
	"net/netip"
	"net/url"
	"slices"
)

// JWT says which bearer tokens are believed. A shared secret is the instance's own, and never among the rules.
type JWT struct {
	// JWKS is the address of the issuer's keys, or of the OpenID configuration that names them.
	JWKS     string `json:"jwks,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
	Audience string `json:"audience,omitempty"`
}

// JWKSField is the path of JWT.JWKS among the settings. Instances fetch what it names and believe it, so only an admin changes it.
const JWKSField = "jwt.jwks"

// AnyClaim, in an access list whose key is one claim, stands for every value.
const AnyClaim = "*"

// ListsAnyClaim reports whether the list has AnyClaim, and a key that gives it its meaning.
func (a *Access) ListsAnyClaim() bool {
	return len(a.Key) == 1 && FromJWT.Reads(a.Key[0]) && (slices.Contains(a.Allow, AnyClaim) || slices.Contains(a.Deny, AnyClaim))
}

var (
	tokensUnread   = Noted("Sentinel verifies no tokens")
	tokensBelieved = Unknowable("Recorded counts do not show whose tokens this would accept or turn away.")
)

var jwtFields = []Field{
	{
		Path: JWKSField, Export: tokensUnread, Preview: tokensBelieved,
		Label: "Address of the keys that sign tokens", Example: "https://id.example/keys",
		Help: "A JWKS, or an OpenID configuration that names one. Only an admin can change it.",
	},
	{Path: "jwt.issuer", Export: tokensUnread, Preview: tokensBelieved, Label: "The issuer that a token must name"},
	{Path: "jwt.audience", Export: tokensUnread, Preview: tokensBelieved, Label: "The audience that a token must name"},
}

func (c checker) jwt(j JWT) {
	c.line(settingsPrefix+"jwt.issuer", j.Issuer, MaxTextLength)
	c.line(settingsPrefix+"jwt.audience", j.Audience, MaxTextLength)
	if j.JWKS != "" && c.line(settingsPrefix+JWKSField, j.JWKS, MaxTextLength) {
		u, err := url.Parse(j.JWKS)
		ok := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
		c.must(ok, settingsPrefix+JWKSField, "must be an http:// or https:// URL with no password")
	}
}

// tokens warns of what leaves a claim weaker than it looks, and a body's field wider.
func (l *linter) tokens(s *Set) {
	j := s.Settings.JWT
	l.rule = ""
	if isOpenToTampering(j.JWKS) {
		l.warn(settingsPrefix+JWKSField, "is plain HTTP, so whoever is on the network between can forge tokens")
	}
	if j.JWKS != "" && j.Audience == "" {
		l.warn(settingsPrefix+"jwt.audience", "is not set, so a token that the same keys signed for another service is accepted too")
	}
	for _, r := range s.All() {
		l.rule = r.Head().Name
		if ResourceOf(r) == AllTraffic && slices.ContainsFunc(KeyOf(r), FromBody.Reads) {
			l.warn("key", "reads every request's body, and so refuses gRPC and uploads over 1 MiB; "+
				"put the rule on the routes that have the field")
		}
		if !FromJWT.ReadBy(r) {
			continue
		}
		if j == (JWT{}) {
			l.warn("", "reads a token, but settings.jwt is empty, so only instances with --jwt-secret can verify one")
		}
		if list, ok := r.(*Access); ok && slices.Contains(list.Allow, AnyClaim) && !list.ListsAnyClaim() {
			l.warn("allow", `"*" stands for every value only where the key is one claim`)
		}
	}
}

func isOpenToTampering(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || u.Hostname() == "localhost" {
		return false
	}
	host, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
	return !host.IsLoopback()
}
