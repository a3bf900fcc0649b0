package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const opensAtOneError = `breakers:
- {name: errors, desc: d, resource: all, strategy: error-ratio, threshold: 0.0001, minRequests: 1, openFor: 1h}`

// slowService keeps each call to /slow until it is given a status, even one that is cancelled.
type slowService struct {
	arrived, cancelled chan bool
	statuses           chan int
	ended              <-chan struct{}
}

func newSlowService(t *testing.T) *slowService {
	t.Helper()
	return &slowService{make(chan bool, 1000), make(chan bool, 1000), make(chan int), t.Context().Done()}
}

func (s *slowService) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/slow" {
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	s.arrived <- true
	defer context.AfterFunc(r.Context(), func() { s.cancelled <- true })()
	select {
	case status := <-s.statuses:
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(cmp.Or(status, http.StatusOK))
	case <-s.ended:
	}
}

// abandon sends req, and hangs up once the service has had it for so long.
func (s *slowService) abandon(t *testing.T, client *http.Client, req *http.Request, after time.Duration) {
	t.Helper()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go do(client, req.WithContext(ctx))
	await(t, "the call to arrive", s.arrived)
	time.Sleep(after)
}

func (g *testGateway) awaitRunningOn(calls int64) {
	g.t.Helper()
	eventually(g.t, "the calls run on", func() bool { return g.runningOn.Load() == calls })
}

func TestACallWhoseCallerLeftKeepsItsPlace(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for rule, refusal := range map[string]int{oneAtATime: 429, "system: [{name: load, desc: d, maxConcurrency: 1}]": 503} {
			service := newSlowService(t)
			g := start(t, Options{}, routeTo(p.backend(service.serve), "timeout: 1h")+rule)
			for _, body := range []string{"", strings.Repeat("streamed", maxHeld)} {
				service.abandon(t, p.client, g.request("POST", "/slow", strings.NewReader(body)), 0)
				g.awaitRunningOn(1)
				g.get("/").expect(t, refusal, "")
				equal(t, "calls cancelled", len(service.cancelled), 0)
				service.statuses <- http.StatusOK
				eventually(t, "the place is free", func() bool { return g.get("/").StatusCode == http.StatusOK })
			}
		}
	})
}

func TestACallWhoseCallerLeftIsMeasured(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for _, timeout := range []string{"1h", "2s"} {
			service := newSlowService(t)
			g := start(t, Options{}, routeTo(p.backend(service.serve), "timeout: "+timeout)+opensAtOneError)
			service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
			if timeout == "1h" {
				g.awaitRunningOn(1)
				service.statuses <- http.StatusInternalServerError
			}
			eventually(t, "the breaker opens", func() bool { return g.get("/").Header.Get("X-RateLimit-Reason") == "errors" })
		}
	})
}

func TestOtherCallsEndWithTheirCallers(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		service := newSlowService(t)
		route := routeTo(p.backend(service.serve), "timeout: 1h")
		g := start(t, Options{}, route+"limits: [{name: rate, desc: d, resource: all, threshold: 100}]")
		service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
		await(t, "a call under a rate limit to end", service.cancelled)

		g.apply(route + oneAtATime)
		service.abandon(t, p.client, g.request("POST", "/slow", nil, "Content-Type", "application/grpc"), 0)
		await(t, "a gRPC call to end", service.cancelled)
		eventually(t, "the place is free", func() bool { return g.get("/").StatusCode == http.StatusOK })

		g.apply(route + opensAtOneError)
		service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
		g.awaitRunningOn(1)
		go g.stop()
		await(t, "the drain to end a call that ran on for a breaker", service.cancelled)
	})
}

// The next process starts with every place free, so this one must not end while the upstream is still at work.
func TestTheDrainWaitsForACallThatHoldsAPlace(t *testing.T) {
	const drainTimeout = 1500 * time.Millisecond // longer than a hang-up takes to be seen
	inEachPairing(t, func(t *testing.T, p pairing) {
		service := newSlowService(t)
		g := start(t, Options{DrainTimeout: drainTimeout}, routeTo(p.backend(service.serve), "timeout: 1h")+oneAtATime)
		service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
		g.awaitRunningOn(1)
		began := time.Now()
		go g.stop()
		await(t, "the drain's timeout to end the call", service.cancelled)
		if took := time.Since(began); took < drainTimeout {
			t.Errorf("it was cancelled after %v", took)
		}
	})
}

