package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Front answers requests in place of the proxy, on the gateway's connections and within their bounds.
type Front interface {
	// Answer reports whether the answer went out whole.
	Answer(Exchange) bool
	// ServeGRPC serves the connections whose first call is one of gRPC. Once ctx ends, it lets calls finish and returns.
	ServeGRPC(ctx context.Context, connections net.Listener)
	// ServeHTTP gets the gRPC calls that come on any other connection.
	http.Handler
}

// Exchange is a request as a Front sees it. Its text is good until it is answered.
type Exchange struct {
	x *exchange
	// answerAs is HEAD or GET. A Front's answer is plain HTTP, whatever request it is about.
	answerAs string
}

func (x *exchange) passToFront() bool {
	e := Exchange{x: x, answerAs: http.MethodGet}
	if x.req.method == http.MethodHead {
		e.answerAs = http.MethodHead
	}
	return x.g.opts.Front.Answer(e)
}

// Request shows the request to the engine.
func (e Exchange) Request() request.Request { return &e.x.facts }

// Call is one to decide the request with.
func (e Exchange) Call() *engine.Call { return &e.x.call }

// Began is when the request arrived, by the engine's clock.
func (e Exchange) Began() int64 { return e.x.began }

// ID is the request's X-Request-Id, which its answer has too.
func (e Exchange) ID() string { return e.x.id }

// Peer is the other end of the connection, and whether that is a trusted proxy.
func (e Exchange) Peer() (addr netip.Addr, trusted bool) { return e.x.peer.addr, e.x.peer.trusted }

// Header gives a field's values, which hold until the next is read.
func (e Exchange) Header(name string) []string { return e.x.facts.all(name) }

// Query is as it was sent, without its question mark.
func (e Exchange) Query() string { return strings.TrimPrefix(e.x.query, "?") }

// Restate makes the request stand for another, for rules and the access log. An empty method or host stays as it is.
// It reports whether the gateway would take such a request.
func (e Exchange) Restate(method, host, target string) bool {
	r := &e.x.req
	r.method = cmp.Or(method, r.method)
	r.host = cmp.Or(host, r.host)
	r.target = target
	return e.x.readTarget() == nil
}

// ErrLongBody is ReadBody's error for a body that is over its bound.
var ErrLongBody = errors.New("the body is too long")

// ReadBody reads the whole body, which has ClientTimeout to arrive.
func (e Exchange) ReadBody(atMost int) ([]byte, error) {
	x := e.x
	if x.req.length > int64(atMost) {
		return nil, ErrLongBody
	}
	if x.req.expectsContinue() {
		if err := x.client.inform(http.StatusContinue, nil); err != nil {
			return nil, err
		}
	}
	x.room = x.room[:0]
	deadline := clock() + x.g.opts.ClientTimeout
	for ended := x.req.body == nil; !ended; {
		x.client.setPatience(max(deadline-clock(), time.Nanosecond))
		piece := x.buf[:cap(x.buf)]
		n, err := x.req.body.Read(piece)
		x.room = append(x.room, piece[:n]...)
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return nil, bodyFailure(err)
		}
		if len(x.room) > atMost {
			return nil, ErrLongBody
		}
	}
	return x.room, nil
}

// Await waits out what the call's verdict asks for: a place, and then a turn. It reports whether the client is still there.
func (e Exchange) Await(call *engine.Call, verdict *engine.Verdict) bool {
	x := e.x
	if !verdict.Queued && verdict.Wait == 0 {
		return true
	}
	if verdict.Queued {
		ctx, cancel := x.client.context()
		call.Await(ctx)
		cancel()
	}
	if verdict.Refusal == nil && verdict.Wait > 0 {
		x.queue(verdict.Wait)
	}
	return !x.client.gone()
}

// AddHeader adds a field to the answer.
func (e Exchange) AddHeader(name, value string) { e.x.added = append(e.x.added, field{name, value}) }

// RefusedBy names a rule in the access log.
func (e Exchange) RefusedBy(rule string) { e.x.refusedBy = rule }

// Answer reports whether the client got it.
func (e Exchange) Answer(status int, content []byte) bool {
	r := &e.x.req
	method := r.method
	r.method = e.answerAs
	whole := e.x.answerLocally(status, content, "", "")
	r.method = method
	return whole
}

// Fail answers with an error, as the gateway words its own.
func (e Exchange) Fail(status int, message string) bool {
	problem := newFailure(status, message)
	e.x.cause = problem
	e.AddHeader("Content-Type", "application/json")
	return e.Answer(status, problem.body)
}

// Abandon ends an exchange whose client has left.
func (e Exchange) Abandon() bool { return e.x.fail(errClientGone) }
