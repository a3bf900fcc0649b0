package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-chi/chi/v5"
)

func TestLargeCallsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{bulk: newBulkLane()}
		running := make(chan http.ResponseWriter, 10)
		call := func(body io.Reader) error {
			ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), chi.RouteCtxKey, chi.NewRouteContext()), callTimeout)
			defer cancel()
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body)
			return s.inTurn(httptest.NewRecorder(), r, maxAPIBody, func(w http.ResponseWriter) error {
				running <- w
				time.Sleep(time.Hour)
				_, err := io.Copy(io.Discard, r.Body)
				return err
			})
		}
		wantStarted := func(n int, why string) {
			t.Helper()
			synctest.Wait()
			if len(running) != n {
				t.Fatalf("%d calls have started, want %d: %s", len(running), n, why)
			}
		}

		slow, sender := io.Pipe()
		results := make(chan error, 10)
		go func() { results <- call(slow) }()
		for range 3 {
			go func() { results <- call(strings.NewReader(strings.Repeat("x", 3<<20))) }()
		}
		wantStarted(1, "one large one, which no slow sender holds up")
		first := <-running
		go func() { results <- call(strings.NewReader("small")) }()
		wantStarted(1, "a small one never waits")
		_, _ = first.Write([]byte("the answer"))
		wantStarted(2, "a turn ends with its answer")
		if err := <-results; !errors.Is(err, errBusy) {
			t.Errorf("the call that got no turn ended with %v", err)
		}
		_ = sender.Close()
		for range 4 {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestWhichRoutesWaitBehindLargeRuleSets(t *testing.T) {
	waits := map[string]bool{}
	served := map[string]bool{}
	err := chi.Walk(new(Server).Router(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routing := chi.NewRouteContext()
		routing.RoutePatterns = []string{route}
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), chi.RouteCtxKey, routing), method, "/", nil)
		waits[method+" "+route], served[route] = readsWholeSets(r), true
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, route := range slices.Concat(wholeSetViews, customerCalls) {
		if !served[route] {
			t.Errorf("%s is listed, and is no route", route)
		}
	}
	for call, want := range map[string]bool{
		"POST /api/v1/apps/{app}/promote": true, "POST /plans/{id}": true, "GET /api/v1/apps/{app}/rules": true,
		"POST /api/v1/apps/{app}/usage/reset": false, "POST /apps/{app}/usage/tier": false, "GET /apps/{app}/status": false,
	} {
		if got, known := waits[call]; got != want || !known {
			t.Errorf("%s waits: %v, and is a route: %v", call, got, known)
		}
	}
}
