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

// Exported is a rule set as Sentinel reads it.
type Exported struct {
	// JSON has a list for each type asked for, [] if it has no rules.
	JSON map[Type][]byte
	// Notes say where Sentinel is coarser than a rule that it does enforce.
	Notes []rules.Problem
	// LeftOut says which rules are in no list, and why.
	LeftOut []rules.Problem
}

// Export writes the rules of a valid set that belong to one type. A plain
// limit belongs to both Flow and GatewayFlow. The error is rules.Problems, for
// rules that Sentinel cannot enforce at all; the rest is returned with it.
func Export(typ Type, set *rules.Set) (Exported, error) {
	if !slices.Contains(Types, typ) {
		return Exported{}, rules.Problems{rules.Problem{}.Saying("the rule type must be one of %v, not %s", Types, tree.Quote(string(typ)))}
	}
	return export([]Type{typ}, set, Target{Gateway: typ == GatewayFlow || typ == GatewayGroup})
}

// ExportAll is Export for every type, with each rule in one list. gateway says
// whether the app is a Spring Cloud Gateway: no other reads the gateway types.
func ExportAll(set *rules.Set, gateway bool) (Exported, error) {
	return Target{Gateway: gateway}.Export(set)
}

// Target is the Java app that rules are written for.
type Target struct {
	Gateway bool
	// Instances share each cluster limit; 0 if their number is not known.
	Instances int
	// TokenServer means that they ask Sluice's, which applies a limit's own window.
	TokenServer bool
}

// Export is ExportAll, with each cluster limit's count cut to one instance's share.
func (t Target) Export(set *rules.Set) (Exported, error) { return export(Types, set, t) }

// ListOf returns the list that r is written to, or "" if it is left out.
func (t Target) ListOf(r rules.Rule) Type {
	if typ, mode := (&exporter{Target: t}).place(r); mode != rules.Shadow && mode != rules.Off {
		return typ
	}
	return ""
}

// Types lists the types that the app reads, in the order to publish them.
func (t Target) Types() []Type {
	return slices.DeleteFunc(slices.Clone(Types), func(typ Type) bool { return !t.Gateway && (typ == GatewayFlow || typ == GatewayGroup) })
}

// object is one rule's JSON. It has only fields with a value: Sentinel reads null as 0.
type object map[string]any

type exporter struct {
	Exported
	Target
	lists    map[Type][]object
	groups   map[string]bool
	guarded  map[string]string // a resource to its access rule
	rule     string
	problems rules.Problems
	refused  bool
}

func export(types []Type, set *rules.Set, target Target) (Exported, error) {
	x := newExporter(types, set, target)
	x.JSON = map[Type][]byte{}
	for _, typ := range types {
		x.JSON[typ] = encode(x.lists[typ])
	}
	return x.Exported, x.problems.Err()
}

// newExporter sorts a set's rules into lists.
func newExporter(types []Type, set *rules.Set, target Target) *exporter {
	x := &exporter{Target: target, lists: map[Type][]object{}, groups: map[string]bool{}, guarded: map[string]string{}}
	for _, g := range set.Groups {
		x.groups[g.Name] = true
	}
	for _, r := range set.All() {
		x.rule, x.refused = r.Head().Name, false
		typ, mode := x.place(r)
		switch {
		case typ == "":
			x.leaveOut("is a route, and Sentinel has none")
		case mode == rules.Shadow || mode == rules.Off:
			x.leaveOut("has mode %s, and Sentinel can only enforce", mode)
		case !slices.Contains(types, typ):
			x.leaveOut("is a %s rule", typ)
		case !x.Gateway && (typ == GatewayFlow || typ == GatewayGroup):
			x.refuse("", "needs Sentinel's %s rules, which only a gateway reads", typ)
		default:
			if o := x.object(typ, r); !x.refused {
				o["name"], o["desc"] = r.Head().Name, r.Head().Desc
				x.lists[typ] = append(x.lists[typ], o)
			}
		}
	}
	return x
}

