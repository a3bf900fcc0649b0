package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// This file decides the claims on cluster limits. All but awaitLedger runs with the claims locked.

// clusterRule is the part of a limit with scope cluster. The limit's own table
// runs alongside at the instance's share, so it is up to date when it has to take over.
type clusterRule struct {
	*leases
	pooling
	outage   rules.Outage
	fraction float64 // of the threshold that holds in an outage
	// byClients is set if a Java client with no token server may admit a share of it.
	byClients *rules.Fallback
}

// sharing is the part of a claim on a cluster limit.
type sharing struct {
	in        *member
	givenKey  string // the key's value, in place of the request's
	lease     *lease
	share     limit.Quota
	local     limit.Result // at that share
	lacks     float64      // that only the ledger can give
	deadline  int64        // for that
	waited    bool         // so it counts in its lease's waiting
	probation bool         // so the share has a say too
	isFailing bool         // the ledger answers, but not for this key
	yielded   bool         // to lighter keys, so no permit need be leased for its like
	paid      payment
	pooled
	bidding
}

// payment is where a claim gets its permits.
type payment uint8

const (
	fromShare payment = iota
	fromLease
	onCredit // from the share, and then from the Ask that is out
)

// checkShared is Shard.Check for a cluster limit. A claim that lacks permits is
// OK for now, and is checked again once the ledger has answered.
func (c *Call) checkShared(cl *claim, now int64) limit.Result {
	s := cl.sharing
	if s.bid != nil {
		return c.checkBid(cl, now)
	}
	s.lacks, s.bidsUnder = 0, nil
	s.paid = fromShare
	ledger := c.engine.ledger.Load()
	if ledger == nil || cl.quota.Never(cl.n) {
		return c.checkUnleased(cl, now)
	}
	if cl.cluster.pool != nil {
		c.askPool(cl, cl.quota, now)
	}

	away := ledger.isAway()
	if s.lease == nil {
		// While the ledger is away, only a long window needs a lease: to note what it owes.
		s.lease = c.leaseFor(cl, ledger, !away || cl.quota.Long())
	}
	share, failing := 0.0, false
	if l := s.lease; l != nil {
		l.follow(cl.limitRule, cl.quota, cl.isExcepted())
		if cl.counting != nil {
			l.Restart(cl.tab.liftedAt)
		}
		l.usedAt = now
		l.pool, l.count, l.ahead = cl.cluster.pool, s.outlay, s.ahead
		share = l.Share()
		failing = l.failing(now)
	}
	s.share = cl.quota.Shared(share, c.engine.peerCount(now), cl.n)
	whole := *cl.quota
	isLowered := cl.cluster.fraction < 1 && (away || failing)
	if isLowered {
		s.share = s.share.Scaled(cl.cluster.fraction, cl.n)
		whole = whole.Scaled(cl.cluster.fraction, cl.n)
	}
	s.isFailing = failing
	if s.outlay != nil && (isLowered || failing) {
		c.askPool(cl, &whole, now)
	}
	cl.checkOwn(&whole)

	switch {
	case away:
		cl.roundDown(&whole, c.engine.peerCount(now))
		return c.checkInOutage(cl, now)
	case failing:
		cl.cluster.aloneAt.Store(now)
		s.lease.probe(s.local.Reset, now)
		if !s.lease.isShutOut { // other people's keys must not cost a newcomer its first request
			cl.roundDown(&whole, c.engine.peerCount(now))
		}
		return c.checkInOutage(cl, now)
	case s.outlay != nil && !s.total.OK: // whatever the ledger has lost
		return s.total
	default:
		return c.checkLease(cl, ledger, now)
	}
}

// checkUnleased is checkShared where there is no ledger.
func (c *Call) checkUnleased(cl *claim, now int64) limit.Result {
	whole := cl.quota
	if apart := c.engine.permitsLeftApart(cl.limitRule, whole, now); apart > 0 {
		whole = new(whole.Scaled(1-apart/whole.Capacity(), 0))
	}
	if cl.cluster.pool != nil && !cl.quota.Never(cl.n) {
		c.askPool(cl, whole, now)
	}
	// An instance that has left has spent its part, for as long as that counts.
	peers := c.engine.peerCount(cl.quota.Horizon(now))
	cl.share = cl.quota.Scaled(1/peers, cl.n)
	cl.checkOwn(whole)
	cl.roundDown(whole, peers)
	return c.checkByConsole(cl, now)
}

