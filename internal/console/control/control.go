// Package control makes every change to apps and their rules. Pages, the API and the CLI all
// come here, where rights are checked and the audit is written. It keeps only caches, so several
// consoles can share a database. Packages insight (the views), uplink (the instances'
// connections) and delivery (Nacos) build on it, and it knows none of them.
//
// A Change says what to do to an app's rules, and an Edit adds who saw which version, and why.
// Merged into the live release, that is a proposal. A batch gathers the releases, plans and audit
// entries that one transaction stores. A plan is an edit that waits, expires or is watched.
//
// Apps and releases:
//
//	apps.go      creating and archiving, and the check of an actor's rights
//	releases.go  reading a release; signing.go has the key that seals it, and signing_replace.go replaces that
//	recover.go   releases that a restored database has lost
//	outage.go    what to tell people when the database fails
//
// The path of an edit, which is the place to start reading:
//
//	publish.go   Publish; preview.go does the same and stores nothing
//	change.go    the Changes; keys.go has those on one key, import.go a foreign file's, and promote.go another app's
//	proposal.go  from an edit to a checked proposal
//	rebase.go    merging with what others have published meanwhile
//	apply.go     a rule file that would undo someone's edit
//	shown.go     nothing is published but what was reviewed
//	batch.go     the transaction
//
// Plans:
//
//	plan_read.go          listing them, and what each would do
//	plan_edit.go          drafts; plan_file.go saves one from a file
//	plan_steps.go         a plan's changes in one app, across renames
//	plan_decide.go        what people do to a plan; approval.go has the second person
//	plan_hold.go          plans whose submitter has lost their rights
//	plan_start.go         the clock, and a plan's start
//	plan_end.go           ending, keeping and extending
//	plan_autorollback.go  acting on the verdicts of package autorollback (the API's "guard")
//	temporary.go          running plans among each other, and among lasting edits
//	temporary_undone.go   running plans of which nothing is left in force
//	canary.go             the canary of each release; canary_review.go says what one would do
//	canary_life.go        starting one, moving it, and sending it to all or taking it back
//
// The tier table:
//
//	tiers.go          changing it; tiers_read.go looks keys up
//	tiers_request.go  a change that waits for approval
//	tiers_tend.go     bringing an import into force, and hashing keys that have become secret
//
// A customer's usage:
//
//	usage.go  reading and resetting a quota; bans.go does so for bans, and canary_bans.go finds a canary's
//
// Apps whose Java clients use Sentinel:
//
//	sentinel_bind.go   binding an app to data IDs in Nacos
//	sentinel_fit.go    refusing what Sentinel cannot enforce
//	sentinel_drift.go  edits that someone made in Nacos
package control

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/autorollback"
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
	judge   autorollback.Judge
	nacos   *nacos.Client // nil without one
	keys    keyring

	heads      sync.Map // app name to *store.Snapshot: the newest one read
	publishing sync.Map // app name to *sync.Mutex
	undone     sync.Map // app name to undoneAt
	outbox     loop.Signal
	onRelease  func(appID int64, release store.Sealed)
}

// New returns a Service, making the signing key if the database has none. n may be nil.
func New(ctx context.Context, s *store.Store, t *traffic.Service, n *nacos.Client) (*Service, error) {
	service := &Service{
		store: s, traffic: t, judge: autorollback.NewJudge(s, t), nacos: n,
		outbox: loop.NewSignal(), onRelease: func(int64, store.Sealed) {},
	}
	if err := service.loadKey(ctx); err != nil {
		return nil, fmt.Errorf("load the signing key: %w", err)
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
	wg.Go(func() { loop.Repeat(ctx, "tend tier tables", tierTick, nil, s.tendTiers) })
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
