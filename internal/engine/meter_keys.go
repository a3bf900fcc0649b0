package engine

import (
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file is for the console, which is given a key with no word of whose key it is.

// IsHash reports whether a key is given as the hash of its value.
func IsHash(key string) bool {
	_, isHash := parseHash(key)
	return isHash
}

// AsHash is the hash of a key, which may be one already.
func AsHash(key string) string {
	if IsHash(key) {
		return strings.ToLower(key)
	}
	return HashValue(key)
}

// CanBeKeyOf reports whether l could count by a value or its hash. "" is the key of a limit that has none.
func CanBeKeyOf(l *rules.Limit, key string) bool {
	if newKey(l.Key).isOnly(fromIP) {
		return isAddress(key)
	}
	return (key == "") == (len(l.Key) == 0)
}

func isAddress(key string) bool {
	_, is := request.ParseRange(key)
	return is
}

// ShownIn is Shown for a value that may be the key of any rule of a set: it is hashed if one of them could hide it.
func ShownIn(set *rules.Set, value string) string {
	if value == "" || isAddress(value) {
		return value
	}
	hides := func(parts []rules.Key) bool {
		k := newKey(parts)
		mayHaveSecretVariable := k.has(fromPath) && strings.Contains(value, "/")
		return k.secret() || k.hasLongArg(value) || mayHaveSecretVariable
	}
	byLimit := slices.ContainsFunc(set.Limits, func(l *rules.Limit) bool { return hides(l.Key) })
	byList := slices.ContainsFunc(set.Access, func(a *rules.Access) bool { return hides(a.Key) })
	if byLimit || byList || !showable(value) {
		return AsHash(value)
	}
	return value
}

// HasOneCount reports whether the limit keeps no more than one count for a key.
func (m *Meter) HasOneCount(key string) bool {
	r := m.rule
	mayStandIn := r.missing == rules.MissingIP && !r.key.isOnly(fromIP) && isAddress(key)
	return !r.perMatch && r.origin != rules.OriginOther && !mayStandIn
}
