package rules

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// BlockListDesc starts the desc of a list that holds the keys which were blocked from a limit's hot keys.
const BlockListDesc = "Keys blocked from the hot keys of "

// An Environment is the source of a promotion: the rules of one app, to be carried into another.
type Environment struct {
	Set *Set
	// Became has each name that the source has ever had, of those in the target: what that rule is called now, or "" if it is gone.
	Became map[string]string
	// Only, unless "", is the one rule to carry, by its name on either side.
	Only string
	// Upstreams are for the routes that the target lacks.
	Upstreams map[string][]string
}

// Promoted is an edit of the target.
type Promoted struct {
	Edited
	NewRoutes []string // that need upstreams, given or not
	Notes     Problems // what stays as the target has it
}

// A promotion is Environment.Into at work.
type promotion struct {
	Environment
	Promoted
	theirs   map[string]Rule // the source's rules
	problems Problems
}

// Into carries the source's protections and matches into target. What belongs to an environment stays: its settings,
// where its routes lead, what it has blocked, and the rules that the source never had. The error is Problems.
func (s Environment) Into(target *Set) (Promoted, error) {
	p := promotion{Environment: s, theirs: rulesByName(s.Set)}
	if s.Only != "" && p.theirs[s.Only] == nil {
		if _, known := s.Became[s.Only]; !known {
			return Promoted{}, Problems{Problem{Field: "rule"}.Saying("the source has no rule %q", s.Only)}
		}
		p.Only = cmp.Or(s.Became[s.Only], s.Only)
	}
	base, unrenamed := p.followSource(target)
	ours := rulesByName(base)
	var carried []Rule
	for _, r := range p.Set.All() {
		if p.takes(r.Head().Name) {
			carried = append(carried, p.adapt(Following(r, unrenamed), ours))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Upstreams)) {
		if slices.Contains(p.NewRoutes, name) {
			continue
		}
		unused := Problem{Rule: name, Field: "upstreams"}.Saying("this is no new route of the promotion, so it takes no upstream")
		// A promotion that is run again names the upstreams that it gave.
		if own, isRoute := ours[name].(*Route); !isRoute || !slices.Equal(own.Upstreams, s.Upstreams[name]) {
			p.problems.Add(unused)
		}
	}
	p.Promoted.Set = base.Overlay(NewSet(Settings{}, carried))
	if route, isRoute := p.Promoted.Set.Find(p.Only).(*Route); isRoute && ours[p.Only] == nil {
		p.placeAsInSource(route, unrenamed)
	}
	p.checkBlocks(target, blocksIn(target))
	if p.Only == "" && p.Set.Settings.withDefaults().OriginHeader != target.Settings.withDefaults().OriginHeader {
		p.Notes.Add(Problem{Field: settingsPrefix + "originHeader"}.Saying("this belongs to the environment, and stays as it is here"))
	}
	return p.Promoted, p.problems.Err()
}

func rulesByName(s *Set) map[string]Rule {
	found := map[string]Rule{}
	for _, r := range s.All() {
		found[r.Head().Name] = r
	}
	return found
}

func (p *promotion) takes(name string) bool { return p.Only == "" || p.Only == name }

// followSource renames and removes the target's rules as the source has its own.
// unrenamed gives the target's name for each resource whose rename is not carried.
func (p *promotion) followSource(target *Set) (_ *Set, unrenamed map[string]string) {
	p.Renames, unrenamed = map[string]string{}, map[string]string{}
	ours, claimed := rulesByName(target), map[string]bool{}
	var kept []Rule
	for _, r := range target.All() {
		name := r.Head().Name
		now, known := p.Became[name]
		successor := p.theirs[now]
		switch {
		case p.theirs[name] != nil:
		case successor != nil && successor.Kind() == r.Kind() && ours[now] == nil && !claimed[now]:
			claimed[now] = true
			if p.takes(now) {
				p.Renames[name] = now
			} else {
				unrenamed[Reference(r.Kind(), now)] = name
			}
		case !p.takes(name):
		case blocks(r):
			p.Notes.Add(Problem{Rule: name}.Saying("what is blocked here stays blocked"))
		case !known:
			p.Notes.Add(Problem{Rule: name}.Saying("the source has never had this rule, so it stays"))
		default:
			continue
		}
		kept = append(kept, r)
	}
	return NewSet(target.Settings, kept).renamed(p.Renames), unrenamed
}

func blocks(r Rule) bool {
	switch r := r.(type) {
	case *Access:
		return len(r.Deny) > 0
	case *Limit:
		return ModeOf(r) == Enforce && slices.Contains(slices.Collect(maps.Values(r.Exceptions)), 0)
	default:
		return false
	}
}

// frees reports whether to put the source's rule in the place of own would let in what own blocks.
func frees(theirs, own Rule) bool {
	if !blocks(own) {
		return false
	}
	if theirs.Kind() != own.Kind() || ModeOf(own) == Enforce && ModeOf(theirs) != Enforce {
		return true
	}
	if ResourceOf(theirs) != ResourceOf(own) || IsRegex(theirs) != IsRegex(own) {
		return true
	}
	if list, isList := theirs.(*Access); isList {
		return !blocks(list) || !slices.Equal(list.Key, own.(*Access).Key)
	}
	l, here := theirs.(*Limit), own.(*Limit)
	return !slices.Equal(l.Key, here.Key) || !reflect.DeepEqual(l.KeyFilter, here.KeyFilter) || l.Origin != here.Origin || l.Chain != here.Chain
}

