package engine

import (
	"cmp"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// This file decides by a pool, and tells the ledger what the pool knows. All of it runs with the claims locked.

const (
	// ShortestPooled is the window below which one is over before the other instances have heard of it.
	ShortestPooled = 5 * time.Second
	// shortestFollowed is the refill time below which a bucket is too small to hold back what the others may be spending.
	shortestFollowed = int64(5 * time.Minute)
)

// pooling is how a cluster limit uses its pool.
type pooling struct {
	pool *pool // nil if it has none
	// follows says that any instance may spend what is left. Otherwise each keeps to its share as well.
	follows bool
	// since is when this instance began to share the limit, by Now.
	since int64
}

// attachPools gives a pool to each limit of a new release that needs one. With a ledger, only quotas do.
func (u *usage) attachPools(rel *release, hasLedger bool, now int64) {
	for _, r := range rel.limits {
		if r.cluster == nil {
			continue
		}
		isQuota := r.quota.Window >= rules.ShortestQuota
		paces := r.quota.Algorithm == limit.LeakyBucket
		if !isQuota && (hasLedger || paces || r.quota.Refill() < int64(ShortestPooled)) {
			r.cluster.usage.Store(nil)
			continue
		}
		p := u.pool(r.identity)
		if p.keep != 0 && p.keep < r.keep() { // the console may have what the pool has let go
			u.isStale = true
		}
		p.keep = r.keep()
		p.labelled = isQuota
		r.cluster.pooling = pooling{pool: p, follows: r.followsPool(), since: now}
		if p.fed.isLive() {
			r.cluster.since = p.fed.rule.cluster.since
		}
		if r.cluster.follows {
			r.cluster.usage.Store(u)
		} else {
			r.cluster.usage.Store(nil)
		}
	}
}

// followsPool reports whether any instance may spend what is left of the limit's pool.
func (r *limitRule) followsPool() bool {
	// A share of a few failed logins is a single one, so one slip would shut a key out of an instance.
	needsWhole := r.quota.Window >= rules.ShortestQuota || r.countsSome()
	return needsWhole && r.quota.Algorithm != limit.LeakyBucket && r.quota.Refill() >= shortestFollowed
}

// keep is how long a spending under the limit can matter.
func (r *limitRule) keep() int64 { return max(r.quota.Keep(), new(r.slowest.Quota()).Keep()) }

// pooled is the part of a claim on a limit with a pool.
type pooled struct {
	id      wire.CountID // once isNamed: a claim can be checked more than once, and its name takes a SHA-256
	isNamed bool
	outlay  *outlay // nil if the limit has no pool, or the pool no room
	ahead   int64   // usage.ahead
	// total is the pool's answer. careful is the same if each other instance has lately spent as much as this one.
	total, careful limit.Result
	isWithinPart   bool  // what is left after the call covers as much again on each other instance
	isRunningShort bool  // it will soon not
	isAmongLast    bool  // too little is left for any call to be within its part
	isOverbid      bool  // more is counted than there is room for, so a bid that lost has yet to be taken back
	isQuiet        bool  // all instances have heard of all that is known here
	hasUnsent      bool  // some of what was spent here is in no report yet
	isInherited    bool  // the key has spent some since before this instance shared the limit
	isLate         bool  // other instances spend too, and there is no ledger to tell of that at once
	resetAt        int64 // of a reset that is in force, or zero
	notice         notice
}

func (c *Call) countID(cl *claim) (id wire.CountID) {
	c.givenKey = cl.givenKey
	name := c.countName(cl.limitRule, cl.in)
	copy(id[1:], name[:])
	return id
}

// askPool fills in cl.pooled. The pool holds the key to q.
func (c *Call) askPool(cl *claim, q *limit.Quota, now int64) {
	if !cl.isNamed {
		cl.id, cl.isNamed = c.countID(cl), true
	}
	c.givenKey = cl.givenKey // for the label and the earlier names too
	p, id := cl.cluster.pool, cl.id
	cl.ahead = c.engine.usage.ahead.Load()
	others := c.engine.peerCount(now) - 1
	ledger := c.engine.ledger.Load()
	cl.isLate = others > 0 && (ledger == nil || ledger.isAway() || cl.isFailing)
	now += cl.ahead

	s := p.shard(&id)
	s.mu.Lock()
	defer s.mu.Unlock()
	t, isNew := s.outlayFor(&id)
	if t == nil || (len(s.accounts) >= maxPooled && s.accounts[id] == nil) {
		p.crowdedAt.Store(now - cl.ahead)
		cl.outlay = nil
		return
	}
	cl.outlay = t
	t.usedAt = now
	if isNew {
		t.label = c.labelOf(cl)
	}
	if handovers := p.handovers.Load(); handovers != t.handovers && len(p.knownHashers()) > 0 {
		s.mu.Unlock()
		earlier := p.earlier(c.earlierIDs(cl, p.knownHashers()))
		s.mu.Lock()
		t.earlier, t.handovers = earlier, handovers
	}
	cl.resetAt = 0
	if mark := s.account(&id).Reset; mark != nil && now < mark.Until {
		cl.resetAt = mark.At
	}
	if q.Algorithm == limit.LeakyBucket { // whose turns no count can give out
		cl.total, cl.careful = limit.Result{OK: true}, limit.Result{OK: true}
		return
	}

	history, unsettled := s.usage(t, q.Counts(now))
	cl.isInherited = history.Began(q, now) < cl.cluster.since+cl.ahead
	cl.total = history.Check(q, cl.n, now)
	cl.careful = cl.total
	cl.isWithinPart = cl.total.Remaining >= others*(unsettled+cl.n)
	cl.isRunningShort = cl.total.Remaining < noticeLead*(others+1)*(unsettled+cl.n)
	cl.isAmongLast = cl.total.Remaining+cl.n < (others+1)*cl.cost
	cl.isOverbid = cl.isLate && !cl.total.OK && !history.Check(q, 0, now).OK
	cl.notice = noNotice
	if cl.isLate {
		cl.notice = s.noticeOf(id, q, now)
	}
	cl.isQuiet = len(history) == 0 || history[len(history)-1].At <= now-settlingTime
	cl.hasUnsent = len(t.spent) > 0 && t.spent[len(t.spent)-1].report > s.sealed
	if unsettled > 0 && cl.countsSome() { // guesses at once must stay within the threshold, so the others may be making this call too
		unsettled += cl.n
	}
	if cl.total.OK && cl.total.Remaining < others*unsettled {
		cl.careful = heldBack
	}
}

// heldBack refuses a key that has some left. It has a reset, as clients wait for that when they are told that none is left.
var heldBack = limit.Result{Wait: settlingTime, Reset: settlingTime}

func (c *Call) labelOf(cl *claim) (label wire.UsageLabel) {
	if cl.limitRule.quota.Window < rules.ShortestQuota { // nobody can ask for its usage
		return label
	}
	key, _ := c.appendLimitKey(nil, cl.limitRule, cl.in, cl.key.secret())
	label.Key = string(key)
	var within []byte
	if cl.perMatch && showable(cl.in.id) {
		within = append(within, cl.in.id...)
	}
	if cl.origin == rules.OriginOther && showable(c.origin()) {
		if len(within) > 0 {
			within = append(within, ' ')
		}
		within = append(within, c.origin()...)
	}
	label.Within = string(within)
	return label
}

// checkOwn sets cl.local, which is what the instance says without the ledger. The claim's share must be set, and the pool asked.
func (cl *claim) checkOwn(whole *limit.Quota) {
	if cl.outlay != nil && cl.cluster.follows {
		cl.share = *whole
		cl.local = cl.careful
		return
	}
	cl.local = cl.shard.Check(cl.hash, &cl.share, cl.n)
	switch {
	case cl.outlay == nil || !cl.local.OK:
	case !cl.total.OK:
		cl.local = cl.total
	case cl.isInherited && !cl.careful.OK: // so the shares that are left add up to more than the total has
		cl.local = cl.careful
	case whole.Algorithm != limit.LeakyBucket:
		cl.local.Remaining = min(cl.local.Remaining, cl.total.Remaining)
	}
}

// chargePool counts permits, or takes them back, for a call that was admitted at that time.
func (cl *claim) chargePool(permits float64, admittedAt int64) {
	if cl.cluster == nil || cl.outlay == nil {
		return
	}
	spent := cl.spending(permits, admittedAt)
	if cl.bid != nil && permits < 0 {
		spent = cl.bid.refund(-permits)
	}
	cl.spend(spent)
	if cl.bid != nil { // the caller's next request may go to another instance, and bid there
		cl.cluster.pool.hasten(cl.shard.Now())
	}
}

// spending puts permits on the console's clock.
func (cl *claim) spending(permits float64, now int64) limit.Slotted {
	return cl.quota.Slotted(limit.Spending{At: now + cl.ahead, Permits: permits})
}

func (cl *claim) spend(spent limit.Slotted) {
	s := cl.cluster.pool.shard(&cl.outlay.id)
	s.mu.Lock()
	defer s.mu.Unlock()
	t, isNew := s.outlayFor(&cl.outlay.id) // the claim's own may have been tidied away during a long call
	if t == nil {
		return
	}
	if isNew {
		t.label = cl.outlay.label
	}
	s.spend(t, spent)
}

// checkNext says whether the key could have n more permits now, by the pool if that decides and else by the instance's own table.
func (cl *claim) checkNext(n float64, now int64) limit.Result {
	if cl.cluster == nil || cl.outlay == nil || !cl.cluster.follows {
		return cl.shard.Check(cl.hash, cl.localQuota(), n)
	}
	s := cl.cluster.pool.shard(&cl.outlay.id)
	s.mu.Lock()
	defer s.mu.Unlock()
	history, _ := s.usage(cmp.Or(s.outlays[cl.outlay.id], cl.outlay), 0)
	return history.Check(cl.localQuota(), n, now+cl.ahead)
}

// ledgerSuffix gives a count a new name in the ledger after a reset. Nothing that is sent late, or
// by an instance that has not heard of the reset, can then reach it.
func (p *pooled) ledgerSuffix() string {
	if p.resetAt == 0 {
		return ""
	}
	return ":" + strconv.FormatInt(p.resetAt/millisecond, 36)
}

// poolLink is the part of a lease on a limit with a pool.
type poolLink struct {
	pool    *pool
	count   *outlay // nil if the pool does not know the key
	ahead   int64
	resetAt int64
}

// linkToOnlyCount is for a lease that no request has made.
func (l *lease) linkToOnlyCount(p *pool) {
	var only wire.CountID
	s := p.shard(&only)
	s.mu.Lock()
	defer s.mu.Unlock()
	l.pool = p
	l.count, _ = s.outlayFor(&only)
	if u := l.of.usage.Load(); u != nil {
		l.ahead = u.ahead.Load()
	}
}

// tellOfPool has ask say what the console knows of the key, in place of all that the instance has spent. Only
// what the console has yet to hear of is then the instance's own to report, so nothing is counted twice.
func (l *lease) tellOfPool(ask *limit.Ask, now int64) {
	q, consoleNow := l.Quota(), now+l.ahead
	s := l.pool.shard(&l.count.id)
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.account(&l.count.id)
	ask.Own, ask.Seen = nil, nil
	if a.Reset != nil && a.Reset.At != l.resetAt && consoleNow < a.Reset.Until { // this lease is for the count before it
		return
	}
	var own limit.History
	for _, spent := range l.count.spent {
		if spent.report > s.included && !a.voids(spent.At) && spent.At > q.Counts(consoleNow) {
			own = own.Add(spent.Slotted)
		}
	}
	for _, spent := range own {
		if spent.Permits > 0 {
			ask.Own = append(ask.Own, limit.Spending{At: spent.At - l.ahead, Permits: spent.Permits})
		}
	}
	ask.Missed = limit.Latest(ask.Missed, limit.Sum(ask.Own, 0))

	ask.Floor = s.known(l.count, a).Floor(q, l.ahead, consoleNow)
	// A call may give permits back however long it has run, and the ledger hears of that before the console. Raising the
	// ledger would undo it for good, so that is only for one that has just lost something.
	mayLack := l.ledger.onProbation(q.Span(), now) && len(ask.Returned) == 0
	ask.Raise = !q.Amended || mayLack
}
