package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/sluice-gateway/sluice/internal/request"
)

const hashPrefix = "sha256:"

// HashValue is the form in which a key's value may leave the instance. Exceptions
// and access lists accept it in place of the value.
func HashValue(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hashPrefix + hex.EncodeToString(sum[:])
}

// parseHash reads what HashValue writes, in either letter case.
func parseHash(entry string) (sum [sha256.Size]byte, ok bool) {
	digits, ok := strings.CutPrefix(strings.ToLower(entry), hashPrefix)
	if !ok {
		return sum, false
	}
	decoded, err := hex.DecodeString(digits)
	if err != nil || len(decoded) != sha256.Size {
		return sum, false
	}
	return [sha256.Size]byte(decoded), true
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
	if sum, ok := parseHash(entry); ok {
		if s.hashed == nil {
			s.hashed = map[[sha256.Size]byte]V{}
		}
		s.hashed[sum] = v
		return // not as text too, or whoever saw the hash could send it as the secret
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
	if canonical == entry || (taken && earlier < entry) { // whatever the order in which they are added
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
	v, ok = s.exact[value]
	if !ok && s.hashed != nil {
		v, ok = s.hashed[sha256.Sum256([]byte(value))]
	}
	if !ok && s.ranges != nil {
		return s.findAddr(request.ParseAddr(value))
	}
	return v, ok
}
