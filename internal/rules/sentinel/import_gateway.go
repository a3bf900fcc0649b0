package sentinel

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// These are in the order of Sentinel's numbers.
var (
	keySources = []rules.Source{rules.FromIP, rules.FromHost, rules.FromHeader, rules.FromQuery, rules.FromCookie}
	units      = []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}
)

// The values of matchStrategy. For a path, matchPrefix is an Ant pattern.
const (
	matchExact = iota
	matchPrefix
	matchRegex
	matchContains
)

// noPath is a regular expression that matches nothing: a group needs some match.
const noPath = `[^\s\S]`

func (e *entry) gatewayFlow() {
	l := e.newLimit("count")
	e.grade(l, "grade")
	if item := e.node.Get("paramItem"); !item.Blank() {
		e.paramItem(l)
	} else if !e.get("paramIdx").Blank() {
		e.strayHotRule(l)
	}
	e.resourceMode(l)
	if l.Algorithm != rules.Concurrency {
		e.interval(l)
	}
	e.bucket(l, "burst", "maxQueueingTimeoutMs")
	if e.flag("clusterMode") && e.Meant("clusterMode", "scope instance", "scope cluster", "is ignored in gateway rules, which Sentinel counts on each instance") {
		e.cluster(l)
	}
	e.finishLimit(l)
}

func (e *entry) strayHotRule(l *rules.Limit) {
	const format = "is ignored in gateway rules, so the count caps the whole route; to limit each value, name its header or parameter (--key)"
	if e.im.Key == "" {
		e.Note("paramIdx", format)
	} else if e.Meant("paramIdx", "key null", "key "+e.im.Key, format) {
		e.argument(l, "paramIdx")
		e.exceptions(l, "paramFlowItemList", "object", "count")
	}
}

func (e *entry) resourceMode(l *rules.Limit) {
	saysGroup := e.enum("resourceMode", resourceModes) == 1
	switch kind := e.im.KindOf(l.Resource); {
	case !kind.IsResource():
		l.APIGroup = saysGroup
	case saysGroup != (kind == rules.KindGroup) && len(l.Key) > 0:
		e.repair("resourceMode", "does not fit the %s of that name, so Sentinel applies no gateway rule to it", kind)
	}
}

// interval reads intervalSec, or the interval and unit that a dashboard stores.
func (e *entry) interval(l *rules.Limit) {
	stored := e.has("interval") || e.has("intervalUnit")
	written := !e.get("intervalSec").Blank()
	l.Window = rules.Window(e.period("intervalSec", time.Second))
	if !stored {
		return
	}
	unit := e.enum("intervalUnit", intervalUnits)
	if unit >= len(units) {
		e.Fail("intervalUnit", tree.Errorf("must be 0 (second), 1 (minute), 2 (hour) or 3 (day), not %d", unit))
		return
	}
	switch window := rules.Window(e.duration("interval", units[unit])); {
	case window == l.Window || window == 0:
	case written:
		e.Note("interval", "says %s, but Sentinel uses intervalSec, and so does the import", window)
	case e.Meant("interval", l.Window, window, "is how a dashboard stores it; Sentinel reads only intervalSec"):
		l.Window = window
	}
}

func (e *entry) paramItem(l *rules.Limit) {
	e.get("paramItem.index") // Sentinel's own, in rules read back from an app
	strategy := e.enum("paramItem.parseStrategy", parseStrategies)
	if strategy >= len(keySources) {
		e.LeaveOut("paramItem.parseStrategy", "is %d, which means nothing to Sentinel, so the rule never applies", strategy)
		return
	}
	key := string(keySources[strategy])
	if key != string(rules.FromIP) && key != string(rules.FromHost) {
		name := e.text("paramItem.fieldName")
		if name == "" {
			e.LeaveOut("paramItem.fieldName", "is missing, so Sentinel drops the rule")
		}
		key += ":" + name
	}
	l.Key = []rules.Key{rules.Key(key)}

	pattern := e.text("paramItem.pattern")
	if pattern == "" {
		return
	}
	switch match := e.enum("paramItem.matchStrategy", valueMatches); match {
	case matchExact:
		l.KeyFilter.Exact = pattern
	case matchRegex:
		l.KeyFilter.Regex = pattern
	case matchContains:
		l.KeyFilter.Contains = pattern
	case matchPrefix:
		if e.Meant("paramItem.matchStrategy", "keyFilter null", "keyFilter prefix", "is 1 (prefix), which Sentinel lacks, so it limits every value") {
			l.KeyFilter.Prefix = pattern
		}
	default:
		e.Note("paramItem.matchStrategy", "is %d, so the pattern is ignored and every value is limited, as in Sentinel", match)
	}
}

