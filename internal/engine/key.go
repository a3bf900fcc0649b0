package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// The salts are drawn afresh in each process, so a client cannot work out an address that hashes as another does.
var saltA, saltB = rand.Uint64(), rand.Uint64()

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^saltA, b^saltB)
	hi, lo = bits.Mul64(hi^saltB, lo^saltA)
	return hi ^ lo
}

// ipv6Site is the prefix length by which IPv6 clients are counted: a host can pick the rest.
const ipv6Site = 64

func hashClient(addr netip.Addr) uint64 {
	if addr.Is4() {
		b := addr.As4()
		return mix(1, uint64(binary.BigEndian.Uint32(b[:])))
	}
	b := addr.As16()
	return mix(binary.BigEndian.Uint64(b[:8]), 0)
}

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
)

var sources = map[rules.Source]source{
	rules.FromIP: fromIP, rules.FromHost: fromHost, rules.FromPath: fromPath, rules.FromOrigin: fromOrigin,
	rules.FromHeader: fromHeader, rules.FromQuery: fromQuery, rules.FromCookie: fromCookie,
	rules.FromParam: fromParam, rules.FromArg: fromArg,
}

type keyPart struct {
	source source
	name   string
	arg    int
	place  int // in its key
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
		k = append(k, keyPart{sources[from], name, arg, len(k)})
	}
	return k
}

func (k key) isOnly(s source) bool { return len(k) == 1 && k[0].source == s }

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
		return in.reading[p.place]
	}
	ok := true
	switch p.source {
	case fromHeader, fromQuery, fromCookie:
		return c.firstValue(p.source, p.name)
	case fromArg:
		value, ok = c.request.Arg(p.arg)
	case fromParam:
		if value = in.param(p.name); value == "" {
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

const hashPrefix = "sha256:"

// HashValue is the form in which a key's value may leave the instance. Exceptions
// and access lists accept it in place of the value.
func HashValue(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hashPrefix + hex.EncodeToString(sum[:])
}

// valueSet maps the entries of a list to a V, at a cost that does not grow with their number.
type valueSet[V any] struct {
	exact  map[string]V
	hashed map[[sha256.Size]byte]V
	ranges *bart.Table[V]
	// spelled has the entries that are not written as canonical spells them, by that spelling.
	spelled map[string]string
}

func (s *valueSet[V]) add(k key, entry string, v V) {
	if k.isOnly(fromIP) || strings.Contains(entry, "/") {
		if prefix, ok := request.ParseRange(entry); ok {
			if s.ranges == nil {
				s.ranges = new(bart.Table[V])
			}
			s.ranges.Insert(prefix, v)
		}
	}
	if digits, ok := strings.CutPrefix(strings.ToLower(entry), hashPrefix); ok {
		if sum, err := hex.DecodeString(digits); err == nil && len(sum) == sha256.Size {
			if s.hashed == nil {
				s.hashed = map[[sha256.Size]byte]V{}
			}
			s.hashed[[sha256.Size]byte(sum)] = v
			return // not as text too, or whoever saw the hash could send it as the secret
		}
	}
	switch {
	case k.isOnly(fromIP):
		return
	case k.isOnly(fromHost):
		entry = request.PlainHost(entry)
	case k.isOnly(fromPath):
		entry = request.TrimSlash(entry)
	}
	if s.exact == nil {
		s.exact = map[string]V{}
	}
	s.exact[entry] = v
	if k.hasSpellings() {
		s.addSpelling(string(k.appendCanonical(nil, entry)), entry)
	}
}

func (s *valueSet[V]) addSpelling(canonical, entry string) {
	earlier, taken := s.spelled[canonical]
	if canonical == entry || taken && earlier < entry { // whatever the order in which they are added
		return
	}
	if s.spelled == nil {
		s.spelled = map[string]string{}
	}
	s.spelled[canonical] = entry
}

// findSpelling is find, or else finds the value in another spelling.
func (s *valueSet[V]) findSpelling(value, canonical string) (v V, ok bool) {
	v, ok = s.find(value)
	if !ok && canonical != value {
		v, ok = s.find(canonical)
	}
	if entry, spelled := s.spelled[canonical]; !ok && spelled {
		return s.exact[entry], true
	}
	return v, ok
}

func (s *valueSet[V]) findAddr(addr netip.Addr) (v V, ok bool) {
	if s.ranges == nil {
		return v, false
	}
	return s.ranges.Lookup(addr)
}

func (s *valueSet[V]) find(value string) (v V, ok bool) {
	if v, ok = s.exact[value]; !ok && s.hashed != nil {
		v, ok = s.hashed[sha256.Sum256([]byte(value))]
	}
	if !ok && s.ranges != nil {
		return s.findAddr(request.ParseAddr(value))
	}
	return v, ok
}
