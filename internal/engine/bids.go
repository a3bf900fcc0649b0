package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// With no ledger, instances hear of each other's spending a second or two late. So each spends by itself only an even
// part of what is left, and a key's last permits, which cannot be parted, go by bids. A bid's permits are put in the
// console's log at once, and its call passes if the entries before them have left room. The log has one order,
// so of two bids for one permit the first wins.

// smallQuota is the number of calls, for each other instance, up to which even parts would hold most of a quota back.
const smallQuota = 10

// isSmall reports whether all calls bid, under that quota of the limit on that many instances.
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
	isSmall := cl.isSmall(&cl.share, c.engine.bidders(now))
	// Beside a canary, the rest may have a larger quota, and so spend their parts unseen.
	keepsToPart := !isSmall || c.release.source.Canary != 0
	switch {
	case !cl.total.OK:
		if cl.isLate && !cl.isQuiet && (cl.countsSome() || isSmall && c.mayGiveBack(cl)) {
			cl.local = heldBack
		}
	case cl.shadow: // which holds nobody up
		if isSmall {
			cl.local = cl.total
		}
	case !isSmall && cl.isWithinPart:
	case keepsToPart && !cl.isWithinPart && !cl.isQuiet: // the others may have spent parts that no bid would see
		cl.local = heldBack
		if cl.hasUnsent { // so that it settles sooner
			cl.cluster.pool.hasten(now)
		}
	case cl.canBid(now):
		return c.wantBid(cl, &cl.share)
	default:
		cl.cluster.pool.unheardAt.Store(now)
		// A small quota is parted in whole calls, rounded up, or an outage of the console would shut out every key.
		if !isSmall || cl.cluster.outage == rules.OutageClosed {
			cl.local = heldBack
		}
	}
	return cl.local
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
			cl.local = heldBack
		}
		return cl.local
	default:
	}
	if now < cl.deadline {
		c.lacking = true
		return cl.total
	}
	cl.withdrawBid()
	if c.patience(cl) < int64(longWindowWait) { // a short delay is no reason to go over a quota
		cl.cluster.pool.unheardAt.Store(now)
		cl.local = heldBack
		return cl.local
	}
	cl.cluster.pool.promptUntil.Store(0)
	cl.bidsLate = true
	return c.checkShared(cl, now)
}

func (cl *claim) withdrawBid() {
	cl.cluster.pool.shard(&cl.outlay.id).forgetBid(cl.outlay, cl.bid)
	cl.chargePool(-cl.n, cl.shard.Now())
	cl.bidding = bidding{}
}