// encode writes a rule to a line, which reads well in Nacos and wastes little of its size limit.
func encode(list []object) []byte {
	if len(list) == 0 {
		return []byte("[]\n")
	}
	lines := make([]string, len(list))
	for i, o := range list {
		lines[i] = o.text()
	}
	return []byte("[\n" + strings.Join(lines, ",\n") + "\n]\n")
}

func (x *exporter) note(field, format string, args ...any) {
	x.Notes = append(x.Notes, rules.Problem{Rule: x.rule, Field: field}.Saying(format, args...))
}

func (x *exporter) leaveOut(format string, args ...any) {
	x.LeftOut = append(x.LeftOut, rules.Problem{Rule: x.rule}.Saying(format, args...))
}

func (x *exporter) refuse(field, format string, args ...any) {
	x.refused = true
	x.problems.Add(rules.Problem{Rule: x.rule, Field: field}.Saying(format, args...))
}

func (x *exporter) place(r rules.Rule) (Type, rules.Mode) {
	switch r := r.(type) {
	case *rules.Group:
		return GatewayGroup, rules.Enforce
	case *rules.Limit:
		return x.placeLimit(r), r.Mode
	case *rules.Breaker:
		return Degrade, r.Mode
	case *rules.Access:
		return Authority, r.Mode
	case *rules.System:
		return System, r.Mode
	}
	return "", ""
}

func (x *exporter) object(typ Type, r rules.Rule) object {
	switch r := r.(type) {
	case *rules.Group:
		return x.group(r)
	case *rules.Limit:
		return x.limit(typ, r.WithDefaults())
	case *rules.Breaker:
		return x.breaker(r)
	case *rules.Access:
		return x.access(r)
	default:
		return x.system(r.(*rules.System))
	}
}

// about starts the object of a rule on a resource.
func (x *exporter) about(resource string, regex bool) object {
	if regex {
		x.note("regex", "needs Sentinel 1.8.7 or later; older clients take the pattern as a plain name")
		return object{"resource": x.javaRegex("resource", resource), "regex": true}
	}
	if resource == rules.AllTraffic {
		x.refuse("resource", `Sentinel has no such rule for "*"; name a resource`)
	}
	return object{"resource": resource}
}

func (x *exporter) javaRegex(field, pattern string) string {
	if strings.Contains(pattern, "[:") && strings.Contains(pattern, ":]") || strings.Contains(pattern, "(?U") {
		x.refuse(field, "%s means something else in Java; write it without [:class:] and (?U)", tree.Quote(pattern))
	}
	return namedGroup.ReplaceAllString(pattern, "${1}(")
}

func (x *exporter) group(g *rules.Group) object {
	items := []object{}
	for _, pattern := range g.Match.Paths {
		strategy := matchExact
		if strings.ContainsAny(pattern, "*?{") {
			strategy, pattern = matchPrefix, restVariable.ReplaceAllString(pattern, "**")
		}
		items = append(items, object{"pattern": escapePath(pattern), "matchStrategy": strategy})
	}
	for _, pattern := range g.Match.Regex {
		if pattern != noPath {
			items = append(items, object{"pattern": x.javaRegex("match.regex", pattern), "matchStrategy": matchRegex})
		}
	}
	if m := g.Match; len(m.Paths)+len(m.Regex) == 0 {
		x.refuse("match", "Sentinel's groups match only on the path, and this one names none")
	} else if len(m.Methods)+len(m.Hosts)+len(m.Headers)+len(m.Query) > 0 {
		x.note("match", "Sentinel's groups match only on the path, so there the group has every request to these paths")
	}
	if g.Priority == rules.Low || g.Priority == rules.High {
		x.note("priority", "Sentinel sheds all traffic alike")
	}
	return object{"apiName": g.Name, "predicateItems": items}
}

