package control

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// ExpireNow lets the time of a running plan pass, and attends to it as the loop would.
func (s *Service) ExpireNow(ctx context.Context, id int64) error {
	p, err := s.store.Plan(ctx, id)
	if err != nil {
		return err
	}
	p.Ends = time.Now().Add(-time.Second)
	if _, err := s.store.Publish(ctx, store.Batch{Plans: []*store.Plan{p}}); err != nil {
		return err
	}
	return s.attend(ctx, p.Plan, time.Now())
}

// AdoptFlow is the change that AdoptDrift makes of an edited flow list, with no Nacos to read that from.
func AdoptFlow(list *rules.Set) Change {
	return edit(record.Import, func(base *rules.Set) (draft, error) {
		return draft{set: withList(base, sentinel.Target{}, sentinel.Flow, list)}, nil
	})
}
