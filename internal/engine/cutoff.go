package engine

import (
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// cutOff is the part of each cluster limit that Java clients admit by themselves.
type cutOff struct {
	wire.CutOff
	share float64
}

// LeaveToClients has cluster limits leave their shares to the Java clients that have lost the token server. kind is this instance's.
func (e *Engine) LeaveToClients(clients wire.CutOff, kind string) {
	share := clients.Share(kind)
	if share <= 0 {
		e.cutOff.Store(nil)
		return
	}
	e.cutOff.Store(&cutOff{clients, share})
}

func (c *Call) leaveToClients(cl *claim) {
	clients, fallback := c.engine.cutOff.Load(), cl.cluster.byClients
	if clients == nil || fallback == nil || fallback.Refuses(cl.quota.Threshold, clients.Instances) {
		return
	}
	if clients.InPeers && c.engine.ledger.Load() == nil { // an even split has left it already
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
