package engine

import (
	"cmp"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// matcher is the compiled Match of a route or a group.
type matcher struct {
	resource   *resource
	route      int // its place among the routes, or noRoute for a group
	methods    []string
	hosts      []string
	wildHost   []*regexp.Regexp
	filters    []namedFilter
	selector   selector // one header or parameter that must have a certain value
	selected   string   // that value
	selectedBy int      // the index of its filter
}

// selector names a header or a query parameter. The zero value names none.
type selector struct {
	name string
	from source
}

const noRoute = -1

type namedFilter struct {
	selector
	filter
}

// candidate is one of the paths of a matcher.
type candidate struct {
	*matcher
	pattern *pattern
}

// candidates are those that a path leads to.
type candidates struct {
	rest     []candidate
	selected []selection
}

// selection holds candidates by the value that they need.
type selection struct {
	selector
	byValue map[string][]candidate
}

func (cs *candidates) add(c candidate) {
	if c.selector.name == "" {
		cs.rest = append(cs.rest, c)
		return
	}
	i := slices.IndexFunc(cs.selected, func(s selection) bool { return s.selector == c.selector })
	if i < 0 {
		i = len(cs.selected)
		cs.selected = append(cs.selected, selection{c.selector, map[string][]candidate{}})
	}
	cs.selected[i].byValue[c.selected] = append(cs.selected[i].byValue[c.selected], c)
}

// index narrows the matchers down to the few that a request could match: by the
// literal end of a host, then by the literal parts of a path, then by one exact value.
// Paths are indexed in lower case.
type index struct {
	anyHost node
	byHost  map[string]*node // "shop.example.com", or "example.com" for *.example.com
	// spellings has the routes' Ant patterns by their text in lower case.
	spellings map[string]*spellings
	// cors has an entry for each route, which is nil if its preflights go to the upstream.
	cors []*CORS
	// methods are those that any route or group lists.
	methods []string
}

// node stands for the paths that start with certain segments.
type node struct {
	literal map[string]*node
	any     *node
	here    candidates // patterns that end here
	below   candidates // patterns that may match anything from here on
	// byStart holds patterns that say only how the next segment starts.
	byStart      map[string]*candidates
	startLengths []int
}

// spellings are the routes that have one pattern, but for its letter case.
type spellings struct {
	first  string
	differ bool
	routes []candidate
}

func (x *index) addRoute(route *rules.Route, r *resource) {
	x.add(route.Match, r, len(x.cors))
	x.cors = append(x.cors, NewCORS(route.CORS))
}

func (x *index) addSpelling(text string, c candidate) {
	s := child(&x.spellings, request.Fold(text))
	s.first = cmp.Or(s.first, text)
	s.differ = s.differ || text != s.first
	s.routes = append(s.routes, c)
	c.pattern.spellings = s
}

func (x *index) add(m rules.Match, r *resource, route int) {
	compiled := &matcher{resource: r, route: route, methods: m.Methods}
	x.addMethods(m.Methods)
	for _, name := range slices.Sorted(maps.Keys(m.Query)) {
		compiled.addFilter(selector{name, fromQuery}, m.Query[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		compiled.addFilter(selector{textproto.CanonicalMIMEHeaderKey(name), fromHeader}, m.Headers[name])
	}
	var roots []*node
	for _, host := range m.Hosts {
		if star := strings.LastIndexByte(host, '*'); star < 0 {
			compiled.hosts = append(compiled.hosts, host)
		} else {
			compiled.wildHost = append(compiled.wildHost, wholly(rules.HostRegex(host)))
			_, host, _ = strings.Cut(host[star:], ".")
		}
		if root := x.root(host); !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	if roots == nil {
		roots = []*node{&x.anyHost}
	}
	for i, p := range patternsOf(m) {
		if route != noRoute && i < len(m.Paths) {
			x.addSpelling(m.Paths[i], candidate{compiled, p})
		}
		for _, root := range roots {
			root.add(candidate{compiled, p})
		}
	}
}

func (m *matcher) allowsMethod(method string) bool {
	return slices.ContainsFunc(m.methods, func(allowed string) bool { return allowed == method || strings.EqualFold(allowed, method) })
}

func (m *matcher) allowsHost(host string) bool {
	return slices.Contains(m.hosts, host) || slices.ContainsFunc(m.wildHost, func(re *regexp.Regexp) bool { return re.MatchString(host) })
}

func (m *matcher) addFilter(on selector, f rules.Filter) {
	m.filters = append(m.filters, namedFilter{on, newFilter(f)})
	if f.Exact != "" {
		m.selector = on
		m.selected = f.Exact
		m.selectedBy = len(m.filters) - 1
	}
}

func patternsOf(m rules.Match) (patterns []*pattern) {
	for _, text := range m.Paths {
		patterns = append(patterns, antPattern(text))
	}
	for _, text := range m.Regex {
		patterns = append(patterns, regexPattern(text))
	}
	if patterns == nil {
		return []*pattern{antPattern("/**")}
	}
	return patterns
}

func (x *index) root(hostEnd string) *node {
	if hostEnd == "" {
		return &x.anyHost
	}
	return child(&x.byHost, hostEnd)
}

// child returns the child with that name, and makes it if there is none.
func child[T any](children *map[string]*T, name string) *T {
	if *children == nil {
		*children = map[string]*T{}
	}
	if (*children)[name] == nil {
		(*children)[name] = new(T)
	}
	return (*children)[name]
}

func (n *node) add(c candidate) {
	if c.pattern.regex != nil {
		start := ""
		for path := request.Fold(c.pattern.prefix); strings.HasPrefix(path, "/"); {
			start, path = request.CutSegment(path)
			if path != "" {
				n = child(&n.literal, start)
			}
		}
		n.addBelow(start, c)
		return
	}
	for _, s := range c.pattern.segments {
		switch {
		case s.kind == literalSegment:
			n = child(&n.literal, s.folded)
		case s.kind == manySegments:
			n.addBelow("", c)
			return
		case s.kind == globSegment && s.text != "":
			n.addBelow(s.folded, c)
			return
		default:
			if n.any == nil {
				n.any = new(node)
			}
			n = n.any
		}
	}
	n.here.add(c)
}

func (n *node) addBelow(start string, c candidate) {
	if start == "" {
		n.below.add(c)
		return
	}
	child(&n.byStart, start).add(c)
	if !slices.Contains(n.startLengths, len(start)) {
		n.startLengths = append(n.startLengths, len(start))
	}
}
