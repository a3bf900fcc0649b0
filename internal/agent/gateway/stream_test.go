package gateway

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

func TestEachPieceIsPassedOnAtOnce(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		next := make(chan string)
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/counted" {
				w.Header().Set("Content-Length", "6")
			}
			flush(w, "")
			flush(w, <-next)
			flush(w, <-next)
		})))
		for _, path := range []string{"/events", "/counted"} {
			body := open(t, p.client, g.request("GET", path, nil)) // the header comes before any piece
			for _, piece := range []string{"one", "two"} {
				next <- piece
				equal(t, path, readN(body, 3), piece)
			}
		}
	})
}

func duplexEcho(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	buf := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = r.Body.Read(buf)
		_, _ = w.Write(buf[:n])
		flush(w, "")
	}
}

func TestTimeoutsDoNotCutALiveDuplexStream(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{ClientTimeout: 2 * time.Second}, routeTo(p.backend(duplexEcho), "timeout: 2s", "idleTimeout: 2s"))
		upload, sink := io.Pipe()
		go func() { _, _ = io.WriteString(sink, "ping") }()
		body := open(t, p.client, g.request("POST", "/", upload))
		for range 12 {
			equal(t, "echo", readN(body, 4), "ping")
			time.Sleep(200 * time.Millisecond)
			must(io.WriteString(sink, "ping"))
		}
		_ = sink.Close()
		equal(t, "the end", string(must(io.ReadAll(body))), "ping")
	})
}

func TestTimeoutsEndSilence(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		var calls atomic.Int32
		upstream := p.backend(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/begun" {
				flush(w, "some")
			} else {
				calls.Add(1)
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		g := start(t, Options{}, routeTo(upstream, "timeout: 500ms"))
		do(p.client, g.request("GET", "/", nil)).expect(t, 504, "in time")
		do(p.client, g.request("POST", "/", io.MultiReader(strings.NewReader("streamed")))).expect(t, 504, "in time")
		eventually(t, "each has been tried once", func() bool { return calls.Load() == 2 })
		g.apply(routeTo(upstream, "idleTimeout: 200ms"))
		got := do(p.client, g.request("GET", "/begun", nil))
		equal(t, "a stalled answer is seen to be cut", got.text == "some" && got.err != nil, true)
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

// It is not parallel, as it counts the whole process's allocations.
func TestBodiesStreamInConstantMemory(t *testing.T) {
	const size = 256 << 20
	g := start(t, Options{}, routeTo("http://"+backend(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(w, zeros{}, must(io.Copy(io.Discard, r.Body)))
	})))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	body := open(t, newClient(t, new(http.Transport)), g.request("PUT", "/", io.LimitReader(zeros{}, size)))
	equal(t, "bytes back", must(io.Copy(io.Discard, body)), size)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if grown := int64(after.HeapSys) - int64(before.HeapSys); grown > size/8 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
}

func TestAnEarlyAnswerEndsAnUpload(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		w.head()
		w.send("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		_, _ = io.Copy(io.Discard, w)
	})))
	got := g.ask("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\nthe start")
	got.expect(t, 413, "no")
	equal(t, "closes", got.Close, true)
}

func TestExpectContinue(t *testing.T) {
	t.Parallel()
	address := backend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		echo(w, r)
	})
	const rest = " HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n"
	for _, scheme := range []string{"http://", "h2c://"} {
		g := start(t, Options{}, routeTo(scheme+address)+"limits: [{name: two, desc: d, resource: all, threshold: 2, window: 1h}]")
		w := dial(t, g.addr)
		for range 2 {
			w.send("PUT /" + rest)
			equal(t, "interim status", w.reply().StatusCode, 100)
			w.send("data")
			equal(t, "body", w.reply().seen(t).Body, "data")
		}
		g.ask("PUT /"+rest).expect(t, 429, "")
	}
	start(t, Options{}, routeTo("http://"+address)).ask("PUT /private"+rest).expect(t, 401, "")
}

func TestEarlyHintsArePassedOn(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</a.css>")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
		})))
		hints := make(chan string, 1)
		got := do(p.client, g.request("GET", "/", nil).WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, h textproto.MIMEHeader) error { hints <- h.Get("Link"); return nil },
		})))
		got.expect(t, 200, "")
		equal(t, "hint, and final Link", await(t, "a hint", hints)+got.Header.Get("Link"), "</a.css>")
	})
}

