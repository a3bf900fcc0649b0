package control

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var byAddress = []rules.Key{rules.Key(rules.FromIP)}

// denying returns the enforced deny lists that cover all of a limit's resource, and read a key.
func denying(set *rules.Set, l *rules.Limit, key []rules.Key) (lists []*rules.Access) {
	for _, a := range set.Access {
		covers := a.Resource == rules.AllTraffic || a.Resource == l.Resource && a.Regex == l.Regex
		if covers && len(a.Deny) > 0 && rules.ModeOf(a) == rules.Enforce && slices.Equal(a.Key, key) {
			lists = append(lists, a)
		}
	}
	return lists
}

// listKey is what a list must read to block a key of l: the address, for a request that lacks the key.
func listKey(l *rules.Limit, missing bool) []rules.Key {
	if missing {
		return byAddress
	}
	return l.Key
}

// isEntryFor reports whether an entry of a list is a value or its hash, either of which key may be too.
func isEntryFor(entry, key string) bool {
	if entry == key || strings.EqualFold(entry, engine.HashValue(key)) {
		return true
	}
	return strings.HasPrefix(key, "sha256:") && engine.HashValue(entry) == key
}

func inRange(entry, key string) bool {
	if !strings.Contains(entry, "/") {
		return false
	}
	addresses, err := netip.ParsePrefix(entry)
	first, _, _ := strings.Cut(key, "/") // an IPv6 client is counted by its site
	addr, _ := netip.ParseAddr(first)
	return err == nil && addresses.Contains(addr)
}

// blocksOf lists what the live lists deny of a limit's keys. Those of listed come first, and then up to
// most others, the newest of a list first: a blocked key reaches no limit, so it soon leaves the busiest.
func blocksOf(set *rules.Set, l *rules.Limit, listed []wire.KeyCount, most int) (blocks []record.Block, more int) {
	blocks = []record.Block{}
	var others []record.Block
	for _, missing := range []bool{false, true} {
		if missing && slices.Equal(l.Key, byAddress) {
			break
		}
		for _, list := range denying(set, l, listKey(l, missing)) {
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
		shown := listedForm(&rules.Limit{Key: list.Key}, entry)
		if id, isListed := keys[shown]; isListed {
			ofListed = append(ofListed, record.Block{KeyID: id, List: list.Name})
			continue
		}
		others = append(others, record.Block{KeyID: wire.KeyID{Key: shown, Missing: missing}, List: list.Name})
		for _, k := range listed {
			if k.Missing == missing && inRange(entry, k.Key) {
				ofListed = append(ofListed, record.Block{KeyID: k.KeyID, List: list.Name, Range: entry})
			}
		}
	}
	return ofListed, others
}

// UnblockKey takes one value of a limit's key out of each list that denies it. A list that is left empty goes.
func UnblockKey(rule string, id wire.KeyID) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		l, err := keyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		set := base
		for _, list := range denying(base, l, listKey(l, id.Missing)) {
			next := *list
			next.Deny = slices.DeleteFunc(slices.Clone(list.Deny), func(entry string) bool { return isEntryFor(entry, id.Key) })
			if at := slices.IndexFunc(next.Deny, func(entry string) bool { return inRange(entry, id.Key) }); at >= 0 {
				return draft{}, fault.New(fault.Invalid, "%s is within the range %s, which %q denies: edit that rule",
					id.Key, next.Deny[at], list.Name)
			}
			if len(next.Deny)+len(next.Allow) == 0 {
				set = set.Without(list.Name)
			} else if len(next.Deny) < len(list.Deny) {
				set = set.With(list.Name, &next)
			}
		}
		if set == base {
			return draft{}, fault.New(fault.NotFound, "no list denies this key on the resource of %q", rule)
		}
		return draft{set: set}, nil
	})
}
