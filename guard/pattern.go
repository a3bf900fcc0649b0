package guard

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/request"
)

// Unrouted is the resource of the requests that match no pattern. Naming them by
// path would let any caller make up resources.
const Unrouted = "(unrouted)"

// routedRequest has a request's path variables before its router has run.
type routedRequest struct {
	request.Std
	params map[string]string
}

func (q *routedRequest) Param(name string) (string, bool) {
	value := cmp.Or(q.params[name], q.R.PathValue(name))
	return value, value != ""
}

// route returns the pattern that the request will match in next or, if next is
// no router, in the router around it.
func (q *routedRequest) route(next http.Handler) string {
	r := q.R
	path := cmp.Or(r.URL.RawPath, r.URL.Path) // as chi reads it
	switch router := next.(type) {
	case *http.ServeMux:
		return q.routeMux(router)
	case chi.Routes:
		if chi.RouteContext(r.Context()) == nil {
			return q.routeChi(router, r.Method, path)
		}
	}
	around := chi.RouteContext(r.Context())
	if around == nil || around.Routes == nil {
		return r.Pattern
	}
	if len(around.RoutePatterns) == 0 {
		path = cmp.Or(around.RoutePath, path) // middleware such as StripSlashes sets it
	}
	return cmp.Or(q.routeChi(around.Routes, cmp.Or(around.RouteMethod, r.Method), path), r.Pattern)
}

func (q *routedRequest) routeChi(router chi.Routes, method, path string) string {
	found := chi.NewRouteContext()
	pattern := router.Find(found, method, path)
	if pattern == "" && method == http.MethodHead { // chi's GetHead, further in, would run GET's handler
		return q.routeChi(router, http.MethodGet, path)
	}
	for i, name := range found.URLParams.Keys {
		q.setParam(name, found.URLParams.Values[i], q.R.URL.RawPath != "")
	}
	if pattern == "/" {
		return pattern
	}
	return strings.TrimSuffix(pattern, "/") // a mounted "/" serves both spellings
}

func (q *routedRequest) routeMux(mux *http.ServeMux) string {
	if q.R.Method == http.MethodConnect { // for which Handler may return the caller's own path
		return ""
	}
	_, pattern := mux.Handler(q.R)
	if !strings.Contains(pattern, "{") {
		return pattern
	}
	_, parts, _ := strings.Cut(pattern, "/") // after any method and host
	rest := strings.TrimPrefix(q.R.URL.EscapedPath(), "/")
	for part := range strings.SplitSeq(parts, "/") {
		value, after, _ := strings.Cut(rest, "/")
		if name, variable := strings.CutPrefix(part, "{"); variable {
			if strings.HasSuffix(name, "...}") {
				value = rest
			}
			q.setParam(strings.TrimRight(name, ".}"), value, true)
		}
		rest = after
	}
	return pattern
}

// setParam decodes, so that 7 and %37 are one key.
func (q *routedRequest) setParam(name, value string, escaped bool) {
	if decoded, err := url.PathUnescape(value); escaped && err == nil {
		value = decoded
	}
	if q.params == nil {
		q.params = map[string]string{}
	}
	q.params[name] = value
}
