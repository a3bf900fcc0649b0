package engine

import (
	"math"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// cutOff is the part of each cluster limit that Java clients admit by themselves.
type cutOff struct {
	share   float64
	inPeers bool
}

// LeaveToClients has cluster limits leave a share, below 1, to the Java clients that have lost
// the token server. inPeers says that SetPeers counts those clients, so an even split has left it already.
func (e *Engine) LeaveToClients(share float64, inPeers bool) {
	if share <= 0 {
		e.cutOff.Store(nil)
		return
	}
	e.cutOff.Store(&cutOff{share, inPeers})
}

func (c *Call) leaveToClients(cl *claim) {
	clients := c.engine.cutOff.Load()
	if clients == nil || !cl.mayPassOnClients(clients.share) {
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

// mayPassOnClients is false where clients that have that share between them are sure to refuse, so none need be left.
// Package sentinel publishes what they do.
func (cl *claim) mayPassOnClients(share float64) bool {
	q := cl.quota
	if !cl.cluster.byClients || cl.cluster.outage == rules.OutageClosed || q.Window >= rules.ShortestQuota {
		return false
	}
	// A client counts whole permits: in each second, or for a key in the window's whole seconds.
	permits := share * cl.cluster.fraction * q.Threshold / q.Window.Seconds()
	if len(cl.key) > 0 {
		if !q.Long() { // rounded up
			return true
		}
		permits *= math.Ceil(q.Window.Seconds())
	}
	const roundingError = 1e-6
	return permits >= 1-roundingError
}
