package traffic

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

// settle is how long after a minute its counts stay in the inbox. By then most
// have arrived, and Rates can rely on finding the last seconds there.
const settle = 10

func (s *Service) compactLoop(ctx context.Context) {
	for {
		if err := s.Compact(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot roll up traffic; will try again", "error", err)
		}
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// Compact moves the minutes that were over by now from the inbox into every tier,
// and drops what has expired.
func (s *Service) Compact(ctx context.Context, now time.Time) error {
	minutes, err := s.store.InboxMinutes(ctx, floor(now.Unix()-settle, minute))
	if err != nil {
		return err
	}
	var failures []error
	for _, t := range s.tiers {
		failures = append(failures, s.store.KeepPartitions(ctx, t.table, t.width, now.Unix()-t.keep, now.Unix()+t.width))
	}
	for _, m := range minutes {
		failures = append(failures, s.store.Compact(ctx, m, func(tx store.Traffic, rows []store.InboxRow) error {
			return s.pack(ctx, tx, m, rows, now.Unix())
		}))
	}
	if len(minutes) > 0 {
		failures = append(failures, s.store.VacuumInbox(ctx))
	}
	return errors.Join(failures...)
}
