// Package poller does for Java Sentinel clients what our own instances do by
// themselves: it fetches their counts and finds out which release they run. A
// report is numbered by its second, so the ingest stores it once however many
// consoles poll. The price is that Java counts arrive about three seconds later.
package poller

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	pollEvery  = time.Second
	checkEvery = 5 * time.Second // while an instance is known to run the live release
	listEvery  = 30 * time.Second
	// silence is how long a machine is polled after its last heartbeat; its address may then go to another.
	silence = time.Minute
	// A smaller difference is as likely a slow heartbeat as a wrong clock.
	minClockSkew    = 3 * time.Second
	maxResources    = 20000 // of one app
	maxResourceName = 1000
)

// Releases returns a release of a bound app.
type Releases func(ctx context.Context, b store.Bound, version int64) (Release, error)

// Poller takes heartbeats. Run must be running for their machines to be polled.
type Poller struct {
	store    *store.Store
	traffic  *traffic.Service
	release  Releases
	networks Networks
	replies  *semaphore.Weighted // bytes of the replyBudget

	polls    sync.WaitGroup
	watches  map[string]*watch // by address; Run's own
	readings sync.Map          // a digest to its *reading
	heads    sync.Map          // an address to its *logHead
}

// New returns a Poller that feeds t.
func New(s *store.Store, t *traffic.Service, r Releases, n Networks) *Poller {
	return &Poller{store: s, traffic: t, release: r, networks: n, replies: semaphore.NewWeighted(replyBudget), watches: map[string]*watch{}}
}

// A watch is what this console remembers of a machine. It only saves work.
type watch struct {
	polling                  sync.Mutex
	app                      int64
	claimed, checked, listed time.Time
	groups                   map[string]bool // of a gateway
}

// Run polls until ctx ends, each machine on its own, so a silent one delays no other.
func (p *Poller) Run(ctx context.Context) {
	defer p.polls.Wait()
	// After an outage of ours, machines get time to call again before they are forgotten.
	swept, failing := time.Now(), false
	for tick := time.Tick(pollEvery); ctx.Err() == nil; {
		err := p.startPolls(ctx)
		if err != nil {
			swept = time.Now()
		} else if time.Since(swept) > silence/2 {
			swept, err = time.Now(), p.sweep(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("cannot poll Java instances; will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (p *Poller) startPolls(ctx context.Context) error {
	machines, err := p.store.ClaimMachines(ctx, pollEvery*9/10, silence)
	if err != nil || len(machines) == 0 {
		return err
	}
	all, err := p.store.AllBound(ctx)
	for _, b := range all {
		for _, m := range machines[b.App.ID] {
			w := p.watches[m.Address]
			if w == nil || w.app != b.App.ID {
				w = &watch{app: b.App.ID}
				p.watches[m.Address] = w
			}
			if w.claimed = time.Now(); w.polling.TryLock() {
				p.polls.Go(func() {
					defer w.polling.Unlock()
					if err := p.poll(ctx, b, m, w); err != nil {
						slog.Debug("cannot store a Java instance's counts; will fetch them again", "instance", m.Address, "error", err)
					}
				})
			}
		}
	}
	return err
}

func (p *Poller) sweep(ctx context.Context) error {
	maps.DeleteFunc(p.watches, func(_ string, w *watch) bool { return time.Since(w.claimed) > silence })
	for address := range p.heads.Range {
		if p.watches[address.(string)] == nil {
			p.heads.Delete(address)
		}
	}
	for digest, r := range p.readings.Range {
		if !r.(*reading).used.Swap(false) {
			p.readings.Delete(digest)
		}
	}
	return p.store.ForgetMachines(ctx, silence)
}

func (p *Poller) poll(ctx context.Context, b store.Bound, m store.Machine, w *watch) error {
	batch := traffic.Batch{Boot: store.Boot{AppID: b.App.ID, ID: m.Address}, Instance: m.Address}
	if m.ClockAhead.Abs() >= minClockSkew {
		batch.ClockSkew = int64(m.ClockAhead.Round(time.Second).Seconds())
	}
	room := &share{budget: p.replies}
	defer room.giveBack()
	status, reports, err := p.ask(room.in(ctx), b, m, w)
	switch {
	case room.short: // the instance is there, and its counts wait in its log
		status, w.checked = m.Status, time.Time{}
	case err == nil:
		batch.Reports = reports
		batch.Degraded = isCutOff(status)
		if m.Calling {
			if err := p.store.MachineAnswered(ctx, m.Address); err != nil {
				return err
			}
		}
	case m.Calling:
		status, w.checked = wire.Status{Source: record.SentinelKind, Error: err.Error()}, time.Time{}
	case errors.Is(err, syscall.ECONNREFUSED):
		// Java says no goodbye, but here the host is up and the process is not.
		status, batch.Stopped, w.checked = m.Status, true, time.Time{}
	default:
		return nil // it will show as lost
	}
	hello := wire.Hello{ID: m.Address, Boot: m.Address, Kind: record.SentinelKind, Host: m.Host, Address: "Sentinel " + m.Version}
	if hello.Host != m.Hello.Host || hello.Address != m.Hello.Address || !reflect.DeepEqual(status, m.Status) {
		if err := p.store.Greet(ctx, b.App.ID, hello, status); err != nil {
			return err
		}
	}
	_, err = p.traffic.Submit(ctx, batch)
	return err
}

// isCutOff reports whether a client lacks its token server. Other instances then leave it a share, so each poll looks for its return.
func isCutOff(status wire.Status) bool {
	return slices.ContainsFunc(status.Rules, func(r wire.RuleState) bool { return r.State == wire.StateDegraded })
}

// ask reads the rules before the counts, as it takes the API groups to count a gateway's requests once.
func (p *Poller) ask(ctx context.Context, b store.Bound, m store.Machine, w *watch) (status wire.Status, reports []wire.Report, err error) {
	at := port(m.Address)
	if status = m.Status; status.Seq != b.App.Seq || isCutOff(status) || time.Since(w.checked) > checkEvery {
		if status, err = p.check(ctx, b, m, w); err != nil {
			return status, nil, err
		}
		w.checked = time.Now()
	}
	reports, shared, err := p.ownReports(ctx, m)
	if err != nil {
		return status, nil, err
	}
	noteSharing(&status, shared)
	for i := range reports {
		countOnce(&reports[i], w.groups)
	}
	if time.Since(w.listed) > listEvery {
		// The counts do not depend on this, and it is tried again.
		if names, err := at.resources(ctx); err == nil && p.store.NoteResources(ctx, b.App.ID, names, maxResources) == nil {
			w.listed = time.Now()
		}
	}
	return status, reports, nil
}
