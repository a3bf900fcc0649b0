package rules

import (
	"regexp"
	"slices"
	"strings"
)

// encloses reports whether m is known to match every request that narrow does.
func (m Match) encloses(narrow Match) bool {
	wide := m.patterns()
	if slices.Contains(wide, "/**") {
		narrow.Paths, narrow.Regex = nil, nil
	}
	for _, path := range narrow.patterns() {
		if !slices.ContainsFunc(wide, func(w string) bool { return Encloses(w, path) }) {
			return false
		}
	}
	return len(without(narrow.Regex, m.Regex)) == 0 && covers(m.Methods, narrow.Methods) && covers(m.Hosts, narrow.Hosts) &&
		asksNoMore(m.Headers, narrow.Headers) && asksNoMore(m.Query, narrow.Query)
}

// mayOverlap is false only if it is plain that no request has both matches.
func (m Match) mayOverlap(other Match) bool {
	return anyPair(m.Methods, other.Methods, strings.EqualFold) && anyPair(m.Hosts, other.Hosts, mayBeSame) &&
		anyPair(m.outlines(), other.outlines(), pathsMayOverlap)
}

// anyPair takes an empty list to allow anything.
func anyPair(ours, theirs []string, meet func(a, b string) bool) bool {
	for _, a := range ours {
		if slices.ContainsFunc(theirs, func(b string) bool { return meet(a, b) }) {
			return true
		}
	}
	return len(ours) == 0 || len(theirs) == 0
}

// outlines are path patterns that hold all of m's paths.
func (m Match) outlines() []string {
	outlines := slices.Clone(m.Paths)
	for _, regex := range m.Regex {
		prefix := ""
		if compiled, err := regexp.Compile(regex); err == nil {
			prefix, _ = compiled.LiteralPrefix()
		}
		outlines = append(outlines, prefix[:strings.LastIndex(prefix, "/")+1]+"**")
	}
	return outlines
}

func pathsMayOverlap(a, b string) bool {
	ours, theirs := strings.Split(strings.Trim(a, "/"), "/"), strings.Split(strings.Trim(b, "/"), "/")
	anyDepth := func(segment string) bool { return segment == "**" || strings.HasPrefix(segment, "{*") }
	for len(ours) > 0 && len(theirs) > 0 && !anyDepth(ours[0]) && !anyDepth(theirs[0]) {
		if !mayBeSame(ours[0], theirs[0]) {
			return false
		}
		ours, theirs = ours[1:], theirs[1:]
	}
	if len(ours) > 0 && len(theirs) > 0 {
		return true
	}
	rest := slices.Concat(ours, theirs)
	return len(rest) == 0 || anyDepth(rest[0]) || rest[0] == "*"
}

func mayBeSame(a, b string) bool { return strings.ContainsAny(a+b, "*?{") || strings.EqualFold(a, b) }
