package guard

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// defaultMaxRunOn is a route's default timeout.
const defaultMaxRunOn = 30 * time.Second

// flight is a request that can outlive its caller. Most services finish what
// they have begun, so its place must stay taken until the answer comes.
type flight struct {
	cancel  context.CancelCauseFunc
	sending atomic.Bool // the service does not have all of it yet

	landed   chan struct{}
	answer   *http.Response
	err      error
	panicked any
}

func startFlight(base http.RoundTripper, r *http.Request) *flight {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(r.Context()))
	f := &flight{cancel: cancel, landed: make(chan struct{})}
	detached := r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { f.sending.Store(true) },
		WroteRequest: func(httptrace.WroteRequestInfo) { f.sending.Store(false) },
	}))
	if _, has := r.Context().Deadline(); has {
		detached.Cancel = nil //nolint:staticcheck // http.Client signals its Timeout here too
	}
	go func() {
		defer close(f.landed)
		defer func() { f.panicked = recover() }()
		f.answer, f.err = base.RoundTrip(detached) //nolint:bodyclose // closed by the caller, or by runOn
	}()
	return f
}

// await reports whether the flight landed before ctx ended.
func (f *flight) await(ctx context.Context) bool {
	select {
	case <-f.landed:
		if f.panicked != nil {
			panic(f.panicked) // where the caller can recover
		}
		return true
	case <-ctx.Done():
		return false
	}
}

// runOn sees to a flight whose caller has left, for so long at most, and ends its pass.
// left is the outcome as the caller saw it.
func (f *flight) runOn(pass *Pass, left Outcome, limit time.Duration) {
	outcome := Failure
	if f.sending.Load() {
		outcome = left
		f.cancel(context.Canceled)
	}
	timer := time.AfterFunc(cmp.Or(limit, defaultMaxRunOn), func() { f.cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	<-f.landed
	if f.answer != nil {
		pass.Charge(f.answer.StatusCode, f.answer.Header)
		outcome = outcomeOfAnswer(f.answer.StatusCode, f.answer.Header)
		if f.answer.Body != nil {
			_ = f.answer.Body.Close() // nobody is left to read it
		}
	}
	pass.Done(outcome)
}
