package engine

import (
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
)

// Rails, Laravel, Symfony and WordPress let a request name another method than its own, with no setting to turn that on.
const (
	overrideHeader = "X-Http-Method-Override"
	// unnamedMethod stands for any that no route or group lists. It has a space, so none can.
	unnamedMethod = "any other"
)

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
	for _, by := range [...]selector{{overrideHeader, fromHeader}, {request.MethodField, fromQuery}} {
		v := c.valuesOf(by.from, by.name)
		methods = c.release.index.appendNamed(methods, v.Exact)
		methods = c.release.index.appendNamed(methods, v.Alike)
	}
	for _, method := range methods {
		c.findUnder(method, withRoutes)
	}
	if strings.EqualFold(sent, http.MethodPost) { // as routes match it
		c.findInBody(own, withRoutes)
	}
}

// findUnder enters the call into what it matches under a method that is not its own.
func (c *Call) findUnder(method string, withRoutes bool) {
	c.findInEachPath(search{method: method, withheld: asSent}, withRoutes)
	if isHead(method) {
		c.findInEachPath(search{method: http.MethodGet, withheld: asSent}, withRoutes)
	}
}

// afterBodyWait adds any wait for a body to now, unless checkKeys will.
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