// roundDown refuses a quota that has no pool and less than a call for each instance, as each would pass it afresh.
func (cl *claim) roundDown(whole *limit.Quota, peers float64) {
	isTooSmall := whole.Capacity() < peers*cl.n
	if isTooSmall && cl.local.OK && cl.cluster.pool == nil && cl.quota.Window >= rules.ShortestQuota && cl.followsPool() && !cl.roundsUp() {
		cl.holdBack()
	}
}

// checkInOutage is checkShared while the ledger, or its part with this key, is away.
func (c *Call) checkInOutage(cl *claim, now int64) limit.Result {
	if cl.cluster.outage == rules.OutageShare {
		return c.checkByConsole(cl, now)
	}
	return cl.alone()
}

// checkLease is checkShared while the ledger answers, however slowly.
func (c *Call) checkLease(cl *claim, ledger *ledgerState, now int64) limit.Result {
	s, l := cl.sharing, cl.lease
	s.probation = ledger.onProbation(cl.quota.Span(), now) || now < l.wholeAt
	if s.probation && !s.local.OK {
		return s.local
	}
	if !cl.isStrict() && l.lags(now) && cl.cluster.outage == rules.OutageShare {
		l.wholeAt = now + min(cl.quota.Span(), int64(longestProbation))
		return cl.onCredit(now)
	}
	result, lacks := l.Check(cl.n, c.arrival, now)
	if lacks == 0 {
		s.paid = fromLease
		if s.probation && result.OK {
			result.Wait = max(result.Wait, s.local.Wait)
		}
		return result
	}

	patience := c.patience(cl)
	s.deadline = c.arrival + patience
	overdue := l.isAsking() && now-l.askedAt >= patience
	if now < s.deadline && (cl.isStrict() || !overdue) {
		s.lacks = lacks
		c.lacking = true
		return limit.Result{OK: true}
	}
	return c.giveUpWaiting(cl, now)
}

// isStrict reports whether the claim would rather wait long than go over its limit. A shadow rule holds nobody up for long.
func (cl *claim) isStrict() bool { return cl.quota.Long() && !cl.shadow }

// patience is how long the call waits for the ledger to answer for cl.
func (c *Call) patience(cl *claim) int64 {
	longest := longestWait
	if cl.isStrict() {
		longest = longWindowWait
	}
	return int64(min(cmp.Or(c.Patience, longest), longest))
}

// giveUpWaiting decides a claim whose permits have not come in time. A short delay is no
// reason to go over a limit that is at its total, or over a long window that may be.
func (c *Call) giveUpWaiting(cl *claim, now int64) limit.Result {
	l := cl.lease
	atStake := c.engine.peerCount(now) * (l.owed + cl.n) // if every instance did the same
	risky := l.Scarce(atStake, now) || (cl.isStrict() && !l.Plenty(atStake, now))
	if !risky || cl.cluster.outage == rules.OutageOpen {
		return cl.onCredit(now)
	}
	if cl.isStrict() {
		cl.cluster.aloneAt.Store(now)
	}
	return limit.Result{Wait: int64(ledgerTimeout)}
}

// onCredit decides without the ledger, which is charged afterwards.
func (cl *claim) onCredit(now int64) limit.Result {
	cl.cluster.aloneAt.Store(now)
	cl.paid = onCredit
	return cl.alone()
}

// alone decides without the ledger.
func (cl *claim) alone() limit.Result {
	switch cl.cluster.outage {
	case rules.OutageOpen:
		return limit.Result{OK: true, Remaining: cl.quota.Capacity()}
	case rules.OutageClosed:
		return limit.Result{Wait: int64(time.Second)}
	default:
		return cl.local
	}
}

func (c *Call) leaseFor(cl *claim, ledger *ledgerState, create bool) *lease {
	l := cl.cluster.byShard[limit.ShardIndex(cl.hash)][cl.hash]
	if l != nil && l.resetAt != cl.resetAt {
		delete(cl.cluster.byShard[limit.ShardIndex(cl.hash)], cl.hash)
		l = nil
	}
	if l == nil && create {
		l = cl.newLease(ledger, cl.hash, c.ledgerKey(cl)+cl.ledgerSuffix())
		l.resetAt = cl.resetAt
	}
	return l
}

