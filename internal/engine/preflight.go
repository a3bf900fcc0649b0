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

// routePreflight finds the route of the request that a preflight asks about, and
// reports whether the gateway answers for that route. If so, the verdict has any refusal.
func (c *Call) routePreflight() bool {
	s := search{call: c, path: c.paths.Plain, method: c.FirstHeader(c.request, PreflightMethod)}
	s.anyMethod = s.method == UnknownMethod
	s.announced = strings.Join(c.valuesOf(fromHeader, PreflightHeaders).Exact, ",")
	route := s.find()
	c.members, c.rematches = c.members[:1], c.rematches[:0] // leaves the groups of that request
	if route.matcher == nil || c.release.index.cors[route.route] == nil {
		return false
	}
	c.route, c.chain = route.route, route.resource.name
	c.verdict.Refusal = c.release.index.cors[route.route].judge(c.FirstHeader(c.request, "Origin"), s.method, s.announced)
	return true
}

func (s *search) announces(header selector) bool {
	if s.announced == "" || header.from != fromHeader {
		return false
	}
	for name := range strings.SplitSeq(s.announced, ",") {
		if strings.EqualFold(strings.TrimSpace(name), header.name) {
			return true
		}
	}
	return false
}

// cannotCarry reports whether the call is a preflight, and lacks a part of k that a browser leaves out of those.
// A request that only claims to be one, and does carry the key, is counted under it.
func (c *Call) cannotCarry(k key, in *member) bool {
	return c.isPreflight() && slices.ContainsFunc(k, func(p keyPart) bool {
		leftOut := p.source == fromCookie || p.source == fromOrigin || p.source == fromHeader && !slices.Contains(sentOnPreflights, p.name)
		return leftOut && p.value(c, in) == ""
	})
}
