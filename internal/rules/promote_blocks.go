package rules

import (
	"reflect"
	"regexp"
	"slices"
)

// This file finds the requests that a promotion would take out from under what the target blocks.

// A block is an enforced rule that shuts callers out.
type block struct {
	Rule
	pattern *regexp.Regexp // of its resource, if that is one
	keys    []string       // that it refuses; an allow list has none
}

func blocksIn(s *Set) (all []block) {
	for _, r := range s.All() {
		_, isList := r.(*Access)
		if ModeOf(r) != Enforce || !isList && !blocks(r) {
			continue
		}
		b := block{Rule: r, keys: blockedKeys(r)}
		if IsRegex(r) {
			b.pattern, _ = regexp.Compile("^(?:" + ResourceOf(r) + ")$") // the set is valid
		}
		all = append(all, b)
	}
	return all
}

func blockedKeys(r Rule) (keys []string) {
	switch r := r.(type) {
	case *Access:
		return r.Deny
	case *Limit:
		for key, threshold := range r.Exceptions {
			if threshold == 0 {
				keys = append(keys, key)
			}
		}
		return keys
	default:
		return nil
	}
}

func (b block) isOn(resource string) bool {
	if b.pattern != nil {
		return b.pattern.MatchString(resource)
	}
	return ResourceOf(b.Rule) == resource
}

// A blockCheck sets the target beside what a promotion makes of it.
type blockCheck struct {
	*promotion
	after   []block
	groups  map[string][]string // that enclose each route, afterwards
	earlier map[string]int      // each route's place in the target, by its name afterwards
	target  *Set
}

// checkBlocks stops a promotion that hands requests to a route on which those blocks of the target do not hold.
func (p *promotion) checkBlocks(target *Set, before []block) {
	result := p.Promoted.Set
	c := blockCheck{promotion: p, after: blocksIn(result), groups: result.EnclosingGroups(), earlier: map[string]int{}, target: target}
	for i, r := range target.Routes {
		c.earlier[p.nameOf(r.Name)] = i
	}
	now := rulesByName(result)
	resources := Set{Routes: target.Routes, Groups: target.Groups}
	for _, old := range resources.All() {
		successor := now[p.nameOf(old.Head().Name)]
		for _, b := range before {
			if b.isOn(old.Head().Name) {
				c.check(b, old, successor)
			}
		}
	}
}

// NewBlocksFreed says where an edit of live would let in keys that have been blocked since the edit was worked out.
// since has the rules of then, and what they are called in live.
func NewBlocksFreed(since Edited, live *Set, edit Edited) Problems {
	known := map[string][]string{}
	for _, b := range blocksIn(since.Set) {
		known[since.nameOf(b.Head().Name)] = b.keys
	}
	var added []block
	for _, b := range blocksIn(live) {
		b.keys = without(b.keys, known[b.Head().Name])
		if len(b.keys) > 0 {
			added = append(added, b)
		}
	}
	if len(added) == 0 {
		return nil
	}
	p := promotion{Promoted: Promoted{Edited: edit}}
	after, resources := rulesByName(edit.Set), live.ResourceRenames(edit.Renames)
	for _, b := range added {
		name := edit.nameOf(b.Head().Name)
		successor := after[name]
		if successor == nil || frees(successor, Following(b.Rule, resources)) || len(without(b.keys, blockedKeys(successor))) > 0 {
			p.problems.Add(Problem{Rule: name}.Saying("this would let in a key that the rule has come to block since; promote again"))
		}
	}
	p.checkBlocks(live, added)
	return p.problems
}

// check follows the requests of a route or group that b is on. successor is nil if that is removed.
func (c *blockCheck) check(b block, old, successor Rule) {
	name := c.nameOf(b.Head().Name)
	if successor == nil || !MatchOf(successor).encloses(MatchOf(old)) {
		c.Notes.Add(Problem{Rule: name}.Saying("what this blocks is let in on the requests that %q no longer matches", old.Head().Name))
	}
	route, isRoute := successor.(*Route)
	if !isRoute || old.Kind() != KindRoute {
		return
	}
	for _, taker := range c.takersFrom(route, MatchOf(old)) {
		freed, holds := c.freedOn(taker.Name, b)
		if holds {
			continue
		}
		// What the source blocks too, it has chosen to let in on that route.
		if len(without(freed, blockedKeys(c.theirs[name]))) == 0 {
			c.Notes.Add(Problem{Rule: taker.Name}.Saying(
				"this route takes requests from %q, and lets in what %q blocks there", route.Name, name))
			continue
		}
		c.problems.Add(Problem{Rule: taker.Name}.Saying(
			"this route would take requests from %q, and let in what %q blocks there; first block the same on this route's name, or on *",
			route.Name, name))
	}
}

// takersFrom returns the routes that come to win requests which route had, under its match of before.
func (c *blockCheck) takersFrom(route *Route, had Match) (takers []*Route) {
	for _, r := range c.Promoted.Set.Routes {
		if r == route {
			break
		}
		at, existed := c.earlier[r.Name]
		wonBefore := existed && at < c.earlier[route.Name] && c.target.Routes[at].Match.encloses(r.Match)
		if !wonBefore && r.Match.mayOverlap(had) {
			takers = append(takers, r)
		}
	}
	return takers
}

// freedOn returns the keys of b that nothing blocks on a route after the promotion, and whether b or its like holds there.
func (c *blockCheck) freedOn(route string, b block) (freed []string, holds bool) {
	freed = b.keys
	for _, other := range c.after {
		covers := ResourceOf(other.Rule) == AllTraffic || other.isOn(route) || slices.ContainsFunc(c.groups[route], other.isOn)
		if covers && reflect.DeepEqual(KeyOf(other.Rule), KeyOf(b.Rule)) && (len(other.keys) == 0) == (len(b.keys) == 0) {
			freed = without(freed, other.keys)
			holds = len(freed) == 0
		}
	}
	return freed, holds
}

func without(keys, others []string) []string {
	drop := make(map[string]bool, len(others))
	for _, key := range others {
		drop[key] = true
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return drop[key] })
}
