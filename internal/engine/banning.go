package engine

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file says when a key has spent its threshold, and so is banned. Permits that
// calls only hold are not spent: five good logins at once ban nobody.

const (
	// triesBit turns a count's hash into that of its tries, in the same shard.
	triesBit = notZero << 1
	// keptSuffix turns a count's key in the ledger into that of the permits that answers have kept.
	keptSuffix = ":kept"
)

// banning is the part of a limit with banFor.
type banning struct {
	length time.Duration
	table  *banTable // a rule in shadow has one that no other rule and no other instance reads
	secret bool
	custom rules.Answer
	latest atomic.Pointer[banRefusal]
}

// banRefusal is kept for the next request, as a banned caller sends many.
type banRefusal struct {
	until time.Time
	*Refusal
}

func (c *compiler) makeBanning(r *limitRule, l *rules.Limit) {
	r.counting.ban = &banning{length: time.Duration(l.BanFor), table: c.bans, secret: r.key.secret(), custom: l.Refusal}
	if r.shadow {
		r.counting.ban.table = c.shadowBans
	} else {
		c.longestBan = max(c.longestBan, r.counting.ban.length)
	}
}

func (b *banning) refusal(rule string, until time.Time) *Refusal {
	latest := b.latest.Load()
	if latest == nil || !latest.until.Equal(until) {
		message := fmt.Sprintf("Too many attempts. Banned until %s.", until.Format(time.RFC3339))
		latest = &banRefusal{until, newRefusal(rule, rules.KindLimit, http.StatusTooManyRequests, message, b.custom)}
		b.latest.Store(latest)
	}
	return latest.Refusal
}

// findBan also notes the key, as the request may be gone when its answer starts a ban.
func (c *Call) findBan(cl *claim, in *member, now int64) {
	b, t := cl.counting.ban, cl.tab
	t.name = c.countName(cl.limitRule, in)
	t.shown, _ = c.appendLimitKey(t.shown, cl.limitRule, in, b.secret)
	found := b.table.find(cl.banID())
	t.bannedAt = found.since * millisecond
	t.bannedUntil = found.end(b.length, now)
	if !found.lifted {
		return
	}
	t.liftedAt = found.since * int64(time.Millisecond)
	if !found.obeyed {
		cl.obeyLift(now)
	}
}

// obeyLift empties the count, or the key would still be refused. That waits for
// the key's next request, as a lift names a count otherwise than the table does.
func (cl *claim) obeyLift(now int64) {
	hash := cl.hash | notZero
	shard := cl.table.Shard(hash)
	shard.Lock(now)
	defer shard.Unlock()
	isFirst := cl.counting.ban.table.obey(cl.banID())
	if isFirst {
		shard.Forget(hash)
		shard.Forget(hash ^ triesBit)
	}
}

func (cl *claim) banID() banID { return banID{cl.identity, cl.tab.name} }

func (cl *claim) isBanned() bool { return cl.counting != nil && cl.tab.bannedUntil != 0 }

// refuseBanned is checkClaims for a claim whose key is banned.
func (c *Call) refuseBanned(cl *claim, now int64) {
	wait := max(cl.tab.bannedUntil-now, c.waitForCount(cl, now), 1) // the window may outlast the ban
	cl.result = limit.Result{Wait: wait, Reset: wait}
	isRefuser := c.refuse(&cl.rule, wait)
	if !isRefuser {
		return
	}
	v := &c.verdict
	v.describe(cl)
	v.BannedUntil = Seconds(time.Duration(cl.tab.bannedUntil))
	v.Refusal = cl.counting.ban.refusal(cl.name, time.Unix(v.BannedUntil, 0).UTC())
}

// waitForCount is how long a banned key's count stays spent. It does not ask the ledger, as a banned caller sends many requests.
func (c *Call) waitForCount(cl *claim, now int64) int64 {
	if cl.cluster == nil {
		return cl.shard.Check(cl.hash, cl.quota, cl.n).Wait
	}
	if cl.cluster.follows {
		c.askPool(cl, cl.quota, now)
	}
	if cl.outlay != nil {
		return cl.total.Wait
	}
	// At the latest, the whole threshold was spent as the ban began.
	atWorst := limit.History{{Spending: limit.Spending{At: cl.tab.bannedAt, Permits: cl.quota.Capacity()}}}
	return atWorst.Check(cl.quota, cl.n, now).Wait
}

// beginBan needs the claim locked, as does all that follows.
func (cl *claim) beginBan(now int64) {
	cl.forgetTries()
	b := cl.counting.ban
	b.table.begin(cl.banID(), string(cl.tab.shown), b.length, now)
}

// hold adds the claim's tab to the open ones of its count.
func (cl *claim) hold() {
	newest := &cl.openTabs[limit.ShardIndex(cl.hash)]
	if *newest == nil {
		*newest = map[uint64]*tab{}
	}
	t := cl.tab
	t.permits = cl.n
	t.older = (*newest)[cl.hash]
	if t.older != nil {
		t.older.newer = t
	}
	(*newest)[cl.hash] = t
}

