package spring

import (
	"cmp"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// The steps in which the gateway edits a path.
const (
	stepStrip = iota
	stepRewrite
	stepPrefix
)

func (r *route) filter(c call) {
	switch name := tree.Fold(c.name); name {
	case "stripprefix":
		r.step(c, stepStrip)
		r.rule.StripPrefix += r.integer("filters", cmp.Or(c.arg(0, "parts"), "1"))
	case "rewritepath":
		r.rewrite(c, c.arg(0, "regexp"), goReplacement(c.arg(1, "replacement")))
	case "setpath":
		r.setPath(c)
	case "prefixpath":
		r.prefixPath(c)
	case "preservehostheader":
		r.rule.PreserveHost = true
	case "addrequestheader", "setrequestheader", "removerequestheader":
		r.editHeader(&r.rule.RequestHeaders, strings.TrimSuffix(name, "requestheader"), c)
	case "addresponseheader", "setresponseheader", "removeresponseheader":
		r.editHeader(&r.rule.ResponseHeaders, strings.TrimSuffix(name, "responseheader"), c)
	case "requestratelimiter":
		r.limiters = append(r.limiters, c)
	case "redirectto", "setstatus":
		if r.im.refuses(c) {
			r.unknown = append(r.unknown, c)
			return
		}
		r.LeaveOut("filters", "%s changes what the route answers, which Sluice cannot; its requests now go to later routes", tree.Quote(c.name))
	case "circuitbreaker", "hystrix":
		r.note(c, "%s is not carried over, as its settings are elsewhere; add a breaker on this route", tree.Quote(c.name))
	case "retry":
		r.note(c, "Retry is not carried over; Sluice retries once, and only what is safe to send again")
	default:
		r.drop(c)
	}
}

func (r *route) note(c call, format string, args ...any) {
	r.im.noteFilter(r.Draft, c, "filters", format, args...)
}

func (r *route) step(c call, step int) {
	if step < r.pathStep {
		r.LeaveOut("filters", "Sluice strips, rewrites once, then prefixes, so it cannot apply %s at this point", tree.Quote(c.name))
	}
	if c.has(computed) {
		r.LeaveOut("filters", "%s has a placeholder with no value in this file", tree.Quote(c.name))
	}
	r.pathStep = step
}

func (r *route) rewrite(c call, regex, to string) {
	r.step(c, stepRewrite)
	r.rule.Rewrite, r.pathStep = rules.Rewrite{Regex: regex, To: to}, stepPrefix
	if strings.Contains(regex+groupUse.ReplaceAllString(to, ""), "${") {
		r.LeaveOut("filters", "%s has a placeholder with no value in this file", tree.Quote(c.name))
	}
	if len(c.args) > 2 {
		r.LeaveOut("filters", "the short form of %s is split at each comma; use its name and args", tree.Quote(c.name))
	}
}

var (
	numberedGroup = regexp.MustCompile(`\$(\d)`)
	groupUse      = regexp.MustCompile(`\$\{\w+\}`)
)

// goReplacement undoes the escape that YAML files need, and ends a group's number where Java does.
func goReplacement(java string) string {
	return numberedGroup.ReplaceAllString(strings.ReplaceAll(java, `$\`, "$"), "$${$1}")
}

var variable = regexp.MustCompile(`\{\*?(\w+)\}`)

func (r *route) setPath(c call) {
	template := c.arg(0, "template")
	if strings.Contains(template, "{") {
		r.rewriteByTemplate(c, template, "")
	} else {
		r.rewrite(c, "^.*$", strings.ReplaceAll(template, "$", "$$"))
	}
}

func (r *route) prefixPath(c call) {
	prefix := c.arg(0, "prefix")
	switch {
	case r.prefixed:
		r.note(c, "Spring applies only the first PrefixPath, and so does the import")
	case strings.Contains(prefix, "{"):
		r.rewriteByTemplate(c, prefix, "${0}")
	default:
		r.step(c, stepPrefix)
		r.rule.PrefixPath = prefix
	}
	r.prefixed = true
}

// rewriteByTemplate rewrites by the route's own pattern, whose variables the template may use.
// The new path ends in tail.
func (r *route) rewriteByTemplate(c call, template, tail string) {
	paths := r.rule.Match.Paths
	plain := len(paths) == 1 && r.rule.StripPrefix == 0 && !strings.Contains(variable.ReplaceAllString(paths[0], ""), "{") &&
		!strings.Contains(paths[0], "/**/")
	notInPath := func(use []string) bool {
		return !strings.Contains(paths[0], "{"+use[1]+"}") && !strings.Contains(paths[0], "{*"+use[1]+"}")
	}
	if !plain || unfilled(template) || slices.ContainsFunc(variable.FindAllStringSubmatch(template, -1), notInPath) {
		r.LeaveOut("filters", "%s with variables is carried over only for a route with one plain Path pattern that has them all", tree.Quote(c.name))
		return
	}
	r.rewrite(c, variablesRegex(paths[0]), variable.ReplaceAllString(template, "$${$1}")+tail)
}

// separator is a slash, with the empty segments that matching passes over.
const separator = `(?:/;[^/]*|/)+`

var segmentPart = regexp.MustCompile(`\{\w+\}|.`)

// variablesRegex finds a pattern's variables by their position. It must fit every path that the route takes, however
// that is spelled: a rewrite sees /%61 and /a;b as they were sent, and if it missed they would go upstream unchanged.
func variablesRegex(pattern string) string {
	segments := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' })
	for len(segments) > 0 && !variable.MatchString(segments[len(segments)-1]) {
		segments = segments[:len(segments)-1]
	}
	regex := "^"
	for _, segment := range segments {
		switch {
		case strings.HasPrefix(segment, "{*"):
			return regex + variable.ReplaceAllString(segment, "(?<$1>.*)") + "$"
		case !variable.MatchString(segment):
			regex += separator + "[^/]+"
		case variable.FindString(segment) == segment:
			regex += separator + partRegex(segment) + "[^/]*"
		default:
			regex += separator + "(?:" + segmentPart.ReplaceAllStringFunc(segment, partRegex) + "[^/]*|[^/]+)"
		}
	}
	return regex + ".*$"
}

func partRegex(part string) string {
	switch {
	case part == "*":
		return "[^/]*"
	case part == "?":
		return "[^/]"
	case strings.HasPrefix(part, "{"):
		return variable.ReplaceAllString(part, "(?<$1>[^/;]+)")
	}
	return regexp.QuoteMeta(part)
}

// editHeader keeps the outcome of Spring's order, although Sluice always removes, sets, then adds.
func (r *route) editHeader(edits *rules.HeaderEdits, verb string, c call) {
	name, value := c.arg(0, "name"), c.arg(1, "value")
	if len(c.args) > 2 || variable.MatchString(value) || unfilled(value) {
		r.note(c, "%s for %s is not carried over: its value has a variable or a comma", c.name, tree.Quote(name))
		if tree.Fold(c.name) != "setrequestheader" || strings.EqualFold(name, "Host") {
			return
		}
		// The upstream trusts that header, as no caller's value got past Spring.
		r.note(c, "the header %s is removed instead, so that no caller can set it", tree.Quote(name))
		verb = "remove"
	}
	same := func(other, _ string) bool {
		return textproto.CanonicalMIMEHeaderKey(other) == textproto.CanonicalMIMEHeaderKey(name)
	}
	if verb != "add" {
		maps.DeleteFunc(edits.Add, same)
		maps.DeleteFunc(edits.Set, same)
	}
	switch verb {
	case "remove":
		edits.Remove = append(edits.Remove, name)
	case "set":
		edits.Set = with(edits.Set, name, value)
	default:
		if earlier, ok := edits.Add[name]; ok {
			value = earlier + ", " + value
		}
		edits.Add = with(edits.Add, name, value)
	}
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}
