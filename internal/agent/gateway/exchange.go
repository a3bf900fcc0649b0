package gateway

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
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
	maxRequestID   = 128
)

// caller is the client's side of an exchange, in one version of HTTP.
type caller interface {
	// inform sends an interim answer.
	inform(status int, fs fields) error
	// answer sends the final one. It returns a sourceError if the body failed.
	answer(res *response) error
	// tunnel is all that the caller sends after an upgrade.
	tunnel() body
	gone() bool
	// outlived says that the call runs on, though the caller is gone.
	outlived()
	// context ends when the caller hangs up.
	context() (context.Context, context.CancelFunc)
	// setPatience says how long a silence a read of the request's body waits out.
	setPatience(time.Duration)
	// stopReading makes such a read fail, and waits for its goroutine to close stopped.
	stopReading(stopped <-chan struct{})
}

// exchange is one request and its answer. It is reused, with its buffers.
type exchange struct {
	caller caller
	req    request
	res    response
	call   engine.Call
	facts  facts

	outbound fields // the request's, as the upstream gets them
	added    fields // what the gateway adds to any answer
	buf      []byte // where a message is put together
	text     []byte // holds the text of fields made here
	held     []byte // a request body short enough to be sent twice
	memory   memoryBody
	judged   judgedBody
	h1       link1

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
	link        link
	upload      *upload
	refusedBy   string
	cause       error
	answering   bool
	informed    bool          // the caller has had an interim answer
	triedAt     time.Duration // when the endpoint was chosen
	left        bool          // the caller hung up before the answer's header
	runningOn   bool
}

func (x *exchange) init(c caller) {
	x.caller, x.facts, x.buf = c, newFacts(x), make([]byte, 0, smallBuffer)
	x.h1.init(x)
}

func (x *exchange) begin(g *Gateway, from *peer) {
	x.progress = progress{g: g, peer: from, began: engine.Now()}
	x.text = x.text[:0]
	if x.id = x.req.fields.get(requestIDField); x.id == "" || len(x.id) > maxRequestID {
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
			whole = !x.answering && x.fail(errInternal)
		}
		g.accessLog.record(x)
	}()
	if problem := x.readTarget(); problem != nil {
		return x.fail(problem)
	}
	if !g.loaded.Load() {
		return x.fail(errNoRules)
	}
	verdict := g.opts.Engine.Route(&x.call, &x.facts, x.began)
	x.verdict = verdict
	if i := x.call.Route(); i >= 0 {
		x.route = x.call.Attachment().([]*route)[i]
	}
	verdict.Headers(func(name, value string) { x.added = append(x.added, field{name, value}) })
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

// giveUp ends an admitted request that has no answer of the upstream's to pass on.
func (x *exchange) giveUp(problem *failure) bool {
	x.hangUp(false)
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
		r.host, r.target = absolute.Host, absolute.RequestURI()
	}
	if strings.IndexByte(r.target, ' ') >= 0 || strings.IndexByte(r.target, '#') >= 0 || r.method == http.MethodConnect ||
		!httpguts.ValidHostHeader(r.host) || !httpguts.ValidHeaderFieldName(r.method) {
		return errBadTarget
	}
	if r.fields.size() > MaxHeaderBytes {
		return errHeaderTooLarge
	}
	x.path, _, _ = strings.Cut(r.target, "?")
	x.query = r.target[len(x.path):]
	return nil
}

// outcome holds against a resource only what its upstream is to blame for.
func (f *failure) outcome() engine.Outcome {
	if f.status > http.StatusInternalServerError && f != errTooManyConnections {
		return engine.Failure
	}
	return engine.Ignored
}

// passAnswer relays the upstream's answer, whose header is in x.res.
func (x *exchange) passAnswer() bool {
	res := &x.res
	x.judged = judgedBody{body: res.body, x: x, outcome: res.outcome(x.req.isGRPC()), answeredAt: engine.Now()}
	// A short answer waits whole, so that the caller can still be told of a body that did not arrive.
	if x.acceptedEarly() && (res.body == nil || res.length != unknownLength && res.length <= smallBuffer) {
		if problem := x.finishUpload(); problem != nil {
			return x.giveUp(problem)
		}
	}
	res.fields = x.editAnswer(x.withAdded(res))
	if res.body == nil {
		x.judged.finish()
	} else if res.body = &x.judged; x.isStream() {
		x.judged.settle()
	}
	x.answering = true
	err := x.caller.answer(res)
	x.hangUp(err == nil)
	if err == nil {
		return true
	}
	if x.cause = errCallerGone; errors.As(err, new(sourceError)) && x.callerFault(err) == nil {
		x.cause = err
		x.endpoint.logFailure(err)
		x.call.Answered(engine.Failure, engine.Now())
	}
	x.judged.finish()
	return false
}

// isStream reports whether the answer may go on, and fall silent, for as long as it likes.
func (x *exchange) isStream() bool {
	return x.res.length == unknownLength &&
		(x.res.upgrade != "" || x.req.isGRPC() || strings.HasPrefix(x.res.fields.get("Content-Type"), "text/event-stream"))
}

// judgedBody holds back a call's outcome in case its body breaks off, but no
// longer than settleAfter. It finishes the call before the last bytes go out,
// so that a caller who has its answer never finds its own slot still taken.
type judgedBody struct {
	body
	x          *exchange
	outcome    engine.Outcome // by the header
	answeredAt int64
}

const settleAfter = int64(time.Second)

func (b *judgedBody) settle() { b.x.call.Answered(b.outcome, b.answeredAt) }

func (b *judgedBody) finish() {
	b.settle()
	b.x.call.Finish(b.outcome, engine.Now())
}

func (b *judgedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if errors.Is(err, io.EOF) {
		if b.x.acceptedEarly() {
			if problem := b.x.finishUpload(); problem != nil {
				return 0, problem
			}
		}
		b.finish()
	} else if err == nil && engine.Now()-b.answeredAt > settleAfter {
		b.settle()
	}
	return n, err
}
