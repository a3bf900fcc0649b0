package rules

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

func (g *Group) check(c checker) { c.match(g.Match) }

func (r *Route) check(c checker) {
	c.match(r.Match)
	c.upstreams(r)
	c.between("stripPrefix", float64(r.StripPrefix), 0, 100)
	c.rewrite(r.Rewrite)
	if r.PrefixPath != "" && c.line("prefixPath", r.PrefixPath, MaxTextLength) {
		c.must(r.PrefixPath[0] == '/' && !strings.ContainsAny(r.PrefixPath, " ?#"), "prefixPath", "must start with / and hold no space, ? or #")
	}
	c.headerEdits("requestHeaders", r.RequestHeaders)
	c.headerEdits("responseHeaders", r.ResponseHeaders)
	c.cors(r.CORS)
	c.duration("connectTimeout", r.ConnectTimeout)
	c.duration("timeout", r.Timeout)
	c.duration("idleTimeout", r.IdleTimeout)
}

var hostPattern = regexp.MustCompile(`^[a-z0-9_*-]+(\.[a-z0-9_*-]+)*$|^\[[0-9a-f:.]+\]$`)

func (c checker) match(m Match) {
	c.must(len(m.Paths)+len(m.Regex)+len(m.Methods)+len(m.Hosts)+len(m.Headers)+len(m.Query) > 0,
		"match.paths", "is required unless something else is matched; write /** for every request")
	for _, pattern := range m.Paths {
		if !c.line("match.paths", pattern, MaxTextLength) {
			continue
		}
		if _, err := pathVariables(pattern, c.regexes); err != nil {
			c.report("match.paths", pattern, Problem{}.Because(err))
		}
	}
	for _, pattern := range m.Regex {
		c.regex("match.regex", pattern)
	}
	for _, method := range m.Methods {
		if !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method) || method == "*" {
			c.bad("match.methods", method, "%s is not an HTTP method such as GET; leave methods out to match all")
		}
	}
	for _, host := range m.Hosts {
		if !hostPattern.MatchString(host) || len(host) > 255 {
			c.bad("match.hosts", host, "%s is not a host such as shop.example.com or *.example.com, with no scheme or port")
		}
	}
	for _, name := range sortedKeys(m.Headers) {
		c.headerName("match.headers", name)
		c.filter("match.headers", m.Headers[name])
	}
	for _, name := range sortedKeys(m.Query) {
		c.must(name != "", "match.query", "has an entry with no name")
		c.line("match.query", name, MaxNameLength)
		c.filter("match.query", m.Query[name])
	}
}

func (c checker) upstreams(r *Route) {
	listed := make(map[string]bool, len(r.Upstreams))
	inUse := len(r.Upstreams) == 0
	for _, upstream := range r.Upstreams {
		if err := checkUpstream(upstream); err != nil {
			c.report("upstreams", upstream, Problem{}.Because(err))
		} else if listed[upstream] {
			c.bad("upstreams", upstream, "%s is given twice; use weights to send it more")
		}
		listed[upstream] = true
		weight, weighted := r.Weights[upstream]
		inUse = inUse || !weighted || weight != 0
	}
	c.must(inUse, "weights", "must be above 0 for at least one upstream")
	for _, upstream := range sortedKeys(r.Weights) {
		if !listed[upstream] {
			c.bad("weights", upstream, "%s is not one of the route's upstreams")
		}
		c.between("weights", float64(r.Weights[upstream]), 0, 1e6)
	}
}

func checkUpstream(upstream string) error {
	u, err := url.Parse(upstream)
	if err == nil && u.User != nil {
		return tree.Errorf("must not hold a user or password")
	}
	if err != nil || u.Hostname() == "" || strings.ContainsAny(u.Host, `"'`) || len(upstream) > MaxTextLength ||
		!slices.Contains([]string{"http", "https", "h2c", "lb"}, u.Scheme) {
		return tree.Errorf("%.80q is not a URL such as http://host:port, https://host, h2c://host:port or lb://service", upstream)
	}
	if u.Path != "" && u.Path != "/" || strings.ContainsAny(upstream, "?#") {
		return tree.Errorf("%.80q must end after the host and port; put a path in prefixPath", upstream)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0 || u.Scheme == "lb") {
		return tree.Errorf("%.80q needs a port from 1 to 65535, or none after lb://", upstream)
	}
	return nil
}

var groupReference = regexp.MustCompile(`\$(?:\$|\{(\w+)\}|(\w+))`)

func (c checker) rewrite(r Rewrite) {
	if r == (Rewrite{}) || !c.must(r.Regex != "", "rewrite.regex", "is required") {
		return
	}
	parsed := c.regex("rewrite.regex", r.Regex)
	if parsed == nil || !c.line("rewrite.to", r.To, MaxTextLength) {
		return
	}
	c.must(!strings.ContainsAny(r.To, " ?#"), "rewrite.to", "is part of a path and must hold no space, ? or #")
	for _, ref := range groupReference.FindAllStringSubmatch(r.To, -1) {
		name := ref[1] + ref[2]
		number, err := strconv.Atoi(name)
		if name != "" && !slices.Contains(parsed.CapNames(), name) && (err != nil || number > parsed.MaxCap()) {
			c.bad("rewrite.to", ref[0], "%s is not a group of rewrite.regex; before a letter, write ${1} for $1")
		}
	}
}

// framingHeaders belong to one connection; editing them would corrupt it.
var framingHeaders = []string{"connection", "content-length", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}

func (c checker) headerEdits(field string, edits HeaderEdits) {
	for _, name := range edits.Remove {
		c.editedHeader(field+".remove", name, "")
	}
	for _, name := range sortedKeys(edits.Set) {
		c.editedHeader(field+".set", name, edits.Set[name])
	}
	for _, name := range sortedKeys(edits.Add) {
		c.editedHeader(field+".add", name, edits.Add[name])
	}
}

func (c checker) editedHeader(field, name, value string) {
	c.headerName(field, name)
	c.line(field, value, MaxTextLength)
	if slices.Contains(framingHeaders, strings.ToLower(name)) {
		c.bad(field, name, "%s is managed by the gateway and cannot be edited")
	}
}
