package spring

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestAHeaderMatchesByAnyPartBetweenCommas(t *testing.T) {
	for _, c := range []struct {
		pattern, line  string
		matches, noted bool
	}{
		{"b", "b", true, false},
		{"b", "a, b", true, false},
		{"b", "b ,a", true, false},
		{"b", "a,b,c", true, false},
		{"b", "ab, bc", false, false},
		{"b", "a b", false, false},
		{`^\d+$`, "a, 12", true, false},
		{"a|b", "ax, xb", false, false},
		{`1\.0`, "2.0, 1.0", true, false},
		{"a.*b", "c, axb", true, true},
	} {
		result := importOver(t, nil, fmt.Sprintf(`[{id: a, uri: "http://a", predicates: [%q]}]`, "Header=X,"+c.pattern))
		filter := result.Set.Routes[0].Match.Headers["X"]
		matches := regexp.MustCompile("^(?:" + filter.Regex + ")$").MatchString(c.line)
		noted := strings.Contains(fmt.Sprint(result.Findings), "has commas")
		if matches != c.matches || noted != c.noted {
			t.Errorf("%s against %q: matches is %t, with %v", c.pattern, c.line, matches, result.Findings)
		}
	}
}
