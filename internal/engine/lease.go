package engine

import (
	"errors"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// lateCallsToLag in a row are more than a hiccup.
	lateCallsToLag = 2
	// newsLasts is how long a late or failed Ask says something about the next.
	newsLasts = int64(time.Second)
	// shortDebtLasts is how long it matters what a short window owes: no such window is longer.
	shortDebtLasts = int64(time.Second)
)

// lease is one key's limit.Lease and the calls that it makes, under its shard's lock.
type lease struct {
	limit.Lease
	poolLink
	ledger    *ledgerState
	of        *leases // the limit's
	shard     *limit.Shard
	hash      uint64
	rule, key string
	excepted  bool // so its threshold is not the limit's

	answered     chan struct{} // closes when the Ask that is out is over; nil if none is
	askedAt      int64
	failedAt     int64   // when the ledger last failed for this key but not for all; zero once it has answered
	isShutOut    bool    // that was for lack of room
	lateCalls    int     // in a row
	wholeAt      int64   // from when the ledger again has all that was admitted while it lagged
	waiting      float64 // permits that requests wait for
	owed         float64 // to the ledger, by requests that gave up waiting and passed
	waitingSince int64   // when the first of those that wait arrived
	usedAt       int64
	recalledAt   int64 // the ledger's blankAt, once the ledger has been reminded
	round        int64 // the last in which the ledger answered
	settler      *time.Timer
	amended      bool // by an answer, while an Ask was out
	admitted     bool // a call, since the key was last banned
}

func (l *lease) follow(r *limitRule, q *limit.Quota, excepted bool) {
	l.Follow(q)
	l.rule = r.identity
	l.excepted = excepted
}

func (l *lease) isAsking() bool { return l.answered != nil }

// isBusy reports whether an Ask is out or a request waits.
func (l *lease) isBusy() bool { return l.isAsking() || l.waiting > 0 }

// lags reports whether a busy key's permits keep coming too late to use. Its share
// then holds the total better than what is left of them.
func (l *lease) lags(now int64) bool {
	late, since := l.lateCalls, now-l.askedAt
	if l.isAsking() && since >= int64(longestWait) {
		late++
	}
	return late >= lateCallsToLag && since < newsLasts && l.Share() > 0
}

// failing reports whether the part of the ledger that holds this key has just failed.
func (l *lease) failing(now int64) bool {
	return l.failedAt != 0 && now-l.failedAt < newsLasts
}

// probe finds out whether a failing part is back, with no request waiting for it.
func (l *lease) probe(refill, now int64) {
	if !l.isAsking() && now-l.failedAt >= int64(retryEvery) {
		l.ask(0, 1, refill, now)
	}
}

// miss notes permits of a long window that passed without the ledger.
func (l *lease) miss(n float64, now int64) {
	l.Miss(n, now)
	l.of.due.Store(true)
}

// ask sends for permits. refill is how long the instance's own share needs to be full again.
func (l *lease) ask(waiting, least float64, refill, now int64) {
	long := l.Quota().Long()
	// Those that wait may still use what has just ended. What ended before they came goes back now, or the ledger would hold it against them.
	switch {
	case l.waiting == 0:
		l.Lapse(now - int64(longestWait))
	case long:
		l.Lapse(max(now-int64(longWindowWait), l.waitingSince))
	default:
		l.Lapse(max(now-int64(longestWait), l.waitingSince))
	}
	if !long && (now-l.askedAt > shortDebtLasts || l.ledger.onProbation(0, now)) {
		l.owed = 0 // too late to matter
	}
	ask := l.Ask(waiting+l.owed, least, now)
	if blankAt, due := l.recallIsDue(now); due {
		l.recalledAt = blankAt
		// A long bucket says what it has spent instead.
		if !long {
			ask.Recall(refill)
		}
	}
	l.send(&ask, now)
}

// recallIsDue reports whether the ledger may have lost some of the count, and has not been reminded since blankAt.
func (l *lease) recallIsDue(now int64) (blankAt int64, due bool) {
	blankAt = l.ledger.blankAt.Load()
	newlyBlank := blankAt != l.recalledAt && now-blankAt < int64(longestProbation)
	return blankAt, l.failedAt != 0 || newlyBlank
}

