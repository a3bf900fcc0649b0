package control

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// TopKeys returns the busiest keys of a limit, which may since have been renamed or deleted.
func (s *Service) TopKeys(ctx context.Context, actor record.Actor, name, rule string, from, to time.Time, limit int) (record.TopKeys, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return record.TopKeys{}, err
	}
	if rule == "" {
		return record.TopKeys{}, fault.Field("rule", "name a limit that has a key").WithKind(fault.Malformed)
	}
	top, err := s.traffic.TopKeys(ctx, app.ID, []string{rule}, from, to, min(limit, MaxPage))
	if err != nil {
		return record.TopKeys{}, err
	}
	live, err := s.snapshot(ctx, app, Live)
	if err != nil {
		return record.TopKeys{}, err
	}
	names, err := s.traffic.NamesOf(ctx, app)
	if err != nil {
		return record.TopKeys{}, err
	}
	found := top[0]
	found.Rule = names.Now(record.Series{Kind: record.RuleSeries, Name: rule})
	l, err := keyedLimit(live.Set, found.Rule)
	if err == nil {
		found.Blocked, found.MoreBlocked = blocksOf(live.Set, l, found.Keys, min(limit, MaxPage))
	} else if found.Requests == 0 {
		return found, err
	}
	return found, s.addBlockEnds(ctx, app, found)
}

// HotKeys returns the busiest keys of some of the live limits: those that refused most, and then the busiest.
// A limit that had no traffic is among them if it has blocked keys.
func (s *Service) HotKeys(ctx context.Context, actor record.Actor, name string, from, to time.Time, limits, keys int) ([]record.TopKeys, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	live, err := s.snapshot(ctx, app, Live)
	if err != nil {
		return nil, err
	}
	period, err := s.traffic.Period(from, to, 1, 120) // a ranking needs no fine steps
	if err != nil {
		return nil, err
	}
	busiest, err := s.traffic.Busiest(ctx, app.ID, period, record.RuleSeries)
	if err != nil {
		return nil, err
	}
	keyed := make(map[string]bool, len(live.Set.Limits))
	for _, l := range live.Set.Limits {
		keyed[l.Name] = len(l.Key) > 0
	}
	busiest = slices.DeleteFunc(busiest, func(rule string) bool { return !keyed[rule] })
	for _, l := range live.Set.Limits {
		if len(busiest) < limits && len(denying(live.Set, l, l.Key)) > 0 && !slices.Contains(busiest, l.Name) {
			busiest = append(busiest, l.Name)
		}
	}
	// By name, so that each keeps its place on the page.
	top, err := s.traffic.TopKeys(ctx, app.ID, slices.Sorted(slices.Values(busiest[:min(len(busiest), limits)])), from, to, keys)
	if err != nil {
		return nil, err
	}
	for i, t := range top {
		l, _ := live.Set.Find(t.Rule).(*rules.Limit)
		top[i].Blocked, top[i].MoreBlocked = blocksOf(live.Set, l, t.Keys, keys)
	}
	top = slices.DeleteFunc(top, func(t record.TopKeys) bool { return t.Requests == 0 && len(t.Blocked) == 0 })
	return top, s.addBlockEnds(ctx, app, top...)
}

func keyedLimit(set *rules.Set, name string) (*rules.Limit, error) {
	rule := set.Find(name)
	if rule == nil {
		return nil, noSuchRule(name)
	}
	if l, ok := rule.(*rules.Limit); ok && len(l.Key) > 0 {
		return l, nil
	}
	return nil, fault.Field("rule", "%q is not a limit with a key", name)
}

// listedForm is a key as a rule file may hold it: a secret that someone typed goes in as its hash.
func listedForm(l *rules.Limit, key string) string {
	if slices.ContainsFunc(l.Key, rules.Key.Secret) && key != "" && !strings.HasPrefix(strings.ToLower(key), "sha256:") {
		return engine.HashValue(key)
	}
	return key
}

// SetKeyThreshold gives one value of a limit's key a threshold of its own.
func SetKeyThreshold(rule, key string, threshold float64) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		l, err := keyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		entry := listedForm(l, key)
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
		l, err := keyedLimit(base, rule)
		if err != nil {
			return draft{}, err
		}
		list := rules.Access{Meta: rules.Meta{Desc: "Keys blocked from the hot keys of " + rule}, Resource: l.Resource, Regex: l.Regex, Key: l.Key}
		value, suffix := listedForm(l, id.Key), "-blocked"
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

// Refusals returns an app's recent refusals. A secret key is found by its value or by its hash.
func (s *Service) Refusals(ctx context.Context, actor record.Actor, name string, f record.RefusalFilter) (record.Refusals, error) {
	app, err := s.App(ctx, actor, name)
	if err != nil {
		return record.Refusals{}, err
	}
	if addr, err := netip.ParseAddr(f.Search); err == nil {
		f.Search = addr.Unmap().String()
	}
	f.Limit = min(f.Limit, MaxPage)
	return s.traffic.Refusals(ctx, app.ID, f, engine.HashValue(f.Search))
}
