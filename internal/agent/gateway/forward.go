package gateway

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/request"
)

// maxHeld is the longest request body that is read before an upstream is
// chosen. It then goes out in one write, and can go out again.
const maxHeld = 64 << 10

// upstreamSide is the upstream's side of an exchange, in one version of HTTP.
type upstreamSide interface {
	// roundTrip sends the request, and reads the answer's header into x.res.
	// With fresh set it avoids connections that have lain idle.
	roundTrip(path string, fresh bool) error
	// interrupt breaks off the upload's writing, if there still is any.
	interrupt()
	// flow says how the upload is getting on.
	flow() flow
	// outliveClient has the answer's body stay readable without the client, until ctx ends.
	outliveClient(ctx context.Context)
	// release gives back all that roundTrip took, whether or not that failed.
	release(reusable bool)
}

// unsentError marks a request of which the upstream has seen nothing.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// errUnanswered marks a connection that closed before any of the answer came.
var errUnanswered = errors.New("the connection closed with no answer")

// forward takes an admitted request as far as the header of the upstream's answer.
func (x *exchange) forward(wait time.Duration) *failure {
	if x.route == nil {
		return errNoRoute
	}
	path, prefix, ok := x.route.upstreamPath(x.call.Path())
	if !ok {
		return errBadTarget
	}
	if wait > 0 {
		x.queue(wait)
		if x.client.gone() {
			return errClientGone
		}
	}
	if err := x.prepareBody(); err != nil {
		return bodyFailure(err)
	}
	x.prepareFields(prefix)
	var spent time.Duration
	for try := 1; ; try++ {
		x.endpoint = x.pick()
		if x.endpoint == nil {
			return errNoInstance
		}
		x.upstream = &x.h1
		if x.req.upgrade == "" && (x.endpoint.h2c || x.req.isGRPC()) {
			x.upstream = &h2Upstream{x: x, h2Watches: &x.watches}
		}
		x.triedAt = clock()
		x.endpoint.silence.sent(x.triedAt)
		err := x.upstream.roundTrip(path, try > 1)
		if err == nil {
			x.noteAnswer()
			return nil
		}
		x.endpoint.silence.gaveUp()
		x.hangUp(false)
		if problem := x.clientFault(err); problem != nil {
			return problem
		}
		x.cause = err
		problem := x.noteFailure(err)
		spent += clock() - x.triedAt
		if !x.triesAgain(problem, try, spent) {
			return problem
		}
	}
}

func (x *exchange) noteAnswer() {
	x.cause = nil
	x.endpoint.silence.answered()
	x.route.lastHeard.Store(int64(x.triedAt))
	if x.left {
		x.endpoint.answeredLate()
	} else {
		x.endpoint.succeeded()
	}
}

// noteFailure holds err against the endpoint, if it is to blame, and returns the answer for it.
func (x *exchange) noteFailure(err error) *failure {
	switch {
	case errors.Is(err, errNoFiles):
		x.endpoint.logFailure(err)
		return errTooManyConnections
	case errors.Is(err, errStale):
		return errBadUpstream
	}
	x.endpoint.failed(err)
	switch {
	case errors.As(err, new(unsentError)):
		x.endpoint.unreachable()
		return errUnreachable
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errUpstreamTimeout
	}
	return errBadUpstream
}

// triesAgain reports whether it is safe, and of use, to send the request once more.
func (x *exchange) triesAgain(problem *failure, tries int, spent time.Duration) bool {
	switch {
	case x.upload != nil || x.left:
		return false
	case problem == errUnreachable && tries == 1:
		return true
	case problem == errUnreachable: // as any dialler would, go through the addresses of a name
		return tries < int(x.endpoint.addresses.Load()) && spent < x.route.connectTimeout
	}
	return tries == 1 && problem == errBadUpstream && errors.Is(x.cause, errUnanswered) && x.req.idempotent()
}

// queue waits for the request's turn, or until the client hangs up.
func (x *exchange) queue(wait time.Duration) {
	if wait < shortestWatchGap {
		time.Sleep(wait)
		return
	}
	ctx, cancel := x.client.context()
	defer cancel()
	sleep(ctx, wait)
}

// pick prefers another endpoint than the one just tried.
func (x *exchange) pick() *endpoint {
	picked := x.route.upstreams.pick(x.endpoint, x.scarcity())
	if picked == nil {
		x.route.awaitServices()
		picked = x.route.upstreams.pick(x.endpoint, x.scarcity())
	}
	return picked
}

// streamsBody reports whether the request's body is passed on as it arrives.
func (x *exchange) streamsBody() bool {
	r := &x.req
	return r.body != nil && (r.length == unknownLength || r.length > maxHeld || r.expectsContinue() || r.isGRPC())
}

func (x *exchange) prepareBody() error {
	switch {
	case x.req.body == nil:
	case x.streamsBody():
		x.setPatience(x.bodyPatience(x.route))
	default:
		return x.holdBody(x.bodyPatience(x.route))
	}
	return nil
}

// bodyPatience is how long a silence within the request's body may last.
func (x *exchange) bodyPatience(r *route) time.Duration {
	if x.req.length == unknownLength { // may be a stream with long pauses
		return r.idleTimeout
	}
	return min(r.idleTimeout, x.g.opts.ClientTimeout)
}

// holdBody reads the whole body into x.held. All of it has one deadline, or a trickle could hold a concurrency place for days.
func (x *exchange) holdBody(within time.Duration) error {
	if b, ok := x.req.body.(*h1Body); ok && b.isBuffered() {
		x.held = b.lend()
		return nil
	}
	x.room = slices.Grow(x.room[:0], int(x.req.length))
	x.held = x.room[:x.req.length]
	deadline := clock() + within
	rest := x.held
	for len(rest) > 0 {
		x.setPatience(max(deadline-clock(), time.Nanosecond)) // with none at all, what has arrived would go unread
		n, err := x.req.body.Read(rest)
		rest = rest[n:]
		if err != nil && len(rest) > 0 {
			return err
		}
	}
	return nil
}

func bodyFailure(err error) *failure {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errClientTimeout
	case errors.Is(err, request.ErrLateMethod):
		return errLateMethod
	}
	return errBadBody
}

// clientFault says what the client did, if that is why the upstream's side ended with err.
func (x *exchange) clientFault(err error) *failure {
	switch {
	case errors.Is(err, errClientGone):
		return errClientGone
	case x.upload != nil && x.upload.problem != nil:
		return x.upload.problem
	}
	return nil
}

func (x *exchange) upstreamHost() string {
	switch {
	case x.route.host != "":
		return x.route.host
	case x.route.PreserveHost && x.req.host != "":
		return x.req.host
	}
	return x.endpoint.host
}

// hangUp ends the upstream's side of the exchange, upload and all.
func (x *exchange) hangUp(answered bool) {
	if x.upstream == nil {
		return
	}
	x.upstream.interrupt()
	if u := x.upload; u != nil {
		if !u.ended() {
			u.stopping.Store(true)
			x.client.stopReading(u.stopped)
		}
		answered = answered && u.complete
	}
	x.upstream.release(answered)
	x.upstream = nil
	x.tail.end()
	x.endRunOn()
}
