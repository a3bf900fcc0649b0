package spring

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// harmless are Spring's own filters that have no say in who may call, by folded name.
var harmless = []string{
	"addrequestheadersifnotpresent", "addrequestparameter", "cacherequestbody", "deduperesponseheader", "fallbackheaders",
	"localresponsecache", "maprequestheader", "removerequestparameter", "requestheadersize", "requestsize",
	"rewritelocationresponseheader", "rewriterequestparameter", "rewriteresponseheader", "savesession", "secureheaders",
	"setrequesthostheader",
}

// drop takes a filter that Sluice has nothing like.
func (r *route) drop(c call) {
	name := tree.Fold(c.name)
	switch {
	case slices.Contains(harmless, name):
		r.note(c, "%s is not carried over", tree.Quote(c.name))
	case r.im.mayDrop(name):
		r.note(c, "%s is not carried over; if it checks who may call, the route is open without it", tree.Quote(c.name))
	default:
		r.unknown = append(r.unknown, c)
	}
}

// nowhere is the upstream of a closed route that has none in Spring: the port that discards.
const nowhere = "http://127.0.0.1:9"

// refuses reports whether c answers with an error, which is how Spring's users wall off a part of a later route.
func (im *importer) refuses(c call) bool {
	if tree.Fold(c.name) != "setstatus" || im.mayDrop(c.name) {
		return false
	}
	status := tree.Fold(c.arg(0, "status"))
	for code := http.StatusOK; code < http.StatusBadRequest; code++ {
		if status == strconv.Itoa(code) || status == tree.Fold(strings.ReplaceAll(http.StatusText(code), " ", "")) {
			return false
		}
	}
	return true
}

// mayDrop reports whether the user accepts that routes are served without this filter or framework.
func (im *importer) mayDrop(name string) bool {
	return slices.ContainsFunc(im.DropFilters, func(accepted string) bool { return tree.Fold(accepted) == tree.Fold(name) })
}

// explainUnknown fails the import if the route's requests would go to later routes, which lack its filters.
func (r *route) explainUnknown() {
	slices.SortStableFunc(r.unknown, func(a, b call) int { return strings.Compare(a.name, b.name) })
	r.unknown = slices.CompactFunc(r.unknown, func(a, b call) bool { return a.name == b.name })
	for _, c := range r.unknown {
		switch name := c.name; {
		case r.off:
		case r.ownScheme != "":
			r.Fail("uri", tree.Errorf("the scheme %s is Java code, and %s may check who may call, "+
				"so later routes would serve its requests unchecked; read the scheme as lb with --lb-scheme, or take the route out of the file",
				tree.Quote(r.ownScheme), tree.Quote(name)))
		case r.LeftOut():
			r.Fail("filters", tree.Errorf("%s may check who may call, and the route cannot be carried over, "+
				"so later routes would serve its requests unchecked; take the route out of the file, or accept that with sluice import --drop-filter",
				tree.Quote(name)))
		case c.isDefault:
			r.note(c, "%s is not carried over and may check who may call, so an access rule closes each route; "+
				"to open them, delete those rules or use sluice import --drop-filter", tree.Quote(name))
		default:
			r.note(c, "%s is not carried over and may check who may call, so an access rule closes the route; "+
				"to open it, delete that rule or use sluice import --drop-filter", tree.Quote(name))
		}
	}
}

// shut refuses every request of a route that has lost an unknown filter or a security
// framework. The route stays in its place, so that no later one gets them.
func (r *route) shut() {
	lost := r.im.security
	if len(r.unknown) > 0 {
		lost = "the filter " + tree.Quote(r.unknown[0].name)
	}
	if lost == "" {
		if r.im.Settings.JWT != (rules.JWT{}) {
			r.requireToken()
		}
		return
	}
	closed := &rules.Access{
		Meta: rules.Meta{
			Name: r.rule.Name + closedSuffix,
			Desc: "In Spring this route had " + lost + ", which Sluice does not run. Delete this rule once the route is safe without it.",
		},
		Resource: r.rule.Name, Key: []rules.Key{rules.Key(rules.FromIP)}, Deny: []string{"0.0.0.0/0", "::/0"},
	}
	r.im.Draft(r.line).Finish(closed, &closed.Meta)
}
