package engine

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// maxLeases is for each shard. Dropping a lease costs a call, as the ledger has the count.
	maxLeases = 4096
	leaseIdle = int64(30 * time.Second)
	// maxIdleLeases are kept, for all limits together, until their windows end, so that they can remind the ledger.
	maxIdleLeases = 65_536
)

// leases are a cluster limit's. Each map is under the lock of the table's shard with its index.
type leases struct {
	byShard  [limit.Shards]map[uint64]*lease
	reporter uint32       // tells this instance's reports from others', across restarts too
	aloneAt  atomic.Int64 // when a request last gave up on a slow ledger
	round    atomic.Int64 // of reminders
	due      atomic.Bool  // some lease may have a reminder to send
}

// lease is one key's limit.Lease and the calls that it makes, under its shard's lock.
type lease struct {
	limit.Lease
	link      *link
	of        *leases
	shard     *limit.Shard
	hash      uint64
	rule, key string
	excepted  bool // so its threshold is not the limit's

	answered   chan struct{} // closes when the Ask that is out is over; nil if none is
	askedAt    int64
	failedAt   int64   // when the ledger last failed for this key but not for all; zero once it has answered
	lateCalls  int     // in a row
	wholeAt    int64   // from when the ledger again has all that was admitted while it lagged
	waiting    float64 // permits that requests wait for
	owed       float64 // to the ledger, by requests that gave up waiting and passed
	usedAt     int64
	recalledAt int64 // the link's blankAt, once the ledger has been reminded
	round      int64 // the last in which the ledger answered
	settler    *time.Timer
}

func (s *limitState) makeLeases() {
	if s.leases == nil {
		s.leases = &leases{reporter: uint32(s.hasher.text("reporter"))}
	}
}

func (s *limitState) newLease(link *link, hash uint64, key string) *lease {
	byKey := &s.leases.byShard[limit.ShardIndex(hash)]
	if len(*byKey) >= maxLeases {
		crowded := func(*lease) bool { return len(*byKey) > maxLeases*3/4 }
		dropLeases(*byKey, func(l *lease) bool { return crowded(l) && l.Share() == 0 && !l.Owes() })
		dropLeases(*byKey, crowded)
	}
	if *byKey == nil {
		*byKey = map[uint64]*lease{}
	}
	l := &lease{link: link, of: s.leases, shard: s.table.Shard(hash), hash: hash, key: key}
	(*byKey)[hash] = l
	return l
}

func dropLeases(byKey map[uint64]*lease, drop func(*lease) bool) {
	maps.DeleteFunc(byKey, func(_ uint64, l *lease) bool { return l.answered == nil && l.waiting == 0 && drop(l) })
}

// tidyLeases drops the idle leases, but for up to keep whose counts still matter.
func (s *limitState) tidyLeases(keep int, now int64) {
	s.table.Each(now, func(i int, _ *limit.Shard) {
		byKey := &s.leases.byShard[i]
		dropLeases(*byKey, func(l *lease) bool {
			idle := now - l.usedAt
			return idle > leaseIdle && (idle > l.Quota().Span() || len(*byKey) > keep/limit.Shards && !l.Owes())
		})
		if len(*byKey) == 0 {
			*byKey = nil
		}
	})
}

func (l *lease) follow(r *limitRule, q *limit.Quota, excepted bool) {
	l.Follow(q)
	l.rule, l.excepted = r.identity, excepted
}

// lags reports whether a busy key's permits keep coming too late to use. Its share
// then holds the total better than what is left of them.
func (l *lease) lags(now int64) bool {
	late, since := l.lateCalls, time.Duration(now-l.askedAt)
	if l.answered != nil && since >= longestWait {
		late++
	}
	return late >= 2 && since < time.Second && l.Share() > 0
}

// failing reports whether the part of the ledger that holds this key has just failed.
func (l *lease) failing(now int64) bool {
	return l.failedAt != 0 && now-l.failedAt < int64(time.Second)
}

