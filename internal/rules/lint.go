package rules

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Lint returns warnings about a valid set: what is allowed, but seldom meant.
func Lint(s *Set) Problems { return LintAmong(s, nil) }

// LintAmong is Lint for one who knows which resources the app's instances have
// reported lately from code. With nil, any name may yet be used in code.
func LintAmong(s *Set, reported []string) Problems { return newLinter(reported).run(s, reported) }

func newLinter(reported []string) *linter {
	if reported != nil {
		return &linter{codeNames: namesReported}
	}
	return &linter{codeNames: namesUnknown}
}

// LintForJava is Lint for an app that Sentinel enforces, whose resources are all named in code.
func LintForJava(s *Set) Problems { return (&linter{codeNames: namesAllInCode}).run(s, nil) }

// codeNames is what a linter knows of the resources that an app names in its code.
type codeNames int

const (
	namesUnknown   codeNames = iota // any name may yet be used there
	namesReported                   // instances have reported those in use
	namesAllInCode                  // the app has no others, so a strange name is no surprise
)

func (l *linter) run(s *Set, reported []string) Problems {
	l.matches, l.unreached = make(map[string]*Match, len(s.Routes)+len(s.Groups)), map[*Route]bool{}
	for _, name := range reported {
		l.addResource(name, nil)
	}
	for _, r := range s.Limits {
		if _, known := l.matches[r.Resource]; !known && r.IsForEnvoy() && l.codeNames != namesReported {
			l.addResource(r.Resource, nil)
		}
	}
	for _, r := range s.Routes {
		l.addResource(r.Name, &r.Match)
	}
	for _, g := range s.Groups {
		l.addResource(g.Name, &g.Match)
	}
	l.unreachable(s.Routes)
	for _, r := range s.All() {
		l.rule = r.Head().Name
		for field, name := range references(r) {
			l.resource(field, *name, field == "resource" && IsRegex(r))
		}
		l.pathVariables("key", ResourceOf(r), KeyOf(r))
		l.pathVariables("fairBy", ResourceOf(r), FairKeysOf(r))
		if limit, ok := r.(*Limit); ok {
			l.allowance(limit.WithDefaults())
			l.origin(limit.Origin)
			l.tokenServer(limit)
			l.counting(limit)
			l.tiers(limit)
		}
	}
	l.tokens(s)
	l.descriptors(s)
	l.blindSpots(s)
	l.unlimited(s)
	return l.warnings
}

type linter struct {
	matches   map[string]*Match // of routes and groups; nil for a name from code
	resources []string
	codeNames codeNames
	unreached map[*Route]bool
	rule      string
	warnings  Problems

	regexTrials    int
	servedByDecide bool
}

// maxRegexTrials bounds the one check that tries every pair; later patterns go unchecked.
const maxRegexTrials = 500_000

func (l *linter) addResource(name string, m *Match) {
	l.matches[name] = m
	l.resources = append(l.resources, name)
}

func (l *linter) warn(field, format string, args ...any) {
	l.warnings.Add(Problem{Rule: l.rule, Field: field}.Saying(format, args...))
}

func (l *linter) resource(field, name string, regex bool) {
	if _, known := l.matches[name]; known || name == "" || name == AllTraffic || l.warnings.full() {
		return
	}
	if regex {
		if pattern := l.compile(name); pattern == nil || slices.ContainsFunc(l.resources, pattern.MatchString) {
			return
		}
	} else if nearest, likely := tree.Nearest(name, l.resources); likely {
		l.warn(field, "%s is no route or group; did you mean %q?", tree.Quote(name), nearest)
		return
	}
	switch {
	case l.codeNames == namesAllInCode:
	case l.codeNames == namesReported:
		l.warn(field, "%s matches nothing: no route, no group, and no name that an instance has reported lately", tree.Quote(name))
	case regex:
		l.warn(field, "%s matches no route or group, so the rule applies only to such names used in code", tree.Quote(name))
	default:
		l.warn(field, "%s is no route or group, so the rule applies only if a service uses that name in code", tree.Quote(name))
	}
}

