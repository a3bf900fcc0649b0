package engine

import (
	"cmp"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// release is a compiled rule set.
type release struct {
	attachment   any
	originHeader string
	index        index
	hasGroups    bool
	hasAccess    bool
	hasKeys      bool
	hasFairBy    bool
	longestBan   time.Duration // of the limits that are enforced
	hasAdaptive  bool
	source       Source
	identity     *identityRules // nil unless a rule reads a token or a body

	all       *resource
	resources map[string]*resource // those that the rule set names
	found     sync.Map             // those that code has named since
	byRegex   []regexRule

	limits   []*limitRule
	breakers []*breakerRule
	system   []*systemRule // in lock order

	// byClusterLimit has each one's resource as if it had no other rule, for Ask.
	byClusterLimit map[string]*resource

	// The limits on Envoy's descriptors, which are on no resource.
	domains   map[string]*domain
	described map[string]*describedLimit // by name

	// What rules have counted, by their identities.
	limitStates   map[string]*limitState
	toTidy        []*limitState // the same, in order
	breakerStates map[breakerID]*breakerState
	systemStates  map[string]*systemState
}

// resource is a route, a group or a name used in code, with the rules on it.
type resource struct {
	name    string // that it is counted under
	id      string // its own name, even past the cap on names
	counter *counter

	isGroup  bool
	priority limit.Priority

	access    []*accessRule
	limits    []limitUse
	breakers  []breakerUse
	keyChecks []*keyCheck
	origins   map[string]bool // that some limit names
}

// rule is what the four kinds of protection share.
type rule struct {
	name     string
	position int // in the rule file
	shadow   bool
	refusal  *Refusal
	counter  *counter
}

// binder is a rule that can be put on a resource.
type binder interface{ bind(*resource) }

type regexRule struct {
	binder
	regex *regexp.Regexp
}

var priorities = map[rules.Priority]limit.Priority{
	rules.Low: limit.Low, "": limit.Normal, rules.Normal: limit.Normal, rules.High: limit.High,
}

// compiler builds a release from a valid set.
type compiler struct {
	*Engine
	*release
	old       *release
	ruleCount int
}

func (e *Engine) compile(set *rules.Set, old *release) *release {
	c := compiler{Engine: e, old: old, release: &release{
		originHeader:   textproto.CanonicalMIMEHeaderKey(cmp.Or(set.Settings.OriginHeader, rules.DefaultOriginHeader)),
		hasGroups:      len(set.Groups) > 0,
		hasAccess:      len(set.Access) > 0,
		hasKeys:        slices.ContainsFunc(set.Limits, func(l *rules.Limit) bool { return len(l.Key) > 0 }),
		source:         e.source,
		byClusterLimit: map[string]*resource{},
		resources:      map[string]*resource{},
		limitStates:    make(map[string]*limitState, len(set.Limits)),
		breakerStates:  map[breakerID]*breakerState{},
		systemStates:   map[string]*systemState{},
	}}
	c.all = c.resource(rules.AllTraffic)
	c.all.counter = e.total
	for _, route := range set.Routes {
		c.index.addRoute(route, c.resource(route.Name))
	}
	for _, group := range set.Groups {
		r := c.resource(group.Name)
		r.isGroup = true
		r.priority = priorities[group.Priority]
		c.index.add(group.Match, r, noRoute)
	}
	for _, a := range set.Access {
		c.addAccess(a)
	}
	for _, l := range set.Limits {
		c.addLimit(l.WithDefaults())
	}
	c.takeDescribed(set.Limits)
	for _, b := range set.Breakers {
		c.addBreaker(b.WithDefaults())
	}
	for _, s := range set.System {
		c.addSystem(s, set.System)
	}
	slices.SortFunc(c.system, func(a, b *systemRule) int { return cmp.Compare(a.lockRank, b.lockRank) })
	c.addIdentity(set)
	for _, r := range c.resources {
		if r != c.all {
			c.bindByRegex(r, r.name)
		}
	}
	return c.release
}

func (c *compiler) resource(name string) *resource {
	if c.resources[name] == nil {
		c.resources[name] = newResource(name)
	}
	return c.resources[name]
}

func newResource(name string) *resource {
	return &resource{name: name, id: name, counter: &counter{subject: ofResource, name: name}}
}

func (c *compiler) newRule(mode rules.Mode, refusal *Refusal) rule {
	c.ruleCount++
	return rule{
		name:     refusal.Rule,
		position: c.ruleCount,
		shadow:   mode == rules.Shadow,
		refusal:  refusal,
		counter:  &counter{subject: ofRule, name: refusal.Rule},
	}
}

// put binds a rule to the resource that it names, or keeps it for all that its regex will match.
func (c *compiler) put(b binder, resource string, regex bool) {
	if regex {
		c.byRegex = append(c.byRegex, regexRule{b, wholly(resource)})
	} else {
		b.bind(c.resource(resource))
	}
}

func (rel *release) bindByRegex(r *resource, name string) {
	for _, rule := range rel.byRegex {
		if rule.regex.MatchString(name) {
			rule.bind(r)
		}
	}
}

// named returns the resource that code calls name. Past the cap on names it is
// worked out afresh in spare, so that its rules still apply.
func (e *Engine) named(rel *release, name string, spare *resource) *resource {
	if r := rel.resources[name]; r != nil {
		return r
	}
	if r, ok := rel.found.Load(name); ok {
		return r.(*resource)
	}
	countedApart := e.names.admit(name)
	if !countedApart {
		clear(spare.origins)
		*spare = resource{
			name: wire.OtherResources, id: name, counter: e.other,
			access: spare.access[:0], limits: spare.limits[:0], breakers: spare.breakers[:0], origins: spare.origins,
		}
		rel.bindByRegex(spare, name)
		return spare
	}
	r := newResource(strings.Clone(name))
	rel.bindByRegex(r, r.name)
	rel.found.Store(r.name, r)
	return r
}
