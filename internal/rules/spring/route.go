package spring

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A route is one definition on its way to a rules.Route.
type route struct {
	*convert.Draft
	rule        rules.Route
	im          *importer
	line        int
	order       int64
	weightGroup string
	weight      int
	pathStep    int // how far through strip, rewrite and prefix the filters are
	limiters    []call
	off         bool
	prefixed    bool   // it has had a PrefixPath
	ownScheme   string // of its uri, if only the gateway's Java code knows it
	unknown     []call // filters, any of which may check who calls
}

func (im *importer) routes(definitions []*setting) {
	var defaults []call
	for _, s := range im.gateway("default-filters").each() {
		c := im.call(s)
		c.isDefault = true
		defaults = append(defaults, c)
	}
	cors := im.globalCORS()
	if len(definitions)*(1+len(defaults)+len(cors)) > 10*rules.MaxRules {
		im.Fail(rules.Problem{}.Saying("there are more than the limit of %d rules", rules.MaxRules))
		return
	}
	var routes []*route
	uses := map[string]int{}
	for _, definition := range definitions {
		r := im.route(definition, defaults, cors)
		uses[r.rule.Name]++
		if uses[r.rule.Name] > 1 {
			r.Note("id", "is used twice, so this route gets a number")
			r.rule.Name += fmt.Sprint("-", uses[r.rule.Name])
		}
		routes = append(routes, r)
	}
	slices.SortStableFunc(routes, func(a, b *route) int { return cmp.Compare(a.order, b.order) })
	im.finish(joinWeighted(routes))
}

func (im *importer) finish(routes []*route) {
	var kept, ofOwnSchemes []*route
	for _, r := range routes {
		r.explainUnknown()
		r.noteSurvivor()
		if r.ownScheme != "" && !r.off && !r.Failed() {
			ofOwnSchemes = append(ofOwnSchemes, r)
			continue
		}
		if !r.Finish(&r.rule, &r.rule.Meta) {
			continue
		}
		kept = append(kept, r)
		r.shut()
		for _, limiter := range r.limiters {
			im.requestRateLimiter(r.rule.Name, limiter)
		}
	}
	im.noteSchemes(ofOwnSchemes)
	im.noteDifferences(kept)
}

var routeFields = []string{"id", "uri", "order", "predicates", "filters", "metadata", "enabled", "desc"}

func (im *importer) route(s *setting, defaults []call, cors []corsPolicy) *route {
	r := &route{Draft: im.Draft(s.line), im: im, line: s.line, off: im.isOff(s)}
	if r.off {
		r.LeaveOut("enabled", "is false")
	}
	for _, member := range s.members {
		if !slices.Contains(routeFields, tree.Fold(member.key)) {
			r.Note("", "%s is no field of a route; it has no effect and is not kept", tree.Quote(member.key))
		}
	}
	filters := im.filters(s, defaults)
	uri := im.text(s.get("uri"))
	if isGatewaysOwn(uri) && slices.ContainsFunc(filters, im.refuses) {
		uri = nowhere
	}
	host := r.upstream(uri)
	r.rule.Name, r.rule.Desc = cmp.Or(im.text(s.get("id")), host), im.text(s.get("desc"))
	if order := im.text(s.get("order")); order != "" {
		r.order = int64(r.integer("order", order))
	}
	r.predicates(s.get("predicates").each())
	for _, c := range filters {
		r.filter(c)
	}
	r.forwardedPrefix()
	r.metadata(s.get("metadata"), cors)
	if faults := r.Faults(&r.rule); len(faults) > 0 && !r.Failed() {
		r.LeaveOut(faults[0].Field, faults[0].Format, faults[0].Args...)
	}
	return r
}

// filters returns a route's in the order in which they run. Spring numbers default filters and a route's own alike from 1.
func (im *importer) filters(route *setting, defaults []call) (filters []call) {
	own := route.get("filters").each()
	for i := range max(len(defaults), len(own)) {
		if i < len(defaults) {
			filters = append(filters, defaults[i])
		}
		if i < len(own) {
			filters = append(filters, im.call(own[i]))
		}
	}
	return filters
}

func (r *route) integer(field, text string) int {
	i, err := scalar(text).Int()
	if err != nil {
		r.Fail(field, err)
	}
	return int(i)
}

var schemes = map[string]string{"http": "http", "https": "https", "ws": "http", "wss": "https", "lb": "lb"}

// isGatewaysOwn reports whether Spring answers for that uri itself, by a filter or by a controller.
func isGatewaysOwn(uri string) bool {
	return strings.HasPrefix(uri, "no:") || strings.HasPrefix(uri, "forward:")
}

