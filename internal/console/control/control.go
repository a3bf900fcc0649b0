// Package control is every use case on apps and their rules. Pages, the API and
// the CLI all come here, where rights are checked and the audit is written. It
// keeps only caches, so several consoles can share a database.
package control

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/sentinellist"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/nacos"
)

// Service makes the changes. Plans start and end on time only while Run runs.
type Service struct {
	// Lists gives releases as Sentinel's Java clients get them.
	Lists *sentinellist.Cache

	store   *store.Store
	traffic *traffic.Service
	nacos   *nacos.Client // nil without one
	key     ed25519.PrivateKey

	heads      sync.Map // app name to *store.Snapshot: the newest one read
	publishing sync.Map // app name to *sync.Mutex
	outbox     loop.Signal
	onRelease  func(appID int64, release store.Sealed)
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
	service := &Service{
		store: s, traffic: t, nacos: n, key: ed25519.NewKeyFromSeed(seed),
		outbox: loop.NewSignal(), onRelease: func(int64, store.Sealed) {},
	}
	service.Lists = sentinellist.NewCache(service.Snapshot)
	return service, nil
}

// Run moves plans on, and deletes what has expired, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { loop.Repeat(ctx, "delete what has expired", time.Hour, nil, s.store.Prune) })
	wg.Go(func() { s.planLoop(ctx) })
	wg.Go(func() { loop.Repeat(ctx, "check who submitted plans", holdTick, nil, s.holdOrphans) })
	wg.Wait()
}

// OnRelease sets the one function that hears of each release that this console stores. Call it before s is in use.
func (s *Service) OnRelease(hear func(appID int64, release store.Sealed)) { s.onRelease = hear }

// Outbox is raised when there is something new to deliver to Nacos.
func (s *Service) Outbox() loop.Signal { return s.outbox }

// Ready reports why the console cannot serve, if it cannot.
func (s *Service) Ready(ctx context.Context) error { return s.store.Writable(ctx) }

// HasNacos reports whether releases go to Nacos.
func (s *Service) HasNacos() bool { return s.nacos != nil }
