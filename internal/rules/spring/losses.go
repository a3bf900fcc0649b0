package spring

import (
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// noteSettings names what the file sets that bears on traffic, and that no rule holds.
func (im *importer) noteSettings() {
	if locator := im.locator(); locator != nil {
		im.Note(locator.line, "", locatorLost, locator.name)
	}
	im.gateway("enabled")
	im.noteUncarried(im.root.get("spring.cloud.gateway"))
	for _, name := range []string{"spring.webflux.base-path", "server.servlet.context-path"} {
		if s := im.root.get(name); !s.blank() {
			im.Note(s.line, "", "%s is not carried over; if callers send it, put it before each route's paths", s.name)
		}
	}
	for _, name := range []string{"spring.config.import", "spring.cloud.nacos.config", "spring.cloud.config"} {
		if s := im.root.get(name); !s.blank() && !im.isOff(s) {
			im.Note(s.line, "", "%s brings in more configuration, which the import cannot see; check it for routes and security", s.name)
		}
	}
}

func (im *importer) noteUncarried(s *setting) {
	if s.blank() || im.carried[s] {
		return
	}
	if len(s.fields()) == 0 {
		im.Note(s.line, "", "the gateway's property %s is not carried over", s.name)
	}
	for _, field := range s.fields() {
		im.noteUncarried(field)
	}
}

const locatorLost = "%s makes a route for each registered service, and those routes are lost, as the file does not list them; " +
	"for each service that callers use, add a route with the path /SERVICE/**, the upstream lb://SERVICE and stripPrefix 1"

// locator returns the switch of the discovery locator, unless that is off.
func (im *importer) locator() *setting {
	on := im.gateway("discovery.locator").get("enabled")
	if on.blank() || says(im.text(on), false) {
		return nil
	}
	return on
}

func (im *importer) failEmpty() {
	switch locator := im.locator(); {
	case locator != nil:
		im.Fail(rules.Problem{Line: locator.line}.Saying(locatorLost, locator.name))
	case len(im.skipped) > 0:
		im.Fail(rules.Problem{}.Saying("the active profiles have no routes; choose another with --profile"))
	default:
		im.Fail(rules.Problem{}.Saying("the file has neither spring.cloud.gateway.routes, a list of routes nor a rate-limit section"))
	}
}

// noteDifferences says, once each, where Sluice's defaults treat the routes otherwise than Spring's.
func (im *importer) noteDifferences(routes []*route) {
	if slices.ContainsFunc(routes, func(r *route) bool { return r.rule.Timeout == 0 }) {
		im.Note(0, "timeout", "Spring waits for an answer for ever unless response-timeout is set; "+
			"Sluice answers 504 after %s, so raise the timeout of slower routes",
			rules.Route{}.WithDefaults().Timeout)
	}
	if slices.ContainsFunc(routes, func(r *route) bool { return !r.rule.CORS.IsZero() }) {
		im.Note(0, "cors", "Spring answers 403 to any request whose origin or method is not listed; "+
			"Sluice refuses its preflight, but forwards one that needs none, such as a form's POST; "+
			"to refuse those too, list the origins in an access rule, on a group of the requests that have Origin")
	}
	limited := 0
	for _, r := range routes {
		limited += min(len(r.limiters), 1)
	}
	// The prefix came with 4.3, so such a file's buckets are already each route's own.
	if limited > 1 && im.root.get(prefixes[0]) == nil {
		im.Note(0, "key", "each route has its own buckets, as in Spring Cloud Gateway from 4.2; "+
			"up to 4.1 a key's bucket was shared between routes, and for that, put one limit on a group of their paths")
	}
	if slices.ContainsFunc(routes, func(r *route) bool { return strings.HasPrefix(r.rule.Upstreams[0], "lb://") }) {
		im.noteDiscovery()
	}
}

// noteDiscovery says what lb:// needs in order to find the instances that it finds today.
func (im *importer) noteDiscovery() {
	for _, where := range []struct{ property, flag string }{
		{"spring.cloud.nacos.discovery.group", "--nacos-service-group"},
		{"spring.cloud.nacos.discovery.namespace", "--nacos-namespace"},
	} {
		if s := im.root.get(where.property); im.text(s) != "" {
			im.Note(s.line, "", "%s is no part of the rules; start the gateways with %s %s, or lb:// looks elsewhere", s.name, where.flag, tree.Quote(im.text(s)))
		}
	}
	for _, registry := range []string{
		"eureka", "spring.cloud.consul", "spring.cloud.zookeeper", "spring.cloud.kubernetes", "spring.cloud.discovery.client.simple",
	} {
		if s := im.root.get(registry); !s.blank() {
			im.Note(s.line, "", "%s is not carried over: lb:// finds instances in Nacos alone, so register them there or list their addresses", s.name)
		}
	}
}

// noteSchemes names each scheme of the gateway's own once, for all the routes that it costs.
func (im *importer) noteSchemes(routes []*route) {
	names := map[string][]string{}
	for _, r := range routes {
		names[r.ownScheme] = append(names[r.ownScheme], r.rule.Name)
	}
	for _, r := range routes {
		if lost := names[r.ownScheme]; lost != nil {
			d := im.Draft(r.line)
			d.LeaveOut("uri", "the scheme %s is Java code, so its routes are left out (%d: %s); "+
				"if it picks an instance of the named service, read it as lb with --lb-scheme",
				tree.Quote(r.ownScheme), len(lost), tree.Quote(strings.Join(lost, ", ")))
			d.Into("")
			delete(names, r.ownScheme)
		}
	}
}