func (x *exporter) breaker(written *rules.Breaker) object {
	b := written.WithDefaults()
	o := x.about(b.Resource, b.Regex)
	o["grade"], o["count"] = slices.Index(breakerStrategies, b.Strategy), b.Threshold
	o["minRequestAmount"] = b.MinRequests
	o["statIntervalMs"] = x.whole("window", b.Window, time.Millisecond)
	o["timeWindow"] = x.whole("openFor", b.OpenFor, time.Second)
	switch {
	case b.Strategy == rules.SlowRatio:
		o["count"], o["slowRatioThreshold"] = x.whole("slowerThan", b.SlowerThan, time.Millisecond), b.Threshold
	case b.Strategy == rules.ErrorRatio && b.Threshold == 1:
		o["count"] = 0.999999 // Sentinel opens only above the ratio
	}
	if b.Strategy != rules.SlowRatio {
		x.note("strategy", "Sentinel counts exceptions in a fixed window; at a gateway, a 5xx answer is no error")
	}
	if written.ProbeTimeout != 0 {
		x.note("probeTimeout", "Sentinel's probes never time out")
	}
	if !b.Fallback.IsZero() {
		x.note("fallback", "Sentinel sends the app's own refusal")
	}
	return o
}

// whole rounds d up to a number of units.
func (x *exporter) whole(field string, d rules.Duration, unit time.Duration) int64 {
	n := int64((time.Duration(d) + unit - 1) / unit)
	if rounded := rules.Duration(n * int64(unit)); rounded != d {
		x.note(field, "is rounded up to %s for Sentinel", rounded)
	}
	return n
}

func (x *exporter) access(a *rules.Access) object {
	o := x.about(a.Resource, a.Regex)
	if !slices.Equal(a.Key, []rules.Key{rules.Key(rules.FromOrigin)}) {
		x.refuse("key", "Sentinel's lists hold only callers' names, which is the key origin")
	}
	if first, taken := x.guarded[a.Resource]; taken {
		x.refuse("resource", "Sentinel keeps one list for a resource, and %q is that list", first)
	}
	x.guarded[a.Resource] = a.Name
	field, origins := "deny", a.Deny
	if o["strategy"] = 1; len(a.Allow) > 0 {
		field, origins, o["strategy"] = "allow", a.Allow, 0
		x.note(field, "Sentinel also lets in a caller that gives no name")
	}
	if slices.ContainsFunc(origins, func(origin string) bool { return strings.Contains(origin, ",") }) {
		x.refuse(field, "Sentinel cannot list a name that holds a comma")
	}
	o["limitApp"] = strings.Join(origins, ",")
	return o
}

func (x *exporter) system(s *rules.System) object {
	o := object{}
	for name, bound := range map[string]*float64{"highestCpuUsage": s.MaxCPU, "highestSystemLoad": s.MaxLoad, "qps": s.MaxQPS} {
		if bound != nil {
			o[name] = *bound
		}
	}
	if s.MaxConcurrency != nil {
		o["maxThread"] = *s.MaxConcurrency
	}
	if s.MaxLatency != nil {
		o["avgRt"] = x.whole("maxLatency", *s.MaxLatency, time.Millisecond)
	}
	x.note("", "Sentinel refuses all inbound traffic past a bound and not a share of it; version 1.8.6 refuses none")
	return o
}

var (
	// Java's group names are stricter than Go's, and nothing reads them.
	namedGroup   = regexp.MustCompile(`((?:^|[^\\])(?:\\\\)*)\(\?P?<\w+>`)
	restVariable = regexp.MustCompile(`\{\*[^/]*\}$`)
	encodedInURL = regexp.MustCompile(`[^!-~]+`)
)

// escapePath writes a pattern as requests spell it, since Sentinel does not decode them.
func escapePath(pattern string) string {
	return encodedInURL.ReplaceAllStringFunc(pattern, url.PathEscape)
}
