package engine

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
)

// fit says how a request matches a route or a group.
type fit uint8

const (
	// maybe is a match for some upstream, such as one that ignores letter case.
	maybe fit = 1 << iota
	// asSent is a match in the request's own spelling, which is what picks a route.
	asSent
	// everyValue is a match whichever of a repeated header's or parameter's values is read.
	everyValue

	surely      = maybe | asSent | everyValue
	inOtherCase = surely &^ asSent
)

// match is a candidate that a request fits.
type match struct {
	candidate
	fit fit
}

// search is the walk of one reading of a request through an index.
type search struct {
	call   *Call
	method string
	path   string
	// lowercase is true if path is what the index is walked by.
	lowercase bool
	// announced are the headers that a preflight asks for, whose values are not yet known.
	announced string
	anyMethod bool
	// withheld is taken from each group's fit, so that a reading which few upstreams share earns no priority.
	withheld fit

	sure candidate // the earliest route so far that surely fits; Call.doubts has those that only may
}

// post is where a request is decided, which says what becomes of one that has no route.
type post uint8

const (
	inService   post = iota // which has no routes
	atGateway               // it reaches no upstream, so it uses up no route's quota
	besideProxy             // it reaches the upstream, which may read it as some route's
)

// findResources enters the call into each group that any reading of the request matches.
// Outside a service it picks the route, and enters the call into that and into each route of another reading.
func (c *Call) findResources(method string, at post) {
	s := search{call: c, method: method, path: c.paths.Plain}
	route := s.find()
	hasRoute := at != inService && route.matcher != nil
	if hasRoute {
		c.route = route.route
		c.chain = route.resource.name
	}
	routed := hasRoute || at == besideProxy
	if routed {
		s.joinOtherRoutes(route)
	}
	for _, path := range c.paths.Others {
		c.findAlso(search{method: method}, path, routed)
	}
	if isHead(method) { // most upstreams run GET's code for it
		c.findInEachPath(search{method: http.MethodGet}, routed)
	}
	if len(c.release.index.methods) > 0 {
		c.findOverrides(method, route, routed)
	}
	if hasRoute {
		c.joinLast(route, c.paths.Plain)
	}
}

// findInEachPath is findAlso for each reading of the path.
func (c *Call) findInEachPath(s search, withRoutes bool) {
	c.findAlso(s, c.paths.Plain, withRoutes)
	for _, path := range c.paths.Others {
		c.findAlso(s, path, withRoutes)
	}
}

// findAlso enters the call into what another reading of the request matches.
func (c *Call) findAlso(s search, path string, withRoutes bool) {
	s.call, s.path = c, path
	route := s.find()
	if !withRoutes {
		return
	}
	s.joinOtherRoutes(route)
	if route.matcher != nil {
		c.join(route, path)
	}
}

// find enters the call into every group that fits, and returns the first route that fits as it was sent.
func (s *search) find() match {
	c, x := s.call, &s.call.release.index
	c.doubts = c.doubts[:0]
	if s.path[0] != '/' {
		return match{}
	}
	folded := c.paths.Folded(s.path)
	s.lowercase = c.paths.Lowercase || folded == s.path
	s.walk(&x.anyHost, folded)
	if x.byHost != nil {
		for host := c.host(); host != ""; {
			s.walk(x.byHost[host], folded)
			_, host, _ = strings.Cut(host, ".")
		}
	}
	if len(c.doubts) > 0 {
		c.doubts = slices.DeleteFunc(c.doubts, func(m match) bool { return s.isTooLate(m.candidate) })
		slices.SortFunc(c.doubts, func(a, b match) int { return cmp.Compare(a.route, b.route) })
		if i := slices.IndexFunc(c.doubts, func(m match) bool { return m.fit&asSent != 0 }); i >= 0 {
			return c.doubts[i]
		}
	}
	return match{s.sure, surely}
}

