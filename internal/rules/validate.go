package rules

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// The limits on a rule set. Lengths are in characters.
const (
	MaxRules      = 50_000
	MaxNameLength = 200
	MaxTextLength = 4096 // a desc, a resource, a pattern, a key's value
	MaxBodyLength = 65_536
	MaxKeyParts   = 8
	MaxThreshold  = 1e12
	MaxDuration   = Duration(24 * time.Hour)
)

// Validate checks all that the engine and the gateway rely on. The error is Problems.
func (s *Set) Validate() error { return s.ValidateWithin(new(RegexBudget(MaxRegexSize))) }

// ValidateWithin is Validate on a budget that several sets may share. Once that is
// spent, which is a problem of the set that spends it, regular expressions go unchecked.
func (s *Set) ValidateWithin(regexes *RegexBudget) error {
	var (
		problems Problems
		name     string
	)
	c := checker{regexes, func(field, _ string, p Problem) {
		p.Rule, p.Field = name, field
		problems.Add(p)
	}}
	c.settings(s.Settings)
	all := s.All()
	seen := newCensus(len(all))
	for _, r := range all {
		if reflect.ValueOf(r).IsNil() {
			return problem("one %s is null", r.Kind())
		}
		name = r.Head().Name
		c.rule(r)
		seen.add(c, r)
	}
	return problems.Err()
}

type checker struct {
	regexes *RegexBudget
	// report is told each fault of one rule. entry is the list item or map key
	// at fault, if there is one.
	report func(field, entry string, p Problem)
}

func (c checker) fail(field, format string, args ...any) {
	c.report(field, "", Problem{}.Saying(format, args...))
}

// must reports the message unless ok, and returns ok.
func (c checker) must(ok bool, field, message string) bool {
	if !ok {
		c.report(field, "", Problem{}.Stating(message))
	}
	return ok
}

// bad reports a fault in one value, which is the format's first argument.
func (c checker) bad(field, value, format string, rest ...any) {
	c.report(field, value, Problem{}.Saying(format, slices.Concat([]any{tree.Quote(value)}, rest)...))
}

// A census counts rules, and holds what no two may share: names and flow IDs.
type census struct {
	names map[string]Rule
	flows map[flowID]Rule
	count int
}

func newCensus(expected int) *census {
	return &census{names: make(map[string]Rule, expected), flows: map[flowID]Rule{}}
}

// Sentinel numbers keyed and unkeyed cluster rules apart.
type flowID struct {
	id    int64
	keyed bool
}

func (u *census) add(c checker, r Rule) {
	name := r.Head().Name
	if earlier, taken := u.names[name]; taken && name != "" {
		c.fail("name", "is already the name of an earlier rule (%s); each rule needs its own", earlier.Kind())
	}
	u.names[name] = r
	if l, ok := r.(*Limit); ok && l.FlowID != 0 {
		id := flowID{l.FlowID, len(l.Key) > 0}
		if earlier, taken := u.flows[id]; taken {
			c.fail("flowId", "is already that of the rule %q", earlier.Head().Name)
		}
		u.flows[id] = r
	}
	if u.count++; u.count == MaxRules+1 {
		c.fail("", "there are more than the limit of %d rules", MaxRules)
	}
}

func (c checker) settings(s Settings) {
	c.choices(KindSettings.Spec(), s, settingsPrefix)
	if s.OriginHeader != "" {
		c.headerName(settingsPrefix+"originHeader", s.OriginHeader)
	}
	c.jwt(s.JWT)
}

func (c checker) rule(r Rule) {
	c.meta(r.Head())
	hadBudget := *c.regexes >= 0
	c.choices(r.Kind().Spec(), r, "")
	r.check(c)
	if err := c.regexes.Err(); err != nil && hadBudget {
		c.report("", "", Problem{}.Because(err))
	}
}

func (c checker) meta(m Meta) {
	if c.must(strings.TrimSpace(m.Name) != "", "name", "is required") && c.line("name", m.Name, MaxNameLength) {
		c.must(m.Name == strings.TrimSpace(m.Name), "name", "must not start or end with a space")
		c.must(m.Name != AllTraffic, "name", `"*" stands for all traffic and cannot name a rule`)
	}
	if c.must(strings.ContainsFunc(m.Desc, isVisible), "desc", "is required: say why the rule exists") {
		c.text("desc", m.Desc, MaxTextLength)
	}
}

func isVisible(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }

// text checks that PostgreSQL can store s.
func (c checker) text(field, s string, maxLength int) bool {
	switch {
	case len(s) > maxLength && utf8.RuneCountInString(s) > maxLength:
		c.bad(field, s, "%s is longer than the limit of %d characters", maxLength)
	case !utf8.ValidString(s) || strings.IndexByte(s, 0) >= 0:
		c.bad(field, s, "%s must be UTF-8 text with no NUL")
	default:
		return true
	}
	return false
}

// line is text that is also safe in a header or a log.
func (c checker) line(field, s string, maxLength int) bool {
	if strings.ContainsFunc(s, unicode.IsControl) {
		c.bad(field, s, "%s must not hold line breaks or other control characters")
		return false
	}
	return c.text(field, s, maxLength)
}

// choices checks each field of owner that takes only a few words. One that is left out has its default.
func (c checker) choices(spec *KindSpec, owner any, prefix string) {
	for _, f := range spec.Fields {
		if len(f.Choices) == 0 {
			continue
		}
		word := f.in(owner).String()
		if word != "" && !slices.Contains(f.Words(), word) {
			c.bad(prefix+f.Path, word, "%s is not one of: %s", strings.Join(f.Words(), ", "))
		}
	}
}

func (c checker) between(field string, value, low, high float64) bool {
	switch {
	case value >= low && value <= high:
		return true
	case value < 0 && low == 0:
		c.fail(field, "must not be negative, but is %v", value)
	default:
		c.fail(field, "must be from %.0f to %.0f, but is %v", low, high, value)
	}
	return false
}

// duration passes zero, which stands for the default.
func (c checker) duration(field string, d Duration) {
	if d != 0 && (d < Duration(time.Millisecond) || d > MaxDuration) {
		c.fail(field, "must be from 1ms to %s, but is %s", MaxDuration, d)
	}
}

func (c checker) headerName(field, name string) {
	if !httpguts.ValidHeaderFieldName(name) || len(name) > MaxNameLength {
		c.bad(field, name, "%s is not a valid header name")
	}
}

func (c checker) filter(field string, f Filter) {
	set := 0
	for _, test := range []string{f.Exact, f.Prefix, f.Contains, f.Regex} {
		if test != "" {
			set++
			c.text(field, test, MaxTextLength)
		}
	}
	c.must(set <= 1, field, "takes only one of exact, prefix, contains and regex")
	if f.Regex != "" {
		c.regex(field, f.Regex)
	}
}

// sortedKeys keeps the order of messages and changes the same from run to run.
func sortedKeys[V any](m map[string]V) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