// askLedger sends for what the claims lack. It returns a channel for each answer, and until when to wait for them.
func (c *Call) askLedger(now int64) (answers []chan struct{}, deadline int64) {
	deadline = math.MaxInt64
	for i := range c.claims {
		cl := &c.claims[i]
		switch {
		case cl.cluster == nil:
			continue
		case cl.bidsUnder != nil:
			answers = append(answers, cl.placeBid(now))
		case cl.lacks > 0:
			answers = append(answers, c.askForLease(cl, now))
		default:
			continue
		}
		deadline = min(deadline, cl.deadline)
	}
	return answers, deadline
}

func (c *Call) askForLease(cl *claim, now int64) (answered chan struct{}) {
	l := cl.lease
	if !cl.waited {
		if l.waiting == 0 || c.arrival < l.waitingSince {
			l.waitingSince = c.arrival
		}
		cl.waited = true
		l.waiting += cl.n
	}
	if !l.isAsking() {
		forOthers := l.waiting - cl.n
		l.ask(forOthers+cl.lacks, cl.lacks, cl.local.Reset, now)
	}
	return l.answered
}

// awaitLedger returns when all the answers have come, or the time is up. No lock may be held.
func (c *Call) awaitLedger(answers []chan struct{}, atMost time.Duration) {
	timeout := time.NewTimer(atMost)
	defer timeout.Stop()
	if c.OnWait != nil {
		c.OnWait()
	}
	for _, answered := range answers {
		select {
		case <-answered:
		case <-timeout.C:
			return
		}
	}
}

// chargeShared is Shard.Take for a cluster limit. It is called for a refused call too, which is demand.
func (c *Call) chargeShared(cl *claim, passes bool, now int64) {
	if passes {
		cl.chargeShare(now)
	}
	switch {
	case passes && cl.bid == nil:
		cl.chargePool(cl.n, cl.shard.Now())
	case !passes && cl.bid != nil:
		cl.withdrawBid()
	}
	l := cl.lease
	if l == nil {
		return
	}
	if cl.waited {
		l.waiting -= cl.n
	}
	switch {
	case passes:
		cl.chargeLease(c.arrival, now)
	case cl.paid == fromLease && !cl.result.OK && !cl.yielded:
		cl.noteDemand(now)
	}
	if cl.waited && l.waiting == 0 {
		l.scheduleSettling(now)
	}
}

// chargeShare keeps the instance's own table up to date with a call that passes.
func (cl *claim) chargeShare(now int64) {
	leased := cl.paid == fromLease
	// What a lease gives may go beyond the share, but must not lengthen a full queue.
	if cl.local.OK || (leased && cl.share.Algorithm != limit.LeakyBucket) {
		cl.shard.Take(cl.hash, &cl.share, cl.n)
	}
	if !leased || cl.probation {
		return
	}
	atRest := now + cl.result.Reset
	if cl.quota.Long() { // the table is what the ledger is told if it loses the count
		cl.shard.Level(cl.hash, &cl.share, atRest)
	} else {
		cl.shard.Deplete(cl.hash, &cl.share, atRest)
	}
}

// chargeLease takes the permits of a call that passes, or notes that the ledger is owed them.
func (cl *claim) chargeLease(arrival, now int64) {
	l := cl.lease
	switch cl.paid {
	case fromLease:
		l.Take(cl.n, arrival, now)
		cl.noteDemand(now)
	case fromShare:
		if cl.quota.Long() && cl.local.OK {
			l.miss(cl.n, now)
		}
	case onCredit:
		if l.isAsking() {
			l.owed += cl.n
			l.Demand(cl.n)
		} else if cl.quota.Long() || l.lags(now) {
			l.owed += cl.n
			l.ask(0, cl.n, cl.local.Reset, now)
		}
	}
}

// noteDemand also asks for more permits before they run out.
func (cl *claim) noteDemand(now int64) {
	l := cl.lease
	l.Demand(cl.n)
	if !l.isAsking() && l.Low(now) {
		l.ask(0, cl.n, cl.local.Reset, now)
	}
}
