package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// dialKey finds a dialOrder in a request's context.
type dialKey struct{}

type dialOrder struct {
	to     *endpoint
	within time.Duration
}

func newH2Transport(config *tls.Config) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{
		Protocols:           &protocols,
		TLSClientConfig:     config.Clone(),
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     maxIdleTime,
		DisableCompression:  true,
		// gRPC servers hang up on pings that come more often than every five minutes.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 6 * time.Minute},
		MaxResponseHeaderBytes: MaxHeaderBytes,
		DialContext:            dialH2,
	}
}

func dialH2(ctx context.Context, _, _ string) (net.Conn, error) {
	order := ctx.Value(dialKey{}).(dialOrder)
	ctx, cancel := context.WithTimeout(ctx, order.within)
	defer cancel()
	sock, err := order.to.files.dial(ctx, order.to.address, order.to.fallback)
	if err != nil {
		return nil, err
	}
	sock.writePatience = maxIdleTime // flow control keeps a live peer's socket from filling
	conn := newBatchedConn(sock)
	go func() {
		defer sock.Close()
		conn.writeAll()
	}()
	return conn, nil
}

// link2 is the upstream's side of an exchange in HTTP/2. net/http's goroutines
// may outlive the exchange, so they get copies of its text, and its body through a pipe.
type link2 struct {
	x       *exchange
	ctx     context.Context
	cancel  context.CancelCauseFunc
	answer  *http.Response
	unwatch func() // stops looking out for the caller's leaving

	pipe     *io.PipeReader
	sink     *io.PipeWriter
	sent     atomic.Bool  // the header has gone out
	sending  atomic.Bool  // the upload waits for its caller
	activeAt atomic.Int64 // when the upload last moved

	written     context.Context // ends once net/http has sent all of the request that it will
	markWritten context.CancelFunc

	mu       sync.Mutex // held by other goroutines while they use x
	answered bool
	over     bool
}

func (l *link2) roundTrip(path string, _ bool) error {
	x := l.x
	gone, stop := x.caller.context()
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), dialKey{}, dialOrder{x.endpoint, x.route.connectTimeout}))
	l.ctx, l.cancel = ctx, cancel
	l.written, l.markWritten = context.WithCancel(context.Background())
	unwatch := context.AfterFunc(gone, l.callerLeft)
	l.unwatch = func() { unwatch(); stop() }
	req, err := l.newRequest(path)
	if err != nil {
		return err
	}
	answered := afterSilence(x.route.timeout, l.sendingAt, l.expire)
	l.answer, err = x.endpoint.h2.RoundTrip(req) //nolint:bodyclose // closed by release
	answered()
	l.locked(func() { l.answered = true })
	switch {
	case err == nil:
		l.readAnswer()
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !l.sent.Load():
		return unsentError{err}
	}
	return errors.Join(errUnanswered, err)
}

// callerLeft cancels the call, unless it is to run on.
func (l *link2) callerLeft() {
	var runsOn context.Context
	l.locked(func() {
		switch {
		case l.answered:
		case l.sent.Load():
			if l.x.callerLeft() {
				runsOn = l.x.runsOnWhile()
			}
		default:
			l.x.blameEndpoint()
		}
	})
	if runsOn != nil {
		select {
		case <-l.ctx.Done():
		case <-runsOn.Done():
		}
	}
	l.cancel(errCallerGone)
}

func (l *link2) expire() { l.cancel(os.ErrDeadlineExceeded) }

// locked runs do for another goroutine, unless the exchange has moved on.
func (l *link2) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.over {
		do()
	}
}

