package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// maxShownKey is the longest value that leaves an instance as it is.
const maxShownKey = 128

func (k key) secret() bool {
	return slices.ContainsFunc(k, func(p keyPart) bool { return p.secret })
}

// maxShownArg fits any 64-bit ID. An argument has no name to go by, and a longer one may be a token: 128 bits take 22 characters.
const maxShownArg = 20

// hasLongArg reports whether an argument in a value of k is too long to show.
func (k key) hasLongArg(value string) bool {
	for i := range k {
		part := value
		if i < len(k)-1 {
			part = value[:partLength(value)]
		}
		value = value[len(part):]
		if k[i].source == fromArg && len(strings.TrimSuffix(part, ",")) > maxShownArg {
			return true
		}
	}
	return false
}

// appendKey writes the call's value of k as it may leave the instance, in a form
// that a list takes to mean that value alone. It writes nothing if the value is missing.
func (c *Call) appendKey(to []byte, k key, in *member, secret bool) []byte {
	if k.isOnly(fromIP) {
		if client := c.keyClient(); client.IsValid() {
			return appendClient(to, client)
		}
		return to
	}
	value := c.keyValue(k, in)
	if k.has(fromPath) {
		for range c.pathSecrets {
			secret = true
		}
	}
	// A reading that keeps a path's ;parameters may hold a session's ID.
	if strings.Contains(value, ";") && (k.has(fromPath) || k.has(fromParam)) {
		secret = true
	}
	if value == rules.AnyClaim && k.isOnly(fromJWT) { // to block it as it is would block everyone
		secret = true
	}
	if value == "" || (!secret && showable(value) && !k.hasLongArg(value)) {
		return append(to, value...)
	}
	sum := sha256.Sum256(unsafe.Slice(unsafe.StringData(value), len(value))) // a copy would allocate
	return hex.AppendEncode(append(to, hashPrefix...), sum[:])
}

// showable is false for text that would not survive a page or a rule file, and for
// text that a list would read as a hash or as a range of addresses.
func showable(value string) bool {
	if len(value) > maxShownKey || !utf8.ValidString(value) || value != strings.TrimSpace(value) {
		return false
	}
	unprintable := strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) })
	if unprintable || looksHashed(value) {
		return false
	}
	if strings.IndexByte(value, '/') <= 0 {
		return true
	}
	_, isRange := request.ParseRange(value)
	return !isRange
}

// appendLimitKey is appendKey, or else writes what the limit counts by in place of its key.
func (c *Call) appendLimitKey(to []byte, r *limitRule, in *member, secret bool) (_ []byte, missing bool) {
	start := len(to)
	to = c.appendKey(to, r.key, in, secret)
	if len(to) > start || len(r.key) == 0 {
		return to, false
	}
	if r.missing == rules.MissingIP && c.client().IsValid() {
		to = appendClient(to, c.client())
	}
	return to, true
}

// memberUnder is the resource through which the call met r.
func (c *Call) memberUnder(r *limitRule) *member {
	if len(c.members) == 1 {
		return &c.members[0]
	}
	i := slices.IndexFunc(c.members, func(m member) bool {
		return slices.ContainsFunc(m.limits, func(use limitUse) bool { return use.limitRule == r })
	})
	return &c.members[i]
}

// pathSecrets gives the values of the path variables that are named like secrets, as in /reset/{token}.
func (c *Call) pathSecrets(yield func(string) bool) {
	for i := range c.members {
		in := &c.members[i]
		more := true
		see := func(name string) bool {
			if more && rules.SecretName(name) {
				variable := keyPart{source: fromParam, name: name}
				value := variable.value(c, in)
				more = value == "" || yield(value)
			}
			return more
		}
		// A service names a resource by its router's pattern, and the calls within it by their chain.
		namesInBraces(in.id, see)
		namesInBraces(c.chain, see)
		in.variables(see)
		for _, use := range in.limits {
			use.key.variables(see)
			if use.fair != nil {
				use.fair.variables(see)
			}
		}
		for _, r := range c.release.system {
			if r.fair != nil && in.resource == c.release.all {
				r.fair.variables(see)
			}
		}
		for _, r := range in.access {
			r.key.variables(see)
		}
		if !more {
			return
		}
	}
}

func namesInBraces(pattern string, yield func(string) bool) {
	for {
		_, rest, found := strings.Cut(pattern, "{")
		if !found {
			return
		}
		pattern = rest
		end := strings.IndexAny(rest, ":.}")
		if end > 0 && !yield(rest[:end]) {
			return
		}
	}
}

func (k key) variables(yield func(string) bool) {
	for _, part := range k {
		if part.source == fromParam && !yield(part.name) {
			return
		}
	}
}

func (r *fairRule) variables(yield func(string) bool) {
	for i := range r.keys {
		r.keys[i].key.variables(yield)
	}
}

func (m *member) variables(yield func(string) bool) {
	switch {
	case m.pattern == nil:
	case m.pattern.regex != nil:
		slices.Values(m.pattern.regex.SubexpNames())(yield)
	default:
		for _, s := range m.pattern.segments {
			if (s.kind == anySegment || s.kind == manySegments) && !yield(s.text) {
				return
			}
			for name := range s.names {
				if !yield(name) {
					return
				}
			}
		}
	}
}

// maskSecrets overwrites the pathSecrets in a copy of the path.
func (c *Call) maskSecrets(path []byte) {
	for value := range c.pathSecrets {
		if !strings.Contains(request.View(path), value) { // a router has decoded it in another way
			value = request.View(bytes.TrimPrefix(path, []byte("/")))
		}
		for from := 0; value != ""; from += len(value) {
			at := strings.Index(request.View(path[from:]), value)
			if at < 0 {
				break
			}
			from += at
			for i := range len(value) {
				path[from+i] = '*'
			}
		}
	}
}
