package spring

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

const userKey rules.Key = "header:X-User-Id"

// beanKeys guess a KeyResolver's key from its name.
var beanKeys = []struct {
	name *regexp.Regexp
	key  rules.Key
}{
	{regexp.MustCompile(`@ip|Ip|IP|(?i:addr|remote)`), rules.Key(rules.FromIP)},
	{regexp.MustCompile(`(?i)user|principal`), userKey},
	{regexp.MustCompile(`(?i)path|uri|url|@api(Key)?Resolver`), rules.Key(rules.FromPath)},
}

// requestRateLimiter converts Spring's token bucket, which lives in Redis and so is a cluster limit.
func (im *importer) requestRateLimiter(route string, c call) {
	d := im.Draft(c.line)
	l := &rules.Limit{Meta: rules.Meta{Name: route + limiterSuffix}, Resource: route, Algorithm: rules.TokenBucket, Scope: rules.Cluster}
	arg := func(name, fallback string) float64 {
		return number(d, name, cmp.Or(c.named("redisratelimiter."+tree.Fold(name)), fallback))
	}
	if c.named("redisratelimiter.replenishrate") == "" {
		d.LeaveOut("filters", "RequestRateLimiter has no redis-rate-limiter.replenishRate, so its numbers are in Java code; add a limit on this route")
		d.Finish(l, &l.Meta)
		return
	}
	l.Threshold, l.Burst = arg("replenishRate", ""), arg("burstCapacity", "1")
	if l.Burst == 0 { // Spring's way to refuse everything
		l.Threshold = 0
	}
	if cost := arg("requestedTokens", "1"); cost != 1 {
		l.Cost = int(cost)
	}
	bean, key := c.named("keyresolver"), rules.Key(rules.FromIP)
	for _, guess := range slices.Backward(beanKeys) {
		if guess.name.MatchString(bean) {
			key = guess.key
		}
	}
	if l.Key = []rules.Key{cmp.Or(im.Key, key)}; im.Key == "" {
		im.noteFilter(d, c, "key", "is %s, a guess from the key-resolver %s, which is Java code; check it, or set it with --key", key, tree.Quote(bean))
	}
	im.missing(d, l, c)
	im.noteFilter(d, c, "scope", "is cluster, as Spring counts in Redis; start the gateways with --redis")
	for _, name := range []string{"status-code", "empty-key-status", "rate-limiter"} {
		if c.named(tree.Fold(name)) != "" {
			im.noteFilter(d, c, name, "is not carried over")
		}
	}
	d.Finish(l, &l.Meta)
}

// missing keeps what Spring does with a request for which its KeyResolver finds nothing.
func (im *importer) missing(d *convert.Draft, l *rules.Limit, c call) {
	denyEmptyKey := cmp.Or(c.named("denyemptykey"), im.text(im.gateway("filter.request-rate-limiter.deny-empty-key")))
	switch source, _ := l.Key[0].Split(); {
	case says(denyEmptyKey, false):
		l.Missing = rules.MissingSkip
	case source != rules.FromIP && source != rules.FromPath: // every request has those
		l.Missing = rules.MissingReject
		im.noteFilter(d, c, "missing", "is reject, as Spring refuses a request with no key unless deny-empty-key is false; so a wrong key refuses everyone")
	}
}

func number(d *convert.Draft, field, text string) float64 {
	f, err := scalar(text).Float()
	if err != nil {
		d.Fail(field, err)
	}
	return f
}

// rateLimitSections finds each rate-limit section, wherever the file nests it.
func rateLimitSections(s *setting) (sections []*setting) {
	for _, field := range s.fields() {
		if tree.Fold(field.key) == "ratelimit" {
			sections = append(sections, field)
		} else {
			sections = append(sections, rateLimitSections(field)...)
		}
	}
	return sections
}

// A scope is what an entry of a rate-limit section inherits from those around it.
type scope struct {
	section string // ip, user or api
	path    string
	window  string
	header  string
	off     bool
}

