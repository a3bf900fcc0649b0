package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func await[T any](t *testing.T, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	ln := must(Listen("127.0.0.1:0"))
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

type testGateway struct {
	*Gateway
	t    *testing.T
	addr string
	stop func() // returns when it has drained
}

// start runs a gateway on a rule file, or on none if that is empty.
func start(t *testing.T, opts Options, ruleFile string) *testGateway {
	t.Helper()
	opts.Engine, opts.Log = engine.New(), slog.New(slog.NewTextHandler(t.Output(), nil))
	ln := listen(t)
	g := &testGateway{Gateway: must(New(opts)), t: t, addr: ln.Addr().String()}
	if ruleFile != "" {
		g.apply(ruleFile)
	}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- g.Serve(ctx, ln) }()
	g.stop = sync.OnceFunc(func() {
		cancel()
		equal(t, "Serve", <-served, nil)
	})
	t.Cleanup(g.stop)
	return g
}

func (g *testGateway) apply(ruleFile string) {
	g.t.Helper()
	equal(g.t, "Apply", g.Apply(must(rules.Parse([]byte(ruleFile)))), nil)
}

// routeTo is a rule file with one route, "all", and any further fields of it.
func routeTo(upstreams string, more ...string) string {
	return fmt.Sprintf("routes:\n- {name: all, desc: d, match: {paths: [/**]}, upstreams: [%s], %s}\n",
		upstreams, strings.Join(more, ", "))
}

const oneAtATime = "limits: [{name: slot, desc: d, resource: all, algorithm: concurrency, threshold: 1}]"

// backend serves HTTP/1.1 and h2c, and returns its host:port.
func backend(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = protocols(true, true)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.Listener.Addr().String()
}

// rawBackend calls serve for each connection, and returns its URL.
func rawBackend(t *testing.T, serve func(*wire)) string {
	t.Helper()
	ln := listen(t)
	go func() {
		for {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				serve(newWire(conn))
			}()
		}
	}()
	return "http://" + ln.Addr().String()
}

// cannedBackend gives each connection's first request that answer, and closes.
func cannedBackend(t *testing.T, answer string) string {
	t.Helper()
	return rawBackend(t, func(w *wire) {
		w.head()
		w.send(answer)
	})
}

// deadBackend is the URL of a port that is held, but on which nothing listens.
func deadBackend(t *testing.T) string {
	t.Helper()
	return "http://" + dial(t, listen(t).Addr().String()).LocalAddr().String()
}

func protocols(http1, h2c bool) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(http1)
	p.SetUnencryptedHTTP2(h2c)
	return &p
}

// pairing is the protocol of a caller and of its upstream.
type pairing struct {
	t      *testing.T
	client *http.Client
	scheme string
}

// inEachPairing runs test for HTTP/1.1 and HTTP/2 on either side of the gateway.
func inEachPairing(t *testing.T, test func(*testing.T, pairing)) {
	t.Helper()
	t.Parallel()
	for _, caller := range []string{"http", "h2c"} {
		for _, scheme := range []string{"http", "h2c"} {
			t.Run(caller+" to "+scheme, func(t *testing.T) {
				t.Parallel()
				test(t, pairing{t, newClient(t, &http.Transport{Protocols: protocols(caller == "http", caller == "h2c")}), scheme})
			})
		}
	}
}

func newClient(t *testing.T, transport *http.Transport) *http.Client {
	t.Helper()
	transport.DisableCompression, transport.ExpectContinueTimeout = true, patience
	context.AfterFunc(t.Context(), transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: 3 * patience, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
}

func (p pairing) backend(handler http.HandlerFunc) string {
	return p.scheme + "://" + backend(p.t, handler)
}

// request takes header fields as names and values in turn.
func (g *testGateway) request(method, target string, body io.Reader, header ...string) *http.Request {
	req := must(http.NewRequestWithContext(g.t.Context(), method, "http://"+g.addr+target, body))
	for i := 0; i < len(header); i += 2 {
		req.Header.Add(header[i], header[i+1])
	}
	return req
}

// reply is an answer, read to its end or to err.
type reply struct {
	*http.Response
	text string
	err  error
}

func finish(res *http.Response, err error) reply {
	if err != nil {
		return reply{Response: new(http.Response), err: err}
	}
	defer func() { _ = res.Body.Close() }()
	text, err := io.ReadAll(res.Body)
	return reply{res, string(text), err}
}

func do(client *http.Client, req *http.Request) reply {
	return finish(client.Do(req))
}

// open returns an answer whose body the test reads by itself.
func open(t *testing.T, client *http.Client, req *http.Request) io.ReadCloser {
	t.Helper()
	res, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = res.Body.Close() })
	equal(t, "status", res.StatusCode, http.StatusOK)
	return res.Body
}

func (g *testGateway) get(target string) reply {
	return g.ask("GET " + target + " HTTP/1.1\r\nHost: shop.test\r\n\r\n")
}

// ask sends text on a connection of its own.
func (g *testGateway) ask(text string) reply {
	w := dial(g.t, g.addr)
	defer func() { _ = w.Close() }()
	w.send(text)
	return w.reply()
}

func (r reply) expect(t *testing.T, status int, part string) {
	t.Helper()
	if r.err != nil || r.StatusCode != status || !strings.Contains(r.text, part) {
		t.Errorf("got %d %.300q (error: %v), want %d with %.300q", r.StatusCode, r.text, r.err, status, part)
	}
}

// wire is a connection that a test writes and reads byte for byte.
type wire struct {
	net.Conn
	in *bufio.Reader
}

func newWire(conn net.Conn) *wire {
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &wire{conn, bufio.NewReader(conn)}
}

func dial(t *testing.T, addr string) *wire {
	t.Helper()
	conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", addr))
	context.AfterFunc(t.Context(), func() { _ = conn.Close() })
	return newWire(conn)
}

// send ignores errors: they show in what is read.
func (w *wire) send(text string) { _, _ = io.WriteString(w, text) }

func (w *wire) reply() reply {
	return finish(http.ReadResponse(w.in, nil))
}

// head reads up to the next empty line, or returns "" if the connection ends first.
func (w *wire) head() (head string) {
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := w.in.ReadString('\n')
		if err != nil {
			return ""
		}
		head += line
	}
	return head
}

func (w *wire) closed() bool {
	_, err := w.in.ReadByte()
	return err != nil && !strings.Contains(err.Error(), "timeout")
}

func readN(r io.Reader, n int) string {
	buf := make([]byte, n)
	n, _ = io.ReadFull(r, buf)
	return string(buf[:n])
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// seen is the request that reached echo.
type seen struct {
	Method, Target, Host, Proto, Body string
	Header, Trailer                   http.Header
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(must(json.Marshal(seen{r.Method, r.RequestURI, r.Host, r.Proto, string(body), r.Header, r.Trailer})))
}

func (r reply) seen(t *testing.T) (s seen) {
	t.Helper()
	if r.err != nil || r.StatusCode != http.StatusOK || json.Unmarshal([]byte(r.text), &s) != nil {
		t.Fatalf("got %d %.300q (error: %v), want the echo", r.StatusCode, r.text, r.err)
	}
	return s
}
