// Package control is every use case on apps and their rules. Pages, the API and
// the CLI all come here, where rights are checked and the audit is written. It
// keeps only caches, so several consoles can share a database.
package control

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Service runs the use cases. Run must be running for releases to be delivered.
type Service struct {
	store   *store.Store
	traffic *traffic.Service
	nacos   *nacos.Client // nil without one
	key     ed25519.PrivateKey

	heads      sync.Map // app name to *store.Snapshot: the newest one read
	publishing sync.Map // app name to *sync.Mutex
	exports    sync.Map // of *export
	feed       feed
	outbox     signal
}

// New returns a Service, making the signing key if the database has none. n may be nil.
func New(ctx context.Context, s *store.Store, t *traffic.Service, n *nacos.Client) (*Service, error) {
	_, fresh, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	seed, err := s.SigningSeed(ctx, fresh.Seed())
	if err != nil {
		return nil, fmt.Errorf("load the signing key: %w", err)
	}
	return &Service{store: s, traffic: t, nacos: n, key: ed25519.NewKeyFromSeed(seed), outbox: newSignal()}, nil
}

// Run delivers releases until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	released := newSignal()
	wg.Go(func() {
		repeat(ctx, "listen for releases", time.Second, nil, func(ctx context.Context) error { return s.store.ListenForReleases(ctx, released.raise) })
	})
	// The poll covers a notification lost with its connection.
	wg.Go(func() { repeat(ctx, "look for new releases", 2*time.Second, released, s.refreshFeed) })
	wg.Go(func() { repeat(ctx, "delete what has expired", time.Hour, nil, s.store.Prune) })
	wg.Go(func() { s.planLoop(ctx) })
	wg.Go(func() { repeat(ctx, "check who submitted plans", holdTick, nil, s.holdOrphans) })
	if s.nacos != nil {
		wg.Go(func() { s.deliverLoop(ctx) })
	}
	wg.Wait()
}

// Ready reports why the console cannot serve, if it cannot.
func (s *Service) Ready(ctx context.Context) error { return s.store.Writable(ctx) }

// HasNacos reports whether releases go to Nacos.
func (s *Service) HasNacos() bool { return s.nacos != nil }

// PublicKey is the key that instances trust, as --trust takes it.
func (s *Service) PublicKey() string { return wire.FormatKey(s.publicKey()) }

func (s *Service) publicKey() ed25519.PublicKey { return ed25519.PublicKey(s.key[ed25519.SeedSize:]) }

// app returns an app in which the actor has role.
func (s *Service) app(ctx context.Context, actor record.Actor, role record.Role, name string) (record.App, error) {
	if err := auth.Require(actor, role, name); err != nil {
		return record.App{}, err
	}
	app, err := s.store.App(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return app, fault.New(fault.NotFound, "there is no app %q", name)
	}
	return app, err
}

// A signal wakes one loop, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// repeat runs job now, after each pause and when woken, and logs when it starts to fail.
func repeat(ctx context.Context, what string, pause time.Duration, wake signal, job func(context.Context) error) {
	for failing := false; ; {
		err := job(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("cannot "+what+"; will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(pause):
		case <-wake:
		case <-ctx.Done():
			return
		}
	}
}