func TestAHangUpFreesTheSlotAndTheUpstreamIfTheRouteSaysSo(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		arrived, cancelled := make(chan bool, 1), make(chan bool)
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/":
				return
			case "/begun":
				flush(w, "some")
			}
			arrived <- true
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			cancelled <- true
		}), "timeout: 1h", "cancelOnHangUp: true")+oneAtATime+`
breakers: [{name: errors, desc: d, resource: all, strategy: error-count, threshold: 1, minRequests: 1, openFor: 1h}]`)
		for _, path := range []string{"/waiting", "/begun", "/uploading"} {
			ctx, hangUp := context.WithCancel(t.Context())
			req := g.request("POST", path, nil)
			if path == "/uploading" {
				upload, sink := io.Pipe()
				context.AfterFunc(ctx, func() { sink.CloseWithError(ctx.Err()) })
				req = g.request("POST", path, upload)
			}
			go do(p.client, req.WithContext(ctx))
			await(t, path, arrived)
			g.get("/").expect(t, 429, "")
			hangUp()
			await(t, "the upstream's call to end", cancelled)
			eventually(t, "the slot is free and the breaker closed", func() bool { return g.get("/").StatusCode == http.StatusOK })
		}
	})
}

func TestAQueuedCallerWhoLeavesIsNotForwarded(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo("http://"+backend(t, func(_ http.ResponseWriter, r *http.Request) {
		equal(t, "path", r.URL.Path, "/first")
	}))+"limits: [{name: pace, desc: d, resource: all, algorithm: leaky-bucket, threshold: 1, window: 40s, maxWait: 1m}]")
	g.get("/first").expect(t, 200, "")
	// The queue has room for one, so a caller is either refused at once or waits in it.
	join := func() (*wire, bool) {
		w := dial(t, g.addr)
		w.send("GET /queued HTTP/1.1\r\nHost: a\r\n\r\n")
		_ = w.SetDeadline(time.Now().Add(time.Second))
		return w, w.reply().err != nil
	}
	first, _ := join()
	eventually(t, "the queue is full", func() bool { _, waits := join(); return !waits })
	_ = first.Close()
	eventually(t, "the place is free", func() bool { _, waits := join(); return waits })
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	ended := make(chan bool, 2)
	upstream := "http://" + backend(t, func(w http.ResponseWriter, r *http.Request) {
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), ws, websocket.MessageBinary)
			_, _ = io.Copy(conn, conn)
			ended <- ws.CloseNow() == nil
		}
	})
	g := start(t, Options{ClientTimeout: 2 * time.Second}, routeTo(upstream, "timeout: 2s")+oneAtATime)
	connect := func() *websocket.Conn {
		ws, _, err := websocket.Dial(t.Context(), "ws://"+g.addr, nil)
		return must(ws, err)
	}
	ws := connect()
	conn := websocket.NetConn(t.Context(), ws, websocket.MessageBinary)
	time.Sleep(2200 * time.Millisecond)
	for _, message := range []string{"hello", strings.Repeat("large", 20_000)} {
		must(io.WriteString(conn, message))
		equal(t, "echo", readN(conn, len(message)), message)
	}
	g.get("/").expect(t, 429, "")
	_ = ws.CloseNow()
	await(t, "the upstream to see the close", ended)
	eventually(t, "the slot is free", func() bool { return g.get("/").StatusCode == http.StatusUpgradeRequired })

	g.apply(routeTo(upstream, "idleTimeout: 100ms"))
	defer func(silent *websocket.Conn) { _ = silent.CloseNow() }(connect())
	await(t, "a silent tunnel to be closed", ended)
}

func TestATunnelEndsThoughItsUpstreamIgnoresTheClose(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		w.head()
		w.send("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nearly")
		<-t.Context().Done()
	}))+oneAtATime)
	w := dial(t, g.addr)
	w.send("GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\r\n")
	equal(t, "status", w.head()[:12], "HTTP/1.1 101")
	equal(t, "what came with the header", readN(w.in, 5), "early")
	_ = w.Close()
	eventually(t, "the slot is free", func() bool { return g.get("/").StatusCode != http.StatusTooManyRequests })
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	ln, server, service := listen(t), grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(ln) }()
	defer server.Stop()
	g := start(t, Options{}, routeTo("http://"+ln.Addr().String())+
		"limits: [{name: three, desc: d, resource: all, threshold: 3, window: 1h}]")
	conn := must(grpc.NewClient(g.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer func() { _ = conn.Close() }()
	client := healthpb.NewHealthClient(conn)
	check := func(name string) codes.Code {
		_, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: name})
		return status.Code(err)
	}
	equal(t, "a call", check(""), codes.OK)
	equal(t, "the service's own error", check("unknown"), codes.NotFound)
	watch := must(client.Watch(t.Context(), &healthpb.HealthCheckRequest{}))
	equal(t, "first event", must(watch.Recv()).GetStatus(), healthpb.HealthCheckResponse_SERVING)
	service.Shutdown()
	equal(t, "second event", must(watch.Recv()).GetStatus(), healthpb.HealthCheckResponse_NOT_SERVING)
	equal(t, "a refusal", check(""), codes.ResourceExhausted)
	g.apply(routeTo(deadBackend(t)))
	equal(t, "a dead upstream", check(""), codes.Unavailable)
}
