package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	emptyPost = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n"
	emptyOK   = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

func (g *testGateway) answers(n int) (all string) {
	for range n {
		all += g.get("/").text
	}
	return all
}

func TestWeights(t *testing.T) {
	t.Parallel()
	a, b, c := "http://"+backend(t, says("a")), "http://"+backend(t, says("b")), "http://"+backend(t, says("c"))
	g := start(t, Options{}, routeTo(a+","+b+","+c, fmt.Sprintf("weights: {%q: 3, %q: 0}", a, c)))
	equal(t, "answers", g.answers(8), "aabaaaba")
}

func TestWhatWasNeverSentGoesToAnotherUpstream(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		dead := strings.Replace(deadBackend(t), "http", p.scheme, 1)
		g := start(t, Options{}, routeTo(dead+","+p.backend(echo)))
		for _, body := range []string{strings.Repeat("streamed", maxHeld), "held", "held"} {
			equal(t, "body", do(p.client, g.request("POST", "/", strings.NewReader(body))).seen(t).Body, body)
		}
		g.apply(routeTo(dead))
		do(p.client, g.request("GET", "/", nil)).expect(t, 502, "cannot be reached")
	})
}

func TestAFailingUpstreamRestsAcrossReleasesAndReturns(t *testing.T) {
	t.Parallel()
	var tried atomic.Int32
	flaky := rawBackend(t, func(w *wire) {
		w.head()
		if tried.Add(1) > failuresToRest {
			w.send("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nb")
		}
	})
	ruleFile := routeTo(flaky + ",http://" + backend(t, says("a")))
	g := start(t, Options{}, ruleFile)
	equal(t, "answers", g.answers(10), "aaaaaaaaaa")
	g.apply(ruleFile)
	equal(t, "answers after a release", g.answers(4), "aaaa")
	equal(t, "tries", tried.Load(), failuresToRest)
	g.upstreams[flaky].(*endpoint).restUntil.Add(-int64(restTime))
	equal(t, "its share after the rest", strings.Count(g.answers(4), "b"), 2)
}

func TestOnlyIdempotentRequestsAreSentTwice(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		var calls atomic.Int32
		g := start(t, Options{}, routeTo(p.backend(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/warm" {
				calls.Add(1)
				panic(http.ErrAbortHandler)
			}
		})))
		for method, want := range map[string]int32{"GET": 2, "PUT": 2, "DELETE": 2, "POST": 1, "PATCH": 1} {
			calls.Store(0)
			g.get("/warm").expect(t, 200, "")
			do(p.client, g.request(method, "/", strings.NewReader("x"), "Idempotency-Key", "1")).expect(t, 502, "")
			equal(t, method+" calls", calls.Load(), want)
		}
	})
}

func TestAPostAvoidsAClosedConnection(t *testing.T) {
	t.Parallel()
	answered, closed := make(chan bool), make(chan bool)
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		w.head()
		w.send(emptyOK)
		<-answered
		closed <- w.Close() == nil
	})))
	for range 5 {
		g.ask(emptyPost).expect(t, 200, "")
		answered <- true
		await(t, "the close", closed)
	}
}

func TestConnectionsAreReusedAndNotRationed(t *testing.T) {
	t.Parallel()
	const callers = 600
	var (
		conns   atomic.Int32
		arrived [2]sync.WaitGroup
	)
	arrived[0].Add(callers)
	arrived[1].Add(callers)
	upstream := rawBackend(t, func(w *wire) {
		conns.Add(1)
		for round := 0; w.head() != ""; round++ {
			arrived[round].Done()
			arrived[round].Wait()
			w.send(emptyOK)
		}
	})
	g := start(t, Options{}, routeTo(upstream))
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			w := dial(t, g.addr)
			for range 2 {
				w.send(emptyPost)
				w.reply().expect(t, 200, "")
			}
		})
	}
	all.Wait()
	equal(t, "upstream connections", conns.Load(), callers)
}