func TestCallsThatRunOnLeaveRoomForLivingCallers(t *testing.T) {
	t.Parallel()
	service := newSlowService(t)
	route := routeTo("http://"+backend(t, service.serve), "timeout: 1h")
	g := start(t, Options{MaxConnections: 4}, route+opensAtOneError)
	client := newClient(t, new(http.Transport))
	for calls := range int64(3) {
		service.abandon(t, client, g.request("GET", "/slow", nil), 0)
		g.awaitRunningOn(min(calls+1, 2))
	}
	await(t, "the third call to end", service.cancelled)

	// More than fit one HTTP/2 connection.
	g = start(t, Options{}, route+opensAtOneError)
	client = newClient(t, &http.Transport{Protocols: protocols(false, true)})
	for calls := range int64(6 * maxOutlived) {
		service.abandon(t, client, g.request("GET", "/slow", nil), 0)
		if calls%maxOutlived == maxOutlived-1 {
			g.awaitRunningOn(calls + 1)
		}
	}
	do(client, g.request("GET", "/", nil)).expect(t, 200, "")
}

func TestAServerThatHangsIsPassedOver(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for _, rule := range []string{"", opensAtOneError} {
			service := newSlowService(t)
			var tried atomic.Int32
			hanging := p.backend(func(w http.ResponseWriter, r *http.Request) {
				tried.Add(1)
				r.URL.Path = "/slow"
				service.serve(w, r)
			})
			g := start(t, Options{}, routeTo(hanging+","+p.backend(says("a")), "timeout: 1h")+rule)
			for range failuresToRest {
				service.abandon(t, p.client, g.request("GET", "/", nil), 2*shortestHang)
				g.get("/").expect(t, 200, "a")
			}
			server := g.upstreams[hanging].(*endpoint)
			eventually(t, "it rests", func() bool { return server.restUntil.Load() != 0 && server.loggedAt.Load() != 0 })
			equal(t, "answers", g.answers(10), "aaaaaaaaaa")

			server.restUntil.Store(1)
			for range 2 {
				go do(p.client, g.request("GET", "/", nil))
			}
			await(t, "the probe", service.arrived)
			equal(t, "answers during the probe", g.answers(10), "aaaaaaaaaa")
			equal(t, "tries", tried.Load(), failuresToRest+1)
		}
	})
}

func TestAServerThatHangsLeavesPlacesToTheOthers(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for rule, want := range map[string]int{
			"limits: [{name: l, desc: d, resource: all, algorithm: concurrency, threshold: 5}]":               2,
			"limits: [{name: l, desc: d, resource: all, algorithm: concurrency, threshold: 20}]":              10,
			"limits: [{name: l, desc: d, resource: all, algorithm: concurrency, threshold: 20, key: ip}]":     10,
			"limits: [{name: l, desc: d, resource: all, algorithm: adaptive, threshold: 5}]":                  2,
			"system: [{name: s, desc: d, maxConcurrency: 20}]":                                                10,
			"system: [{name: s, desc: d, maxConcurrency: 20, mode: shadow}]":                                  25,
			"limits: [{name: l, desc: d, resource: all, algorithm: concurrency, threshold: 5, mode: shadow}]": 25,
		} {
			service, statuses := newSlowService(t), make(chan int, 50)
			hanging := p.backend(func(w http.ResponseWriter, r *http.Request) {
				r.URL.Path = "/slow"
				service.serve(w, r)
			})
			g := start(t, Options{DrainTimeout: time.Millisecond}, routeTo(hanging+","+p.backend(says("a")), "timeout: 1h")+rule)
			var hung, refused int
			for range cap(statuses) {
				go func() { statuses <- do(p.client, g.request("GET", "/", nil)).StatusCode }()
				select {
				case <-service.arrived:
					hung++
				case status := <-statuses:
					if status != http.StatusOK {
						refused++
					}
				}
			}
			if hung != want || refused > 0 {
				t.Errorf("%s: %d calls hang and %d are refused, want %d and none", rule, hung, refused, want)
			}
		}
	})
}