func (e *entry) apiGroup() {
	g := &rules.Group{Meta: rules.Meta{Name: e.text("apiName")}}
	if g.Name == "" {
		e.LeaveOut("apiName", "is missing, so Sentinel drops the rule")
	}
	items := e.get("predicateItems")
	if items.Blank() {
		e.LeaveOut("predicateItems", "is missing, so Sentinel drops the rule")
	}
	e.predicates(&g.Match, items.Each())
	if len(g.Match.Paths)+len(g.Match.Regex) == 0 {
		e.Note("predicateItems", "matches no path, so the group is empty")
		g.Match.Regex = []string{noPath}
	}
	e.finish(g, &g.Meta)
}

func (e *entry) predicates(m *rules.Match, items []tree.Node) {
	for i := range items {
		item := &items[i]
		for _, member := range item.Items {
			if !slices.Contains([]string{"pattern", "matchstrategy", "items"}, tree.Fold(member.Key)) {
				e.Note("predicateItems", "%s is no field of this rule type; it has no effect and is not kept", tree.Quote(member.Key))
			}
		}
		pattern, nested := item.Get("pattern"), item.Get("items")
		switch {
		case !nested.Blank():
			if e.Meant("predicateItems", "items null", "items [...]", "has nested items, which Sentinel's gateway ignores") {
				e.predicates(m, nested.Each())
			}
		case pattern.Blank() || pattern.Kind != tree.Scalar:
			e.Fail("predicateItems", tree.Errorf(`each item needs a pattern, as in {"pattern": "/order/**", "matchStrategy": 1}`))
		default:
			strategy := matchExact
			if n := item.Get("matchStrategy"); !n.Blank() {
				strategy = e.enumValue("predicateItems.matchStrategy", n, pathMatches)
			}
			e.predicate(m, strings.TrimSpace(pattern.Text), strategy)
		}
	}
}

func (e *entry) predicate(m *rules.Match, pattern string, strategy int) {
	if strategy == matchRegex {
		m.Regex = append(m.Regex, pattern)
		return
	}
	const field = "predicateItems"
	quoted := tree.Quote(pattern)
	if pattern[0] != '/' {
		if !e.Meant(field, "paths null", "paths "+tree.Quote("/"+pattern), "%s does not start with /, so it never matches", quoted) {
			return
		}
		pattern = "/" + pattern
	}
	wild := strings.ContainsAny(pattern, "*?{}")
	// Sentinel compares the path as it was sent; Sluice decodes it first.
	if decoded, err := url.PathUnescape(pattern); err == nil && strings.ContainsAny(decoded, "*?{}") == wild {
		pattern = decoded
	}
	switch {
	case strategy != matchPrefix && wild &&
		!e.Meant(field, "exact "+quoted, "paths "+quoted, "%s has a wildcard, but matchStrategy 0 compares it letter for letter, so it never matches", quoted):
		m.Regex = append(m.Regex, regexp.QuoteMeta(pattern))
	case strategy == matchPrefix && !wild &&
		!e.Meant(field, "paths null", "paths "+quoted, "%s has no wildcard, so with matchStrategy 1 it never matches; add /** to take what is below it too", quoted):
	default:
		m.Paths = append(m.Paths, pattern)
	}
}
