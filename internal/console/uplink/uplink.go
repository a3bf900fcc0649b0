// Package uplink is the console's end of the connection that each instance keeps to it: releases
// go down, and status and counts come up. Package web carries the messages over a WebSocket.
//
//	uplink.go  who may connect, and how releases of other consoles are picked up
//	conn.go    the messages of one instance
//	feed.go    the newest release of each app, which the connections wait on
//	usage.go   the usage of long cluster limits, which has calls of its own
//	tiers.go the tier table, which goes down a second connection
package uplink

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// pollEvery covers a notification that was lost with its connection.
const pollEvery = 2 * time.Second

// Service serves the instances that are connected to this console.
type Service struct {
	control *control.Service
	store   *store.Store
	traffic *traffic.Service
	feed    feed
	tiers   tierFeed

	banReads singleflight.Group
}

// New returns a Service, which passes on at once what c publishes. Call it before c is in use.
func New(c *control.Service, s *store.Store, t *traffic.Service) *Service {
	service := &Service{control: c, store: s, traffic: t}
	service.tiers.readers = make(chan struct{}, tierReaders)
	service.feed.signer = c.PublicKey
	c.OnRelease(service.feed.offer)
	return service
}

// Run passes on what other consoles publish, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	released := loop.NewSignal()
	listen := func(ctx context.Context) error { return s.store.ListenForReleases(ctx, released.Raise) }
	var wg sync.WaitGroup
	wg.Go(func() { loop.Repeat(ctx, "listen for releases", time.Second, nil, listen) })
	wg.Go(func() { loop.Repeat(ctx, "look for new releases", pollEvery, released, s.refreshFeed) })
	wg.Go(func() { loop.Repeat(ctx, "add up usage", foldUsageEvery, nil, s.foldUsage) })
	wg.Go(func() { loop.Repeat(ctx, "delete usage that has expired", pruneUsageEvery, nil, s.pruneUsage) })
	wg.Wait()
}

// admit checks that the actor is an instance of an app. The bootstrap token serves only on the
// console's own host, where it also creates the app, so instances can start first.
func admit(actor record.Actor, name string, local bool) error {
	switch {
	case actor.Bootstrap && !local:
		return fault.New(fault.Forbidden, "an instance may use the bootstrap token from loopback only; issue an instance token for app %q", name)
	case !actor.Bootstrap && actor.InstanceOf != name:
		return fault.New(fault.Forbidden, "this is not an instance token of app %q", name)
	}
	return control.CheckAppName(name)
}

// Attach opens the uplink of an instance of an app.
func (s *Service) Attach(ctx context.Context, actor record.Actor, name string, local bool) (*Conn, error) {
	if err := admit(actor, name, local); err != nil {
		return nil, err
	}
	app, err := s.store.EnsureApp(ctx, name)
	if err != nil {
		return nil, err
	}
	s.feed.follow(app.ID)
	return &Conn{service: s, app: app, tokenID: actor.TokenID}, nil
}

// refreshFeed picks up what other consoles have published, and gives back to the database what it has lost.
func (s *Service) refreshFeed(ctx context.Context) error {
	if err := s.control.SyncKey(ctx); err != nil {
		return err
	}
	apps, err := s.store.Apps(ctx)
	if err != nil {
		return err
	}
	for _, app := range apps {
		if err = errors.Join(err, s.catchUp(ctx, app.ID, app.Seq), s.giveBack(ctx, app)); store.Unreachable(err) {
			break
		}
	}
	return err
}

// giveBack is for a restore that broke no connection, so that no instance offers its release.
func (s *Service) giveBack(ctx context.Context, app record.App) error {
	t := s.feed.peek(app.ID)
	held := t.overtaken
	if t.live.Seq > app.Seq {
		held = t.live
	}
	if held.Envelope == nil || held.Signer != s.control.PublicKey() {
		return nil
	}
	if _, lost, err := s.store.Lost(ctx, app.ID, held.Seq); !lost {
		return err
	}
	return s.control.RecoverSealed(ctx, app, held.Envelope, control.HeldBy(record.HeldByConsole))
}

func (s *Service) catchUp(ctx context.Context, appID, seq int64) error {
	t := s.feed.peek(appID)
	if t.followers == 0 || t.live.Seq >= seq && t.live.Signer == s.control.PublicKey() {
		return nil
	}
	sealed, err := s.store.Sealed(ctx, appID)
	if err == nil {
		s.feed.offer(appID, sealed)
	}
	return err
}
