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

const (
	// h2HandshakeTimeout is that of net/http's default transport.
	h2HandshakeTimeout = 10 * time.Second
	// h2PingAfter is long because gRPC servers hang up on pings that come more often than every five minutes.
	h2PingAfter = 6 * time.Minute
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
		Protocols:              &protocols,
		TLSClientConfig:        config.Clone(),
		TLSHandshakeTimeout:    h2HandshakeTimeout,
		IdleConnTimeout:        maxIdleTime,
		DisableCompression:     true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: h2PingAfter},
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

// h2Upstream is the upstream's side of an exchange in HTTP/2. net/http's goroutines
// may outlive the exchange, so they get copies of its text, and its body through a pipe.
type h2Upstream struct {
	x       *exchange
	ctx     context.Context
	cancel  context.CancelCauseFunc
	answer  *http.Response
	unwatch func() // stops looking out for the client's leaving

	pipe     *io.PipeReader
	sink     *io.PipeWriter
	sent     atomic.Bool  // the header has gone out
	sending  atomic.Bool  // the upload waits for its client
	activeAt atomic.Int64 // when the upload last moved

	*h2Watches

	written     context.Context // ends once net/http has sent all of the request that it will
	markWritten context.CancelFunc

	mu        sync.Mutex // held by other goroutines while they use x
	connected bool       // so the upstream may have the header, even before sent says so
	answered  bool       // the wait for the answer's header is over
	over      bool       // x has moved on, and may be serving another request
}

// h2Watches belong to the exchange, so that their timers are reused. Only it and its upload touch them.
type h2Watches struct {
	readWatch  watchdog // over the wait for the answer's header, and then for each piece of its body
	writeWatch watchdog // over each piece of the upload
}

func (u *h2Upstream) roundTrip(path string, _ bool) error {
	x := u.x
	gone, stopPolling := x.client.context()
	order := dialOrder{to: x.endpoint, within: x.route.connectTimeout}
	u.ctx, u.cancel = context.WithCancelCause(context.WithValue(context.Background(), dialKey{}, order))
	u.written, u.markWritten = context.WithCancel(context.Background())
	unwatch := context.AfterFunc(gone, u.clientLeft)
	u.unwatch = func() {
		unwatch()
		stopPolling()
	}
	req, err := u.newRequest(path)
	if err != nil {
		return err
	}
	u.readWatch.expire = u.expire
	u.readWatch.activeAt = u.sendingAt
	u.readWatch.start(x.route.timeout)
	u.answer, err = x.endpoint.h2.RoundTrip(req) //nolint:bodyclose // closed by release
	u.readWatch.stop()
	u.readWatch.activeAt = u.activeAt.Load
	u.locked(func() { u.answered = true })
	switch {
	case err == nil:
		u.readAnswer()
		return nil
	case u.ctx.Err() != nil:
		return context.Cause(u.ctx)
	case !u.sent.Load():
		return unsentError{err}
	}
	return errors.Join(errUnanswered, err)
}

// clientLeft cancels the call, unless it is to run on.
func (u *h2Upstream) clientLeft() {
	var runsOnWhile context.Context
	var awaitsCost bool
	u.locked(func() {
		switch {
		case u.answered:
			awaitsCost = u.x.runOnForCost()
		case u.connected:
			runsOn := u.x.clientLeft()
			if runsOn {
				runsOnWhile = u.x.runsOnWhile()
			}
		default:
			u.x.blameEndpoint()
			u.cancel(errClientGone) // before it can be connected, and so sent
		}
	})
	if awaitsCost {
		return
	}
	if runsOnWhile != nil {
		select {
		case <-u.ctx.Done():
		case <-runsOnWhile.Done():
		}
	}
	u.cancel(errClientGone)
}

func (u *h2Upstream) outliveClient(ctx context.Context) {
	context.AfterFunc(ctx, func() { u.cancel(errClientGone) })
}

func (u *h2Upstream) expire() { u.cancel(os.ErrDeadlineExceeded) }

// locked runs do for another goroutine, unless the exchange has moved on.
func (u *h2Upstream) locked(do func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.over {
		do()
	}
}

