package control

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Quota is a live limit whose usage the console holds.
type Quota struct {
	*rules.Limit
	Identity string
	Meter    *engine.Meter
}

// QuotaNamed finds a quota in a release.
func QuotaNamed(live *store.Snapshot, name string) (Quota, error) {
	rule := live.Set.Find(name)
	if rule == nil {
		return Quota{}, NoSuchRule(name)
	}
	l, isLimit := rule.(*rules.Limit)
	if !isLimit || !l.IsQuota() {
		return Quota{}, fault.Field("rule", "%q is not a quota: a limit with scope cluster and a window of an hour or more", name)
	}
	return QuotaOf(live, l), nil
}

// QuotaOf takes a quota of the release.
func QuotaOf(live *store.Snapshot, l *rules.Limit) Quota {
	return Quota{l, live.Identities.Of(l.Name), engine.NewMeter(l)}
}

// CountsOf returns a key's counts under a quota. If the key says which that is, it has one even if nothing is spent. It checks no rights.
func (s *Service) CountsOf(ctx context.Context, app record.App, q Quota, key string) ([]*store.Count, error) {
	var labels []string
	if key != "" {
		labels = []string{engine.HashValue(key)}
		if wire.IsStorable([]byte(key)) {
			labels = append(labels, key)
		}
		if strings.HasPrefix(strings.ToLower(key), "sha256:") {
			labels = append(labels, strings.ToLower(key))
		}
	}
	ids := q.Meter.Count(key, nil)
	found, err := s.store.FindUsage(ctx, app.ID, q.Identity, ids, labels)
	if err != nil {
		return nil, err
	}
	var hashers []wire.CountID
	for _, c := range found {
		if c.ID[0] == wire.CountOfHasher {
			hashers = append(hashers, c.ID)
		}
	}
	counts := slices.DeleteFunc(found, func(c *store.Count) bool { return c.ID[0] != wire.CountByName })
	if len(ids) == 0 {
		return counts, nil
	}
	at := slices.IndexFunc(counts, func(c *store.Count) bool { return c.ID == ids[0] })
	if at < 0 {
		at = len(counts)
		counts = append(counts, &store.Count{Rule: q.Identity, ID: ids[0], Label: wire.UsageLabel{Key: engine.Shown(q.Limit, key)}})
	}
	if len(hashers) > 0 {
		err = s.store.AddEarlierUsage(ctx, app.ID, counts[at], q.Meter.Count(key, hashers)[1:])
	}
	return counts, err
}

// ResetUsage sets a key's count back to nothing and lifts its ban, under a quota or a limit that bans.
// Instances hear of it with their next exchange.
func (s *Service) ResetUsage(ctx context.Context, actor record.Actor, name string, reset record.UsageReset) error {
	app, err := s.app(ctx, actor, record.Editor, name)
	if err != nil {
		return err
	}
	e := actor.Did(record.ResetUsage)
	e.App = name
	e.Reason, err = checkReason(reset.Reason)
	if err != nil {
		return err
	}
	live, err := s.Snapshot(ctx, app, Live)
	if err != nil {
		return err
	}
	e.Subject = reset.Rule
	var lifts []wire.Ban
	if l, isLimit := live.Set.Find(reset.Rule).(*rules.Limit); isLimit && l.BanFor != 0 {
		if reset.Key == "" {
			return errWhichKey(reset.Rule)
		}
		lifts, err = s.liftsOf(ctx, app, live, l, reset.Key)
		if err != nil {
			return err
		}
		if !l.IsQuota() {
			e.Subject += " " + engine.Shown(l, reset.Key)
			return s.liftBans(ctx, app, lifts, reset.Rule, e)
		}
	}
	q, err := QuotaNamed(live, reset.Rule)
	if err != nil {
		return err
	}
	switch {
	case len(q.Key) > 0 && reset.Key == "":
		return errWhichKey(reset.Rule)
	case len(q.Key) == 0 && reset.Key != "":
		return fault.Field("key", "%q has no key, and one count for all", reset.Rule)
	}
	counts, err := s.CountsOf(ctx, app, q, reset.Key)
	if err != nil {
		return err
	}
	if len(counts)+len(lifts) == 0 {
		return fault.New(fault.NotFound, "%q has counted nothing for this key", reset.Rule)
	}

	now := time.Now()
	resets := wire.UsageBatch{Rule: q.Identity, Keep: q.Meter.Forgets(now).UnixMilli() - now.UnixMilli(), Reset: true}
	for _, c := range counts {
		resets.Add(wire.Spent{Count: c.ID, Slot: now.UnixMilli(), At: now.UnixMilli()})
	}
	e.Subject = strings.TrimSpace(reset.Rule + " " + engine.Shown(q.Limit, reset.Key))
	return s.store.ResetUsage(ctx, app.ID, resets, lifts, e)
}

func errWhichKey(rule string) error {
	return fault.Field("key", "%q counts each key apart: say which to reset", rule)
}
