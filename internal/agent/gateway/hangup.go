package gateway

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// shortestHang is the least that a client must have waited for its leaving to say anything of the upstream.
const shortestHang = 100 * time.Millisecond

// clientLeft notes that the client hung up while its call was with the upstream,
// and reports whether the call runs on to its answer's header.
//
// Most services finish what they have begun. If the call ended here, its place
// would go to another while the upstream is still at work on it, and the rules
// would never learn how slow the upstream has become.
func (x *exchange) clientLeft() (runsOn bool) {
	if !x.left {
		x.left = true
		x.runningOn = x.mayRunOn()
		x.blameEndpoint()
		if x.runningOn {
			x.g.runningOn.Add(1)
			x.client.outlived()
		}
	}
	return x.runningOn && x.runsOnWhile().Err() == nil
}

// runsOnWhile ends when a call is to run on no longer. The drain waits for one that holds a place,
// as the next process starts with every place free. A breaker has nothing left to learn by then.
func (x *exchange) runsOnWhile() context.Context {
	if x.call.Stake() == engine.HoldsPlace {
		return x.g.patient
	}
	return x.g.serving
}

func (x *exchange) mayRunOn() bool {
	if x.route.CancelOnHangUp || x.req.isGRPC() {
		return false
	}
	stake := x.call.Stake()
	if stake == engine.Measured {
		return x.g.hasRoomToRunOn()
	}
	return stake == engine.HoldsPlace
}

// hasRoomToRunOn is for calls whose number no rule bounds. Each keeps a connection, and living clients keep half of them.
func (g *Gateway) hasRoomToRunOn() bool { return g.runningOn.Load() < int64(g.opts.MaxConnections/2) }

// blameEndpoint counts a client's leaving as a failure of the server that kept it waiting.
func (x *exchange) blameEndpoint() {
	stillSending := x.upload != nil && (!x.upload.ended() || !x.upload.complete)
	waited := clock() - x.triedAt
	if stillSending || waited < shortestHang {
		return
	}
	rest := restTime
	if x.runningOn { // this call is probe enough, and more of them would use up the rules' places
		rest = min(max(rest, x.route.timeout-waited), longestRest)
	}
	x.endpoint.keptWaiting(rest)
}

func (x *exchange) endRunOn() {
	if x.runningOn {
		x.runningOn = false
		x.g.runningOn.Add(-1)
	}
}

// inform passes on an interim answer. It fails if the call is to end, as its client has left.
func (x *exchange) inform(status int, fs fields) error {
	x.informed = true
	if !x.left {
		err := x.client.inform(status, fs)
		if err == nil {
			return nil
		}
	}
	runsOn := x.clientLeft()
	if !runsOn {
		return errClientGone
	}
	return nil
}

// dropAnswer ends a call that ran on. The answer's header is in x.res.
func (x *exchange) dropAnswer() bool {
	x.judgeHeader()
	x.readTail()
	x.hangUp(x.res.body == nil)
	x.judged.finish()
	return x.fail(errClientGone)
}
