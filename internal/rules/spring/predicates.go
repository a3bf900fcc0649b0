package spring

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

func (r *route) predicates(predicates []*setting) {
	for _, s := range predicates {
		c := r.im.call(s)
		if !r.predicate(c) {
			r.LeaveOut("predicates", "Sluice cannot express %s here, and without it the route would take more requests; its own now go to later routes",
				tree.Quote(c.name))
		}
	}
	if len(predicates) == 0 {
		r.LeaveOut("predicates", "is missing")
	}
}

// predicate reports whether the route's match now says all that c does. Two
// predicates of one kind must both hold, which a match cannot say.
func (r *route) predicate(c call) bool {
	m := &r.rule.Match
	if c.has(unfilled) {
		return false
	}
	switch tree.Fold(c.name) {
	case "path":
		return setOnce(&m.Paths, r.paths(c))
	case "method":
		return setOnce(&m.Methods, splitCommas(strings.ToUpper(strings.Join(c.gathered(), ","))))
	case "host":
		return r.hosts(c)
	case "header":
		return r.header(c)
	case "query":
		return addFilter(&m.Query, c, "param")
	case "weight":
		if r.weightGroup != "" {
			return false
		}
		r.weightGroup, r.weight = c.arg(0, "weight.group", "group"), r.integer("predicates", c.arg(1, "weight.weight", "weight"))
		return r.weightGroup != ""
	}
	return false
}

var (
	hostVariable = regexp.MustCompile(`\{\w+\}`)
	hostPort     = regexp.MustCompile(`:[\d*]+$`)
)

// hosts keeps a port as a condition on the Host header, since match.hosts ignores ports.
func (r *route) hosts(c call) bool {
	var hosts, headers []string
	hasPort := false
	for _, pattern := range splitCommas(strings.ToLower(strings.Join(c.gathered(), ","))) {
		pattern = hostVariable.ReplaceAllString(pattern, "*")
		host, header := hostPort.ReplaceAllString(pattern, ""), rules.HostRegex(pattern)
		if host == pattern {
			header += `(?::\d+)?`
		} else {
			hasPort = true
		}
		headers = append(headers, header)
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	if !setOnce(&r.rule.Match.Hosts, hosts) {
		return false
	}
	if !hasPort {
		return true
	}
	r.Note("predicates", "Host names a port, which match.headers keeps; change that if callers will reach Sluice on another port")
	header := call{args: []argument{{value: "Host"}, {value: "(?i)" + strings.Join(headers, "|")}}}
	return addFilter(&r.rule.Match.Headers, header, "header")
}

// mayHeedCommas finds what can match a comma, and the anchors, which hold only at the ends of a line.
var mayHeedCommas = regexp.MustCompile(`(^|[^\\])[.,^$]|\\[SDWPpAz]`)

// header matches a line or any of its parts between commas. Spring tries the parts since late 2024, and tried the line before.
func (r *route) header(c call) bool {
	if !addFilter(&r.rule.Match.Headers, c, "header") {
		return false
	}
	name, pattern := c.arg(0, "header"), c.arg(1, "regexp")
	if pattern == "" {
		return true
	}
	pattern = strings.TrimPrefix(pattern, "^")
	if !strings.HasSuffix(pattern, `\$`) {
		pattern = strings.TrimSuffix(pattern, "$")
	}
	if mayHeedCommas.MatchString(pattern) {
		r.Note("predicates", "where a line of %s has commas, Spring tries its pattern on each part alone; check it against such lines", tree.Quote(name))
	}
	r.rule.Match.Headers[name] = rules.Filter{Regex: `(?:.*,\s*)?(?:` + pattern + `)(?:\s*,.*)?`}
	return true
}

func (r *route) paths(c call) []string {
	patterns := c.gathered()
	// Among the patterns may be the flag matchTrailingSlash.
	if slices.ContainsFunc(patterns, func(value string) bool { return strings.EqualFold(value, "false") }) {
		return nil // Sluice always matches a trailing slash
	}
	patterns = slices.DeleteFunc(patterns, func(value string) bool { return value == "" || strings.EqualFold(value, "true") })
	for i, pattern := range patterns {
		if patterns[i] = "/" + strings.TrimPrefix(pattern, "/"); len(patterns[i]) > 1 && strings.HasSuffix(pattern, "/") {
			r.Note("predicates", "Sluice ignores a trailing slash, so %s also matches without it", tree.Quote(pattern))
		}
	}
	return patterns
}

func setOnce(list *[]string, values []string) bool {
	if *list != nil || len(values) == 0 {
		return false
	}
	*list = values
	return true
}

func addFilter(filters *map[string]rules.Filter, c call, nameArg string) bool {
	name, pattern := c.arg(0, nameArg), c.arg(1, "regexp")
	if _, repeated := (*filters)[name]; repeated || len(c.args) > 2 || len(c.args) > 1 && c.args[1].value != "" && pattern == "" {
		return false
	}
	if *filters == nil {
		*filters = map[string]rules.Filter{}
	}
	if pattern == regexp.QuoteMeta(pattern) {
		(*filters)[name] = rules.Filter{Exact: pattern}
	} else {
		(*filters)[name] = rules.Filter{Regex: pattern}
	}
	return true
}
