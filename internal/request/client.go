package request

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the peers whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// ParseProxies reads addresses and ranges such as 10.0.0.0/8.
func ParseProxies(entries []string) (Proxies, error) {
	var proxies Proxies
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		prefix, ok := ParseRange(entry)
		if !ok {
			return nil, fmt.Errorf("trusted proxy %q is neither an IP address nor a range such as 10.0.0.0/8", entry)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}

// Trusts reports whether addr is one of the proxies.
func (p Proxies) Trusts(addr netip.Addr) bool {
	addr = PlainAddr(addr)
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// Client returns the socket's peer or, if that is trusted, the rightmost
// untrusted entry of the X-Forwarded-For lines. An entry that is no address ends
// the search at the proxy that wrote it. Limits count an IPv6 client by its /64.
func (p Proxies) Client(peer netip.Addr, forwardedFor ...string) netip.Addr {
	client := PlainAddr(peer)
	for _, line := range slices.Backward(forwardedFor) {
		for line != "" {
			if !p.Trusts(client) {
				return client
			}
			comma := strings.LastIndexByte(line, ',')
			entry := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if entry == "" {
				continue
			}
			hop := ParseAddr(entry)
			if !hop.IsValid() {
				return client
			}
			client = hop
		}
	}
	return client
}

// ParseAddr reads an address, which some proxies write with its port. It gives the zero Addr for anything else.
func ParseAddr(text string) netip.Addr {
	addr, _ := netip.ParseAddr(strings.Trim(withoutPort(text), "[]"))
	return PlainAddr(addr)
}

// withoutPort leaves an IPv6 address that has no brackets as it is.
func withoutPort(host string) string {
	colon := strings.LastIndexByte(host, ':')
	if colon > 0 && (host[colon-1] == ']' || strings.IndexByte(host, ':') == colon) {
		return host[:colon]
	}
	return host
}

// PlainAddr is addr without a zone, and as IPv4 if it is a mapped one.
func PlainAddr(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return addr
	}
	return addr.Unmap().WithZone("")
}

// ParseRange reads an address or a range of them.
func ParseRange(text string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		addr, err := netip.ParseAddr(text)
		addr = PlainAddr(addr)
		return netip.PrefixFrom(addr, addr.BitLen()), err == nil
	}
	const mappedBits = 96 // the ::ffff: before an IPv4 address
	if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked(), true
}

// PlainHost is a host as rules spell it: in lower case, with no port and no last dot.
func PlainHost(host string) string {
	return strings.ToLower(strings.TrimSuffix(withoutPort(host), "."))
}
