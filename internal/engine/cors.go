package engine

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// CORS says which pages may call a route, and how.
type CORS struct {
	origins          map[string]bool
	patterns         []*regexp.Regexp
	methods, headers []string // nil for any
}

// NewCORS compiles a valid rule. It returns nil if that sets nothing.
func NewCORS(rule rules.CORS) *CORS {
	if rule.IsZero() {
		return nil
	}
	c := &CORS{origins: map[string]bool{}, methods: unlessAny(rule.Methods), headers: unlessAny(rule.Headers)}
	for _, origin := range rule.Origins {
		origin = withoutUsualPort(origin)
		if origin == rules.Any || !strings.Contains(origin, rules.Any) {
			c.origins[origin] = true
		} else {
			c.patterns = append(c.patterns, originPattern(origin))
		}
	}
	return c
}

func unlessAny(list []string) []string {
	if len(list) == 0 || slices.Contains(list, rules.Any) {
		return nil
	}
	return list
}

// withoutUsualPort writes an origin as browsers do.
func withoutUsualPort(origin string) string {
	switch {
	case strings.HasPrefix(origin, "https://"):
		return strings.TrimSuffix(origin, ":443")
	case strings.HasPrefix(origin, "http://"):
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

func originPattern(origin string) *regexp.Regexp {
	origin, anyPort := strings.CutSuffix(origin, ":*")
	regex := strings.ReplaceAll(regexp.QuoteMeta(origin), `\*`, `[^/:]*`)
	if anyPort {
		regex += `(:\d+)?`
	}
	return wholly(regex)
}

// Allows reports whether a page of that origin may read the answers to that method.
func (c *CORS) Allows(origin, method string) bool {
	return c.allowsOrigin(origin) && c.allowsMethod(method)
}

func (c *CORS) allowsOrigin(origin string) bool {
	return c.origins[rules.Any] || c.origins[origin] ||
		slices.ContainsFunc(c.patterns, func(re *regexp.Regexp) bool { return re.MatchString(origin) })
}

func (c *CORS) allowsMethod(method string) bool {
	if c.methods == nil || slices.Contains(c.methods, method) {
		return true
	}
	return method == http.MethodHead && slices.Contains(c.methods, http.MethodGet)
}

func (c *CORS) allowsHeaders(names string) bool {
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		listed := slices.ContainsFunc(c.headers, func(allowed string) bool { return strings.EqualFold(allowed, name) })
		if c.headers != nil && name != "" && !listed {
			return false
		}
	}
	return true
}

var (
	originNotAllowed = corsRefusal("The route's cors does not allow this origin.")
	methodNotAllowed = corsRefusal("The route's cors does not allow this method.")
	headerNotAllowed = corsRefusal("The route's cors does not allow one of these headers.")
)

func corsRefusal(message string) *Refusal {
	return newRefusal("", "", http.StatusForbidden, message, rules.Answer{})
}

// judge returns nil for a preflight that is allowed.
func (c *CORS) judge(origin, method, headers string) *Refusal {
	switch {
	case method == UnknownMethod:
		return nil
	case !c.allowsOrigin(origin):
		return originNotAllowed
	case !c.allowsMethod(method):
		return methodNotAllowed
	case !c.allowsHeaders(headers):
		return headerNotAllowed
	}
	return nil
}
