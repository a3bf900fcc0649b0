package gateway

import (
	"net/http"
	"strings"
	"testing"
)

func TestABreakerSeesAGRPCCallThatFailsAfterItsHeader(t *testing.T) {
	const breaker = "breakers: [{name: errors, desc: d, resource: all, strategy: error-count, threshold: 1, minRequests: 1, window: 1h, openFor: 1h}]"
	inEachPairing(t, func(t *testing.T, p pairing) {
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Grpc-Status")
			flush(w, r.URL.Query().Get("message"))
			w.Header().Set("Grpc-Status", r.URL.Path[1:])
		}))+breaker)
		call := func(code, message string) {
			request := g.request("POST", "/"+code+"?message="+message, strings.NewReader("m"), "Content-Type", "application/grpc")
			do(p.client, request).expect(t, http.StatusOK, message)
		}
		for range 2 {
			call(grpcUnauthenticated, "")
			call(grpcUnavailable, "event") // a stream that worked, and then ended
		}
		call(grpcUnavailable, "")
		g.get("/0").expect(t, http.StatusOK, "")
		call(grpcUnavailable, "")
		if got := g.get("/0"); got.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("after two failed calls the breaker gave %d", got.StatusCode)
		}
	})
}
