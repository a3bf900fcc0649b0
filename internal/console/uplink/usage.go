package uplink

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// foldUsageEvery is how often a busy key's total is written. Its usage is safe in the log meanwhile.
	foldUsageEvery  = 15 * time.Second
	pruneUsageEvery = 10 * time.Minute
)

// ExchangeUsage stores an instance's report, and answers with what it asks to read. Any console can
// do so for any instance. The message is read only once its sender is admitted.
func (s *Service) ExchangeUsage(
	ctx context.Context, actor record.Actor, name string, local bool, read func(*wire.UsageUp) error,
) (down wire.UsageDown, _ error) {
	if err := admit(actor, name, local); err != nil {
		return down, err
	}
	up := new(wire.UsageUp)
	if err := read(up); err != nil {
		return down, err
	}
	if err := checkUsage(up); err != nil {
		return down, fault.New(fault.Malformed, "this is not what an instance sends: %s", err.Error())
	}
	app, err := s.store.App(ctx, name)
	if errors.Is(err, store.ErrNotFound) { // the instance is quicker here than on its uplink
		app, err = s.store.EnsureApp(ctx, name)
	}
	var stored int64
	if err == nil && up.Report != nil {
		stored, err = s.store.AddUsage(ctx, app.ID, up.Report)
	}
	switch {
	case err != nil:
	case up.Load != nil:
		down, err = s.store.UsagePage(ctx, app.ID, *up.Load)
	case up.After != nil:
		down, err = s.store.UsageAfter(ctx, app.ID, *up.After)
	}
	down.Stored = stored
	down.Clock = time.Now().UnixMilli()
	return down, err
}

func checkUsage(up *wire.UsageUp) error {
	if up.Load != nil && !wire.IsStorable([]byte(up.Load.Rule)) {
		return errors.New("the place to load from is malformed")
	}
	r := up.Report
	if r == nil {
		return nil
	}
	if r.Sender == "" || len(r.Sender) > maxHelloField || !wire.IsStorable([]byte(r.Sender)) || len(r.Batches) == 0 {
		return errors.New("a report needs a sender and a batch")
	}
	for i := range r.Batches {
		if err := r.Batches[i].Check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) foldUsage(ctx context.Context) error {
	apps, err := s.store.AppsWithUsage(ctx)
	for _, id := range apps {
		err = errors.Join(err, s.store.FoldUsage(ctx, id, false))
		if store.Unreachable(err) {
			break
		}
	}
	return err
}

func (s *Service) pruneUsage(ctx context.Context) error {
	apps, err := s.store.AppsWithTotals(ctx)
	for _, name := range apps {
		err = errors.Join(err, s.pruneUsageOf(ctx, name))
		if store.Unreachable(err) {
			break
		}
	}
	return err
}

func (s *Service) pruneUsageOf(ctx context.Context, name string) error {
	app, err := s.store.App(ctx, name)
	if err != nil {
		return err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return err
	}
	keep := map[string]time.Duration{}
	for _, l := range live.Set.Limits {
		if l.Scope == rules.Cluster {
			keep[live.Identities.Of(l.Name)] = longestWindow(l)
		}
	}
	err = s.store.PruneUsage(ctx, app.ID, keep, time.Now())
	for _, l := range live.Set.Limits {
		if err == nil && l.IsQuota() {
			q := control.QuotaOf(live, l)
			err = s.store.MergeUsage(ctx, app.ID, q.Identity, q.Meter.Seams(time.Now()))
		}
	}
	return err
}

func longestWindow(l *rules.Limit) time.Duration {
	if c := l.Calendar(); c != nil {
		return c.Longest()
	}
	return l.Window.Length()
}
