package engine

import (
	"net/http"
	"slices"
	"strings"
)

// Rails, Laravel, Symfony and WordPress let a request name another method than its own, with no setting to turn that on.
const (
	overrideHeader    = "X-Http-Method-Override"
	overrideParameter = "_method"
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
func (c *Call) findOverrides(withRoutes bool) {
	var room [4]string
	methods := room[:0]
	for _, by := range [...]selector{{overrideHeader, fromHeader}, {overrideParameter, fromQuery}} {
		v := c.valuesOf(by.from, by.name)
		methods = c.release.index.appendNamed(methods, v.Exact)
		methods = c.release.index.appendNamed(methods, v.Alike)
	}
	for _, method := range methods {
		c.findInEachPath(search{method: method, withheld: asSent}, withRoutes)
		if isHead(method) {
			c.findInEachPath(search{method: http.MethodGet, withheld: asSent}, withRoutes)
		}
	}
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
