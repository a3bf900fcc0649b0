package rules

import "github.com/sluice-gateway/sluice/internal/rules/tree"

// LintForDecide is LintAmong for an app that sluice decide is known to serve.
func LintForDecide(s *Set, reported []string) Problems {
	l := newLinter(reported)
	l.servedByDecide = true
	return l.run(s, reported)
}

func (l *linter) blindSpots(s *Set) {
	asked := askedOfAny(s)
	unsent := s.RouteWithoutUpstreams()
	if l.servedByDecide || unsent != nil {
		asked = AskedOfDecide(s)
	}
	if unsent != nil && !l.servedByDecide && l.codeNames == namesReported {
		l.rule = unsent.Name
		l.warn("upstreams", "is empty, so only sluice decide can serve these rules; a gateway refuses them all")
	}
	for _, spot := range BlindSpots(s, asked) {
		l.warnings.Add(spot.Problem)
	}
}

// descriptors finds the limits for Envoy that cannot do what they say.
func (l *linter) descriptors(s *Set) {
	domains := map[string]string{}
	for _, r := range s.Limits {
		if r.IsForEnvoy() {
			domains[r.Name] = r.Resource
		}
	}
	for _, r := range s.Limits {
		l.rule = r.Name
		if r.IsForEnvoy() && l.matches[r.Resource] != nil {
			l.warn("resource", "is a route or group, but the limit applies only to descriptors that Envoy sends for a domain of that name")
		}
		for _, name := range r.Replaces {
			if domains[name] != r.Resource {
				l.warn("replaces", "%s is no limit on this domain's descriptors, so nothing is replaced", tree.Quote(name))
			}
		}
	}
}
