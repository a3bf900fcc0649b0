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
	found, err := s.store.FindUsage(ctx, app.ID, store.CountQuery{Rule: q.Identity, IDs: ids, Keys: labels, Several: !q.Meter.HasOneCount(key)})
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

// HoldsInClear reports whether an instance has reported one of the counts under the key itself, which is thus no secret.
func HoldsInClear(counts []*store.Count, key string) bool {
	return slices.ContainsFunc(counts, func(c *store.Count) bool { return len(c.Spent) > 0 && c.Label.Key == key })
}

// ResetUsage sets a key's count back to nothing and lifts its ban, under a quota or a limit that bans.
// Instances hear of it with their next exchange. It waits for no approval, as it changes no rule and a caller is waiting.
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
	live, err := s.AsCustomersMeetIt(ctx, app)
	if err != nil {
		return err
	}
	l, err := limitToReset(live.Set, reset)
	if err != nil {
		return err
	}
	if app.NeedsApproval && len(l.Key) == 0 && !actor.Can(record.Admin, name) {
		return fault.New(fault.Forbidden, "%q has one count for all callers; in an app that needs approval, only an admin can reset it", l.Name)
	}
	var lifts []wire.Ban
	if l.BanFor != 0 {
		lifts, err = s.liftsOf(ctx, app, live, l, reset.Key)
		if err != nil {
			return err
		}
	}
	ids, isHeldInClear, err := s.countsToReset(ctx, app, live, l, reset.Key, lifts)
	switch {
	case err != nil:
		return err
	case len(ids)+len(lifts) == 0 && l.IsQuota():
		return fault.New(fault.NotFound, "%q has counted nothing for this key", l.Name)
	case len(ids)+len(lifts) == 0:
		return fault.New(fault.NotFound, "%q has not banned this key", l.Name)
	}
	e.Subject = resetSubject(live.Set, reset, isHeldInClear || bansHoldInClear(lifts, reset.Key))
	if l.Scope != rules.Cluster {
		return s.store.LiftBans(ctx, app.ID, lifts, e)
	}
	if l.BanFor != 0 {
		for _, id := range slices.Clone(ids) {
			ids = append(ids, id.Kept())
		}
	}
	return s.store.ResetUsage(ctx, app.ID, resetsOf(QuotaOf(live, l), ids), lifts, e)
}

// countsToReset names a key's counts in the log of usage. Without Redis, instances add up even a short
// cluster limit there, which would go on refusing a key whose ban is lifted.
func (s *Service) countsToReset(ctx context.Context, app record.App, live *store.Snapshot, l *rules.Limit, key string, lifts []wire.Ban) (
	ids []wire.CountID, isHeldInClear bool, _ error,
) {
	if !l.IsQuota() {
		for _, lift := range lifts {
			ids = append(ids, engine.CountOfBan(lift))
		}
		return ids, false, nil
	}
	counts, err := s.CountsOf(ctx, app, QuotaOf(live, l), key)
	for _, c := range counts {
		ids = append(ids, c.ID)
	}
	return ids, HoldsInClear(counts, key), err
}

// resetsOf is the order to forget what some counts have spent until now.
func resetsOf(q Quota, ids []wire.CountID) wire.UsageBatch {
	now := time.Now()
	resets := wire.UsageBatch{Rule: q.Identity, Keep: q.Meter.Forgets(now).UnixMilli() - now.UnixMilli(), Reset: true}
	for _, id := range ids {
		resets.Add(wire.Spent{Count: id, Slot: now.UnixMilli(), At: now.UnixMilli()})
	}
	return resets
}

// limitToReset finds the limit, if it can be reset for that key.
func limitToReset(set *rules.Set, reset record.UsageReset) (*rules.Limit, error) {
	rule := set.Find(reset.Rule)
	if rule == nil {
		return nil, NoSuchRule(reset.Rule)
	}
	l, isLimit := rule.(*rules.Limit)
	switch {
	case !isLimit || (!l.IsQuota() && !enforcesBans(l)):
		return nil, fault.Field("rule", "%q is not a quota and bans nobody, so it cannot be reset", reset.Rule)
	case len(l.Key) > 0 && reset.Key == "":
		return nil, fault.Field("key", "%q counts each key apart: say which to reset", reset.Rule)
	case len(l.Key) == 0 && reset.Key != "":
		return nil, fault.Field("key", "%q has no key, and one count for all", reset.Rule)
	case !engine.CanBeKeyOf(l, reset.Key):
		return nil, fault.Field("key", "%q counts by address, and this key is none", reset.Rule)
	}
	return l, nil
}

// resetSubject goes by all the rules, as a credential that one of them counts by can be given for another by mistake.
func resetSubject(set *rules.Set, reset record.UsageReset, isHeldInClear bool) string {
	key := reset.Key
	if !isHeldInClear {
		key = engine.ShownIn(set, key)
	}
	return strings.TrimSpace(reset.Rule + " " + key)
}
