package insight

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Usage returns what a key, or its hash, has used of each quota that has a key. With no key it reads those that have none.
func (s *Service) Usage(ctx context.Context, actor record.Actor, name, key string) (record.Usage, error) {
	usage := record.Usage{Limits: []record.LimitUsage{}}
	app, live, err := s.liveApp(ctx, actor, name)
	if err != nil {
		return usage, err
	}
	for _, l := range live.Set.Limits {
		if !l.IsQuota() || l.Mode == rules.Off || !engine.CanBeKeyOf(l, key) {
			continue
		}
		limits, err := s.usageUnder(ctx, app, control.QuotaOf(live, l), key)
		if err != nil {
			return usage, err
		}
		usage.Limits = append(usage.Limits, limits...)
	}
	err = s.addBans(ctx, app, live, key, &usage)
	return usage, err
}

func (s *Service) liveApp(ctx context.Context, actor record.Actor, name string) (record.App, *store.Snapshot, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return app, nil, err
	}
	live, err := s.control.AsCustomersMeetIt(ctx, app)
	return app, live, err
}

func (s *Service) usageUnder(ctx context.Context, app record.App, q control.Quota, key string) ([]record.LimitUsage, error) {
	counts, err := s.control.CountsOf(ctx, app, q, key)
	if err != nil {
		return nil, err
	}
	allowance, err := s.control.Allowance(ctx, app, q.Limit, key)
	limits := make([]record.LimitUsage, len(counts))
	for i, c := range counts {
		limits[i] = readCount(q, c, allowance, time.Now())
	}
	return limits, err
}

func readCount(q control.Quota, c *store.Count, allowance record.Allowance, now time.Time) record.LimitUsage {
	u := record.LimitUsage{Rule: q.Name, Key: c.Label.Key, Within: c.Label.Within, Tier: allowance.Tier, Threshold: allowance.Threshold}
	u.TierBy = tierSource(q.Limit, allowance)
	u.Used, u.Remaining, u.ResetsAt = q.Meter.Read(c.Spent, allowance.Threshold, now)
	u.ResetsAt = u.ResetsAt.UTC()
	return u
}

// ListUsage hands write every key that has used some of a quota, in pages of up to 10,000 and in no useful order.
func (s *Service) ListUsage(ctx context.Context, actor record.Actor, name, rule string, write func([]record.LimitUsage) error) error {
	app, live, err := s.liveApp(ctx, actor, name)
	if err != nil {
		return err
	}
	q, err := control.QuotaNamed(live, rule)
	if err != nil {
		return err
	}
	if err := s.store.FoldUsage(ctx, app.ID, true); err != nil {
		return err
	}
	allowanceOf := control.Allowances(q.Limit)
	now := time.Now() // one instant for all pages, so that all are of one window
	for after := []byte(nil); ; {
		counts, err := s.store.UsageOfRule(ctx, app.ID, q.Identity, after)
		if err != nil || len(counts) == 0 {
			return err
		}
		after = counts[len(counts)-1].ID[:]
		tiers, err := s.tiersOfCounts(ctx, app, q, counts)
		if err != nil {
			return err
		}
		var page []record.LimitUsage
		for _, c := range counts {
			allowance := allowanceOf(c.Label.Key, tiers[c.Label.Key])
			if u := readCount(q, c, allowance, now); u.Used > 0 {
				page = append(page, u)
			}
		}
		if err := write(page); err != nil {
			return err
		}
	}
}

func (s *Service) tiersOfCounts(ctx context.Context, app record.App, q control.Quota, counts []*store.Count) (map[string]string, error) {
	if !q.UsesTierTable() {
		return nil, nil
	}
	keys := make([]string, len(counts))
	for i, c := range counts {
		keys[i] = c.Label.Key
	}
	return s.tiersOf(ctx, app, keys)
}
