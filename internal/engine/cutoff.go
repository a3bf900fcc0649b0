package engine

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

// leaveToClients spares long windows: a client that is away for a moment would shut out all who have nearly spent theirs.
func (c *Call) leaveToClients(cl *claim) {
	clients := c.engine.cutOff.Load()
	if clients == nil || !cl.cluster.byClients || cl.quota.Long() {
		return
	}
	if clients.inPeers && c.engine.ledger.Load() == nil {
		return
	}
	c.scaled = append(c.scaled, cl.quota.Scaled(1-clients.share, cl.n))
	cl.quota = &c.scaled[len(c.scaled)-1]
}
