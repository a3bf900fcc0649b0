package engine

import (
	"crypto/sha256"
	"maps"
	"strings"
	"sync"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file is for the console, which must read a key's value as an instance does.

// TableKey is the key by which limits look up the tier table.
type TableKey struct {
	key    key
	secret bool
}

// NewTableKey takes the key of those limits, or nil if they differ. secret says that values are kept only as hashes.
func NewTableKey(parts []rules.Key, secret bool) TableKey { return TableKey{newKey(parts), secret} }

// Entry returns a value as the table keeps it: in the spelling that is counted, and as a hash if it
// is secret or could not be shown. ok is false for what can be no value of the key.
func (t TableKey) Entry(value string) (entry string, ok bool) {
	if looksHashed(value) {
		_, ok = parseHash(value)
		return strings.ToLower(value), ok
	}
	k := t.key
	switch {
	case k.isOnly(fromIP):
		prefix, isAddress := request.ParseRange(value)
		isSite := prefix.Addr().Is6() && prefix.Bits() == ipv6Site
		return string(appendClient(nil, prefix.Addr())), isAddress && (prefix.IsSingleIP() || isSite)
	case k.isOnly(fromHost):
		value = request.PlainHost(value)
	case k.isOnly(fromPath):
		value = request.TrimSlash(value)
	}
	if k.hasSpellings() {
		value = string(k.appendCanonical(nil, value))
	}
	if t.secret || !showable(value) || k.hasLongArg(value) {
		return HashValue(value), true
	}
	return value, true
}

// EntrySum is the SHA-256 of the value that an entry stands for, which is the same for both its forms.
func EntrySum(entry string) [sha256.Size]byte {
	if sum, isHash := parseHash(entry); isHash {
		return sum
	}
	return sha256.Sum256([]byte(entry))
}

// Exceptions returns a look-up of l's exception for a key, which is a value or the hash of one.
func Exceptions(l *rules.Limit) func(entry string) (threshold float64, found bool) {
	k := newKey(l.Key)
	var exceptions valueSet[float64]
	for written, own := range l.Exceptions {
		exceptions.add(k, written, own)
	}
	byHash := sync.OnceValue(func() map[[sha256.Size]byte]float64 {
		all := map[[sha256.Size]byte]float64{}
		maps.Copy(all, exceptions.hashed)
		for value, own := range exceptions.exact {
			all[sha256.Sum256([]byte(value))] = own
		}
		return all
	})
	return func(entry string) (threshold float64, found bool) {
		sum, isHash := parseHash(entry)
		switch {
		case isHash:
			threshold, found = byHash()[sum]
			return threshold, found
		case k.isOnly(fromIP):
			prefix, _ := request.ParseRange(entry) // an IPv6 client is known by its site
			return exceptions.findAddr(prefix.Addr())
		default:
			return exceptions.findSpelling(entry, string(k.appendCanonical(nil, entry)))
		}
	}
}

func looksHashed(value string) bool {
	return len(value) >= len(hashPrefix) && strings.EqualFold(value[:len(hashPrefix)], hashPrefix)
}
