package engine

import (
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// This file is an instance's side of the exchange of usage. One goroutine calls NextUsage, takes that to
// the console, and hands the answer to TakeUsage. After a failure it just calls NextUsage again.

// UsageEvery is how often an instance should exchange usage.
const UsageEvery = time.Second

const (
	// othersAnswer is how long after a report is stored every other instance has read it and then sent
	// all that it had spent until then. Each of those can take until its next exchange.
	othersAnswer = int64(2*UsageEvery + UsageEvery/4)
	// settlingTime is how long a spending takes from being made to being settled.
	settlingTime = int64(UsageEvery) + othersAnswer
	// reportSize is the size in bytes at which a report is sent in parts.
	reportSize = 4 << 20
	// mostParts spaces the numbers of reports, so that each part has its own.
	mostParts = 1 << 16
	// clockSlack is by how much more than a round trip a clock may differ from the console's before that is made up for.
	clockSlack = 100 * millisecond
	// forgetEvery is how often the accounts are searched for what no longer matters.
	forgetEvery = int64(time.Minute)
)

// usage is the pools of an engine that has a console.
type usage struct {
	sender string
	// ahead is by how much the console's clock is ahead of Now. Pools go by the console's.
	ahead      atomic.Int64
	hasHeard   atomic.Bool // from the console, whose clock is then known
	handedOver atomic.Bool
	straySince atomic.Int64 // when this instance began to report that it has lost the ledger, or zero
	urgency

	mu       sync.Mutex       // taken under Engine.mu, and before any shard
	pools    map[string]*pool // by identity; also those of limits that are not in force here
	inUse    bool             // some limit in force has one
	outbox   []wire.UsageReport
	sealed   int64
	stored   []storedReport // and not yet settled
	seq      int64          // how far the log has been read
	loading  *loading       // nil once the accounts are in step with the log
	isStale  bool           // so the accounts are to be loaded again
	forgotAt int64
}

type storedReport struct{ n, at int64 }

// loading is a new copy of the accounts, which replaces the old once it has caught up with the log.
type loading struct {
	byRule map[string]*[limit.Shards]accounts
	next   *wire.UsagePlace // nil after the last page
}

func newLoading() *loading {
	return &loading{byRule: map[string]*[limit.Shards]accounts{}, next: new(wire.UsagePlace)}
}

// ShareUsage has long cluster limits hold their totals through the console. Call it before Restore and the first Apply.
func (e *Engine) ShareUsage() {
	e.usage = &usage{sender: rand.Text(), pools: map[string]*pool{}, loading: newLoading()}
	e.usage.asked = make(chan struct{}, 1)
}

// apply readies the pools for a release that is about to go into force.
func (u *usage) apply(rel *release, hasLedger bool, now int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.attachPools(rel, hasLedger, now)
	u.feedPools(rel, now)
}

// pool needs u.mu.
func (u *usage) pool(identity string) *pool {
	p := u.pools[identity]
	if p == nil {
		p = &pool{urgency: &u.urgency}
		p.each(func(_ int, s *poolShard) {
			s.accounts = accounts{}
			s.sealed = u.sealed
		})
		u.pools[identity] = p
	}
	return p
}

// UsageDue reports whether there is any reason for an exchange.
func (e *Engine) UsageDue() bool {
	u := e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.inUse || len(u.outbox) > 0 || len(u.stored) > 0
}

// CloseUsage puts what has been spent into a report, unless an earlier one still waits.
func (e *Engine) CloseUsage(now int64) {
	u := e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if ledger := e.ledger.Load(); ledger != nil {
		u.noteStraying(ledger.isAway(), now)
	}
	u.tidy(now + u.ahead.Load())
	if len(u.outbox) == 0 && u.hasHeard.Load() {
		u.outbox = u.unsent(true)
		u.sealed++
	}
}

// unsent returns the next report, in parts. With seal, what is spent from now on goes into the one after.
func (u *usage) unsent(seal bool) []wire.UsageReport {
	w := reportWriter{sender: u.sender, first: (u.sealed + 1) * mostParts}
	for identity, p := range u.pools {
		p.each(func(_ int, s *poolShard) {
			for _, t := range s.outlays {
				for i := range t.spent {
					if own := &t.spent[i]; own.report > s.sealed && own.Permits != 0 {
						w.add(identity, p, t, own)
					}
				}
			}
			if seal {
				s.sealed++
			}
		})
	}
	return w.parts
}

type reportWriter struct {
	sender string
	first  int64
	parts  []wire.UsageReport
	size   int // of the last part
}

func (w *reportWriter) add(identity string, p *pool, t *outlay, own *ownSpending) {
	if len(w.parts) == 0 || w.size >= reportSize {
		w.parts = append(w.parts, wire.UsageReport{Sender: w.sender, N: w.first + int64(len(w.parts))})
		w.size = 0
	}
	part := &w.parts[len(w.parts)-1]
	if len(part.Batches) == 0 || part.Batches[len(part.Batches)-1].Rule != identity {
		part.Batches = append(part.Batches, wire.UsageBatch{Rule: identity, Keep: max(p.keep/millisecond, 1)})
	}
	b := &part.Batches[len(part.Batches)-1]
	permits := min(max(math.Round(own.Permits), -wire.MaxPermits), wire.MaxPermits)
	spent := wire.Spent{Count: t.id, Slot: own.Slot / millisecond, At: own.At / millisecond, Permits: int64(permits)}
	w.size -= b.Size()
	if p.labelled {
		b.AddLabelled(spent, t.label)
	} else {
		b.Add(spent)
	}
	w.size += b.Size()
}

// NextUsage is what to send to the console now.
func (e *Engine) NextUsage() (up wire.UsageUp) {
	u := e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.isStale {
		u.isStale = false
		u.loading = newLoading()
	}
	if len(u.outbox) > 0 {
		up.Report = &u.outbox[0]
	}
	switch {
	case len(u.outbox) > 1: // a part that came back before the others would count twice meanwhile
	case u.loading != nil && u.loading.next != nil:
		up.Load = u.loading.next
	default:
		up.After = new(u.seq)
	}
	return up
}

// TakeUsage takes in the answer to up, which was sent at sentAt. It reports whether the pools are now in step with the console.
func (e *Engine) TakeUsage(up *wire.UsageUp, down *wire.UsageDown, sentAt, now int64) (inStep bool) {
	u := e.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.learnClock(down.Clock*millisecond, sentAt, now)
	if up.Report != nil {
		u.outbox = slices.Delete(u.outbox, 0, 1)
		if len(u.outbox) == 0 {
			u.stored = append(u.stored, storedReport{u.sealed, now})
		}
	}
	switch {
	case up.Load != nil:
		if up.Load.Rule == "" { // later pages may cover more, which their accounts remember
			u.seq = down.Seq
		}
		u.loading.next = down.Next
		u.load(down.Batches, true)
		return false
	case up.After == nil:
		return false
	case down.Gone:
		u.loading = newLoading()
		return false
	}
	u.seq = down.Seq
	if u.loading != nil {
		u.load(down.Batches, false)
		if !down.More {
			u.finishLoading()
		}
	} else {
		u.follow(down, now)
	}
	if down.More {
		return false
	}
	u.settle(sentAt)
	if now-sentAt < int64(ledgerTimeout) {
		u.notePrompt(now)
	}
	return true
}

func (u *usage) learnClock(console, sentAt, now int64) {
	u.hasHeard.Store(true)
	least, most := console-now, console-sentAt
	if ahead := u.ahead.Load(); ahead < least-clockSlack || ahead > most+clockSlack {
		u.ahead.Store(least) // the console reads its clock last
	}
}

// note takes from an entry what concerns the whole pool.
func (p *pool) note(b *wire.UsageBatch, s *wire.Spent) {
	if !b.Reset && !p.fed.isLive() {
		p.keep = max(p.keep, b.Keep*millisecond)
	}
	switch s.Count[0] {
	case wire.CountOfHasher:
		p.addHasher(hasherIn(&s.Count))
	case wire.CountOfStray:
		p.strayAt.Store(max(p.strayAt.Load(), s.At*millisecond))
	case wire.CountOfLedger:
		p.ledgerAt.Store(max(p.ledgerAt.Load(), s.At*millisecond))
	}
}

func (u *usage) load(batches []wire.UsageBatch, isPage bool) {
	for i := range batches {
		b := &batches[i]
		p, shards := u.pool(b.Rule), u.loading.shardsOf(b.Rule)
		for s := range b.All() {
			p.note(b, &s)
			shards[shardOf(&s.Count)].take(b, &s, isPage)
		}
	}
}

func (l *loading) shardsOf(identity string) *[limit.Shards]accounts {
	shards := l.byRule[identity]
	if shards == nil {
		shards = new([limit.Shards]accounts)
		for i := range shards {
			shards[i] = accounts{}
		}
		l.byRule[identity] = shards
	}
	return shards
}

func (u *usage) finishLoading() {
	for identity, p := range u.pools {
		loaded := u.loading.shardsOf(identity)
		p.each(func(i int, s *poolShard) {
			s.accounts = loaded[i]
			s.included = u.sealed
			s.judgeBids(false)
		})
		p.handovers.Add(1)
	}
	u.loading = nil
}

// follow applies a stretch of the log. If that is all there is, it has this instance's last report. A shard
// takes its entries and that news in one step, or a request in between would see its own spending twice.
func (u *usage) follow(down *wire.UsageDown, now int64) {
	type entry struct {
		batch *wire.UsageBatch
		wire.Spent
	}
	sorted := map[*poolShard][]entry{}
	handedOver := map[*pool]bool{}
	for i := range down.Batches {
		b := &down.Batches[i]
		p := u.pool(b.Rule)
		for s := range b.All() {
			p.note(b, &s)
			shard := p.shard(&s.Count)
			sorted[shard] = append(sorted[shard], entry{b, s})
			if s.Count[0] == wire.CountByHasher || s.Count[0] == wire.CountOfHasher {
				handedOver[p] = true
			}
		}
	}
	var bans []func(now int64)
	for _, p := range u.pools {
		p.each(func(_ int, s *poolShard) {
			if !down.More {
				s.included = u.sealed
			}
			isPlaced, isJudged := down.Stored != 0, false
			for _, e := range sorted[s] {
				if isPlaced && !isJudged && e.batch.Seq > down.Stored { // later bids must not count against these
					s.judgeBids(isPlaced)
					isJudged = true
				}
				s.accounts.take(e.batch, &e.Spent, false)
			}
			s.judgeBids(isPlaced)
			if len(s.bids) > 0 { // as when an earlier report had to go first
				p.hasten(now)
			}
			bans = s.judgeSuspects(bans, now+u.ahead.Load())
		})
		if handedOver[p] {
			p.handovers.Add(1)
		}
	}
	for _, begin := range bans {
		begin(now)
	}
}

// settle notes the reports that the others had answered when the log was read, which was after readAt.
func (u *usage) settle(readAt int64) {
	settled := int64(0)
	for len(u.stored) > 0 && u.stored[0].at+othersAnswer <= readAt {
		settled = u.stored[0].n
		u.stored = u.stored[1:]
	}
	for _, p := range u.pools {
		p.each(func(_ int, s *poolShard) { s.settled = max(s.settled, settled) })
	}
}

// tidy goes by the console's clock.
func (u *usage) tidy(now int64) {
	forget := now-u.forgotAt >= forgetEvery
	if forget {
		u.forgotAt = now
	}
	for identity, p := range u.pools {
		empty := true
		var seams []int64
		if forget && p.fed.isLive() {
			seams = p.fed.rule.quota.Seams(now)
		}
		p.each(func(_ int, s *poolShard) {
			s.tidyOutlays(now-p.keep, now)
			if forget {
				s.accounts.forget(p.horizon(len(s.accounts), now), seams, now)
			}
			empty = empty && len(s.accounts)+len(s.outlays) == 0
		})
		if !forget || u.loading != nil {
			continue
		}
		p.forgetHashers()
		if empty && p.fed.isOver(now-u.ahead.Load()-p.keep) {
			delete(u.pools, identity)
		}
	}
}

// horizon is the instant up to which a shard with that many accounts forgets. While there is room, it keeps
// the last fixed window too, as the console does, so that both count the same if an edit lengthens the window.
func (p *pool) horizon(accounts int, now int64) int64 {
	if p.fed.isLive() && accounts > maxPooled/2 && p.fed.rule.quota.Algorithm == limit.FixedWindow {
		return p.fed.rule.quota.Horizon(now)
	}
	return now - p.keep
}

// WouldPool reports whether a set has a limit that goes by the console's usage.
func (e *Engine) WouldPool(set *rules.Set) bool {
	hasLedger := e.ledger.Load() != nil
	return slices.ContainsFunc(set.Limits, func(l *rules.Limit) bool {
		isLong := l.IsQuota() || (l.Scope == rules.Cluster && !hasLedger && l.Window.Length() >= ShortestPooled)
		return isLong && l.Mode != rules.Off
	})
}
