package engine

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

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

// NoRequest has no parts. Embed it to implement only some of Request.
type NoRequest struct{}

// Method implements Request.
func (NoRequest) Method() string { return "" }

// Host implements Request.
func (NoRequest) Host() string { return "" }

// Path implements Request.
func (NoRequest) Path() string { return "" }

// HeaderValues implements Request.
func (NoRequest) HeaderValues(string, *Values) {}

// QueryValues implements Request.
func (NoRequest) QueryValues(string, *Values) {}

// Param implements Request.
func (NoRequest) Param(string) (string, bool) { return "", false }

// Arg implements Request.
func (NoRequest) Arg(int) (string, bool) { return "", false }

// Client implements Request.
func (NoRequest) Client() netip.Addr { return netip.Addr{} }

// StdRequest is a Request of net/http.
type StdRequest struct {
	NoRequest
	R       *http.Request
	Proxies Proxies
}

// Method implements Request.
func (r *StdRequest) Method() string { return r.R.Method }

// Host implements Request.
func (r *StdRequest) Host() string { return r.R.Host }

// Path implements Request.
func (r *StdRequest) Path() string { return r.R.URL.EscapedPath() }

// HeaderValues implements Request.
func (r *StdRequest) HeaderValues(name string, to *Values) {
	values := r.R.Header[name]
	if len(values) == 0 && name == "Host" {
		to.Add(r.R.Host)
	}
	for _, value := range values {
		to.Add(value)
	}
}

// QueryValues implements Request.
func (r *StdRequest) QueryValues(name string, to *Values) { to.AddQuery(r.R.URL.RawQuery, name) }

// Param implements Request.
func (r *StdRequest) Param(name string) (string, bool) {
	value := r.R.PathValue(name)
	return value, value != ""
}

// Client implements Request.
func (r *StdRequest) Client() netip.Addr {
	return r.Proxies.Client(parseHop(r.R.RemoteAddr), r.R.Header["X-Forwarded-For"]...)
}

// Proxies are the peers whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// ParseProxies reads addresses and ranges such as 10.0.0.0/8.
func ParseProxies(entries []string) (Proxies, error) {
	var proxies Proxies
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		prefix, ok := parseRange(entry)
		if !ok {
			return nil, fmt.Errorf("trusted proxy %q is neither an IP address nor a range such as 10.0.0.0/8", entry)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}

// Trusts reports whether addr is one of the proxies.
func (p Proxies) Trusts(addr netip.Addr) bool {
	addr = plainAddr(addr)
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// Client returns the socket's peer or, if that is trusted, the rightmost
// untrusted entry of the X-Forwarded-For lines. An entry that is no address ends
// the search at the proxy that wrote it. Limits count an IPv6 client by its /64.
func (p Proxies) Client(peer netip.Addr, forwardedFor ...string) netip.Addr {
	client := plainAddr(peer)
	for _, line := range slices.Backward(forwardedFor) {
		for line != "" {
			if !p.Trusts(client) {
				return client
			}
			comma := strings.LastIndexByte(line, ',')
			entry := strings.TrimSpace(line[comma+1:])
			if line = line[:max(comma, 0)]; entry == "" {
				continue
			}
			hop := parseHop(entry)
			if !hop.IsValid() {
				return client
			}
			client = hop
		}
	}
	return client
}

// parseHop reads an address, which some proxies write with its port.
func parseHop(text string) netip.Addr {
	addr, _ := netip.ParseAddr(strings.Trim(withoutPort(text), "[]"))
	return plainAddr(addr)
}

func withoutPort(host string) string {
	colon := strings.LastIndexByte(host, ':')
	if colon > 0 && (host[colon-1] == ']' || strings.IndexByte(host, ':') == colon) {
		return host[:colon]
	}
	return host
}

func plainAddr(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return addr
	}
	return addr.Unmap().WithZone("")
}

// parseRange reads an address or a range of them.
func parseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		addr, err := netip.ParseAddr(text)
		addr = plainAddr(addr)
		return netip.PrefixFrom(addr, addr.BitLen()), err == nil
	}
	if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), true
}
