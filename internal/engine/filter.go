package engine

import (
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// filter is a compiled rules.Filter.
type filter struct {
	rules.Filter
	regex  *expression
	folded *filter // in lower case, if it is no regex
}

func newFilter(f rules.Filter) filter {
	if f.Regex != "" {
		return filter{Filter: f, regex: newExpression(f.Regex)}
	}
	folded := rules.Filter{Exact: request.Fold(f.Exact), Prefix: request.Fold(f.Prefix), Contains: request.Fold(f.Contains)}
	return filter{Filter: f, folded: &filter{Filter: folded}}
}

// passesKey reports whether a value of k passes in any of its spellings.
func (f *filter) passesKey(k key, value, canonical string) bool {
	switch {
	case f.passes(value) || canonical != value && f.passes(canonical):
		return true
	case !k.isOnly(fromPath):
		return false
	case f.regex != nil:
		return f.regex.anyCase().MatchString(value)
	default:
		return f.folded.passes(canonical)
	}
}

func (f *filter) passes(value string) bool {
	switch {
	case f.regex != nil:
		return f.regex.MatchString(value)
	case f.Exact != "":
		return value == f.Exact
	default:
		return strings.HasPrefix(value, f.Prefix) && strings.Contains(value, f.Contains)
	}
}

// fit says how the values of a header or a parameter match.
func (f *filter) fit(v *request.Values) fit {
	exact, alike := f.count(v.Exact), f.count(v.Alike)
	switch {
	case exact+alike == 0:
		return 0
	case exact == 0:
		return maybe
	case exact+alike < len(v.Exact)+len(v.Alike):
		return maybe | asSent
	}
	return surely
}

// count says how many of the values pass.
func (f *filter) count(values []string) (n int) {
	for _, value := range values {
		if f.passes(value) {
			n++
		}
	}
	return n
}