// letGo undoes hold.
func (cl *claim) letGo() {
	newest, t := cl.openTabs[limit.ShardIndex(cl.hash)], cl.tab
	if t.older != nil {
		t.older.newer = t.newer
	}
	switch {
	case t.newer != nil:
		t.newer.older = t.older
	case t.older != nil:
		newest[cl.hash] = t.older
	default:
		delete(newest, cl.hash)
	}
}

// heldPermits is the part of the claim's count that unanswered calls hold. One that has outlasted the window holds none.
func (cl *claim) heldPermits() (held float64) {
	horizon := cl.quota.Horizon(cl.shard.Now())
	for t := cl.openTabs[limit.ShardIndex(cl.hash)][cl.hash]; t != nil && t.takenAt > horizon; t = t.older {
		held += t.permits
	}
	return held
}

func (cl *claim) isLeased() bool { return cl.cluster != nil && cl.paid == fromLease }

// isSplit reports whether the instance has decided by a share that is less than the threshold.
func (cl *claim) isSplit() bool {
	return cl.cluster != nil && cl.share.Capacity() < cl.quota.Capacity()
}

// isHeardLate reports whether the instance has decided by a pool that may lack the others' latest failures.
func (cl *claim) isHeardLate() bool {
	return cl.cluster != nil && cl.cluster.follows && cl.isLate && cl.countsSome()
}

// judgeArrival is for a call that was refused, or whose answer has no say.
func (c *Call) judgeArrival(cl *claim, passes bool, now int64) {
	refused := !cl.result.OK
	switch {
	case cl.isBanned():
		if cl.cluster != nil {
			cl.forgetAdmission()
			cl.forgetTries()
		}
	case cl.isLeased():
		if !cl.counting.readsAnswer() {
			cl.judgeLease(passes, now)
		}
	case passes:
		cl.judgeAlone(cl.n, now)
	case cl.isHeardLate() && cl.outlay != nil && cl.cluster.pool.isPrompt(now): // the pool will know of every failure
	case refused && (cl.isSplit() || cl.isHeardLate()) && !cl.local.OK && cl.heldPermits() == 0:
		cl.countTry(cl.n, now)
	}
}

// judgeLease goes by what the ledger had left. That may be out of date, or lie unused with other instances,
// so a refusal is the other sign; but only after an admission, or a ban that has ended would begin again.
func (cl *claim) judgeLease(passes bool, now int64) {
	l := cl.lease
	l.admitted = l.admitted || passes
	tookTheLast := passes && cl.quota.Long() && cl.result.Remaining < cl.cost
	if tookTheLast || (!cl.result.OK && l.admitted) {
		l.admitted = false
		cl.beginBan(now)
	}
}

func (cl *claim) forgetAdmission() {
	if l := cl.cluster.byShard[limit.ShardIndex(cl.hash)][cl.hash]; l != nil {
		l.admitted = false
	}
}

// judgeAlone goes by the instance's own table, to which permits have just been added.
func (cl *claim) judgeAlone(permits float64, now int64) {
	if cl.isSplit() {
		cl.countTry(permits, now)
		return
	}
	next := cl.checkNext(cl.cost-cl.heldPermits(), now)
	if !next.OK {
		cl.beginBan(now)
	}
}

// countTry is for an instance that may refuse a key after a single permit. One slip must not
// ban a key everywhere, so it takes the whole threshold in tries, refused ones too.
func (cl *claim) countTry(permits float64, now int64) {
	tries := cl.hash ^ triesBit
	cl.shard.Take(tries, cl.quota, permits)
	next := cl.shard.Check(tries, cl.quota, cl.cost)
	if !next.OK {
		cl.beginBan(now)
	}
}

func (cl *claim) forgetTries() { cl.shard.Forget(cl.hash ^ triesBit) }

// judgeByLedger adds to a second count in the ledger, as the first has what other instances' calls only hold.
func (cl *claim) judgeByLedger(permits float64, now int64) (judged chan struct{}) {
	// Only the first count is refilled when the ledger has missed or lost something, so for one window that decides too.
	keptMayLack := now-cl.lease.ledger.blankAt.Load() < cl.quota.Span()
	if keptMayLack && cl.result.Remaining < cl.cost && cl.heldPermits() == 0 {
		cl.beginBan(now)
	}
	var kept limit.Lease
	kept.Follow(cl.quota)
	kept.Restart(cl.tab.liftedAt)
	kept.Miss(permits, cl.tab.takenAt)
	ask := kept.Settle(now)
	ledger, key, cost := cl.lease.ledger, cl.lease.key+keptSuffix, cl.cost
	b, id, shown := cl.counting.ban, cl.banID(), string(cl.tab.shown)
	judged = make(chan struct{})
	go func() {
		defer close(judged)
		ctx, cancel := context.WithTimeout(ledger.ctx, firstBeatTimeout) // a late ban is better than none
		defer cancel()
		grant, err := ledger.Lease(ctx, id.rule, key, &ask)
		if err == nil && grant.Left < cost {
			b.table.begin(id, shown, b.length, Now())
		}
	}()
	return judged
}