func (u *h2Upstream) newRequest(path string) (*http.Request, error) {
	x := u.x
	target, err := url.ParseRequestURI(strings.Clone(path + x.query))
	if err != nil {
		return nil, err
	}
	target.Host = x.endpoint.address
	target.Scheme = "http"
	if x.endpoint.tls != nil {
		target.Scheme = "https"
	}
	header := make(http.Header, len(x.outbound)+1)
	header["User-Agent"] = nil // or net/http would send its own
	req := &http.Request{
		Method: strings.Clone(x.req.method), URL: target, Host: strings.Clone(x.upstreamHost()),
		Header: header, ContentLength: x.req.length,
	}
	x.outbound.addTo(req.Header, h2Key)
	req.Header.Del("Expect")
	var startUpload func()
	if x.streamsBody() {
		startUpload = u.prepareUpload(req)
	} else if len(x.held) > 0 {
		held := slices.Clone(x.held)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(held)), nil }
		req.Body, _ = req.GetBody() // cannot fail
	}
	return req.WithContext(httptrace.WithClientTrace(u.ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { u.locked(func() { u.connected = true }) },
		WroteHeaders: func() {
			sentBefore := u.sent.Swap(true)
			if !sentBefore && startUpload != nil {
				u.locked(startUpload)
			}
		},
		WroteRequest: func(httptrace.WroteRequestInfo) { u.markWritten() },
		Got1xxResponse: func(status int, h textproto.MIMEHeader) (err error) {
			u.locked(func() { err = x.inform(status, fields(nil).withHeader(http.Header(h))) })
			return err
		},
	})), nil
}

// prepareUpload returns what starts it. Until then the body is untouched, and can go to another upstream.
func (u *h2Upstream) prepareUpload(req *http.Request) func() {
	x := u.x
	u.pipe, u.sink = io.Pipe()
	u.writeWatch.expire = u.expire
	req.Body = u.pipe
	if req.Header.Get("Trailer") != "" {
		req.Trailer = http.Header{}
	}
	if x.req.expectsContinue() {
		x.informed = true
		_ = x.client.inform(http.StatusContinue, nil) // the upload will find a client gone
	}
	return func() {
		u.activeAt.Store(int64(clock()))
		u.sending.Store(true)
		x.startUpload(func() error {
			buf := smallBuffers.Get().(*[smallBuffer]byte)
			defer smallBuffers.Put(buf)
			return relay(u, buf[:0], x.req.body, x.req.length, false)
		}, func(clientFailed bool, err error) {
			u.activeAt.Store(int64(clock()))
			if clientFailed {
				u.cancel(err)
			} else if err == nil && req.Trailer != nil {
				x.req.body.trailers().addTo(req.Trailer, canonicalKey)
			}
			u.sending.Store(false)
			u.sink.CloseWithError(err)
			<-u.written.Done() // the last piece may still wait for the upstream to make room
		})
	}
}

// Write passes on a piece of the upload.
func (u *h2Upstream) Write(p []byte) (int, error) {
	u.writeWatch.start(u.x.route.idleTimeout)
	defer u.writeWatch.stop()
	u.activeAt.Store(int64(clock()))
	u.sending.Store(false)
	n, err := u.sink.Write(p)
	u.activeAt.Store(int64(clock()))
	u.sending.Store(true)
	return n, err
}

func (u *h2Upstream) flow() flow {
	return flow{blocked: !u.sending.Load(), still: clock() - time.Duration(u.activeAt.Load()), closed: u.written.Err() != nil}
}

// sendingAt is when the upload last moved, or waited for its client: the upstream's time to answer starts then.
func (u *h2Upstream) sendingAt() int64 {
	if u.sending.Load() {
		return int64(clock())
	}
	return u.activeAt.Load()
}

func (u *h2Upstream) readAnswer() {
	res, from := &u.x.res, u.answer
	*res = responseMessage{status: from.StatusCode, length: from.ContentLength, fields: res.fields[:0]}
	res.fields, _ = res.fields.withHeader(from.Header).withTrailerNames(from.Trailer).endToEnd()
	if !u.x.req.allowsBody(res.status) {
		return
	}
	if len(from.Trailer) > 0 {
		res.length = unknownLength // HTTP/1.1 has trailers only after chunks
	}
	if res.length != 0 {
		res.body = u
	}
}

// Read reads the answer's body.
func (u *h2Upstream) Read(p []byte) (int, error) {
	u.readWatch.start(u.x.route.idleTimeout)
	defer u.readWatch.stop()
	n, err := u.answer.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && u.ctx.Err() != nil {
		err = context.Cause(u.ctx)
	}
	return n, err
}

func (u *h2Upstream) waiting() int     { return 0 }
func (u *h2Upstream) trailers() fields { return fields(nil).withHeader(u.answer.Trailer) }

func (u *h2Upstream) interrupt() {
	u.locked(func() { u.over = true })
	if u.pipe != nil {
		u.markWritten()
		_ = u.pipe.Close() // never fails
	}
}

func (u *h2Upstream) release(answered bool) {
	if answered && len(u.x.held) > 0 && u.answer.StatusCode < http.StatusMultipleChoices {
		sleep(u.written, u.x.route.timeout) // an early yes can overtake even a short body
	}
	u.unwatch()
	if u.answer != nil {
		_ = u.answer.Body.Close() // the answer has been passed on, or given up
	}
	u.cancel(context.Canceled)
}