// rateLimits makes a limit of each object that has a threshold. The format is
// each team's own, so sections and paths may nest in any order.
func (im *importer) rateLimits(n *setting, s scope) {
	if key := tree.Fold(n.key); key == "ip" || key == "user" || key == "api" {
		s.section = key
	} else if path := strings.Trim(n.key, "[]"); strings.HasPrefix(path, "/") {
		s.path = path
	}
	s.path = cmp.Or(im.text(n.get("path")), s.path)
	s.window = cmp.Or(im.text(n.get("window-size")), s.window)
	s.header = cmp.Or(im.text(n.get("header")), s.header)
	s.off = s.off || im.isOff(n)
	if n.get("threshold") != nil {
		im.rateLimit(n, s)
	} else if n.get("path") != nil && !slices.ContainsFunc(n.members, func(member *setting) bool { return len(member.members) > 0 }) {
		im.Fail(rules.Problem{Line: n.line, Field: "threshold"}.Saying("is required"))
	}
	for _, member := range n.members {
		if len(member.members) > 0 || member.blank() {
			im.rateLimits(member, s)
		} else if !slices.Contains([]string{"path", "threshold", "windowsize", "header", "enabled", "desc", "description"}, tree.Fold(member.key)) {
			im.Note(member.line, "rate-limit", "%s is not carried over", tree.Quote(member.name))
		}
	}
}

func (im *importer) rateLimit(n *setting, s scope) {
	d := im.Draft(n.line)
	l := &rules.Limit{Resource: rules.AllTraffic, Threshold: number(d, "threshold", im.text(n.get("threshold")))}
	l.Name = "rate-limit-" + cmp.Or(s.section, "all")
	l.Desc = cmp.Or(im.text(n.get("desc")), im.text(n.get("description")))
	if s.path != "" {
		l.Resource = im.group(n.line, s.path, l.Desc)
		l.Name = l.Resource + "-" + cmp.Or(s.section, "api")
	}
	switch {
	case s.section == "ip":
		l.Key = []rules.Key{rules.Key(rules.FromIP)}
	case s.section == "user" && s.header != "":
		l.Key = []rules.Key{rules.Key("header:" + s.header)}
	case s.section == "user":
		if l.Key = []rules.Key{cmp.Or(im.Key, userKey)}; im.Key == "" {
			d.Note("key", "is %s, a guess, as Java code says who the user is; check it, or set it with --key", userKey)
		}
	case s.section == "api" && s.path == "":
		l.Key = []rules.Key{rules.Key(rules.FromPath)}
		d.Note("key", "is path: an api entry with no path is read as a limit on each path")
	}
	if s.off {
		l.Mode = rules.Off
	}
	l.Window = rules.Window(window(d, s.window))
	d.Finish(l, &l.Meta)
}

// window reads window-size, which has no unit: it is seconds unless it is whole thousands.
func window(d *convert.Draft, text string) rules.Duration {
	if text == "" {
		return 0
	}
	unit := time.Second
	if n, err := scalar(text).Int(); err == nil && n >= 1000 && n%1000 == 0 {
		unit = time.Millisecond
		d.Note("window-size", "is %d, which is read as milliseconds; write %ds if it is seconds", n, n)
	}
	w, err := duration(text, unit)
	if err == nil && w == 0 {
		err = tree.Errorf("must be above 0; leave it out for the default")
	}
	if err != nil {
		d.Fail("window-size", err)
	}
	return w
}

// group returns the name of the group for a path, which is the path itself.
func (im *importer) group(line int, path, desc string) string {
	if _, ok := im.groups[path]; !ok {
		g := &rules.Group{Meta: rules.Meta{Name: path, Desc: desc}, Match: rules.Match{Paths: []string{path}}}
		im.Draft(line).Finish(g, &g.Meta)
		im.groups[path] = g.Name
	}
	return im.groups[path]
}
