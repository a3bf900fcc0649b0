package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestAmbiguousRequestsGet400AndGoNoFurther(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) { t.Errorf("the upstream got %q", w.head()) })))
	const post, chunks = "POST / HTTP/1.1\r\nHost: a\r\n", "\r\n0\r\n\r\n"
	for name, request := range map[string]string{
		"length and chunks":       post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n" + chunks,
		"chunks and length":       post + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n" + chunks,
		"two equal lengths":       post + "Content-Length: 5\r\nContent-Length: 5\r\n" + chunks,
		"a list of lengths":       post + "Content-Length: 5, 5\r\n" + chunks,
		"a signed length":         post + "Content-Length: +5\r\n" + chunks,
		"an empty length":         post + "Content-Length:\r\n" + chunks,
		"an overflowing length":   post + "Content-Length: 18446744073709551621\r\n" + chunks,
		"two codings":             post + "Transfer-Encoding: gzip, chunked\r\n" + chunks,
		"chunked twice":           post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n" + chunks,
		"identity":                post + "Transfer-Encoding: identity\r\n" + chunks,
		"chunks in HTTP/1.0":      "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n" + chunks,
		"a space before a colon":  post + "Content-Length : 5\r\n" + chunks,
		"a space in a name":       post + "Content Length: 5\r\n" + chunks,
		"a folded line":           post + "X-A: 1\r\n Content-Length: 5\r\n" + chunks,
		"a bare line feed":        post + "X-A: 1\nContent-Length: 5\r\n" + chunks,
		"a bare carriage return":  post + "X-A: 1\rContent-Length: 5\r\n" + chunks,
		"two hosts":               post + "Host: b\r\n\r\n",
		"no host":                 "GET / HTTP/1.1\r\n\r\n",
		"a host with a path":      "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n",
		"a fragment":              "GET /a#b HTTP/1.1\r\nHost: a\r\n\r\n",
		"CONNECT":                 "CONNECT shop.test:443 HTTP/1.1\r\nHost: a\r\n\r\n",
		"another version":         "GET / HTTP/3.0\r\nHost: a\r\n\r\n",
		"something else entirely": "\x16\x03\x01\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) { g.ask(request).expect(t, 400, `"code":400`) })
	}
	w := dial(t, g.addr)
	w.send(post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n" + chunks + "GET /next HTTP/1.1\r\nHost: a\r\n\r\n")
	w.reply().expect(t, 400, "ambiguous")
	equal(t, "closed with no second answer", w.closed(), true)
}

func TestBrokenChunksNeverMakeAWholeRequest(t *testing.T) {
	t.Parallel()
	address := backend(t, echo)
	for _, scheme := range []string{"http://", "h2c://"} {
		g := start(t, Options{}, routeTo(scheme+address))
		for _, chunks := range []string{"zz\r\n", "1\r\nabc\r\n0\r\n\r\n", "1\na\r\n0\r\n\r\n", "0\r\nContent-Length: 5\r\n\r\n"} {
			g.ask("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"+chunks).expect(t, 400, "body")
		}
	}
}

func TestHeaderSize(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			says(fmt.Sprint(len(r.Header.Get("Cookie"))))(w, r)
		})))
		for _, size := range []int{5000, 65_000, 10} {
			do(p.client, g.request("GET", "/", nil, "Cookie", strings.Repeat("c", size))).expect(t, 200, fmt.Sprint(size))
		}
		for _, size := range []int{66_000, 100_000} {
			do(p.client, g.request("GET", "/", nil, "Cookie", strings.Repeat("c", size))).expect(t, 431, "64 KiB")
		}
	})
}

func TestPipelinedRequestsSkipRefusedBodies(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo("http://"+backend(t, echo))+`
groups: [{name: shut, desc: d, match: {paths: [/shut]}}]
limits: [{name: none, desc: d, resource: shut, threshold: 0}]`)
	const inner = "GET /inner HTTP/1.1\r\nHost: a\r\n\r\n"
	w := dial(t, g.addr)
	w.send(fmt.Sprintf("POST /shut HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(inner), inner) +
		"POST /1 HTTP/1.1\r\nHost: a\r\nX-Big: " + strings.Repeat("b", 9000) +
		"\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n" +
		"GET /2 HTTP/1.1\r\nHost: a\r\n\r\n")
	w.reply().expect(t, 429, "")
	equal(t, "targets", w.reply().seen(t).Target+w.reply().seen(t).Target, "/1/2")

	w.send("POST /shut HTTP/1.1\r\nHost: a\r\nContent-Length: 3000000\r\n\r\n" + strings.Repeat("x", 3_000_000))
	got := w.reply()
	got.expect(t, 429, "")
	equal(t, "a long refused body closes the connection", got.Close && w.closed(), true)
}

