package rules

import (
	"cmp"
	"time"
)

// Route sends the requests that it matches to its upstreams. The first route
// that matches wins. The path is stripped, then rewritten, then prefixed.
type Route struct {
	Meta
	Match           Match          `json:"match"`
	Upstreams       []string       `json:"upstreams,omitempty"` // http://, https://, h2c:// or lb://service
	Weights         map[string]int `json:"weights,omitempty"`   // by upstream; 1 if absent
	StripPrefix     int            `json:"stripPrefix,omitempty"`
	Rewrite         Rewrite        `json:"rewrite,omitzero"`
	PrefixPath      string         `json:"prefixPath,omitempty"`
	PreserveHost    bool           `json:"preserveHost,omitempty"`
	RequestHeaders  HeaderEdits    `json:"requestHeaders,omitzero"`
	ResponseHeaders HeaderEdits    `json:"responseHeaders,omitzero"`
	CORS            CORS           `json:"cors,omitzero"`
	ConnectTimeout  Duration       `json:"connectTimeout,omitempty"`
	Timeout         Duration       `json:"timeout,omitempty"`     // until the answer's header
	IdleTimeout     Duration       `json:"idleTimeout,omitempty"` // longest silence within a body or tunnel
	// CancelOnHangUp says that the upstreams stop work on a cancelled call, so none need run on for a caller who has left.
	CancelOnHangUp bool `json:"cancelOnHangUp,omitempty"`
}

// Rewrite replaces each match of Regex in the path with To, where $1 or
// ${name} is a group.
type Rewrite struct {
	Regex string `json:"regex"`
	To    string `json:"to"`
}

// HeaderEdits are applied in the order remove, set, add.
type HeaderEdits struct {
	Remove []string          `json:"remove,omitempty"`
	Set    map[string]string `json:"set,omitempty"`
	Add    map[string]string `json:"add,omitempty"`
}

// Kind implements Rule.
func (*Route) Kind() Kind { return KindRoute }

// WithDefaults returns the route with the values in force filled in.
func (r Route) WithDefaults() Route {
	r.ConnectTimeout = cmp.Or(r.ConnectTimeout, Duration(3*time.Second))
	r.Timeout = cmp.Or(r.Timeout, Duration(30*time.Second))
	r.IdleTimeout = cmp.Or(r.IdleTimeout, Duration(5*time.Minute))
	if !r.CORS.IsZero() {
		r.CORS.MaxAge = cmp.Or(r.CORS.MaxAge, DefaultCORSMaxAge)
	}
	return r
}

func (r *Route) inForce(other Rule) any {
	filled := r.WithDefaults()
	filled.Weights = map[string]int{}
	for _, upstream := range r.Upstreams {
		if weight, ok := r.Weights[upstream]; ok {
			filled.Weights[upstream] = weight
		} else if _, ok := other.(*Route).Weights[upstream]; ok {
			filled.Weights[upstream] = 1
		}
	}
	return filled
}

// No route is exported, so its own fields state no Export.
var routeSpec = KindSpec{
	Noun: "route", Heading: "Routes", About: "Where a gateway sends a request. The first match wins.",
	Export: Noted("is a route, and Sentinel has none"), Preview: otherRequests,
	Form: []FormSection{
		{Fields: []Field{
			nameField,
			descField,
			pathsField,
			methodsField,
			{
				Path: "upstreams", Preview: Inert, Control: Lines, Label: "Upstreams", Example: "http://127.0.0.1:9001",
				Help: "One to a line: http://, https://, h2c://, or lb://service to find it through Nacos. Only sluice decide needs none.",
			},
		}},
		moreToMatch,
		{Title: "Change the path", Fields: []Field{
			{Path: "stripPrefix", Preview: Inert, Label: "Segments to strip", Example: "1"},
			{Path: "prefixPath", Preview: Inert, Label: "Prefix to add", Example: "/v2"},
			{Path: "rewrite.regex", Preview: Inert, Label: "Rewrite what matches", Example: "^/old/(.*)"},
			{Path: "rewrite.to", Preview: Inert, Label: "Rewrite to", Example: "/new/$1"},
		}},
		{Title: "Request headers", Fields: append(headerFields("requestHeaders"),
			Field{Path: "preserveHost", Preview: Inert, Control: Checkbox, Label: "Keep the caller's Host header"},
		)},
		{Title: "Response headers", Fields: headerFields("responseHeaders")},
		{Title: "Browsers (CORS)", Fields: corsFields},
		{Title: "Timeouts and weights", Fields: []Field{
			{Path: "connectTimeout", Preview: Inert, NeverZero: true, Label: "Connect within", Example: "3s"},
			{
				Path: "timeout", Preview: Inert, NeverZero: true,
				Label: "Answer within", Example: "30s", Help: "Until the answer's header; a live stream is not cut.",
			},
			{Path: "idleTimeout", Preview: Inert, NeverZero: true, Label: "Longest silence in a stream", Example: "5m"},
			{
				Path: "cancelOnHangUp", Preview: Inert, Control: Checkbox, Label: "Cancel the call when its caller hangs up",
				Help: "Only for upstreams that then really stop. Otherwise the call keeps its place under the rules until it is answered.",
			},
			{Path: "weights", Preview: Inert, Control: Pairs, Label: "Weights", Example: "http://127.0.0.1:9001: 3"},
		}},
	},
}

// headerFields are those of the HeaderEdits at path.
func headerFields(path string) []Field {
	return []Field{
		{Path: path + ".set", Preview: Inert, Control: Pairs, Label: "Set", Example: "X-Env: prod"},
		{Path: path + ".add", Preview: Inert, Control: Pairs, Label: "Add"},
		{Path: path + ".remove", Preview: Inert, Control: Commas, Label: "Remove"},
	}
}
