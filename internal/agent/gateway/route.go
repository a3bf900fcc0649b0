package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// route is what the gateway does with the requests that the engine matches to a rules.Route.
type route struct {
	rules.Route
	upstreams               balancer
	lastHeard               atomic.Int64 // for scarcity
	services                []*service
	rewrite                 *regexp.Regexp
	host, proto, publicHost string // Host, X-Forwarded-Proto and X-Forwarded-Host, if set by requestHeaders
	request, response       edits
	cors                    *cors // nil if that is left to the upstream

	connectTimeout, timeout, idleTimeout time.Duration
}

func compileRoutes(list []*rules.Route, find func(address string) (upstream, error)) ([]*route, error) {
	table := make([]*route, len(list))
	for i, rule := range list {
		compiled, err := compileRoute(rule.WithDefaults(), find)
		if err != nil {
			return nil, fmt.Errorf("route %q: %w", rule.Name, err)
		}
		table[i] = compiled
	}
	return table, nil
}

func compileRoute(rule rules.Route, find func(address string) (upstream, error)) (*route, error) {
	if len(rule.Upstreams) == 0 {
		return nil, errors.New("has no upstreams, which a gateway needs; only sluice decide can do without")
	}
	r := &route{
		Route:          rule,
		request:        compileEdits(rule.RequestHeaders),
		response:       compileEdits(rule.ResponseHeaders),
		cors:           compileCORS(rule.CORS),
		connectTimeout: time.Duration(rule.ConnectTimeout),
		timeout:        time.Duration(rule.Timeout),
		idleTimeout:    time.Duration(rule.IdleTimeout),
	}
	r.PrefixPath = strings.TrimSuffix(r.PrefixPath, "/")
	r.host = r.request.add.get("Host")
	r.request.add = r.request.add.without("Host")
	r.proto = r.request.add.get("X-Forwarded-Proto")
	r.publicHost = r.request.add.get("X-Forwarded-Host")
	for _, name := range []string{"X-Forwarded-Port", "X-Forwarded-Prefix"} { // an upstream would join the route's to the gateway's
		if r.request.add.get(name) != "" {
			r.request.remove = append(r.request.remove, name)
		}
	}
	for _, address := range rule.Upstreams {
		u, err := find(address)
		if err != nil {
			return nil, err
		}
		weight, given := rule.Weights[address]
		if !given {
			weight = 1
		}
		r.upstreams.add(u, float64(weight))
		if s, ok := u.(*service); ok {
			r.services = append(r.services, s)
		}
	}
	var err error
	if rule.Rewrite.Regex != "" {
		r.rewrite, err = regexp.Compile(rule.Rewrite.Regex)
	}
	return r, err
}

// awaitServices gives the registry a moment for its first word on a route just released.
func (r *route) awaitServices() {
	deadline := clock() + r.connectTimeout
	for _, s := range r.services {
		sleep(s.known, deadline-clock())
	}
}

// upstreamPath strips, rewrites and prefixes a path, and gives the prefix that was cut
// from it. The rules were matched to the whole path, so it fails if the result could be
// read as leading elsewhere: by climbing, as /files../x would once /files is gone, or
// because only some of its hidden slashes are left for the upstream to see.
func (r *route) upstreamPath(whole string) (path, prefix string, ok bool) {
	if r.StripPrefix == 0 && r.rewrite == nil && r.PrefixPath == "" {
		return whole, "", true
	}
	path = whole
	for left := r.StripPrefix; left > 0 && path != ""; {
		segment, _, _ := strings.Cut(path[1:], "/")
		path = path[1+len(segment):]
		if segment != "" && segment[0] != ';' { // as matching counts them
			left--
		}
	}
	prefix = whole[:len(whole)-len(path)]
	path = rooted(path)
	if r.rewrite != nil {
		path = rooted(r.rewrite.ReplaceAllString(path, r.Rewrite.To))
		if cut, onlyCuts := strings.CutSuffix(whole, path); onlyCuts {
			prefix = cut
		}
	}
	hidden := request.HiddenSlashes(path)
	ok = !climbs(path) && (hidden == 0 || hidden >= request.HiddenSlashes(whole))
	return r.PrefixPath + path, safePrefix(prefix), ok
}

// safePrefix leaves a redirect that starts with the prefix no way to another host, as //host or /\host would be.
func safePrefix(prefix string) string {
	if !strings.ContainsAny(prefix, `\,;`) && !strings.Contains(prefix, "//") {
		return strings.TrimSuffix(prefix, "/")
	}
	var safe strings.Builder
	for segment := range strings.SplitSeq(prefix, "/") {
		if name, _, _ := strings.Cut(segment, ";"); name != "" {
			safe.WriteString("/" + prefixEscapes.Replace(name))
		}
	}
	return safe.String()
}

// To Spring, a comma starts another proxy's prefix.
var prefixEscapes = strings.NewReplacer(`\`, "%5C", ",", "%2C")

func rooted(path string) string {
	switch {
	case path == "":
		return "/"
	case path[0] != '/':
		return "/" + path
	}
	return path
}

func climbs(path string) bool {
	decoded, err := url.PathUnescape(path)
	if !strings.Contains(decoded, "..") {
		return err != nil
	}
	for segment := range strings.SplitSeq(strings.ReplaceAll(decoded, `\`, "/"), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}

// edits change a header. To set a field is to remove and then add it.
type edits struct {
	remove []string
	add    fields
}

func compileEdits(rule rules.HeaderEdits) edits {
	e := edits{remove: slices.AppendSeq(slices.Clone(rule.Remove), maps.Keys(rule.Set))}
	for _, values := range []map[string]string{rule.Set, rule.Add} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			e.add = append(e.add, field{name, values[name]})
		}
	}
	return e
}

func (e *edits) apply(fs fields) fields {
	for _, name := range e.remove {
		fs = fs.without(name)
	}
	return append(fs, e.add...)
}
