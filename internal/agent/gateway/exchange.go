package gateway

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice-gateway/sluice/internal/engine"
)

const (
	requestIDField = "X-Request-Id"
	maxRequestID   = 128 // a longer one is replaced, as it goes into logs and answers
)

// clientSide is the client's side of an exchange, in one version of HTTP.
type clientSide interface {
	// inform sends an interim answer.
	inform(status int, fs fields) error
	// answer sends the final one. It returns a sourceError if the body failed.
	answer(res *responseMessage) error
	// tunnel is all that the client sends after an upgrade.
	tunnel() body
	gone() bool
	// outlived says that the call runs on, though the client is gone.
	outlived()
	// context ends when the client hangs up. The function stops looking out for that.
	context() (context.Context, context.CancelFunc)
	// setPatience says how long a silence a read of the request's body waits out.
	setPatience(time.Duration)
	// stopReading makes such a read fail, and waits for its goroutine to close stopped.
	stopReading(stopped <-chan struct{})
}

// exchange is one request and its answer. It is reused, with its buffers.
type exchange struct {
	client clientSide
	req    requestMessage
	res    responseMessage
	call   engine.Call
	facts  facts

	outbound fields // the request's, as the upstream gets them
	added    fields // what the gateway adds to any answer
	buf      []byte // where a message is put together
	text     []byte // holds the text of fields made here
	room     []byte // for a request body that is read whole
	memory   memoryBody
	judged   judgedBody
	h1       h1Upstream
	watches  h2Watches
	tail     tail

	progress
}

// progress is the part of an exchange that starts afresh.
type progress struct {
	g           *Gateway
	peer        *peer
	began       int64
	id          string
	path, query string          // as they came; the query with its question mark
	verdict     *engine.Verdict // set along with route
	route       *route
	endpoint    *endpoint
	upstream    upstreamSide  // nil before forward and after hangUp
	held        []byte        // a request body short enough to be sent twice: in room, or where it arrived
	upload      *upload       // nil unless the request's body streams
	ahead       *aheadBody    // nil unless a rule has read the body
	kept        http.Header   // of the answer, for limits that wait for its trailers
	refusedBy   string        // a rule's name
	cause       error         // of a failure, for the access log
	answering   bool          // the final answer has begun, so no other can take its place
	informed    bool          // the client has had an interim answer
	triedAt     time.Duration // when the endpoint was chosen
	left        bool          // the client hung up before the answer's header
	runningOn   bool          // the call goes on without it, and counts in Gateway.runningOn
}

func (x *exchange) init(c clientSide) {
	x.client = c
	x.facts = newFacts(x)
	x.buf = make([]byte, 0, smallBuffer)
	x.h1.init(x)
}

func (x *exchange) begin(g *Gateway, from *peer) {
	x.progress = progress{g: g, peer: from, began: engine.Now()}
	x.text = x.text[:0]
	x.id = x.req.fields.get(requestIDField)
	if x.id == "" || len(x.id) > maxRequestID {
		var random [16]byte
		binary.LittleEndian.PutUint64(random[:], rand.Uint64())
		binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
		x.text = hex.AppendEncode(x.text, random[:])
		x.id = view(x.text)
	}
	x.added = append(x.added[:0], field{requestIDField, x.id})
}

// run answers x.req, and reports whether the answer went out whole.
func (x *exchange) run(g *Gateway, from *peer) (whole bool) {
	x.begin(g, from)
	defer func() {
		if cause := recover(); cause != nil {
			g.logPanic(cause)
			x.hangUp(false)
			x.call.Finish(engine.Ignored, engine.Now())
			whole = false
			if !x.answering {
				whole = x.fail(errInternal)
			}
		}
		x.releaseBody()
		g.accessLog.record(x)
	}()
	if problem := x.readTarget(); problem != nil {
		return x.fail(problem)
	}
	if g.opts.Front != nil {
		return x.passToFront()
	}
	if !g.loaded.Load() {
		return x.fail(errNoRules)
	}
	verdict := g.opts.Engine.Route(&x.call, &x.facts, x.began)
	if verdict.Queued {
		x.awaitPlace()
	}
	x.verdict = verdict
	x.route = x.chosenRoute()
	x.call.Headers(func(name, value string) { x.added = append(x.added, field{name, value}) })
	if verdict.Refusal != nil {
		return x.refuse(verdict.Refusal)
	}
	if verdict.Preflight {
		return x.answerPreflight()
	}
	if problem := x.forward(verdict.Wait); problem != nil {
		return x.giveUp(problem)
	}
	if x.left {
		return x.dropAnswer()
	}
	return x.passAnswer()
}

// chosenRoute is the route that the engine has found for the request, or nil.
func (x *exchange) chosenRoute() *route {
	i := x.call.Route()
	if i < 0 {
		return nil
	}
	return x.call.Attachment().([]*route)[i]
}

// awaitPlace waits until an adaptive limit has decided the request, or its client has left.
func (x *exchange) awaitPlace() {
	ctx, cancel := x.client.context()
	defer cancel()
	x.call.Await(ctx)
}

// giveUp ends an admitted request that has no answer of the upstream's to pass on.
func (x *exchange) giveUp(problem *failure) bool {
	x.hangUp(false)
	x.chargeFailure(problem)
	x.call.Finish(problem.outcome(), engine.Now())
	return x.fail(problem)
}

// readTarget checks what goes into the upstream's request line, and splits it.
func (x *exchange) readTarget() *failure {
	r := &x.req
	if !strings.HasPrefix(r.target, "/") {
		absolute, err := url.ParseRequestURI(r.target)
		if err != nil || absolute.Host == "" || absolute.User != nil {
			return errBadTarget
		}
		r.host = absolute.Host
		r.target = absolute.RequestURI()
	}
	validTarget := strings.IndexByte(r.target, ' ') < 0 && strings.IndexByte(r.target, '#') < 0
	validMethod := r.method != http.MethodConnect && httpguts.ValidHeaderFieldName(r.method)
	if !validTarget || !validMethod || !httpguts.ValidHostHeader(r.host) {
		return errBadTarget
	}
	if r.fields.size() > MaxHeaderBytes {
		return errHeaderTooLarge
	}
	x.path, _, _ = strings.Cut(r.target, "?")
	x.query = r.target[len(x.path):]
	return nil
}
