package rules

import (
	"net/http"
	"slices"
)

// missingPosts lists the routes and groups that a POST is not in, though _method in its body may make it one of their requests.
// GET is no exception: Rails runs GET's code for a POST that names it.
func missingPosts(s *Set) Asked {
	missing := Asked{}
	for _, g := range s.Groups {
		if !g.Match.allowsPost() {
			missing[g.Name] = ForwardAuth
		}
	}
	earlier := postRoutes{byPath: matchIndex{}}
	for _, r := range s.Routes {
		if !r.Match.allowsPost() || earlier.takePostsOf(r.Match) {
			missing[r.Name] = ForwardAuth
		}
		if slices.Contains(r.Match.Methods, http.MethodPost) {
			earlier.all = append(earlier.all, r)
			earlier.byPath.add(r.Name, &r.Match)
		}
	}
	return missing
}

func (m Match) allowsPost() bool {
	return len(m.Methods) == 0 || slices.Contains(m.Methods, http.MethodPost)
}

// postRoutes are routes that list POST among their methods.
type postRoutes struct {
	all    []*Route
	byPath matchIndex
	pairs  int // of routes, compared so far
}

// maxRoutePairs bounds the search for overlaps. Past it, a route is found only if it loses a whole path.
const maxRoutePairs = 100_000

// takePostsOf reports whether they take POSTs from a later route, and leave it other methods.
// A route for any method must lose a whole path: one POST /login is no cause to mark the /** after it.
func (p *postRoutes) takePostsOf(later Match) bool {
	if len(later.Methods) > 1 && p.pairs < maxRoutePairs {
		p.pairs += len(p.all)
		return slices.ContainsFunc(p.all, func(r *Route) bool { return !covers(r.Match.Methods, later.Methods) && r.Match.mayOverlap(later) })
	}
	if len(later.Methods) == 1 { // it has no other method to escape
		return false
	}
	later.Methods = []string{http.MethodPost}
	return slices.ContainsFunc(later.patterns(), func(path string) bool { return len(p.byPath.enclosing(path, later)) > 0 })
}
