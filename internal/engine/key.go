package engine

import (
	"net/netip"
	"net/textproto"
	"slices"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// ipv6Site is the prefix length by which IPv6 clients are counted: a host can pick the rest.
const ipv6Site = 64

func appendClient(to []byte, addr netip.Addr) []byte {
	if addr.Is6() {
		return netip.PrefixFrom(addr, ipv6Site).Masked().AppendTo(to)
	}
	return addr.AppendTo(to)
}

// source is a rules.Source that is quick to switch on.
type source uint8

const (
	fromIP source = iota
	fromHost
	fromPath
	fromOrigin
	fromHeader
	fromQuery
	fromCookie
	fromParam
	fromArg
	fromJWT
	fromBody
	fromDescriptor
)

var sources = map[rules.Source]source{
	rules.FromIP: fromIP, rules.FromHost: fromHost, rules.FromPath: fromPath, rules.FromOrigin: fromOrigin,
	rules.FromHeader: fromHeader, rules.FromQuery: fromQuery, rules.FromCookie: fromCookie,
	rules.FromParam: fromParam, rules.FromArg: fromArg, rules.FromJWT: fromJWT, rules.FromBody: fromBody,
	rules.FromDescriptor: fromDescriptor,
}

type keyPart struct {
	source source
	name   string
	arg    int
	index  int            // in its key
	field  *request.Field // of a body
	secret bool
}

// key reads a rule's key from a call.
type key []keyPart

func newKey(parts []rules.Key) (k key) {
	for _, part := range parts {
		from, name := part.Split()
		if sources[from] == fromHeader {
			name = textproto.CanonicalMIMEHeaderKey(name)
		}
		arg, _ := strconv.Atoi(name)
		p := keyPart{source: sources[from], name: name, arg: arg, index: len(k), secret: part.Secret()}
		if p.source == fromBody {
			p.field = request.NewField(name)
		}
		k = append(k, p)
	}
	return k
}

func (k key) isOnly(s source) bool { return len(k) == 1 && k[0].source == s }

func (k key) has(s source) bool {
	return slices.ContainsFunc(k, func(p keyPart) bool { return p.source == s })
}

// value is the key as exceptions and lists spell it: its parts joined by commas,
// with a backslash before a comma or backslash of their own. It is empty if a
// part is missing, and holds until the call's next key is read.
func (k key) value(c *Call, in *member) string {
	if len(k) == 1 && k[0].source != fromIP {
		return k[0].value(c, in)
	}
	c.keyText = c.keyText[:0]
	for i := range k {
		if i > 0 {
			c.keyText = append(c.keyText, ',')
		}
		start := len(c.keyText)
		if k[i].source == fromIP {
			c.keyText = appendClient(c.keyText, c.client())
		}
		for _, b := range []byte(k[i].value(c, in)) {
			if b == ',' || b == '\\' {
				c.keyText = append(c.keyText, '\\')
			}
			c.keyText = append(c.keyText, b)
		}
		if len(c.keyText) == start {
			return ""
		}
	}
	return request.View(c.keyText)
}

// value is the part's first reading, unless the member stands for another.
func (p *keyPart) value(c *Call, in *member) (value string) {
	if in.reading != nil {
		return in.reading[p.index]
	}
	ok := true
	switch p.source {
	case fromHeader, fromQuery, fromCookie:
		return c.firstValue(p.source, p.name)
	case fromJWT, fromBody:
		return c.firstIdentityValue(p)
	case fromDescriptor:
		return c.descriptorValue(in, p.name)
	case fromArg:
		value, ok = c.request.Arg(p.arg)
	case fromParam:
		value = in.param(p.name)
		if value == "" {
			value, ok = c.Param(p.name)
		}
	case fromHost:
		value = c.host()
	case fromPath:
		value = c.pathKey()
	case fromOrigin:
		value = c.origin()
	case fromIP: // an address, which key.value writes
	}
	if !ok {
		return ""
	}
	return value
}
