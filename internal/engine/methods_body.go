package engine

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/request"
)

// findInBody enters a POST into what it matches under each method that its body names. A body that cannot be
// read first is watched, as a method that it names later would escape its rules.
func (c *Call) findInBody(own match, withRoutes bool) {
	bodied, ok := c.request.(request.Bodied)
	if !ok || !request.MayNameMethod(bodied, c.valuesOf(fromHeader, "Content-Type")) {
		return
	}
	x := &c.release.index
	hasRules, enforcer := c.furtherRules(request.AnyMethod, own, withRoutes)
	if !hasRules {
		return
	}
	began := Now()
	body := request.ReadMethods(bodied, c.ownBodyWait(own), enforcer != "")
	c.identity().waited += Now() - began
	if slices.Contains(body.Named, request.AnyMethod) {
		c.findUnderAll(withRoutes)
		return
	}
	for _, method := range x.appendNamed(nil, body.Named) {
		c.findUnder(method, withRoutes)
	}
	if !body.IsUnfinished() {
		return
	}
	forbiddenBy := map[string]string{}
	for _, method := range append([]string{unnamedMethod, http.MethodHead}, x.methods...) {
		if _, rule := c.furtherRules(method, own, withRoutes); rule != "" {
			forbiddenBy[method], forbiddenBy[request.AnyMethod] = rule, rule
		}
	}
	if len(forbiddenBy) > 0 {
		body.Watch(func(method string) string {
			if method != request.AnyMethod {
				method = x.namedMethod(method)
			}
			return forbiddenBy[method]
		})
	}
}

// findUnderAll is findUnder for every method but POST.
func (c *Call) findUnderAll(withRoutes bool) {
	c.findUnder(unnamedMethod, withRoutes)
	for _, method := range c.release.index.methods {
		if method != http.MethodPost {
			c.findUnder(method, withRoutes)
		}
	}
}

// furtherRules reports whether a method would put the call under further rules, and names one of those that is enforced.
func (c *Call) furtherRules(method string, own match, withRoutes bool) (hasRules bool, enforcer string) {
	members, rematches := len(c.members), len(c.rematches)
	if method == request.AnyMethod {
		c.findUnderAll(withRoutes)
	} else {
		c.findUnder(method, withRoutes)
	}
	for _, in := range c.members[members:] {
		if own.matcher != nil && in.resource == own.resource {
			continue
		}
		hasRules = hasRules || len(in.limits)+len(in.access)+len(in.breakers) > 0
		enforcer = cmp.Or(enforcer, in.firstEnforced())
	}
	c.members, c.rematches = c.members[:members], c.rematches[:rematches]
	return hasRules, enforcer
}

// firstEnforced names a rule that is not in shadow, if there is one.
func (r *resource) firstEnforced() string {
	for _, a := range r.access {
		if !a.shadow {
			return a.name
		}
	}
	for _, u := range r.limits {
		if !u.shadow {
			return u.name
		}
	}
	for _, u := range r.breakers {
		if !u.shadow {
			return u.name
		}
	}
	return ""
}

// ownBodyWait is bodyWait with the call's own route, which it has yet to join.
func (c *Call) ownBodyWait(own match) request.Wait {
	members := len(c.members)
	if c.route != noRoute {
		appendMember(&c.members, own.resource)
	}
	wait := c.bodyWait()
	c.members = c.members[:members]
	return wait
}
