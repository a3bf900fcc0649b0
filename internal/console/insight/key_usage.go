package insight

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// limitsOfKey bounds the queries for one key. Limits that the console knows most about come first.
	limitsOfKey = 100
	// refusalsOfKey is enough to see what a caller meets; the Refusals page has the rest.
	refusalsOfKey = 10
)

// KeyUsage returns all that the console knows of a key, or of its hash. With no key it reads the quotas that have none.
func (s *Service) KeyUsage(ctx context.Context, actor record.Actor, name, key string) (record.KeyUsage, error) {
	usage := record.KeyUsage{Limits: []record.KeyLimit{}, Refusals: []record.Refusal{}}
	app, live, err := s.liveApp(ctx, actor, name)
	if err != nil {
		return usage, err
	}
	instances, err := s.store.Instances(ctx, app.ID)
	if err != nil {
		return usage, err
	}
	shared := sharedWithoutRedis(instances)
	limits := limitsFor(live.Set, key)
	usage.MoreLimits = max(len(limits)-limitsOfKey, 0)
	usage.IsPublic = engine.IsHash(key)
	for _, l := range limits[:len(limits)-usage.MoreLimits] {
		under, isHeld, err := s.keyUnder(ctx, app, live, l, key, shared[l.Name])
		if err != nil {
			return usage, err
		}
		usage.Limits = append(usage.Limits, under)
		usage.IsPublic = usage.IsPublic || isHeld
	}
	if key == "" {
		return usage, nil
	}
	if err := s.addTier(ctx, app, live.Set, key, &usage); err != nil {
		return usage, err
	}
	refused, err := s.Refusals(ctx, actor, name, record.RefusalFilter{Search: key, Limit: refusalsOfKey})
	if err != nil {
		return usage, err
	}
	usage.Refusals = append(usage.Refusals, refused.Refusals...)
	usage.RefusalsSampled = refused.Sampled
	isRefusedInClear := slices.ContainsFunc(usage.Refusals, func(r record.Refusal) bool { return r.Key == key || r.Client == key })
	usage.IsPublic = usage.IsPublic || isRefusedInClear
	usage.Key = key
	if !usage.IsPublic {
		usage.Key = engine.ShownIn(live.Set, key)
	}
	usage.Hash = engine.AsHash(key)
	usage.TableEntry = tableEntry(live.Set, key, usage.Key != key)
	return usage, nil
}

// limitsFor lists the limits that could count a key: first the quotas and those that ban.
func limitsFor(set *rules.Set, key string) []*rules.Limit {
	var known, others []*rules.Limit
	for _, l := range set.Limits {
		isKnown := l.IsQuota() || l.BanFor != 0
		switch {
		case l.Mode == rules.Off, !isKnown && key == "", !engine.CanBeKeyOf(l, key):
		case isKnown:
			known = append(known, l)
		default:
			others = append(others, l)
		}
	}
	return append(known, others...)
}

// sharedWithoutRedis counts, for each limit, the live instances that say they share it with others, and with no Redis.
func sharedWithoutRedis(instances []record.Instance) map[string]int {
	shared := map[string]int{}
	for _, i := range instances {
		for _, r := range i.Rules {
			if i.Presence == record.Live && r.State == wire.StateSplit && r.Detail != engine.OnlyInstance {
				shared[r.Rule]++
			}
		}
	}
	return shared
}

// keyUnder also reports whether an instance has sent the key in clear under this limit.
func (s *Service) keyUnder(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string, sharers int) (
	under record.KeyLimit, isHeld bool, err error,
) {
	allowance, err := s.control.Allowance(ctx, app, l, key)
	if err != nil {
		return under, false, err
	}
	under = record.KeyLimit{
		Rule: l.Name, Spec: l, Shadow: l.Mode == rules.Shadow, IsQuota: l.IsQuota(), Counts: []record.LimitUsage{},
		Tier: allowance.Tier, TierBy: tierSource(l, allowance), Threshold: allowance.Threshold, Exception: allowance.Exception,
	}
	ban, err := s.control.BanOf(ctx, app, live, l, key)
	if err != nil {
		return under, false, err
	}
	under.BannedUntil = ban.Until
	under.CanReset = ban.CanLift
	isHeld = ban.IsHeld
	if !l.IsQuota() {
		return under, isHeld, nil
	}
	q := control.QuotaOf(live, l)
	switch {
	case sharers == 0:
	case q.Meter.SplitsEvenly():
		under.Sharing = record.SharedSplit
	case l.TierBy != "" || !q.Meter.AlwaysBids(allowance.Threshold, max(sharers, 2)): // the second may have yet to report
		under.Sharing = record.SharedPaced
	}
	counts, err := s.control.CountsOf(ctx, app, q, key)
	for _, c := range counts {
		count := readCount(q, c, allowance, time.Now())
		count.Key = "" // it is given once, as all limits let it be shown
		under.Counts = append(under.Counts, count)
	}
	under.CanReset = under.CanReset || len(counts) > 0
	return under, isHeld || control.HoldsInClear(counts, key), err
}

// tierSource is the part of a request that decides a key's threshold, if one does.
func tierSource(l *rules.Limit, allowance record.Allowance) string {
	if allowance.Exception {
		return ""
	}
	return string(l.TierBy)
}

func (s *Service) addTier(ctx context.Context, app record.App, set *rules.Set, key string, usage *record.KeyUsage) error {
	if !set.UsesTierTable() {
		return nil
	}
	row, err := s.control.TierRow(ctx, app, set.TableKey(), key)
	usage.Tier = row.Tier
	_, canBeListed := engine.NewTableKey(set.TableKey(), false).Entry(key)
	if canBeListed {
		usage.Tiers = set.TableTiers()
	}
	isListedInClear := row.Tier != "" && row.Key == key && !set.TableKeysAreSecret()
	usage.IsPublic = usage.IsPublic || isListedInClear
	return err
}

// tableEntry is how to name a key to the tier table, which would store and audit it in clear unless its own limits hide it.
func tableEntry(set *rules.Set, key string, isSecret bool) string {
	entry, _ := engine.NewTableKey(set.TableKey(), isSecret).Entry(key)
	return entry
}

// Quotas lists the names of an app's quotas.
func (s *Service) Quotas(ctx context.Context, actor record.Actor, name string) (names []string, err error) {
	_, live, err := s.liveApp(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	for _, l := range live.Set.Limits {
		if l.IsQuota() && l.Mode != rules.Off {
			names = append(names, l.Name)
		}
	}
	return names, nil
}