// adapt returns one of the source's rules as the target is to have it, or nil to leave the target's as it is.
func (p *promotion) adapt(r Rule, ours map[string]Rule) Rule {
	name := r.Head().Name
	own := ours[name]
	if p.Only != "" {
		for field, resource := range references(r) {
			if source := p.theirs[*resource]; source != nil && source.Kind().IsResource() && ours[*resource] == nil {
				p.problems.Add(Problem{Rule: name, Field: field}.Saying("this app has no %q yet; promote that first", *resource))
			}
		}
	}
	list, isList := r.(*Access)
	if isList && p.Only == "" && strings.HasPrefix(list.Desc, BlockListDesc) {
		p.Notes.Add(Problem{Rule: name}.Saying("the keys that were blocked in the source are not carried"))
		return nil
	}
	if frees(r, own) {
		p.Notes.Add(Problem{Rule: name}.Saying("the source's rule would free what is blocked here, so it is not carried"))
		return nil
	}
	if isList && blocks(own) {
		return joinDenied(list, own.(*Access))
	}
	switch r := r.(type) {
	case *Route:
		here, _ := own.(*Route)
		return p.adaptRoute(*r, here)
	case *Limit:
		here, _ := own.(*Limit)
		return p.adaptLimit(*r, here)
	default:
		return r
	}
}

// joinDenied returns the source's deny list with the target's entries too.
func joinDenied(theirs, own *Access) Rule {
	joined := *theirs
	joined.Deny = slices.Clone(own.Deny)
	denied := own.presence()
	for _, entry := range theirs.Deny {
		if !denied[DenyPath(entry)] {
			joined.Deny = append(joined.Deny, entry)
		}
	}
	return &joined
}

func (p *promotion) adaptRoute(r Route, own *Route) Rule {
	left := Problem{Rule: r.Name}.Saying("this belongs to the environment, and stays as it is here")
	if own == nil {
		if len(r.Upstreams) > 0 {
			p.NewRoutes = append(p.NewRoutes, r.Name)
		}
		if len(r.Upstreams) > 0 && len(p.Upstreams[r.Name]) == 0 {
			p.problems.Add(Problem{Rule: r.Name, Field: "upstreams"}.Saying(
				"this route is new here, and the source's upstreams are not carried; give it an upstream"))
		}
		// To remove a header gives nothing away, and may be what protects the upstream.
		own = &Route{Upstreams: p.Upstreams[r.Name], RequestHeaders: HeaderEdits{Remove: r.RequestHeaders.Remove}}
		left = left.Saying("this belongs to the source's environment, and is not carried; set it here if the new route needs it")
	}
	if !slices.Equal(r.Match.Hosts, own.Match.Hosts) {
		p.Notes.Add(Problem{Rule: r.Name, Field: "match.hosts"}.Saying("check that these hosts are this environment's too"))
	}
	// Headers carry an upstream's credentials, and origins name an environment's sites.
	if !reflect.DeepEqual(r.RequestHeaders, own.RequestHeaders) {
		left.Field = "requestHeaders"
		p.Notes.Add(left)
	}
	if !reflect.DeepEqual(r.CORS, own.CORS) {
		left.Field = "cors"
		p.Notes.Add(left)
	}
	r.Upstreams, r.Weights, r.RequestHeaders, r.CORS = own.Upstreams, own.Weights, own.RequestHeaders, own.CORS
	return &r
}

func (p *promotion) adaptLimit(l Limit, own *Limit) Rule {
	l.FlowID = 0 // no two apps share one
	if own == nil {
		return &l
	}
	if l.Scope == Cluster {
		l.FlowID = own.FlowID
	}
	if len(own.Exceptions) == 0 || !slices.Equal(l.Key, own.Key) {
		return &l
	}
	// The keys that this environment treats apart are its own customers, and a threshold of 0 is a block.
	theirs := l.Exceptions
	l.Exceptions = maps.Clone(own.Exceptions)
	for key, threshold := range theirs {
		if had, excepted := own.Exceptions[key]; !excepted || had != 0 {
			l.Exceptions[key] = threshold
		}
	}
	if !maps.Equal(l.Exceptions, theirs) {
		p.Notes.Add(Problem{Rule: l.Name, Field: "exceptions"}.Saying("the keys that have a threshold of their own here keep it"))
	}
	return &l
}

// placeAsInSource puts a new route ahead of the first that follows it in the source, as the first to match wins.
func (p *promotion) placeAsInSource(route *Route, unrenamed map[string]string) {
	at := slices.IndexFunc(p.Set.Routes, func(r *Route) bool { return r.Name == route.Name })
	ours := rulesByName(p.Promoted.Set)
	for _, follower := range p.Set.Routes[at+1:] {
		if next, isRoute := ours[cmp.Or(unrenamed[follower.Name], follower.Name)].(*Route); isRoute {
			p.Promoted.Set.place(route, next)
			return
		}
	}
}
