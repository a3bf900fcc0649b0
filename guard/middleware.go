package guard

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Middleware guards the requests to next, which is a ServeMux, a chi router, or
// a handler within one. The resource is the route's pattern as it was written,
// such as "GET /orders/{id}", or Unrouted. A request is in each matching group too.
func (g *Guard) Middleware(next http.Handler) http.Handler { return g.Handler("", next) }

// Handler is Middleware with a resource name of your choice.
func (g *Guard) Handler(resource string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := &bodiedRequest{w: w}
		req.Std = request.Std{R: r, Proxies: g.proxies}
		defer req.release()
		pattern := req.route(next)
		pass := passes.Get().(*Pass)
		defer passes.Put(pass)
		entry := &engine.Entry{Resource: cmp.Or(resource, pattern, Unrouted), Inbound: true, HTTP: true, Request: req}
		ctx, err := g.enter(r.Context(), pass, entry, nil)
		if pass.verdict.Limited {
			pass.call.AddLimitFields(w.Header())
		}
		if err != nil {
			req.closeIfBlocked()
		}
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			refusal.ServeHTTP(w, r)
			return
		}
		if err != nil { // the caller left or its deadline passed while it queued
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		pass.verdict.SetHeaders(w.Header())

		answer := &recorder{ResponseWriter: w, ctx: r.Context(), pass: pass, req: req}
		if req.held != nil && req.held.IsWatched() {
			answer.outerHeader = w.Header().Clone()
		}
		status := http.StatusInternalServerError // if next panics
		defer func() { answer.done(status) }()
		next.ServeHTTP(answer, req.handOver(r.WithContext(ctx)))
		status = http.StatusOK
		answer.beforeHeader()
	})
}

// ServeHTTP answers with the refusal as the gateway would, so that a handler can
// pass on one from Do.
func (r *Refusal) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.verdict.SetHeaders(w.Header())
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body) // the caller may have left
}

// recorder tells a pass how its request was answered.
type recorder struct {
	http.ResponseWriter
	ctx      context.Context
	pass     *Pass // another call's after done
	answered bool
	status   int // that was written
	req      *bodiedRequest

	outerHeader   http.Header // as it was before the handler, if the body may be cut off
	droppedHeader http.Header // the handler's, once the answer is the guard's
}

func (r *recorder) isCutOff() bool { return r.droppedHeader != nil }

func (r *recorder) Header() http.Header {
	if r.isCutOff() {
		return r.droppedHeader
	}
	return r.ResponseWriter.Header()
}

// beforeHeader comes before anything that may send the answer's header.
func (r *recorder) beforeHeader() {
	if r.answered {
		return
	}
	r.req.closeIfBlocked()
	if r.outerHeader != nil && r.req.held.CutOffBy() != "" {
		r.answerCutOff()
	}
}

// answerCutOff says why the body was cut off, and nothing of what the handler made of it.
func (r *recorder) answerCutOff() {
	why, header := request.ErrLateMethod, r.Header()
	r.droppedHeader = header.Clone()
	r.answer(why.Status)
	clear(header)
	maps.Copy(header, r.outerHeader)
	header.Set("Content-Type", "application/json")
	r.ResponseWriter.WriteHeader(why.Status)
	_, _ = fmt.Fprintf(r.ResponseWriter, `{"code":%d,"message":%q}`, why.Status, why.Message) // the caller may have left
}

// outcome does not blame a handler for its caller's hanging up, nor for passing
// on a refusal.
func (r *recorder) outcome(status int) Outcome {
	if r.isCutOff() || errors.Is(r.ctx.Err(), context.Canceled) {
		return Ignored
	}
	return outcomeOfAnswer(status, r.Header())
}

var reasonHeader = http.CanonicalHeaderKey(engine.ReasonHeader)

func outcomeOfAnswer(status int, header http.Header) Outcome {
	switch {
	case header.Get(reasonHeader) != "":
		return Ignored
	case status < http.StatusInternalServerError:
		return Success
	}
	return Failure
}

func (r *recorder) answer(status int) {
	if !r.answered && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		r.answered = true
		r.status = status
		r.charge(status, true)
		outcome := r.outcome(status)
		if status < http.StatusBadRequest { // the work was done, whether or not its caller stayed
			outcome = outcomeOfAnswer(status, r.Header())
		}
		r.pass.Answered(outcome)
	}
}

// charge does not believe an error, or silence, once the caller has left: the handler may have been cut short.
// Nor does a call whose body was cut off have a true status.
func (r *recorder) charge(status int, more bool) {
	if r.pass.AwaitsAnswer() {
		succeeded := r.answered && status < http.StatusBadRequest
		abandoned := r.isCutOff() || !succeeded && errors.Is(r.ctx.Err(), context.Canceled)
		r.pass.charge(engine.Answer{Status: status, Abandoned: abandoned, Header: answerFields(r.Header()), More: more})
	}
}

// done takes the status of a handler that wrote none.
func (r *recorder) done(status int) {
	r.charge(cmp.Or(r.status, status), false)
	r.pass.Done(r.outcome(status))
	r.answered = true // so that a write after the handler's end leaves the pass alone
}

// answerFields are a handler's header and trailers.
type answerFields http.Header

func (f answerFields) Get(name string) string {
	return cmp.Or(http.Header(f).Get(name), http.Header(f).Get(http.TrailerPrefix+name))
}

func (r *recorder) WriteHeader(status int) {
	r.beforeHeader()
	if r.isCutOff() {
		return
	}
	r.answer(status)
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.beforeHeader()
	if r.isCutOff() {
		return 0, request.ErrLateMethod
	}
	r.answer(http.StatusOK)
	return r.ResponseWriter.Write(p)
}

// Flush and Hijack are for the handlers that ask by type, not by Unwrap.
func (r *recorder) Flush() { _ = r.FlushError() }

func (r *recorder) FlushError() error {
	r.beforeHeader()
	r.answer(http.StatusOK)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.answer(http.StatusSwitchingProtocols)
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
