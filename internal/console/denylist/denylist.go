// Package denylist finds the entries of access lists that block a limit's keys.
// Package control blocks and unblocks keys by it, and package insight shows them.
package denylist

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var byAddress = []rules.Key{rules.Key(rules.FromIP)}

// Covering returns the enforced deny lists that cover all of a limit's resource, and read a key.
func Covering(set *rules.Set, l *rules.Limit, key []rules.Key) (lists []*rules.Access) {
	for _, a := range set.Access {
		covers := a.Resource == rules.AllTraffic || a.Resource == l.Resource && a.Regex == l.Regex
		if covers && len(a.Deny) > 0 && rules.ModeOf(a) == rules.Enforce && slices.Equal(a.Key, key) {
			lists = append(lists, a)
		}
	}
	return lists
}

// KeyFor is what a list must read to block a key of l: the address, for a request that lacks the key.
func KeyFor(l *rules.Limit, missing bool) []rules.Key {
	if missing {
		return byAddress
	}
	return l.Key
}

// IsEntryFor reports whether an entry of a list is a value or its hash, either of which key may be too.
func IsEntryFor(entry, key string) bool {
	if entry == key || strings.EqualFold(entry, engine.HashValue(key)) {
		return true
	}
	return strings.HasPrefix(key, "sha256:") && engine.HashValue(entry) == key
}

// InRange reports whether an entry is a range of addresses that holds key.
func InRange(entry, key string) bool {
	if !strings.Contains(entry, "/") {
		return false
	}
	addresses, err := netip.ParsePrefix(entry)
	first, _, _ := strings.Cut(key, "/") // an IPv6 client is counted by its site
	addr, _ := netip.ParseAddr(first)
	return err == nil && addresses.Contains(addr)
}

// Blocks lists what the live lists deny of a limit's keys. Those of listed come first, and then up to
// most others, the newest of a list first: a blocked key reaches no limit, so it soon leaves the busiest.
func Blocks(set *rules.Set, l *rules.Limit, listed []wire.KeyCount, most int) (blocks []record.Block, more int) {
	blocks = []record.Block{}
	var others []record.Block
	for _, missing := range []bool{false, true} {
		if missing && slices.Equal(l.Key, byAddress) {
			break
		}
		for _, list := range Covering(set, l, KeyFor(l, missing)) {
			found, rest := blocksIn(list, missing, listed)
			blocks, others = append(blocks, found...), append(others, rest...)
		}
	}
	return append(blocks, others[:min(len(others), most)]...), max(len(others)-most, 0)
}

func blocksIn(list *rules.Access, missing bool, listed []wire.KeyCount) (ofListed, others []record.Block) {
	keys := map[string]wire.KeyID{} // by value and by hash
	for _, k := range listed {
		if k.Missing == missing {
			keys[k.Key], keys[engine.HashValue(k.Key)] = k.KeyID, k.KeyID
		}
	}
	for _, entry := range slices.Backward(list.Deny) {
		shown := Entry(&rules.Limit{Key: list.Key}, entry)
		if id, isListed := keys[shown]; isListed {
			ofListed = append(ofListed, record.Block{KeyID: id, List: list.Name})
			continue
		}
		others = append(others, record.Block{KeyID: wire.KeyID{Key: shown, Missing: missing}, List: list.Name})
		for _, k := range listed {
			if k.Missing == missing && InRange(entry, k.Key) {
				ofListed = append(ofListed, record.Block{KeyID: k.KeyID, List: list.Name, Range: entry})
			}
		}
	}
	return ofListed, others
}

// Entry is a key as a rule file may hold it: a secret that someone typed goes in as its hash.
func Entry(l *rules.Limit, key string) string {
	if slices.ContainsFunc(l.Key, rules.Key.Secret) && key != "" && !strings.HasPrefix(strings.ToLower(key), "sha256:") {
		return engine.HashValue(key)
	}
	return key
}
