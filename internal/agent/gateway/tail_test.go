package gateway

import (
	"context"
	"net/http"
	"strings"
	"testing"
)

const tokenBudget = "limits: [{name: tokens, desc: d, resource: all, threshold: 100, window: 1h, costFrom: 'header:X-Tokens'}]"

// stream answers /slow with a first piece, and with the rest and its cost once it is given a status.
func (s *slowService) stream(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/slow" {
		return
	}
	flush(w, "words")
	select {
	case <-s.statuses:
	case <-r.Context().Done():
		s.cancelled <- true
		return
	}
	for range 100 {
		flush(w, strings.Repeat("more words", 100))
	}
	w.Header().Set(http.TrailerPrefix+"X-Tokens", "100")
}

func leaveAfterHeader(t *testing.T, client *http.Client, req *http.Request) {
	t.Helper()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	res, err := client.Do(req.WithContext(ctx))
	if err != nil {
		t.Fatal(err)
	}
	_ = res.Body.Close()
}

func TestLeavingAStreamCostsWhatItsTrailersSay(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for _, contentType := range []string{"application/json", "application/grpc"} {
			service := newSlowService(t)
			g := start(t, Options{}, routeTo(p.backend(service.stream), "timeout: 1h")+tokenBudget)
			leaveAfterHeader(t, p.client, g.request("POST", "/slow", nil, "Content-Type", contentType))
			g.awaitRunningOn(1)
			service.statuses <- http.StatusOK
			g.awaitRunningOn(0)
			g.get("/").expect(t, http.StatusTooManyRequests, "")
		}
	})
}

func TestLeavingBeforeTheHeaderCostsWhatTheTrailersSay(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		service := newSlowService(t)
		g := start(t, Options{}, routeTo(p.backend(func(w http.ResponseWriter, r *http.Request) {
			service.serve(w, r)
			service.stream(w, r)
		}), "timeout: 1h")+tokenBudget)
		service.abandon(t, p.client, g.request("GET", "/slow", nil), 0)
		g.awaitRunningOn(1)
		close(service.statuses)
		g.awaitRunningOn(0)
		g.get("/").expect(t, http.StatusTooManyRequests, "")
	})
}

func TestAStreamWithoutItsCallerIsCutOff(t *testing.T) {
	inEachPairing(t, func(t *testing.T, p pairing) {
		for _, setting := range []string{"timeout: 2s", "timeout: 1h, cancelOnHangUp: true"} {
			service := newSlowService(t)
			g := start(t, Options{}, routeTo(p.backend(service.stream), setting)+tokenBudget)
			leaveAfterHeader(t, p.client, g.request("GET", "/slow", nil))
			await(t, "the stream to end under "+setting, service.cancelled)
			g.awaitRunningOn(0)
			g.get("/").expect(t, http.StatusOK, "")
		}
	})
}
