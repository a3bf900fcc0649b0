package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// longestWait is how long a request waits for the ledger before the instance decides alone.
	longestWait = 40 * time.Millisecond
	// longWindowWait is the same under a long window. It covers a call that is out, and then the request's own.
	longWindowWait = 2 * ledgerTimeout
	// ledgerTimeout is how long a call may take before the ledger counts as away. It outlasts a stall of 250 ms.
	ledgerTimeout = 300 * time.Millisecond
	beatEvery     = time.Second
	retryEvery    = 200 * time.Millisecond
	// longestProbation bounds how long an instance also keeps to its share after an outage.
	longestProbation = 10 * time.Second
)

// ErrPartlyAway marks a Ledger's failure that leaves its other keys in order, as when one of its nodes is down.
var ErrPartlyAway = errors.New("only some keys are affected")

// Ledger keeps the counts of cluster limits for all the instances of an app.
type Ledger interface {
	// Lease answers ask for one count of a rule. key is a hash, never a request's own text.
	Lease(ctx context.Context, rule, key string, ask *limit.Ask) (*limit.Grant, error)
	// Beat says that this instance is live. It returns how many are, and a number
	// that changes when the ledger has lost its contents.
	Beat(ctx context.Context) (peers int, born int64, err error)
}

// link is the engine's view of its ledger.
type link struct {
	Ledger
	ctx      context.Context
	peers    census
	warnedAt atomic.Int64 // that it is partly away
	away     atomic.Pointer[error]
	// blankAt is the last moment at which the ledger was known to lack some of what was admitted.
	blankAt atomic.Int64
}

// UseLedger makes cluster limits hold one total through ledger, until stop is
// called. Without one they are split evenly among the peers. It waits a moment
// for the ledger's first answer, and keeps trying if there is none.
func (e *Engine) UseLedger(ledger Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{Ledger: ledger, ctx: ctx}
	born := l.beat(0, 2*time.Second)
	e.link.Store(l)
	var watching sync.WaitGroup
	watching.Go(func() { e.watch(l, born) })
	return func() {
		cancel()
		watching.Wait()
	}
}

func (e *Engine) watch(l *link, born int64) {
	ticker := time.NewTicker(retryEvery)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		wasBorn := born
		if l.away.Load() != nil || time.Since(last) >= beatEvery {
			last, born = time.Now(), l.beat(born, ledgerTimeout)
		}
		e.remind(l, born != wasBorn, Now())
	}
}

func (l *link) beat(wasBorn int64, timeout time.Duration) (born int64) {
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	peers, born, err := l.Beat(ctx)
	if err != nil {
		l.fail(err)
	}
	if err != nil && !errors.Is(err, ErrPartlyAway) {
		return wasBorn
	}
	wasAway := l.away.Load() != nil
	blank := wasAway || err == nil && wasBorn != 0 && born != wasBorn
	if blank {
		l.blankAt.Store(Now())
	}
	l.away.Store(nil)
	if wasAway {
		slog.Info("Redis answers again")
	}
	if err != nil {
		return wasBorn
	}
	l.peers.note(peers, blank, Now())
	return born
}

func (l *link) fail(err error) {
	if !errors.Is(err, ErrPartlyAway) {
		if l.away.Swap(&err) == nil && l.ctx.Err() == nil {
			slog.Warn("Redis is away, so each instance decides cluster limits alone", "error", err)
		}
		return
	}
	now, warnedAt := Now(), l.warnedAt.Load()
	if now-warnedAt > int64(time.Minute) && l.warnedAt.CompareAndSwap(warnedAt, now) {
		slog.Warn("Redis fails for some keys, so each instance decides those alone", "error", err)
	}
}

// restorePeers takes up an earlier run's count of instances, unless the ledger has given its own.
func (l *link) restorePeers(saved []headcount, then, shift int64) {
	if l.peers.headcounts() == nil {
		l.peers.restore(saved, then, shift)
	}
}

// onProbation reports whether the ledger's count of a window may still lack what was admitted without it.
func (l *link) onProbation(window, now int64) bool { return now-l.blankAt.Load() < probation(window) }

func probation(window int64) int64 {
	return min(max(window, int64(time.Second)), int64(longestProbation)) + int64(2*retryEvery)
}

// peerCount is the highest known number of instances after since, by the console or the ledger.
func (e *Engine) peerCount(since int64) float64 {
	peers := e.byConsole.most(since)
	if l := e.link.Load(); l != nil {
		peers = max(peers, l.peers.most(since))
	}
	return float64(peers)
}
