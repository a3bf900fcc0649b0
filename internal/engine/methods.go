package engine

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
)

// Rails, Laravel, Symfony and WordPress let a request name another method than its own, with no setting to turn that on.
const (
	overrideHeader    = "X-Http-Method-Override"
	overrideParameter = "_method"
	// unnamedMethod stands for any that no route or group lists. It has a space, so none can.
	unnamedMethod = "any other"
)

var overrideField = keyPart{source: fromBody, name: overrideParameter, field: request.NewField(overrideParameter)}

// addMethods notes the methods that a route or a group lists.
func (x *index) addMethods(methods []string) {
	for _, method := range methods {
		if x.namedMethod(method) == unnamedMethod {
			x.methods = append(x.methods, method)
		}
	}
}

// namedMethod gives a method as the rules spell it, so a request has few readings however many methods it names.
func (x *index) namedMethod(method string) string {
	if isHead(method) {
		return http.MethodHead
	}
	for _, named := range x.methods {
		if strings.EqualFold(named, method) {
			return named
		}
	}
	return unnamedMethod
}

func isHead(method string) bool {
	return len(method) == len(http.MethodHead) && strings.EqualFold(method, http.MethodHead)
}

// findOverrides enters the call into what it matches under each method that it asks to be taken for.
// own is the route that it takes, if any.
func (c *Call) findOverrides(sent string, own match, withRoutes bool) {
	var room [4]string
	methods := room[:0]
	for _, by := range [...]selector{{overrideHeader, fromHeader}, {overrideParameter, fromQuery}} {
		v := c.valuesOf(by.from, by.name)
		methods = c.release.index.appendNamed(methods, v.Exact)
		methods = c.release.index.appendNamed(methods, v.Alike)
	}
	if sent == http.MethodPost && c.isForm() && c.otherMethodHasRules(own, withRoutes) {
		methods = c.release.index.appendNamed(methods, c.field(&overrideField).values.Exact)
	}
	for _, method := range methods {
		c.findInEachPath(search{method: method, withheld: asSent}, withRoutes)
		if isHead(method) {
			c.findInEachPath(search{method: http.MethodGet, withheld: asSent}, withRoutes)
		}
	}
}

func (c *Call) isForm() bool {
	return slices.ContainsFunc(c.valuesOf(fromHeader, "Content-Type").Exact, request.IsFormType)
}

// otherMethodHasRules reports whether some method would put the call under further rules. If not, its body is left to stream.
func (c *Call) otherMethodHasRules(own match, withRoutes bool) bool {
	members, rematches := len(c.members), len(c.rematches)
	c.findInEachPath(search{method: unnamedMethod}, withRoutes)
	for _, method := range c.release.index.methods {
		c.findInEachPath(search{method: method}, withRoutes)
	}
	hasRules := slices.ContainsFunc(c.members[members:], func(in member) bool {
		isOwn := own.matcher != nil && in.resource == own.resource
		return !isOwn && len(in.limits)+len(in.access)+len(in.breakers) > 0
	})
	c.members, c.rematches = c.members[:members], c.rematches[:rematches]
	return hasRules
}

// afterBodyWait adds any wait for a form to now, unless checkKeys will.
func (c *Call) afterBodyWait(now int64) int64 {
	if c.read&readIdentity == 0 || c.release.identity != nil {
		return now
	}
	return now + c.identityRead.waited
}

func (x *index) appendNamed(methods, values []string) []string {
	for _, value := range values {
		method := x.namedMethod(strings.TrimSpace(value))
		if value != "" && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	return methods
}
