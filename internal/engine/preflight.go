package engine

import (
	"net/http"
	"slices"
	"strings"
)

// The headers of a preflight: the question that a browser asks before a page of another origin may send a request.
const (
	PreflightMethod  = "Access-Control-Request-Method"
	PreflightHeaders = "Access-Control-Request-Headers"
)

// UnknownMethod stands for the method that a preflight asks for, where a log does not say.
const UnknownMethod = "?"

// sentOnPreflights are the headers that no browser leaves out of one.
var sentOnPreflights = []string{"Accept", "Host", "Origin", "User-Agent", PreflightMethod}

func (c *Call) isPreflight() bool {
	return c.request.Method() == http.MethodOptions &&
		c.FirstHeader(c.request, PreflightMethod) != "" && c.FirstHeader(c.request, "Origin") != ""
}

// routePreflight finds the route of the request that a preflight asks about. If the
// gateway answers for that route, it sets the verdict's Preflight and any refusal.
func (c *Call) routePreflight() {
	s := search{call: c, path: c.paths.Plain, method: c.FirstHeader(c.request, PreflightMethod)}
	s.anyMethod = s.method == UnknownMethod
	s.announced = strings.Join(c.valuesOf(fromHeader, PreflightHeaders).Exact, ",")
	route := s.find()
	// The call leaves the groups of that request, and stays only in the total.
	c.members = c.members[:1]
	c.rematches = c.rematches[:0]
	if route.matcher == nil {
		return
	}
	cors := c.release.index.cors[route.route]
	if cors == nil {
		return
	}
	c.route = route.route
	c.chain = route.resource.name
	c.verdict.Preflight = true
	c.verdict.Refusal = cors.judge(c.FirstHeader(c.request, "Origin"), s.method, s.announced)
}

// announces reports whether the search is for a preflight that asks to send that header.
func (s *search) announces(header selector) bool {
	return s.announced != "" && header.from == fromHeader && listHas(s.announced, header.name)
}

func listHas(names, wanted string) bool {
	for name := range strings.SplitSeq(names, ",") {
		if strings.EqualFold(strings.TrimSpace(name), wanted) {
			return true
		}
	}
	return false
}

// cannotCarry reports whether the call is a preflight, and lacks a part of k that a browser leaves out of those.
// A request that only claims to be one, and does carry the key, is counted under it.
func (c *Call) cannotCarry(k key, in *member) bool {
	return c.isPreflight() && slices.ContainsFunc(k, func(p keyPart) bool {
		unsentHeader := p.source == fromHeader && !slices.Contains(sentOnPreflights, p.name)
		leftOut := unsentHeader || p.source == fromCookie || p.source == fromOrigin || p.source == fromJWT || p.source == fromBody
		return leftOut && p.value(c, in) == ""
	})
}