// joinOtherRoutes enters the call into the routes that it would take with its letter case
// ignored, or with only one of the values that it repeats.
func (s *search) joinOtherRoutes(route match) {
	c := s.call
	settled := false // for an upstream that ignores letter case
	for _, m := range c.doubts {
		if m.fit&asSent != 0 || !settled {
			c.join(m, s.path)
			s.joinSpellings(m.pattern)
		}
		settled = settled || m.fit&everyValue != 0
	}
	if s.sure.matcher == nil {
		return
	}
	if s.sure.matcher != route.matcher {
		c.join(match{s.sure, surely}, s.path)
	}
	s.joinSpellings(s.sure.pattern)
}

// joinSpellings enters the call into the routes whose pattern is p in another letter case.
func (s *search) joinSpellings(p *pattern) {
	if p.spellings == nil || !p.spellings.differ {
		return
	}
	for _, other := range p.spellings.routes {
		if s.fitPath(other.pattern) == inOtherCase && s.fitRest(other.matcher, false) != 0 {
			s.call.join(match{other, maybe}, s.path)
		}
	}
}

// walk tries the candidates of each node on the way from n along path.
func (s *search) walk(n *node, path string) {
	for n != nil {
		if n.below.rest != nil || n.below.selected != nil {
			s.tryAll(&n.below)
		}
		if len(path) <= 1 {
			s.tryAll(&n.here)
		}
		if path == "" {
			return
		}
		segment, rest := request.CutSegment(path)
		for _, length := range n.startLengths {
			if length > len(segment) {
				continue
			}
			if cs := n.byStart[segment[:length]]; cs != nil {
				s.tryAll(cs)
			}
		}
		if n.any != nil {
			s.walk(n.any, rest)
		}
		if n.literal == nil {
			return
		}
		n = n.literal[segment]
		path = rest
	}
}

func (s *search) tryAll(cs *candidates) {
	if len(cs.rest) > 0 {
		s.try(cs.rest, false)
	}
	for i := range cs.selected {
		s.trySelected(&cs.selected[i])
	}
}

func (s *search) trySelected(by *selection) {
	if s.announces(by.selector) {
		for _, candidates := range by.byValue {
			s.try(candidates, false)
		}
		return
	}
	v := s.call.valuesOf(by.from, by.name)
	if !v.Several() {
		s.try(by.byValue[v.First()], true)
		return
	}
	values := slices.Concat(v.Exact, v.Alike)
	slices.Sort(values)
	for _, value := range slices.Compact(values) {
		s.try(by.byValue[value], false)
	}
}

// isTooLate reports whether c is a route that comes after one that surely fits.
func (s *search) isTooLate(c candidate) bool {
	return c.route != noRoute && s.sure.matcher != nil && s.sure.route <= c.route
}

// try joins the groups that fit, and notes the routes.
func (s *search) try(candidates []candidate, isSelected bool) {
	for _, c := range candidates {
		if s.isTooLate(c) {
			continue
		}
		f := s.fitRest(c.matcher, isSelected)
		if f != 0 {
			f &= s.fitPath(c.pattern)
		}
		switch {
		case f == 0:
		case c.route == noRoute:
			s.call.join(match{c, f &^ s.withheld}, s.path)
		case f == surely:
			s.sure = c
		default:
			s.call.doubts = append(s.call.doubts, match{c, f})
		}
	}
}

// fitPath is for a pattern that the index leads to.
func (s *search) fitPath(p *pattern) fit {
	noCapitals := s.lowercase && p.lowercase
	if p.literal && noCapitals {
		return surely
	}
	if _, ok := p.match(s.path, "", false); ok {
		return surely
	}
	if noCapitals {
		return 0
	}
	if _, ok := p.match(s.path, "", true); ok {
		return inOtherCase
	}
	return 0
}

// fitRest checks all but the path. If isSelected, the filter by which m is indexed is known to fit surely.
func (s *search) fitRest(m *matcher, isSelected bool) fit {
	if len(m.methods) > 0 && !s.anyMethod && !m.allowsMethod(s.method) {
		return 0
	}
	if len(m.hosts)+len(m.wildHost) > 0 && !m.allowsHost(s.call.host()) {
		return 0
	}
	f := surely
	for i := 0; i < len(m.filters) && f != 0; i++ {
		filter := &m.filters[i]
		known := isSelected && i == m.selectedBy
		if !known && !s.announces(filter.selector) {
			f &= filter.fit(s.call.valuesOf(filter.from, filter.name))
		}
	}
	return f
}
