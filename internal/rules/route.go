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
	Upstreams       []string       `json:"upstreams"`         // http://, https://, h2c:// or lb://service
	Weights         map[string]int `json:"weights,omitempty"` // by upstream; 1 if absent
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
