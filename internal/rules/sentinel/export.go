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

// ExportType writes the rules of a valid set that belong to one type. A plain
// limit belongs to both Flow and GatewayFlow. The error is rules.Problems, for
// rules that Sentinel cannot enforce at all; the rest is returned with it.
func (t Target) ExportType(typ Type, set *rules.Set) (Exported, error) {
	if !slices.Contains(Types, typ) {
		return Exported{}, rules.Problems{rules.Problem{}.Saying("the rule type must be one of %v, not %s", Types, tree.Quote(string(typ)))}
	}
	t.Gateway = typ == GatewayFlow || typ == GatewayGroup
	return export([]Type{typ}, set, t)
}

// ExportAll is ExportType for every type, with each rule in one list. gateway says
// whether the app is a Spring Cloud Gateway: no other reads the gateway types.
func ExportAll(set *rules.Set, gateway bool) (Exported, error) {
	return Target{Gateway: gateway}.Export(set)
}

// Target is the Java app that rules are written for.
type Target struct {
	Gateway bool
	// Instances share each cluster limit; 0 if their number is not known.
	Instances int
	// TokenServer means that they ask Sluice's, which has the limits themselves and reads no count.
	TokenServer bool
}

// Export is ExportAll, with each cluster limit's count cut to one instance's share.
func (t Target) Export(set *rules.Set) (Exported, error) { return export(Types, set, t) }

// ListOf returns the list that r is written to, or "" if it is left out.
func (t Target) ListOf(r rules.Rule) Type {
	if !enforces(r) {
		return ""
	}
	typ, _ := (&exporter{Target: t}).place(r)
	return typ
}

func enforces(r rules.Rule) bool {
	mode := rules.ModeOf(r)
	return mode != rules.Shadow && mode != rules.Off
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
	x.rule = string(rules.KindSettings)
	x.actOn(rules.KindSettings.Spec().Uses(set.Settings))
	for _, r := range set.All() {
		x.add(r, types)
	}
	return x
}

// add writes a rule to its list, or says why not.
func (x *exporter) add(r rules.Rule, types []Type) {
	x.rule, x.refused = r.Head().Name, false
	spec := r.Kind().Spec()
	typ, write := x.place(r)
	switch {
	case !enforces(r):
		x.leaveOut("has mode %s, and Sentinel can only enforce", rules.ModeOf(r))
	case spec.Export.Way == rules.ExportRefuses:
		x.problems.Add(rules.Problem{Rule: x.rule}.Stating(spec.Export.Why))
	case spec.Export.Way == rules.ExportNotes:
		x.LeftOut = append(x.LeftOut, rules.Problem{Rule: x.rule}.Stating(spec.Export.Why))
	case !slices.Contains(types, typ):
		x.leaveOut("is a %s rule", typ)
	case slices.ContainsFunc(rules.KeyOf(r), rules.FromJWT.Reads) || slices.ContainsFunc(rules.KeyOf(r), rules.FromBody.Reads):
		x.refuse("key", "Sentinel can neither verify a token nor read a body")
	case !x.Gateway && (typ == GatewayFlow || typ == GatewayGroup):
		x.refuse("", "needs Sentinel's %s rules, which only a gateway reads", typ)
	default:
		o := write()
		x.actOn(spec.Uses(r))
		if !x.refused {
			o["name"], o["desc"] = r.Head().Name, r.Head().Desc
			x.lists[typ] = append(x.lists[typ], o)
		}
	}
}

// actOn gives the errors that the table states for the fields in use or, if the rule stands, the notes.
func (x *exporter) actOn(uses []rules.Use) {
	for _, p := range x.stated(uses, rules.ExportRefuses) {
		x.refused = true
		x.problems.Add(p)
	}
	if !x.refused {
		x.Notes = append(x.Notes, x.stated(uses, rules.ExportNotes)...)
	}
}

// stated lists the reasons that are given for one way. The parts of one field often share theirs.
func (x *exporter) stated(uses []rules.Use, way rules.ExportWay) (reasons []rules.Problem) {
	for _, use := range uses {
		isSame := func(p rules.Problem) bool { return p.Field == use.Field && p.Message == use.Export.Why }
		if use.Export.Way == way && !slices.ContainsFunc(reasons, isSame) {
			reasons = append(reasons, rules.Problem{Rule: x.rule, Field: use.Field}.Stating(use.Export.Why))
		}
	}
	return reasons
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

// place returns the list that a rule belongs to, and what writes it.
func (x *exporter) place(r rules.Rule) (Type, func() object) {
	switch r := r.(type) {
	case *rules.Group:
		return GatewayGroup, func() object { return x.group(r) }
	case *rules.Limit:
		typ := x.placeLimit(r)
		return typ, func() object { return x.limit(typ, r.WithDefaults()) }
	case *rules.Breaker:
		return Degrade, func() object { return x.breaker(r.WithDefaults()) }
	case *rules.Access:
		return Authority, func() object { return x.access(r) }
	case *rules.System:
		return System, func() object { return x.system(r) }
	default: // the kind's spec says why Sentinel has no such rule
		return "", nil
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
	if len(g.Match.Paths)+len(g.Match.Regex) == 0 {
		x.refuse("match", "Sentinel's groups match only on the path, and this one names none")
	}
	return object{"apiName": g.Name, "predicateItems": items}
}

func (x *exporter) breaker(b rules.Breaker) object {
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
	o["strategy"] = 1
	if len(a.Allow) > 0 {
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
