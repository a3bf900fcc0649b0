package spring

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A corsPolicy is one entry of globalcors. Spring gives a request the first whose path fits.
type corsPolicy struct {
	path string
	cors rules.CORS
}

func (im *importer) globalCORS() (policies []corsPolicy) {
	im.gateway("globalcors.add-to-simple-url-handler-mapping") // Sluice always answers a route's preflights
	for _, s := range im.gateway("globalcors.cors-configurations").fields() {
		policies = append(policies, corsPolicy{strings.Trim(s.key, "[]"), im.cors(s)})
	}
	return policies
}

var corsFields = []string{
	"allowedorigins", "allowedoriginpatterns", "allowedmethods", "allowedheaders", "exposedheaders", "allowcredentials", "maxage",
}

// cors converts one of Spring's CorsConfigurations. It is empty if it would let no page in.
func (im *importer) cors(s *setting) rules.CORS {
	for _, field := range s.fields() {
		if !slices.Contains(corsFields, tree.Fold(field.key)) {
			im.Note(field.line, "cors", "%s is not carried over", tree.Quote(field.key))
		}
	}
	cors := rules.CORS{
		Origins:       im.origins(s),
		Methods:       splitCommas(strings.ToUpper(strings.Join(im.list(s.get("allowed-methods")), ","))),
		Headers:       im.list(s.get("allowed-headers")),
		ExposeHeaders: im.list(s.get("exposed-headers")),
		Credentials:   says(im.text(s.get("allow-credentials")), true),
	}
	if len(cors.Origins) == 0 {
		im.Note(s.line, "cors", "%s allows no origin that the file names, and is not carried over", s.name)
		return rules.CORS{}
	}
	// What Spring is not told, it does not allow; an empty list of Sluice's allows all.
	if len(cors.Methods) == 0 {
		cors.Methods = []string{"GET", "HEAD"}
	}
	if len(cors.Headers) == 0 {
		cors.Headers = []string{"Accept"} // which needs no leave
	}
	if slices.Contains(cors.Origins, "*") {
		cors.Origins = []string{"*"}
		if cors.Credentials {
			cors.Origins = []string{"*://*:*"}
			im.Note(s.line, "cors", "%s lets every site call with a user's cookies, and so does the import; list your own origins instead", s.name)
		}
	}
	if text := im.text(s.get("max-age")); text != "" {
		age, err := duration(text, time.Second)
		if err != nil {
			im.Fail(rules.Problem{Line: s.line, Field: "max-age"}.Because(err))
		}
		cors.MaxAge = max(rules.Duration(time.Second), min(age, rules.MaxDuration))
	}
	return cors
}

// originPattern splits a list at its commas, but for those between ports, as in http://a:[80,81].
var originPattern = regexp.MustCompile(`([^,\s]+?)(?::\[([\d,*\s]+)\])?/?(?:[,\s]|$)`)

// endsInAnything matches a pattern such as http://192.168.*, whose last * also takes a port in Spring.
var endsInAnything = regexp.MustCompile(`://[^:]*\*$`)

func (im *importer) origins(s *setting) (origins []string) {
	literals := s.get("allowed-origins").each()
	for i, item := range slices.Concat(literals, s.get("allowed-origin-patterns").each()) {
		text := im.text(item)
		if unfilled(text) {
			im.Note(item.line, "cors", "%s has a placeholder with no value in this file, and is not carried over", tree.Quote(text))
			continue
		}
		for _, parts := range originPattern.FindAllStringSubmatch(strings.ToLower(text), -1) {
			origin, ports := parts[1], splitCommas(parts[2])
			isPattern := origin != "*" && strings.Contains(origin, "*")
			if isPattern && i < len(literals) {
				im.Note(item.line, "cors", "%s is not carried over: Spring reads a * in an origin only under allowedOriginPatterns", tree.Quote(origin))
				continue
			}
			if endsInAnything.MatchString(origin) && len(ports) == 0 {
				ports = []string{"*"}
			}
			if isPattern && strings.HasPrefix(origin, "*") && !strings.Contains(origin, "://") {
				origin = "*://" + origin
			}
			if origin != "*" && origin != "null" && strings.Count(origin, "/") != len("//") {
				im.Note(item.line, "cors", "%s is not carried over: no browser sends an origin without a scheme, or with a path", tree.Quote(origin))
				continue
			}
			if len(ports) == 0 {
				origins = append(origins, origin)
			}
			for _, port := range ports {
				origins = append(origins, origin+":"+port)
			}
		}
	}
	return origins
}

// applyCORS gives the route its own policy, or else the first global one that holds for all its paths.
func (r *route) applyCORS(own *setting, global []corsPolicy) {
	if !own.blank() {
		r.rule.CORS = r.im.cors(own)
		r.noteOwnCORS(own)
		return
	}
	paths := r.rule.Match.Paths
	if len(paths) == 0 {
		paths = []string{"/**"}
	}
	for _, policy := range global {
		if !slices.ContainsFunc(paths, func(path string) bool { return !rules.Encloses(policy.path, path) }) {
			r.rule.CORS = policy.cors
			return
		}
		if slices.ContainsFunc(paths, func(path string) bool { return mayOverlap(policy.path, path) }) {
			r.Note("cors", "globalcors for %s holds for only a part of this route, and is not carried over; give that part a route of its own", tree.Quote(policy.path))
		}
	}
}

// noteOwnCORS names what the file means to allow, and the import allows, although Spring does not.
func (r *route) noteOwnCORS(own *setting) {
	if paths := r.rule.Match.Paths; len(paths) > 1 {
		r.Note("cors", "holds for all the route's paths; Spring applies it to %s alone", tree.Quote(paths[0]))
	}
	for _, field := range own.fields() {
		if strings.ContainsAny(field.key, "-_") {
			r.Note("cors", "%s is carried over, although in a route's metadata Spring reads only names in camel case", tree.Quote(field.key))
		}
	}
}

// mayOverlap compares two patterns up to their first wildcards.
func mayOverlap(a, b string) bool {
	fixed := func(pattern string) string { return pattern[:strings.IndexAny(pattern+"/*", "*?{")] }
	a, b = fixed(a), fixed(b)
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
