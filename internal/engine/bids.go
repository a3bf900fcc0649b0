package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// With no ledger, instances hear of each other's spending a second or two late. So each spends by itself only an even
// part of what is left, and a key that is running short goes by bids. A bid's permits are put in the console's
// log at once, and its call passes if the entries before them have left room. The log has one order, so of
// two bids for one permit the first wins.

// smallQuota is the number of calls, for each other instance, up to which even parts would hold most of a quota back.
const smallQuota = 10

// alwaysBids reports whether that quota of the limit is too small to part among that many instances, or one answer may take all of it.
func (r *limitRule) alwaysBids(q *limit.Quota, instances float64) bool {
	isPricedByAnswer := r.counting != nil && r.counting.costHeader != ""
	return r.isSmall(q, instances) || (isPricedByAnswer && instances > 1)
}

func (r *limitRule) isSmall(q *limit.Quota, instances float64) bool {
	return q.Capacity()/r.cost <= smallQuota*(instances-1)
}

// bidders is the number of instances. One whose last peer has only just left goes on as
// one of two, since a peer that restarts from its snapshot serves before it is counted.
func (e *Engine) bidders(now int64) float64 {
	return max(e.peerCount(now), min(e.peerCount(now-restartTime), 2))
}

// A bid is permits that are counted as spent before their call may pass.
type bid struct {
	limit.Slotted
	quota  limit.Quota
	report int64 // that carries it

	judged chan struct{}
	result limit.Result // once judged has closed
}

func (b *bid) refund(permits float64) limit.Slotted {
	back := b.Slotted
	back.Permits = -permits
	return back
}

// bidding is the part of a claim that may bid.
type bidding struct {
	bid       *bid         // nil until it is placed, and once it is withdrawn
	bidsUnder *limit.Quota // set while the claim waits to bid, or for its bid
	bidsLate  bool         // so the call goes on without one
}

// checkByConsole is checkShared while there is no ledger to ask, once checkOwn has had its say.
func (c *Call) checkByConsole(cl *claim, now int64) limit.Result {
	if cl.outlay == nil {
		return cl.local
	}
	if !cl.cluster.follows {
		return c.checkSplit(cl, now)
	}
	alwaysBids := cl.alwaysBids(&cl.share, c.engine.bidders(now))
	switch {
	case !cl.total.OK:
		hasBids := alwaysBids || cl.notice != noNotice
		if cl.isLate && !cl.isQuiet && (cl.countsSome() || hasBids && (cl.isOverbid || c.mayGiveBack(cl))) {
			return cl.holdBack()
		}
	case cl.shadow: // which holds nobody up
		if alwaysBids {
			cl.local = cl.total
		}
	default:
		return c.checkPart(cl, alwaysBids, now)
	}
	return cl.local
}

// checkPart decides a claim for which the pool has room, as far as this instance has heard.
func (c *Call) checkPart(cl *claim, alwaysBids bool, now int64) limit.Result {
	p := cl.cluster.pool
	if !alwaysBids && cl.notice == noNotice {
		if cl.isLate && cl.isRunningShort && p.isPrompt(now) {
			cl.giveNotice(now)
		}
		if cl.isWithinPart {
			return cl.local
		}
	}
	switch {
	case !cl.canBid(now):
		p.unheardAt.Store(now)
		if cl.isWithinPart || cl.roundsUp() {
			return cl.local
		}
	case alwaysBids && cl.roundsUp():
		return c.wantBid(cl, &cl.share)
	case cl.isLate && c.engine.mayStrayAlone(cl.limitRule, now): // the others pass calls without bids
		if !cl.isRunningShort && !cl.isSmall(&cl.share, c.engine.bidders(now)) {
			return cl.local
		}
	case cl.isWithinPart || c.bidSeesAll(cl, alwaysBids, now):
		return c.wantBid(cl, &cl.share)
	case cl.hasUnsent: // so that it settles sooner
		p.hasten(now)
	}
	return cl.holdBack()
}

