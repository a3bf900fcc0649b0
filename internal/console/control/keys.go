package control

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/denylist"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// KeyedLimit finds a limit that has a key.
func KeyedLimit(set *rules.Set, name string) (*rules.Limit, error) {
	rule := set.Find(name)
	if rule == nil {
		return nil, NoSuchRule(name)
	}
	if l, ok := rule.(*rules.Limit); ok && len(l.Key) > 0 {
		return l, nil
	}
	return nil, fault.Field("rule", "%q is not a limit with a key", name)
}

// SetKeyThreshold gives one value of a limit's key a threshold of its own.
func SetKeyThreshold(rule, key string, threshold float64) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		l, err := KeyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		entry := denylist.Entry(l, key)
		for written := range l.Exceptions { // a value that is written out wins over its hash
			if engine.HashValue(written) == entry {
				entry = written
			}
		}
		values, err := inJSON(map[string]any{"exceptions." + entry: threshold})
		if err != nil {
			return draft{}, fault.Field("threshold", "%q is not a number", fmt.Sprint(threshold))
		}
		return amended(base, rules.Amendment{Rule: rule, Set: values})
	})
}

// BlockKey denies one value of a limit's key on the limit's resource. The keys that
// are blocked from one limit share an access list, which is named after it.
func BlockKey(rule string, id wire.KeyID) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		l, err := KeyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		list := rules.Access{Meta: rules.Meta{Desc: rules.BlockListDesc + rule}, Resource: l.Resource, Regex: l.Regex, Key: l.Key}
		value, suffix := denylist.Entry(l, id.Key), "-blocked"
		if id.Missing {
			list.Key, value, suffix = []rules.Key{rules.Key(rules.FromIP)}, id.Key, "-blocked-ips"
		}
		stem := strings.ToValidUTF8(rule[:min(len(rule), rules.MaxNameLength-20)], "") + suffix
		for n := 1; ; n++ {
			list.Name = stem
			if n > 1 {
				list.Name += "-" + strconv.Itoa(n)
			}
			taken := base.Find(list.Name)
			if a, ok := taken.(*rules.Access); taken == nil || ok && deniesAlike(a, &list) {
				break
			}
		}
		// Given by its one entry, the list joins one that another block has added by the time that this is approved.
		values, err := inJSON(map[string]any{
			"desc": list.Desc, "resource": list.Resource, "regex": list.Regex, "key": list.Key, rules.DenyPath(value): true,
		})
		if err != nil {
			return draft{}, err
		}
		return amended(base, rules.Amendment{Rule: list.Name, Add: rules.KindAccess, Set: values})
	})
}

func inJSON(fields map[string]any) (map[string]json.RawMessage, error) {
	values := make(map[string]json.RawMessage, len(fields))
	for field, value := range fields {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		values[field] = encoded
	}
	return values, nil
}

func deniesAlike(a, b *rules.Access) bool {
	return len(a.Allow) == 0 && (a.Mode == "" || a.Mode == rules.Enforce) && a.Resource == b.Resource && a.Regex == b.Regex && slices.Equal(a.Key, b.Key)
}

// UnblockKey takes one value of a limit's key out of each list that denies it. A list that is left empty goes.
func UnblockKey(rule string, id wire.KeyID) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		l, err := KeyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		set := base
		for _, list := range denylist.Covering(base, l, denylist.KeyFor(l, id.Missing)) {
			next := *list
			next.Deny = slices.DeleteFunc(slices.Clone(list.Deny), func(entry string) bool { return denylist.IsEntryFor(entry, id.Key) })
			if at := slices.IndexFunc(next.Deny, func(entry string) bool { return denylist.InRange(entry, id.Key) }); at >= 0 {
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
