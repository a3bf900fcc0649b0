package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// longestWait is how long a request waits for the ledger before the instance decides alone.
	longestWait = 40 * time.Millisecond
	// longWindowWait is the same under a long window. It covers a call that is out, and then the request's own.
	longWindowWait = 2 * ledgerTimeout
	// ledgerTimeout is how long a call may take before the ledger counts as away. It outlasts a stall of 250 ms.
	ledgerTimeout = 300 * time.Millisecond
	// firstBeatTimeout also allows for connecting.
	firstBeatTimeout = 2 * time.Second
	beatEvery        = time.Second
	retryEvery       = 200 * time.Millisecond
	warnEvery        = time.Minute
	// longestProbation bounds how long an instance also keeps to its share after an outage.
	longestProbation = 10 * time.Second
)

// ErrPartlyAway marks a Ledger's failure that leaves its other keys in order, as when one of its nodes is down.
var ErrPartlyAway = errors.New("only some keys are affected")

// ErrFull is such a failure: the ledger has no room for a new key.
var ErrFull = fmt.Errorf("%w, as there is no room for new ones", ErrPartlyAway)

// Ledger keeps the counts of cluster limits for all the instances of an app.
type Ledger interface {
	// Deliver gives each errand a Grant or an Err.
	Deliver(ctx context.Context, errands []*Errand)
	// ErrandsAtOnce is the most that one Deliver should get. It is 1 where a slow count would hold up others.
	ErrandsAtOnce() int
	// Beat says that this instance is live. It returns how many are, and a number
	// that changes when the ledger has lost its contents.
	Beat(ctx context.Context) (peers int, born int64, err error)
}

// ledgerState is the engine's view of its ledger.
type ledgerState struct {
	Ledger
	ctx      context.Context
	outbox   outbox
	peers    census
	warnedAt atomic.Int64 // that it is partly away
	away     atomic.Bool
	// blankAt is the last moment at which the ledger was known to lack some of what was admitted.
	blankAt atomic.Int64
}

func (l *ledgerState) isAway() bool { return l.away.Load() }

// UseLedger makes cluster limits hold one total through ledger, until stop is
// called. Without one they are split evenly among the peers. It waits a moment
// for the ledger's first answer, and keeps trying if there is none.
func (e *Engine) UseLedger(ledger Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &ledgerState{Ledger: ledger, ctx: ctx}
	born := l.beat(0, firstBeatTimeout)
	e.ledger.Store(l)
	var watching sync.WaitGroup
	watching.Go(func() { e.watch(l, born) })
	return func() {
		cancel()
		watching.Wait()
	}
}

// watch beats, notices when the ledger is back, sends the reminders that are due, and shares bans.
func (e *Engine) watch(l *ledgerState, born int64) {
	ticker := time.NewTicker(retryEvery)
	defer ticker.Stop()
	lastBeat := time.Now()
	var bans banReader
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		wasBorn := born
		if l.isAway() || time.Since(lastBeat) >= beatEvery {
			lastBeat = time.Now()
			born = l.beat(born, ledgerTimeout)
		}
		e.remind(l, born != wasBorn, Now())
		e.shareBans(l, &bans)
	}
}

// beat returns when the ledger's contents were born, or wasBorn if it does not say.
func (l *ledgerState) beat(wasBorn int64, timeout time.Duration) (born int64) {
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	peers, born, err := l.Beat(ctx)
	if err != nil {
		l.fail(err)
	}
	if err != nil && !errors.Is(err, ErrPartlyAway) {
		return wasBorn
	}
	wasAway := l.isAway()
	lostContents := err == nil && wasBorn != 0 && born != wasBorn
	blank := wasAway || lostContents
	if blank {
		l.blankAt.Store(Now())
	}
	l.away.Store(false)
	if wasAway {
		slog.Info("Redis answers again")
	}
	if err != nil {
		return wasBorn
	}
	l.peers.note(peers, blank, Now())
	return born
}

func (l *ledgerState) fail(err error) {
	if !errors.Is(err, ErrPartlyAway) {
		wasAway := l.away.Swap(true)
		if !wasAway && l.ctx.Err() == nil {
			slog.Warn("Redis is away, so each instance decides cluster limits alone", "error", err)
		}
		return
	}
	now, warnedAt := Now(), l.warnedAt.Load()
	if now-warnedAt <= int64(warnEvery) {
		return
	}
	isFirst := l.warnedAt.CompareAndSwap(warnedAt, now)
	if isFirst {
		slog.Warn("Redis fails for some keys, so each instance decides those alone", "error", err)
	}
}

// restorePeers takes up an earlier run's count of instances, unless the ledger has given its own.
func (l *ledgerState) restorePeers(saved []headcount, then, shift int64) {
	if l.peers.headcounts() == nil {
		l.peers.restore(saved, then, shift)
	}
}

// onProbation reports whether the ledger's count of a window may still lack what was admitted without it.
func (l *ledgerState) onProbation(window, now int64) bool {
	return now-l.blankAt.Load() < probation(window)
}

// probation lasts a window, within bounds, and then until the other instances have noticed too.
func probation(window int64) int64 {
	const othersNotice = 2 * retryEvery
	bounded := min(max(time.Duration(window), time.Second), longestProbation)
	return int64(bounded + othersNotice)
}

// peerCount is the highest known number of instances after since, by the console, Nacos or the ledger.
func (e *Engine) peerCount(since int64) float64 {
	peers := max(e.byConsole.most(since), e.byNacos.most(since))
	if l := e.ledger.Load(); l != nil {
		peers = max(peers, l.peers.most(since))
	}
	return float64(peers)
}
