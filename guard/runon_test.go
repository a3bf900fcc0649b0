package guard_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

const onePlace = "limits: [{name: one, desc: d, resource: page, algorithm: concurrency, threshold: 1}]\n"

func awaitRefuser(t *testing.T, g *guard.Guard, rule string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		_, pass, err := g.Enter(t.Context(), guard.Entry{Resource: "page"})
		if err == nil {
			pass.Done(guard.Ignored)
		}
		if refusedBy(err) == rule {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("refused by %q, want %q", refusedBy(err), rule)
		}
	}
}

// leaveEarly sends a request and gives it up once it has arrived. The service works on until it is given a status.
func leaveEarly(t *testing.T, transport *guard.Transport) (statuses chan<- int) {
	t.Helper()
	ctx, leave := context.WithCancel(t.Context())
	given := make(chan int)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.AfterFunc(200*time.Millisecond, leave) // by when the sender knows that it has sent it all
		select {
		case status := <-given:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	transport.Resource = func(*http.Request) string { return "page" }
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	request.RequestURI = ""
	answer, err := (&http.Client{Transport: transport, Timeout: time.Hour}).Do(request)
	if err == nil {
		_ = answer.Body.Close()
	}
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the caller got %v", err)
	}
	return given
}

func TestASentRequestOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	g := guardtest.New(t, onePlace+guardtest.Breaker("page"))
	for _, step := range []struct {
		status  int
		refuser string
	}{{http.StatusOK, ""}, {http.StatusInternalServerError, "fuse"}} {
		statuses := leaveEarly(t, &guard.Transport{Guard: g})
		if _, err := guard.Do(t.Context(), g, "page", succeed); refusedBy(err) != "one" {
			t.Errorf("while the service works on: %v", err)
		}
		statuses <- step.status
		awaitRefuser(t, g, step.refuser)
	}
}

func TestRunningOnHasAnEndAndCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	g := guardtest.New(t, onePlace+guardtest.Breaker("page"))
	leaveEarly(t, &guard.Transport{Guard: g, CancelOnHangUp: true})
	awaitRefuser(t, g, "")
	leaveEarly(t, &guard.Transport{Guard: g, MaxRunOn: time.Millisecond})
	awaitRefuser(t, g, "fuse")
}

func TestAHandlerThatWorksOnIsMeasured(t *testing.T) {
	t.Parallel()
	g := guardtest.New(t, guardtest.Breaker("page"))
	gone, leave := context.WithCancel(t.Context())
	leave()
	serve := func(ctx context.Context, status int) {
		h := g.Handler("page", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	}
	serve(gone, http.StatusOK)
	serve(gone, http.StatusOK)
	serve(t.Context(), http.StatusInternalServerError)
	if _, err := guard.Do(t.Context(), g, "page", succeed); err != nil {
		t.Errorf("one failure in three calls: %v", err)
	}
}
