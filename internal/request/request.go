// Package request reads a request as its upstream may: the path in each of its
// readings, every value of a header, a parameter or a cookie, and the client's address.
// Servers disagree on all of these, and a rule that knew only one reading could be walked around.
package request

import "net/netip"

// Request is what rules can read of a request or a guarded call. The engine
// keeps none of its strings, so they may alias the caller's buffers.
type Request interface {
	Method() string
	Host() string
	// Path is as it was sent: still encoded, and without the query.
	Path() string
	// HeaderValues gives to all the values of a header. It is asked for canonical names.
	HeaderValues(name string, to *Values)
	// QueryValues gives to all the values of a parameter, decoded.
	QueryValues(name string, to *Values)
	// Param is a path variable that the caller's own router found.
	Param(name string) (string, bool)
	// Arg is an argument of a guarded call. A negative i counts from the end.
	Arg(i int) (string, bool)
	// Client is what Proxies.Client returns, or the zero Addr.
	Client() netip.Addr
}

// None has no parts. Embed it to implement only some of Request.
type None struct{}

// Method implements Request.
func (None) Method() string { return "" }

// Host implements Request.
func (None) Host() string { return "" }

// Path implements Request.
func (None) Path() string { return "" }

// HeaderValues implements Request.
func (None) HeaderValues(string, *Values) {}

// QueryValues implements Request.
func (None) QueryValues(string, *Values) {}

// Param implements Request.
func (None) Param(string) (string, bool) { return "", false }

// Arg implements Request.
func (None) Arg(int) (string, bool) { return "", false }

// Client implements Request.
func (None) Client() netip.Addr { return netip.Addr{} }
