package rules

import "slices"

// EnclosingGroups gives, by route, the groups that hold every request that it matches.
func (s *Set) EnclosingGroups() map[string][]string {
	groups, enclosing := matchIndex{}, map[string][]string{}
	for _, g := range s.Groups {
		groups.add(g.Name, &g.Match)
	}
	for _, r := range s.Routes {
		if len(groups) == 0 {
			break
		}
		paths := r.Match.patterns()
		if len(r.Match.Regex) > 0 {
			paths = []string{"/**"}
		}
		names := groups.enclosing(paths[0], r.Match)
		for _, path := range paths[1:] {
			also := groups.enclosing(path, r.Match)
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(also, name) })
		}
		enclosing[r.Name] = names
	}
	return enclosing
}

func (m *Match) patterns() []string {
	if len(m.Paths)+len(m.Regex) == 0 {
		return []string{"/**"}
	}
	return m.Paths
}

// A matchIndex holds routes or groups by path pattern. It knows that a pattern
// encloses itself and those under its /**, which are the usual cases.
type matchIndex map[string][]namedMatch

type namedMatch struct {
	name string
	*Match
}

func (x matchIndex) add(name string, m *Match) {
	for _, path := range m.patterns() {
		// Comparing with only the first few keeps this linear.
		if len(x[path]) < 32 {
			x[path] = append(x[path], namedMatch{name, m})
		}
	}
}

// enclosing names those that match all that m does on one of its paths.
func (x matchIndex) enclosing(path string, m Match) (names []string) {
	for _, pattern := range patternsAround(path) {
		for _, w := range x[pattern] {
			if covers(w.Methods, m.Methods) && covers(w.Hosts, m.Hosts) && asksNoMore(w.Headers, m.Headers) && asksNoMore(w.Query, m.Query) {
				names = append(names, w.name)
			}
		}
	}
	return names
}

// Encloses reports whether the path pattern wide is narrow, or has it under its /**.
func Encloses(wide, narrow string) bool { return slices.Contains(patternsAround(narrow), wide) }

func patternsAround(path string) []string {
	wider := []string{path, path + "/**"}
	for i := range len(path) {
		if path[i] == '/' {
			wider = append(wider, path[:i]+"/**")
		}
	}
	return wider
}

// covers reports whether wide allows all that narrow does; empty allows anything.
func covers(wide, narrow []string) bool {
	return len(wide) == 0 || len(narrow) > 0 && !slices.ContainsFunc(narrow, func(s string) bool { return !slices.Contains(wide, s) })
}

func asksNoMore(wide, narrow map[string]Filter) bool {
	for name, filter := range wide {
		if other, ok := narrow[name]; !ok || filter != other && filter != (Filter{}) {
			return false
		}
	}
	return true
}
