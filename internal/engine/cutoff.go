package engine

import "github.com/sluice-gateway/sluice/internal/limit"

// cutOff is the part of each cluster limit that Java clients admit by themselves.
type cutOff struct {
	share   float64
	inPeers bool
	sharers int
}

// SetSharers says among how many instances, Java and Go, the clients' shares are divided.
func (e *Engine) SetSharers(n int) { e.changeCutOff(func(c *cutOff) { c.sharers = n }) }

// LeaveToClients has cluster limits leave a share, below 1, to the Java clients that have lost
// the token server. inPeers says that SetPeers counts those clients, so an even split has left it already.
func (e *Engine) LeaveToClients(share float64, inPeers bool) {
	e.changeCutOff(func(c *cutOff) { c.share, c.inPeers = share, inPeers })
}

// changeCutOff has one caller at a time: the link to the console.
func (e *Engine) changeCutOff(change func(*cutOff)) {
	var next cutOff
	if last := e.cutOff.Load(); last != nil {
		next = *last
	}
	if change(&next); next == (cutOff{}) {
		e.cutOff.Store(nil)
		return
	}
	e.cutOff.Store(&next)
}

func (c *Call) leaveToClients(cl *claim) {
	clients, fallback := c.engine.cutOff.Load(), cl.cluster.byClients
	if clients == nil || clients.share <= 0 || fallback == nil || fallback.Refuses(cl.quota.Threshold, clients.sharers) {
		return
	}
	if clients.inPeers && c.engine.ledger.Load() == nil {
		return
	}
	c.scaled = append(c.scaled, withoutShare(cl.quota, clients.share, cl.n))
	cl.quota = &c.scaled[len(c.scaled)-1]
}

// withoutShare keeps the depth of a slow token bucket: a shallower one would forget part of what is spent, and give it again later.
func withoutShare(q *limit.Quota, share, n float64) limit.Quota {
	if q.Algorithm != limit.TokenBucket || !q.Long() {
		return q.Scaled(1-share, n)
	}
	slower := q.Spec
	slower.Threshold, slower.Burst = q.Threshold*(1-share), q.Capacity()
	return slower.Quota()
}
