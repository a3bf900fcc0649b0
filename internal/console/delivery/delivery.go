// Package delivery keeps Nacos in step with each app's live release. A release counts as
// delivered only once Nacos gives it back, and nothing is overwritten unread.
//
//	delivery.go  the outbox: which apps to deliver, and when
//	envelope.go  the signed release, which Sluice's own instances read
//	lists.go     Sentinel's lists, which Java clients read, and outside edits to them
//	swap.go      one checked write to Nacos
package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/nacos"
)

const (
	retryEvery = time.Second
	// Nacos can be wiped or edited after a delivery, so all are checked again.
	recheckEvery = 15 * time.Second
)

// Service delivers releases while Run runs.
type Service struct {
	control *control.Service
	store   *store.Store
	nacos   *nacos.Client

	wake    loop.Signal
	slots   chan struct{} // one for each delivery under way
	busy    sync.Map      // of the IDs of apps with a delivery under way
	failing sync.Map      // of the IDs of apps whose failure has been logged
	suspect sync.Map      // app ID to record.App: Nacos may no longer hold its release
}

// New returns a Service.
func New(c *control.Service, s *store.Store, n *nacos.Client) *Service {
	return &Service{control: c, store: s, nacos: n, wake: c.Outbox(), slots: make(chan struct{}, s.MaxDeliveries())}
}

// Run works off the outbox until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { loop.Repeat(ctx, "check releases in Nacos", recheckEvery, nil, s.recheck) })
	wg.Go(func() { s.watchLists(ctx, s.doubt) })
	loop.Repeat(ctx, "read the outbox", retryEvery, s.wake, func(ctx context.Context) error {
		apps, err := s.store.Undelivered(ctx)
		for _, app := range s.suspect.Range {
			apps = append(apps, app.(record.App))
		}
		for _, app := range apps {
			wg.Go(func() { s.deliver(ctx, app) })
		}
		return err
	})
}

// recheck takes one app at a time, so that a new release never waits behind these.
func (s *Service) recheck(ctx context.Context) error {
	apps, err := s.store.Apps(ctx)
	for _, app := range apps {
		if !app.Archived && ctx.Err() == nil {
			s.deliver(ctx, app)
		}
	}
	return err
}

// doubt has an app delivered again, though it has no new release.
func (s *Service) doubt(app record.App) {
	s.suspect.Store(app.ID, app)
	s.wake.Raise()
}

// deliver does nothing if a delivery of the app is under way.
func (s *Service) deliver(ctx context.Context, app record.App) {
	_, already := s.busy.LoadOrStore(app.ID, true)
	if already {
		return
	}
	s.slots <- struct{}{}
	defer func() {
		s.busy.Delete(app.ID)
		<-s.slots
	}()
	sent := false
	err := s.store.Deliver(ctx, app.ID, func(live store.Sealed) error {
		sent = true
		s.suspect.Delete(app.ID)
		return s.send(ctx, app, live)
	})
	switch {
	case err == nil && sent:
		s.failing.Delete(app.ID)
		s.wake.Raise() // a newer release may have come meanwhile
	case err != nil && ctx.Err() == nil:
		_, logged := s.failing.LoadOrStore(app.ID, true)
		if !logged {
			slog.Warn("cannot publish to Nacos; will keep trying", "app", app.Name, "error", err)
		}
	}
}
