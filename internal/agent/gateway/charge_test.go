package gateway

import (
	"net/http"
	"strings"
	"testing"
)

const oneFailure = "limits: [{name: logins, desc: d, resource: all, threshold: 1, window: 1h, countWhen: {status: [401]}}]"

func TestHangingUpEarnsNoFreeGuess(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for answer, next := range map[int]int{http.StatusOK: http.StatusOK, http.StatusUnauthorized: http.StatusTooManyRequests} {
			service := newSlowService(t)
			g := start(t, Options{}, routeTo(p.backend(service.serve), "timeout: 1h")+oneFailure)
			service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
			g.awaitRunningOn(1)
			g.get("/").expect(t, http.StatusTooManyRequests, "")
			service.statuses <- answer
			g.awaitRunningOn(0)
			g.get("/").expect(t, next, "")
		}
		service := newSlowService(t)
		g := start(t, Options{}, routeTo(p.backend(service.serve), "cancelOnHangUp: true")+oneFailure)
		service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
		await(t, "the call to be cancelled", service.cancelled)
		g.get("/").expect(t, http.StatusTooManyRequests, "")
	})
}

func TestAnOutageIsNoFailedLogin(t *testing.T) {
	g := start(t, Options{}, routeTo(deadBackend(t))+oneFailure)
	for range 3 {
		g.get("/").expect(t, http.StatusBadGateway, "")
	}
}

func TestACostComesFromTheHeaderOrTheTrailers(t *testing.T) {
	const tokens = "limits: [{name: tokens, desc: d, resource: all, threshold: 100, window: 1h, costFrom: 'header:X-Tokens'}]"
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("RateLimit", `"upstream";r=7`)
			if r.URL.Path == "/header" {
				w.Header().Set("X-Tokens", "30")
				return
			}
			w.Header().Set("Trailer", "X-Tokens")
			flush(w, "words")
			w.Header().Set("X-Tokens", "20")
		}))+tokens)
		do(p.client, g.request("GET", "/header", nil))
		do(p.client, g.request("GET", "/trailer", nil))
		last := do(p.client, g.request("GET", "/header", nil))
		equal(t, "RateLimit", strings.Join(last.Header.Values("RateLimit"), ", "), `"upstream";r=7, "tokens";r=49;t=3600`)
	})
}

func TestAGRPCStatusInTheTrailersCounts(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Grpc-Status")
			flush(w, "message")
			w.Header().Set("Grpc-Status", r.URL.Path[1:])
		}))+oneFailure)
		for _, code := range []string{"0", "0", grpcUnauthenticated} {
			do(p.client, g.request("POST", "/"+code, strings.NewReader("m"), "Content-Type", "application/grpc")).expect(t, 200, "message")
		}
		g.get("/0").expect(t, http.StatusTooManyRequests, "")
	})
}

func TestAGRPCCallThatBreaksOffCostsWhatItsHeaderSaid(t *testing.T) {
	const tokens = "limits: [{name: tokens, desc: d, resource: all, threshold: 100, window: 1h, costFrom: 'header:X-Tokens'}]"
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Tokens", "100")
			flush(w, "message")
			panic(http.ErrAbortHandler)
		}))+tokens)
		do(p.client, g.request("POST", "/", strings.NewReader("m"), "Content-Type", "application/grpc"))
		g.get("/").expect(t, http.StatusTooManyRequests, "")
	})
}
