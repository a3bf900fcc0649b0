package guard

import (
	"context"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

// Transport guards the requests that a service sends, and names the service to
// those that receive them. A refused request fails with a *Refusal, unsent. Keys
// are read from the request that is sent.
type Transport struct {
	Guard *Guard
	// Base is http.DefaultTransport if nil.
	Base http.RoundTripper
	// Resource names a request. If nil, the name is its scheme and host, such as
	// "http://stock:8080".
	Resource func(*http.Request) string

	// Under a concurrency limit or a breaker, a request that has been sent runs on
	// if its context ends. RoundTrip returns at once, but the request keeps its
	// place until the answer's header, or for MaxRunOn, which is 30 s if zero.
	MaxRunOn time.Duration
	// CancelOnHangUp turns that off, for services that stop work on a cancelled request.
	CancelOnHangUp bool
}

// RoundTrip implements http.RoundTripper. A request keeps its place under
// concurrency limits until its answer is read to the end or closed.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	resource := r.URL.Scheme + "://" + r.URL.Host
	if t.Resource != nil {
		resource = t.Resource(r)
	}
	pass := new(Pass)
	req := &sentRequest{request.Std{R: r}, t.Guard.scopeOf(r.Context()).request}
	ctx, err := t.Guard.enter(r.Context(), pass, &engine.Entry{Resource: resource, Request: req}, nil)
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // as a RoundTripper must
		}
		return nil, err
	}
	r = r.Clone(ctx)
	r.Header.Set(t.Guard.Origin())
	answer, cancel, err := t.send(r, pass)
	if err != nil {
		return nil, err
	}
	status := answer.StatusCode
	outcome := outcomeOfAnswer(status, answer.Header)
	hasBody := answer.Body != nil && answer.Body != http.NoBody
	pass.charge(answerWith(status, answer.Header, hasBody))
	if !hasBody {
		pass.Done(outcome)
		return answer, nil
	}
	pass.Answered(outcome)
	var once sync.Once
	done := func(trailers http.Header) {
		once.Do(func() {
			pass.Charge(status, trailers)
			pass.Done(outcome)
		})
	}
	unhook := context.AfterFunc(ctx, func() {
		cancel(context.Cause(ctx))
		done(nil)
	})
	body := &heldBody{ReadCloser: answer.Body, of: answer, release: func(trailers http.Header) {
		unhook()
		done(trailers)
	}}
	if tunnel, upgraded := answer.Body.(io.Writer); upgraded {
		answer.Body = heldTunnel{body, tunnel}
	} else {
		answer.Body = body
	}
	return answer, nil
}

// send returns the answer, and what breaks it off once r's context has ended. If there is none, it sees to the pass.
func (t *Transport) send(r *http.Request, pass *Pass) (*http.Response, context.CancelCauseFunc, error) {
	ctx, base := r.Context(), t.Base
	if base == nil {
		base = http.DefaultTransport
	}
	if t.CancelOnHangUp || ctx.Done() == nil || ctx.Err() != nil || pass.call.Stake() == engine.NoStake {
		answer, err := base.RoundTrip(r)
		if err != nil {
			pass.Done(outcomeOfSending(ctx))
		}
		return answer, func(error) {}, err
	}
	f := startFlight(base, r)
	if !f.await(ctx) {
		left := outcomeOfSending(ctx)
		if left == Failure { // a deadline is the caller's own timeout
			pass.Answered(Failure)
		}
		go f.runOn(pass, left, t.MaxRunOn)
		return nil, nil, context.Cause(ctx)
	}
	if f.err != nil {
		pass.Done(outcomeOfSending(ctx))
	}
	return f.answer, f.cancel, f.err
}

// outcomeOfSending asks the context and not the error: a cancellation may carry
// any cause, and http.Client's own timeout may read as one.
func outcomeOfSending(ctx context.Context) Outcome {
	if deadline, has := ctx.Deadline(); ctx.Err() == nil || has && !time.Now().Before(deadline) {
		return Failure
	}
	return Ignored
}

// sentRequest is made for the client of the request that is being served.
type sentRequest struct {
	request.Std
	served request.Request
}

func (q *sentRequest) Client() netip.Addr { return q.served.Client() }

type heldBody struct {
	io.ReadCloser
	of      *http.Response
	release func(trailers http.Header)
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.release(b.of.Trailer) // which only a Read fills in
	}
	return n, err
}

func (b *heldBody) Close() error {
	b.release(nil)
	return b.ReadCloser.Close()
}

type heldTunnel struct {
	*heldBody
	io.Writer
}
