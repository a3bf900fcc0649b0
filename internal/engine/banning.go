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
		c.hasBans = true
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
	t.bannedUntil = b.table.endOf(cl.banID(), b.length, now)
}

func (cl *claim) banID() banID { return banID{cl.identity, cl.tab.name} }

func (cl *claim) isBanned() bool { return cl.counting != nil && cl.tab.bannedUntil != 0 }

// refuseBanned is checkClaims for a claim whose key is banned.
func (c *Call) refuseBanned(cl *claim, now int64) {
	wait := max(cl.tab.bannedUntil-now, 1)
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

func (cl *claim) beginBan(now int64) {
	b := cl.counting.ban
	b.table.begin(cl.banID(), string(cl.tab.shown), b.length, now)
}

// hold changes the permits that unanswered calls hold of the claim's count. The claim must be locked, as for all that follows.
func (cl *claim) hold(n float64) {
	if cl.counting.ban == nil {
		return
	}
	held := &cl.held[limit.ShardIndex(cl.hash)]
	if *held == nil {
		*held = map[uint64]float64{}
	}
	(*held)[cl.hash] += n
	if (*held)[cl.hash] <= 0 {
		delete(*held, cl.hash)
	}
}

func (cl *claim) heldPermits() float64 { return cl.held[limit.ShardIndex(cl.hash)][cl.hash] }

func (cl *claim) isLeased() bool { return cl.cluster != nil && cl.paid == fromLease }

// isSplit reports whether the instance has decided by a share that is less than the threshold.
func (cl *claim) isSplit() bool {
	return cl.cluster != nil && cl.share.Capacity() < cl.quota.Capacity()
}

// judgeArrival is for a call that was refused, or whose answer has no say.
func (c *Call) judgeArrival(cl *claim, passes bool, now int64) {
	refused := !cl.result.OK
	switch {
	case cl.isBanned():
		if cl.cluster != nil {
			cl.forgetAdmission()
		}
	case cl.isLeased():
		if !cl.counting.readsAnswer() {
			cl.judgeLease(passes, now)
		}
	case passes:
		cl.judgeAlone(cl.n, now)
	case refused && cl.isSplit() && !cl.local.OK && cl.heldPermits() == 0:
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

// judgeAnswer is for a call that has kept that many permits.
func (c *Call) judgeAnswer(cl *claim, permits float64, now int64) {
	if cl.isLeased() {
		cl.judgeByLedger(permits, now)
	} else {
		cl.judgeAlone(permits, now)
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

// countTry is for an instance with only a share, which may be a single permit. One slip must not
// ban a key everywhere, so it takes the whole threshold in tries, refused ones too.
func (cl *claim) countTry(permits float64, now int64) {
	tries := cl.hash ^ triesBit
	cl.shard.Take(tries, cl.quota, permits)
	next := cl.shard.Check(tries, cl.quota, cl.cost)
	if !next.OK {
		cl.shard.Forget(tries)
		cl.beginBan(now)
	}
}

// judgeByLedger adds to a second count in the ledger, as the first has what other instances' calls only hold.
func (cl *claim) judgeByLedger(permits float64, now int64) {
	var kept limit.Lease
	kept.Follow(cl.quota)
	kept.Miss(permits, cl.tab.takenAt)
	ask := kept.Settle(now)
	ledger, key, cost := cl.lease.ledger, cl.lease.key+keptSuffix, cl.cost
	b, id, shown := cl.counting.ban, cl.banID(), string(cl.tab.shown)
	go func() {
		ctx, cancel := context.WithTimeout(ledger.ctx, firstBeatTimeout) // no request waits for it
		defer cancel()
		grant, err := ledger.Lease(ctx, id.rule, key, &ask)
		if err == nil && grant.Left < cost {
			b.table.begin(id, shown, b.length, Now())
		}
	}()
}
