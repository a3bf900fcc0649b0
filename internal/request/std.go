package request

import (
	"net/http"
	"net/netip"
)

// Std is a Request of net/http.
type Std struct {
	None
	R       *http.Request
	Proxies Proxies
}

// Method implements Request.
func (r *Std) Method() string { return r.R.Method }

// Host implements Request.
func (r *Std) Host() string { return r.R.Host }

// Path implements Request.
func (r *Std) Path() string { return r.R.URL.EscapedPath() }

// HeaderValues implements Request.
func (r *Std) HeaderValues(name string, to *Values) {
	values := r.R.Header[name]
	if len(values) == 0 && name == "Host" {
		to.Add(r.R.Host)
	}
	for _, value := range values {
		to.Add(value)
	}
}

// QueryValues implements Request.
func (r *Std) QueryValues(name string, to *Values) { to.AddQuery(r.R.URL.RawQuery, name) }

// Param implements Request.
func (r *Std) Param(name string) (string, bool) {
	value := r.R.PathValue(name)
	return value, value != ""
}

// Client implements Request.
func (r *Std) Client() netip.Addr {
	return r.Proxies.Client(ParseAddr(r.R.RemoteAddr), r.R.Header["X-Forwarded-For"]...)
}