// upstream sets the route's upstream, and returns its host.
func (r *route) upstream(uri string) string {
	if unfilled(uri) {
		r.Fail("uri", tree.Errorf("%s has a placeholder with no value in this file; write the value or a default", tree.Quote(uri)))
		return ""
	}
	written, rest, _ := strings.Cut(uri, "://")
	outer, inner, _ := strings.Cut(written, ":") // as in lb:ws://
	scheme := schemes[strings.ToLower(outer)]
	if slices.ContainsFunc(r.im.LBSchemes, func(own string) bool { return strings.EqualFold(strings.Trim(own, " :/"), outer) }) {
		scheme = "lb"
	}
	u, err := url.Parse("//" + rest)
	hasHost := err == nil && u.Host != ""
	if hasHost && scheme == "" && !isGatewaysOwn(uri) {
		r.ownScheme = outer
	}
	if !hasHost || scheme == "" || inner != "" && schemes[inner] != "http" {
		r.LeaveOut("uri", "is not an http, https, ws, wss or lb address with a host; the route's requests now go to later routes")
		return ""
	}
	if u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.User != nil {
		r.Note("uri", "has more than a host and port; Spring ignores the rest, and so does the import")
	}
	if scheme == "lb" { // the registry says the port
		u.Host = u.Hostname()
	}
	r.rule.Upstreams = []string{scheme + "://" + u.Host}
	return u.Hostname()
}

// forwardedPrefix keeps X-Forwarded-Prefix from upstreams that Spring keeps it from, as it changes the URLs that they make.
func (r *route) forwardedPrefix() {
	cuts := r.rule.StripPrefix > 0 || r.rule.Rewrite.Regex != ""
	if says(r.im.text(r.im.gateway("x-forwarded.prefix-enabled")), false) && cuts {
		r.rule.RequestHeaders.Remove = append(r.rule.RequestHeaders.Remove, "X-Forwarded-Prefix")
	}
}

func (r *route) metadata(metadata *setting, cors []corsPolicy) {
	timeout := func(name string) rules.Duration {
		text := cmp.Or(r.im.text(metadata.get(name)), r.im.text(r.im.gateway("httpclient."+name)))
		if text == "" {
			return 0
		}
		d, err := duration(text, time.Millisecond)
		if err != nil {
			r.Fail(name, err)
		}
		if d <= 0 { // no timeout
			return rules.MaxDuration
		}
		return min(d, rules.MaxDuration)
	}
	r.rule.ConnectTimeout, r.rule.Timeout = timeout("connect-timeout"), timeout("response-timeout")
	r.applyCORS(metadata.get("cors"), cors)
	for _, field := range metadata.fields() {
		if !slices.Contains([]string{"connecttimeout", "responsetimeout", "cors"}, tree.Fold(field.key)) {
			r.Note("metadata", "%s is not carried over", tree.Quote(field.key))
		}
	}
}

// duration reads Spring's forms: a bare number of units, 5s, or PT5S.
func duration(text string, unit time.Duration) (rules.Duration, error) {
	if n, err := scalar(text).Float(); err == nil {
		return rules.Duration(max(-1, min(n*float64(unit), 1<<62))), nil
	}
	var d rules.Duration
	err := d.UnmarshalText([]byte(strings.TrimPrefix(strings.ToLower(text), "pt")))
	return d, err
}

// joinWeighted turns the routes of a Weight group into one with weighted
// upstreams, which is the same only if they differ in nothing else.
func joinWeighted(routes []*route) []*route {
	groups := map[string][]*route{}
	for _, r := range routes {
		groups[r.weightGroup] = append(groups[r.weightGroup], r)
	}
	delete(groups, "")
	for name, members := range groups {
		if !join(members) {
			delete(groups, name)
		}
	}
	var kept []*route
	for _, r := range routes {
		if members := groups[r.weightGroup]; members == nil || r == members[0] {
			kept = append(kept, r)
		} else {
			r.Note("predicates", "the route %s shares a Weight group with this one, and has become one of its upstreams", tree.Quote(r.rule.Name))
			members[0].unknown = append(members[0].unknown, r.unknown...)
			r.Into(members[0].rule.Name)
		}
	}
	return kept
}

func join(members []*route) bool {
	first := members[0]
	differs := func(r *route) bool {
		twin := r.rule
		twin.Meta, twin.Upstreams = first.rule.Meta, first.rule.Upstreams
		return r.LeftOut() || len(r.rule.Upstreams) == 0 || !rules.Equal(&twin, &first.rule) ||
			!slices.EqualFunc(r.limiters, first.limiters, call.sameArguments)
	}
	if slices.ContainsFunc(members, differs) {
		for _, r := range members {
			r.LeaveOut("predicates", "the routes of the Weight group %s differ in more than their uri, which Sluice cannot express", tree.Quote(r.weightGroup))
		}
		return false
	}
	var upstreams []string
	weights := map[string]int{}
	for _, r := range members {
		upstream := r.rule.Upstreams[0]
		if _, listed := weights[upstream]; !listed {
			upstreams = append(upstreams, upstream)
		}
		weights[upstream] += r.weight
	}
	first.rule.Upstreams, first.rule.Weights = upstreams, weights
	return true
}