// send puts ask to the ledger in the background. The answer goes to receive.
func (l *lease) send(ask *limit.Ask, now int64) {
	round := l.of.round.Load()
	ask.Reporter = l.of.reporter
	ask.AtLeast = l.round != round
	switch u := l.of.usage.Load(); {
	case u != nil && l.count != nil:
		l.tellOfPool(ask, now)
		ask.Pooled = u.hasHeard.Load()
	case u != nil && u.hasHeard.Load(): // a lease from before the pool, or from the last run: the console is told instead
		ask.Missed = nil
	case ask.AtLeast || l.Quota().Long():
		ask.Own = l.shard.Spent(l.hash, l.Quota())
	}
	l.answered = make(chan struct{})
	l.askedAt = now
	l.ledger.post(&Errand{Rule: l.rule, Key: l.key, Ask: *ask, from: l, round: round})
}

// receive takes in the answer to an errand, and wakes the requests that wait for it. It takes the shard's lock.
func (l *lease) receive(errand *Errand) {
	now, err := Now(), errand.Err
	l.shard.Lock(now)
	defer l.shard.Unlock()
	if now-l.askedAt < int64(longestWait) {
		l.lateCalls = 0
	} else {
		l.lateCalls++
	}
	if err == nil {
		l.round = errand.round
		l.accept(&errand.Ask, errand.Grant, now)
	} else {
		l.fail(&errand.Ask, err, now)
	}
	l.owed = l.Take(l.owed, l.askedAt, now)
	if l.owed > 0 && l.Quota().Long() {
		l.miss(l.owed, now)
		l.owed = 0
	}
	close(l.answered)
	l.answered = nil
	if l.amended {
		l.amended = false
		l.amend(now)
	}
	if l.waiting == 0 && err == nil {
		l.scheduleSettling(now)
	}
}

func (l *lease) accept(ask *limit.Ask, grant *limit.Grant, now int64) {
	if l.failing(now) {
		l.wholeAt = now + probation(l.Quota().Span())
	}
	// Late grants are few and large, and the shares worked out from them add up to less than the whole.
	timely := l.lateCalls == 0 || l.Share() == 0
	sawAllTraffic := l.failedAt == 0 && !l.ledger.onProbation(ask.Window(), now)
	l.failedAt = 0
	l.admitted = l.admitted && !grant.Unsure // such a refusal is no cause for a ban
	forgot := l.Accept(ask, grant, sawAllTraffic && timely, now)
	if forgot {
		l.ledger.blankAt.Store(now)
	}
}

func (l *lease) fail(ask *limit.Ask, err error, now int64) {
	l.Unanswered(ask)
	if l.Owes() {
		l.of.due.Store(true)
	}
	if errors.Is(err, ErrPartlyAway) {
		l.failedAt, l.isShutOut = now, errors.Is(err, ErrFull)
	}
	l.ledger.fail(err)
}

// scheduleSettling sees to it that what the lease does not use goes back to the ledger.
func (l *lease) scheduleSettling(now int64) {
	l.Lapse(now)
	at, ok := l.LapsesAt()
	if !ok {
		return
	}
	if renewsAt := l.RenewsAt(); renewsAt > now {
		at = renewsAt
	}
	after := time.Duration(max(at-now, 0) + 1)
	if l.settler == nil {
		l.settler = time.AfterFunc(after, l.settle)
	} else {
		l.settler.Reset(after)
	}
}

// settle renews permits that are about to lapse, and gives back those that have. It runs on a timer, and takes the shard's lock.
func (l *lease) settle() {
	now := Now()
	l.shard.Lock(now)
	defer l.shard.Unlock()
	if l.isBusy() || l.ledger.isAway() {
		return
	}
	_, mustRecall := l.recallIsDue(now) // which only a request can do, as it knows the instance's share
	if renewsAt := l.RenewsAt(); renewsAt != 0 && renewsAt <= now && l.InDemand() && !mustRecall {
		l.ask(0, 1, 0, now)
		return
	}
	l.Lapse(now)
	lapsesAt, unsettled := l.LapsesAt()
	if lapsesAt > 0 {
		l.scheduleSettling(now)
	} else if unsettled {
		l.send(new(l.Settle(now)), now)
	}
}