// roundsUp reports whether instances that cannot hear of each other may each pass a call more than their part.
// Good logins spend nothing, so a limit on failures would rather allow each a try than lock everyone out.
func (r *limitRule) roundsUp() bool {
	return r.cluster.outage == rules.OutageOpen || (r.cluster.outage == rules.OutageShare && r.countsOnlyFailures())
}

// bidSeesAll reports whether all that the other instances have spent of the key would be in the log before a bid.
func (c *Call) bidSeesAll(cl *claim, alwaysBids bool, now int64) bool {
	switch {
	case now < cl.cluster.pool.regatheredAt.Load():
		return false
	case cl.notice == noticeHeard || (cl.isQuiet && (alwaysBids || cl.isAmongLast)):
		return true
	}
	// Beside a canary, the rest may have a larger quota, and so spend their parts unseen.
	return alwaysBids && c.release.source.Canary == 0
}

func (cl *claim) holdBack() limit.Result {
	cl.local = heldBack
	return heldBack
}

// checkSplit is checkByConsole for a limit that is split evenly. Each share holds one call
// at least, so if the limit has fewer than there are instances, the shares alone would pass too many.
func (c *Call) checkSplit(cl *claim, now int64) limit.Result {
	isTooLow := cl.quota.Algorithm != limit.LeakyBucket && cl.quota.Capacity()/cl.cost < c.engine.peerCount(now)
	if isTooLow && cl.local.OK && !cl.shadow && cl.canBid(now) {
		return c.wantBid(cl, cl.quota)
	}
	return cl.local
}

func (cl *claim) canBid(now int64) bool { return !cl.bidsLate && cl.cluster.pool.isPrompt(now) }

// wantBid has the claim bid under q, unless something else refuses the call. Until then it is OK.
func (c *Call) wantBid(cl *claim, q *limit.Quota) limit.Result {
	cl.bidsUnder = q
	cl.deadline = c.arrival + c.patience(cl)
	c.lacking = true
	return cl.total
}

// mayGiveBack reports whether calls like this one return permits that they have bid for: by their answer, or as another limit refuses them.
func (c *Call) mayGiveBack(cl *claim) bool {
	return len(c.claims) > 1 || (cl.counting != nil && cl.counting.readsAnswer())
}

// placeBid returns a channel that closes when the claim's bid is judged.
func (cl *claim) placeBid(now int64) chan struct{} {
	if cl.bid == nil {
		cl.bid = &bid{Slotted: cl.spending(cl.n, now), quota: *cl.bidsUnder, judged: make(chan struct{})}
		cl.cluster.pool.shard(&cl.outlay.id).place(cl.outlay, cl.bid)
		cl.cluster.pool.hasten(now)
	}
	return cl.bid.judged
}

// checkBid is checkShared for a claim that has placed its bid.
func (c *Call) checkBid(cl *claim, now int64) limit.Result {
	select {
	case <-cl.bid.judged:
		cl.bidsUnder = nil
		cl.local = cl.bid.result
		if !cl.local.OK && c.mayGiveBack(cl) { // as the one that won may
			return cl.holdBack()
		}
		return cl.local
	default:
	}
	if now < cl.deadline {
		c.lacking = true
		return cl.total
	}
	cl.withdrawBid()
	if c.patience(cl) >= int64(longWindowWait) {
		cl.cluster.pool.promptUntil.Store(c.arrival)
	} else if !cl.isWithinPart { // a short delay is no reason to go over a quota
		cl.cluster.pool.unheardAt.Store(now)
		return cl.holdBack()
	}
	cl.bidsLate = true
	return c.checkShared(cl, now)
}

func (cl *claim) withdrawBid() {
	cl.cluster.pool.shard(&cl.outlay.id).forgetBid(cl.outlay, cl.bid)
	cl.chargePool(-cl.n, cl.shard.Now())
	cl.bidding = bidding{}
}