// A request that comes while the one before it is being served must not be overlooked.
func TestARequestBehindOneUnderWay(t *testing.T) {
	t.Parallel()
	arrived := make(chan bool)
	g := start(t, Options{}, routeTo("http://"+backend(t, func(http.ResponseWriter, *http.Request) {
		arrived <- true
		arrived <- true
	})))
	w := dial(t, g.addr)
	requests := []string{emptyPost, "PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", emptyPost + emptyPost}
	w.send(emptyPost)
	for i := range 60 {
		await(t, "a request", arrived)
		w.send(requests[i%len(requests)])
		await(t, "its handler", arrived)
		w.reply().expect(t, 200, "")
		if i%len(requests) == 2 {
			await(t, "the first of a pair", arrived)
			await(t, "its handler", arrived)
			w.reply().expect(t, 200, "")
		}
	}
	await(t, "the last request", arrived)
	await(t, "its handler", arrived)
}

func TestHTTP10(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo("http://"+backend(t, func(w http.ResponseWriter, r *http.Request) {
		says("text")(w, r)
		if r.URL.Path != "/" {
			flush(w, "")
		}
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
	})))
	w := dial(t, g.addr)
	w.send("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\nGET /chunks HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")
	equal(t, "Connection", w.reply().Header.Get("Connection"), "keep-alive")
	equal(t, "chunked", strings.Contains(w.head(), "chunked"), false)
	equal(t, "body", string(must(io.ReadAll(w.in))), "text")
	equal(t, "a cut answer is an error", g.ask("GET /cut HTTP/1.0\r\n\r\n").err != nil, true)
}

func TestSlowAndIdleClientsTimeOut(t *testing.T) {
	t.Parallel()
	stalled := make(chan bool, 1)
	g := start(t, Options{ClientTimeout: 2 * time.Second, IdleTimeout: time.Second},
		routeTo("http://"+backend(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/endless" {
				echo(w, r)
				return
			}
			_, _ = io.Copy(w, zeros{})
			stalled <- true
		})))
	begin := func(text, drip string) *wire {
		w := dial(t, g.addr)
		w.send(text)
		go func() {
			for drip != "" && sleep(t.Context(), 50*time.Millisecond) {
				w.send(drip)
			}
		}()
		return w
	}
	const post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: "
	silent, idle, h2 := begin("", ""), begin("GET / HTTP/1.1\r\nHost: a\r\n\r\n", ""), begin(h2Preface[:16], "")
	begin("GET /endless HTTP/1.1\r\nHost: a\r\n\r\n", "")
	for _, w := range []*wire{
		begin("GET / HTTP/1.1\r\n", "X: y\r\n"), begin(post+"9000\r\n\r\n", "x"), begin(post+"1000000\r\n\r\nhalf", ""),
	} {
		w.reply().expect(t, 408, "in time")
	}
	idle.reply().expect(t, 200, "")
	equal(t, "closed: silent, idle, half a preface", fmt.Sprint(silent.closed(), idle.closed(), h2.closed()), "true true true")
	await(t, "the answer to a client that reads nothing to be given up", stalled)

	client := newClient(t, &http.Transport{Protocols: protocols(false, true)})
	upload, _ := io.Pipe()
	req := g.request("POST", "/", upload)
	req.ContentLength = 10
	do(client, req).expect(t, 408, "in time")
	open(t, client, g.request("GET", "/endless", nil))
	await(t, "the answer on a stream that is not read to be given up", stalled)
}