// compile returns a resource pattern to try on every resource, or nil once too many have been.
func (l *linter) compile(resource string) *regexp.Regexp {
	if l.regexTrials += len(l.resources) + 1; l.regexTrials > maxRegexTrials {
		return nil
	}
	pattern, _ := regexp.Compile("^(?:" + resource + ")$")
	return pattern
}

// unlimited finds routes that no limit covers in full. One in shadow is on its way, and counts.
func (l *linter) unlimited(s *Set) {
	limited := make(map[string]bool, len(l.resources))
	for _, r := range s.Limits {
		if r.Mode == Off {
			continue
		}
		limited[r.Resource] = true
		if r.Regex && len(s.Routes) > 0 {
			pattern := l.compile(r.Resource)
			if pattern == nil {
				return
			}
			for _, name := range l.resources {
				limited[name] = limited[name] || pattern.MatchString(name)
			}
		}
	}
	groups := s.EnclosingGroups()
	for _, r := range s.Routes {
		inLimitedGroup := slices.ContainsFunc(groups[r.Name], func(g string) bool { return limited[g] })
		if !limited[AllTraffic] && !limited[r.Name] && !inLimitedGroup && !l.unreached[r] {
			l.rule = r.Name
			l.warn("", "no limit covers all of this route's requests, so nothing shields its upstream from a surge")
		}
	}
}

func (l *linter) pathVariables(field, resource string, keys []Key) {
	for _, key := range keys {
		source, name := key.Split()
		if source == FromParam && l.matches[resource] != nil && !l.matches[resource].hasVariable(name) {
			l.warn(field, "no path of %q has the variable {%s}; for a query parameter write query:%s", resource, name, name)
		}
	}
}

func (m *Match) hasVariable(name string) bool {
	return slices.ContainsFunc(m.Paths, func(pattern string) bool {
		names, _ := PathVariables(pattern)
		return slices.Contains(names, name)
	}) || slices.ContainsFunc(m.Regex, func(pattern string) bool { return strings.Contains(pattern, "<"+name+">") })
}

func (l *linter) origin(origin string) {
	if word := OriginWord(origin); word != "" && word != origin {
		l.warn("origin", "%s is taken as one caller's name; did you mean %q?", tree.Quote(origin), word)
	}
}

// OriginWord returns OriginDefault or OriginOther if origin is that word but
// for letter case, full-width letters or punctuation around it, and else "".
func OriginWord(origin string) string {
	word := strings.ToLower(strings.TrimFunc(norm.NFKC.String(origin), unicode.IsPunct))
	if word == OriginDefault || word == OriginOther {
		return word
	}
	return ""
}

func (l *linter) tokenServer(r *Limit) {
	if r.FlowID != 0 && len(r.FairBy) > 0 {
		l.warn("fairBy", "has no effect on Java clients of the token server, which is not told who calls")
	}
}

func (l *linter) allowance(r Limit) {
	switch cost := float64(r.Cost); {
	case r.Mode != Enforce || !r.HasThreshold():
	case r.Threshold == 0:
		if len(r.Key) == 0 {
			l.warn("threshold", "is 0, so every request is refused")
		}
	case r.Burst != 0 && r.Burst < cost:
		l.warn("burst", "is less than the %d that a request costs, so none may pass", r.Cost)
	case r.Burst == 0 && max(r.Threshold, 1) < cost && r.Algorithm != LeakyBucket:
		l.warn("threshold", "is less than the %d that a request costs, so none may pass; use a longer window", r.Cost)
	}
}

// unreachable finds routes all of whose paths earlier routes take.
func (l *linter) unreachable(routes []*Route) {
	earlier := make(matchIndex, len(routes))
	for _, r := range routes {
		var winners []string
		for _, path := range r.Match.patterns() {
			if winners = earlier.enclosing(path, r.Match); len(winners) == 0 {
				break
			}
		}
		if len(winners) > 0 && len(r.Match.Regex) == 0 {
			l.rule, l.unreached[r] = r.Name, true
			l.warn("match", "is never reached: the earlier route %q takes all of its requests", winners[0])
			continue
		}
		earlier.add(r.Name, &r.Match)
	}
}