// probe finds out whether a failing part is back, with no request waiting for it.
func (l *lease) probe(refill, now int64) {
	if l.answered == nil && now-l.failedAt >= int64(retryEvery) {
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
	// Those that wait may still use what has just ended.
	if long && l.waiting > 0 {
		l.Lapse(now - int64(longWindowWait))
	} else {
		l.Lapse(now - int64(longestWait))
	}
	if !long && (now-l.askedAt > int64(time.Second) || l.link.onProbation(0, now)) {
		l.owed = 0 // too late to matter
	}
	ask := l.Ask(waiting+l.owed, least, now)
	blankAt := l.link.blankAt.Load()
	if l.failedAt != 0 || blankAt != l.recalledAt && now-blankAt < int64(longestProbation) {
		l.recalledAt = blankAt
		// A long bucket says what it has spent instead.
		if !long {
			ask.Recall(refill)
		}
	}
	l.send(&ask, now)
}

func (l *lease) send(ask *limit.Ask, now int64) {
	rule, round := l.rule, l.of.round.Load()
	ask.Reporter, ask.AtLeast = l.of.reporter, l.round != round
	if ask.AtLeast || l.Quota().Long() {
		ask.Own = l.shard.Spent(l.hash, l.Quota())
	}
	l.answered, l.askedAt = make(chan struct{}), now
	go func() {
		ctx, cancel := context.WithTimeout(l.link.ctx, ledgerTimeout)
		grant, err := l.link.Lease(ctx, rule, l.key, ask)
		cancel()
		now := Now()
		l.shard.Lock(now)
		defer l.shard.Unlock()
		l.lateCalls++
		if now-l.askedAt < int64(longestWait) {
			l.lateCalls = 0
		}
		if err == nil {
			l.round = round
			l.accept(ask, grant, now)
		} else {
			l.fail(ask, err, now)
		}
		l.owed = l.Take(l.owed, l.askedAt, now)
		if l.owed > 0 && l.Quota().Long() {
			l.miss(l.owed, now)
			l.owed = 0
		}
		close(l.answered)
		l.answered = nil
		if l.waiting == 0 && err == nil {
			l.scheduleSettling(now)
		}
	}()
}

func (l *lease) accept(ask *limit.Ask, grant *limit.Grant, now int64) {
	if l.failing(now) {
		l.wholeAt = now + probation(l.Quota().Span())
	}
	// Late grants are few and large, and the shares worked out from them add up to less than the whole.
	telling := l.failedAt == 0 && !l.link.onProbation(ask.Memory/2, now) && (l.lateCalls == 0 || l.Share() == 0)
	l.failedAt = 0
	if l.Accept(ask, grant, telling, now) {
		l.link.blankAt.Store(now)
	}
}

func (l *lease) fail(ask *limit.Ask, err error, now int64) {
	l.Unanswered(ask)
	if l.Owes() {
		l.of.due.Store(true)
	}
	if errors.Is(err, ErrPartlyAway) {
		l.failedAt = now
	}
	l.link.fail(err)
}

// scheduleSettling sees to it that what the lease does not use goes back to the ledger.
func (l *lease) scheduleSettling(now int64) {
	l.Lapse(now)
	at, ok := l.LapsesAt()
	if !ok {
		return
	}
	if after := time.Duration(max(at-now, 0) + 1); l.settler == nil {
		l.settler = time.AfterFunc(after, l.settle)
	} else {
		l.settler.Reset(after)
	}
}

func (l *lease) settle() {
	now := Now()
	l.shard.Lock(now)
	defer l.shard.Unlock()
	if l.answered != nil || l.waiting > 0 || l.link.away.Load() != nil {
		return
	}
	l.Lapse(now)
	if at, ok := l.LapsesAt(); at > 0 {
		l.scheduleSettling(now)
	} else if ok {
		l.send(new(l.Settle(now)), now)
	}
}