func (l *link2) newRequest(path string) (*http.Request, error) {
	x := l.x
	target, err := url.ParseRequestURI(strings.Clone(path + x.query))
	if err != nil {
		return nil, err
	}
	target.Scheme, target.Host = "http", x.endpoint.address
	if x.endpoint.tls != nil {
		target.Scheme = "https"
	}
	req := &http.Request{
		Method: strings.Clone(x.req.method), URL: target, Host: strings.Clone(x.upstreamHost()),
		Header: http.Header{"User-Agent": nil}, ContentLength: x.req.length,
	}
	x.outbound.addTo(req.Header, "")
	req.Header.Del("Expect")
	var startUpload func()
	if x.streams() {
		startUpload = l.prepareUpload(req)
	} else if held := slices.Clone(x.held); len(held) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(held)), nil }
		req.Body, _ = req.GetBody() // cannot fail
	}
	return req.WithContext(httptrace.WithClientTrace(l.ctx, &httptrace.ClientTrace{
		WroteHeaders: func() {
			if !l.sent.Swap(true) && startUpload != nil {
				l.locked(startUpload)
			}
		},
		WroteRequest: func(httptrace.WroteRequestInfo) { l.markWritten() },
		Got1xxResponse: func(status int, h textproto.MIMEHeader) (err error) {
			l.locked(func() { err = x.inform(status, fields(nil).withHeader(http.Header(h))) })
			return err
		},
	})), nil
}

// prepareUpload returns what starts it. Until then the body is untouched, and can go to another upstream.
func (l *link2) prepareUpload(req *http.Request) func() {
	x := l.x
	l.pipe, l.sink = io.Pipe()
	req.Body = l.pipe
	if req.Header.Get("Trailer") != "" {
		req.Trailer = http.Header{}
	}
	if x.req.expectsContinue() {
		x.informed = true
		_ = x.caller.inform(http.StatusContinue, nil) // the upload will find a caller gone
	}
	return func() {
		l.activeAt.Store(int64(clock()))
		l.sending.Store(true)
		x.startUpload(func() error {
			return relay(l, make([]byte, 0, smallBuffer), x.req.body, x.req.length, false)
		}, func(callerFailed bool, err error) {
			if l.activeAt.Store(int64(clock())); callerFailed {
				l.cancel(err)
			} else if err == nil && req.Trailer != nil {
				x.req.body.trailers().addTo(req.Trailer, "")
			}
			l.sending.Store(false)
			l.sink.CloseWithError(err)
			<-l.written.Done() // the last piece may still wait for the upstream to make room
		})
	}
}

// Write passes on a piece of the upload.
func (l *link2) Write(p []byte) (int, error) {
	defer afterSilence(l.x.route.idleTimeout, nil, l.expire)()
	l.activeAt.Store(int64(clock()))
	l.sending.Store(false)
	n, err := l.sink.Write(p)
	l.activeAt.Store(int64(clock()))
	l.sending.Store(true)
	return n, err
}

func (l *link2) flow() flow {
	return flow{blocked: !l.sending.Load(), still: clock() - time.Duration(l.activeAt.Load()), closed: l.written.Err() != nil}
}

// sendingAt is when the upload last moved, or waited for its caller: the upstream's time to answer starts then.
func (l *link2) sendingAt() int64 {
	if l.sending.Load() {
		return int64(clock())
	}
	return l.activeAt.Load()
}

func (l *link2) readAnswer() {
	res, from := &l.x.res, l.answer
	*res = response{status: from.StatusCode, length: from.ContentLength, fields: res.fields[:0]}
	res.fields, _ = res.fields.withHeader(from.Header).withTrailerNames(from.Trailer).endToEnd()
	if !l.x.req.allowsBody(res.status) {
		return
	}
	if len(from.Trailer) > 0 {
		res.length = unknownLength // HTTP/1.1 has trailers only after chunks
	}
	if res.length != 0 {
		res.body = l
	}
}

// Read reads the answer's body.
func (l *link2) Read(p []byte) (int, error) {
	defer afterSilence(l.x.route.idleTimeout, l.activeAt.Load, l.expire)()
	n, err := l.answer.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && l.ctx.Err() != nil {
		err = context.Cause(l.ctx)
	}
	return n, err
}

func (l *link2) waiting() int     { return 0 }
func (l *link2) trailers() fields { return fields(nil).withHeader(l.answer.Trailer) }

func (l *link2) interrupt() {
	l.locked(func() { l.over = true })
	if l.pipe != nil {
		l.markWritten()
		_ = l.pipe.Close() // never fails
	}
}

func (l *link2) release(answered bool) {
	if answered && len(l.x.held) > 0 && l.answer.StatusCode < http.StatusMultipleChoices {
		sleep(l.written, l.x.route.timeout) // an early yes can overtake even a short body
	}
	l.unwatch()
	if l.answer != nil {
		_ = l.answer.Body.Close() // the answer has been passed on, or given up
	}
	l.cancel(context.Canceled)
}