func TestBadAnswers(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, "")
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, answer := range []string{
		"nonsense\r\n\r\n", ok + "Content-", ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "HTTP/1.1 099 X\r\n\r\n",
		ok + "X: " + strings.Repeat("x", 2*MaxHeaderBytes) + "\r\n\r\n", strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 100),
		"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
	} {
		g.apply(routeTo(cannedBackend(t, answer)))
		g.ask("GET / HTTP/1.0\r\n\r\n").expect(t, 502, "no valid answer")
	}
	for _, answer := range []string{ok + "Content-Length: 9\r\n\r\nsome", ok + "Transfer-Encoding: chunked\r\n\r\n4\r\nsome\r\n"} {
		g.apply(routeTo(cannedBackend(t, answer)))
		got := g.get("/")
		equal(t, "a cut answer is seen to be cut", got.text == "some" && got.err != nil, true)
	}
	g.apply(routeTo(cannedBackend(t, "HTTP/1.0 200 OK\r\n\r\nuntil the close")))
	g.get("/").expect(t, 200, "until the close")
}

func TestBytesAfterAnAnswerReachNobody(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, routeTo(rawBackend(t, func(w *wire) {
		for w.head() != "" {
			w.send(emptyOK + "HTTP/1.1 418 Extra\r\nContent-Length: 0\r\n\r\n")
		}
	})))
	for range 3 {
		g.get("/").expect(t, 200, "")
	}
}

func TestBreakersCountOnlyTheUpstreamsFaults(t *testing.T) {
	t.Parallel()
	for upstream, opens := range map[string]bool{
		deadBackend(t): true,
		cannedBackend(t, "HTTP/1.1 500 Oops\r\n\r\n"):                       true,
		cannedBackend(t, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"): true,
		cannedBackend(t, "HTTP/1.1 404 Gone\r\n\r\n"):                       false,
	} {
		g := start(t, Options{}, routeTo(upstream)+
			"breakers: [{name: errors, desc: d, resource: all, strategy: error-ratio, "+
			"threshold: 0.5, minRequests: 2, window: 1m, openFor: 1h}]")
		g.answers(3)
		equal(t, "open", g.get("/").Header.Get("X-RateLimit-Reason") == "errors", opens)
	}
}

// registry hands each watcher to the test.
type registry chan watcher

type watcher struct {
	ended  <-chan struct{}
	update func(map[string]float64)
}

func (r registry) WatchService(ctx context.Context, _ string, update func(map[string]float64)) {
	r <- watcher{ctx.Done(), update}
}

func TestServiceInstancesAreFollowed(t *testing.T) {
	t.Parallel()
	a, b, watchers := "http://"+backend(t, says("a")), "http://"+backend(t, says("b")), make(registry)
	g := start(t, Options{Resolver: watchers}, routeTo("lb://order", "connectTimeout: 1m"))
	early := make(chan reply)
	go func() { early <- g.get("/") }()
	watch := await(t, "a watch", watchers)
	watch.update(map[string]float64{a: 1})
	await(t, "the request that came before the instances", early).expect(t, 200, "a")

	g.apply(routeTo("lb://order"))
	watch.update(map[string]float64{a: 0.5, b: 1.5})
	equal(t, "b's share", strings.Count(g.answers(8), "b"), 6)
	watch.update(map[string]float64{b: 1})
	equal(t, "answers", g.answers(2), "bb")
	watch.update(nil)
	g.get("/").expect(t, 503, "no instance")
	g.apply(routeTo(a))
	await(t, "the watch to end", watch.ended)
}

func TestAServiceWithNoRegistryFailsOnlyItsRoute(t *testing.T) {
	t.Parallel()
	g := start(t, Options{}, "")
	plain := "- {name: plain, desc: d, match: {paths: [/plain]}, upstreams: [http://" + backend(t, echo) + "]}"
	set := must(rules.Parse([]byte(routeTo("lb://order") + plain)))
	set.Routes[0], set.Routes[1] = set.Routes[1], set.Routes[0]
	equal(t, "Apply", g.Apply(set), nil)
	g.get("/plain").expect(t, 200, "")
	g.get("/").expect(t, 503, "no instance")
}

func TestReleasesUnderLoadFailNoRequest(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		upstreams := []string{p.backend(echo), p.backend(echo)}
		g := start(t, Options{}, routeTo(upstreams[0]))
		served := make(chan bool)
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				for n := range 50 {
					body := fmt.Sprint("caller ", i, " call ", n, ".")
					do(p.client, g.request("POST", "/", strings.NewReader(body))).expect(t, 200, body)
					served <- true
				}
			})
		}
		for n := range 400 {
			if <-served; n%4 == 0 {
				g.apply(routeTo(upstreams[n/4%2]))
			}
		}
		callers.Wait()
	})
}