func TestConnectionsAreCapped(t *testing.T) {
	t.Parallel()
	g := start(t, Options{MaxConnections: 2}, routeTo("http://"+backend(t, echo)))
	first, _ := dial(t, g.addr), dial(t, g.addr)
	g.get("/").expect(t, 503, "too many connections")
	first.send("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
	first.reply().expect(t, 200, "")
	eventually(t, "there is room again", func() bool { return g.get("/").StatusCode == http.StatusOK })
}

type faultyUpstream struct{ upstream }

func (faultyUpstream) choose(preference) *endpoint { panic("a fault for the test") }
func (faultyUpstream) close()                      {}

func TestAPanicCostsOneRequest(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, "")
		faulty := deadBackend(t)
		g.upstreams = directory{faulty: faultyUpstream{}}
		g.apply(routeTo(faulty) + oneAtATime)
		do(p.client, g.request("GET", "/", nil)).expect(t, 500, "failed")
		g.apply(routeTo(p.backend(echo)) + oneAtATime)
		do(p.client, g.request("GET", "/", nil)).expect(t, 200, "")
	})
}

func TestDrainFinishesRequestsAndClosesTheRest(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		arrived, proceed := make(chan bool), make(chan bool)
		g := start(t, Options{DrainTimeout: time.Hour}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			arrived <- true
			<-proceed
			says("done")(w, r)
		})))
		idle, replies, stopped := dial(t, g.addr), make(chan reply), make(chan bool)
		go func() { replies <- do(p.client, g.request("GET", "/", nil)) }()
		await(t, "the request", arrived)
		go func() { g.stop(); close(stopped) }()
		equal(t, "the idle connection is closed", idle.closed(), true)
		close(proceed)
		await(t, "the answer", replies).expect(t, 200, "done")
		await(t, "Serve to return", stopped)
	})
}

func TestDrainEndsStreamsAtItsTimeout(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		var logged strings.Builder
		opts := Options{DrainTimeout: 100 * time.Millisecond, AccessLog: &logged}
		g := start(t, opts, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			flush(w, "")
			<-r.Context().Done()
		})))
		body := open(t, p.client, g.request("GET", "/", nil))
		g.stop()
		equal(t, "lines in the access log", strings.Count(logged.String(), "\n"), 1)
		_, err := io.ReadAll(body)
		equal(t, "the stream is seen to be cut", err != nil, true)
	})
}

func TestAccessLog(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	address := backend(t, echo)
	g := start(t, Options{AccessLog: &out}, routeTo("http://"+address)+
		"limits: [{name: one, desc: d, resource: all, threshold: 1, window: 1h}]")
	w := dial(t, g.addr)
	w.send(strings.Repeat("GET /a\"b?token=secret HTTP/1.1\r\nHost: a\r\n\r\n", 2) + "nonsense\r\n\r\n")
	must(io.ReadAll(w))
	_ = w.Close()
	g.stop()
	equal(t, "shows the query", strings.Contains(out.String(), "secret"), false)
	var got []string
	for text := range strings.Lines(out.String()) {
		var line struct {
			Client, Path, Route, Upstream, Rule, Error string
			Status                                     int
		}
		equal(t, "decoding", json.Unmarshal([]byte(text), &line), nil)
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(line)), " "))
	}
	equal(t, "lines", strings.Join(got, "\n"), `{127.0.0.1 /a"b all `+address+` 200}
{127.0.0.1 /a"b all one 429}
{127.0.0.1 the request is not valid HTTP 400}`)
}

func TestFieldNamesInAnyCase(t *testing.T) {
	t.Parallel()
	for _, spell := range []func(string) string{strings.ToLower, strings.ToUpper} {
		g := start(t, Options{}, routeTo("http://"+backend(t, echo), "preserveHost: true"))
		for _, rest := range []string{"content-length: 1\r\n\r\n7", "transfer-encoding: chunked\r\n\r\n1\r\n7\r\n0\r\nx-sum: 7\r\n\r\n"} {
			got := g.ask("POST / HTTP/1.1\r\n" + spell("host: a\r\nconnection: close\r\n"+rest))
			equal(t, "host, body and close", fmt.Sprint(got.seen(t).Host, got.seen(t).Body, got.Close), spell("a")+"7true")
			g.apply(routeTo(cannedBackend(t, "HTTP/1.1 200 OK\r\n"+spell("connection: close\r\n"+rest))))
			got = g.get("/")
			equal(t, "answer and close", fmt.Sprint(got.text, got.Close, got.err), "7false <nil>")
			g.apply(routeTo("http://"+backend(t, echo), "preserveHost: true"))
		}
	}
}
