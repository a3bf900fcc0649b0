package guard_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

const (
	twoFailures = `limits: [{name: logins, desc: d, resource: login, key: [ip], missing: shared, threshold: 2, window: 1h,
  countWhen: {status: [401]}, banFor: 2h}]`
	hundredTokens = "limits: [{name: tokens, desc: d, resource: chat, threshold: 100, window: 1h, costFrom: 'header:X-Tokens'}]"
)

func TestDoCountsTheStatusThatIsSet(t *testing.T) {
	g := guardtest.New(t, twoFailures)
	logIn := func(status int) error {
		_, err := guard.Do(t.Context(), g, "login", func(ctx context.Context) (bool, error) {
			if status != 0 {
				guard.SetStatus(ctx, status)
			}
			return true, nil
		})
		return err
	}
	for _, status := range []int{0, 0, 0, 401, 403, 401} {
		if err := logIn(status); err != nil {
			t.Fatal(err)
		}
	}
	if refusal, refused := errors.AsType[*guard.Refusal](logIn(0)); !refused || refusal.BannedUntil.IsZero() {
		t.Errorf("after two failures: %v", refusal)
	}
}

func TestMiddlewareCountsByTheAnswer(t *testing.T) {
	left, hangUp := context.WithCancel(t.Context())
	hangUp()
	for name, c := range map[string]struct {
		ctx     context.Context
		handler http.HandlerFunc
		counts  bool
	}{
		"a 200":             {t.Context(), ok, false},
		"a 401":             {t.Context(), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }, true},
		"a 200 that failed": {t.Context(), func(_ http.ResponseWriter, r *http.Request) { guard.SetStatus(r.Context(), 401) }, true},
		"a hang-up":         {left, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, true},
		"a late success":    {left, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }, false},
	} {
		h := guardtest.New(t, twoFailures).Handler("login", c.handler)
		for range 2 {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(c.ctx, http.MethodPost, "/", nil))
		}
		if third := get(h, "/"); (third.Header().Get("X-RateLimit-Banned-Until") != "") != c.counts {
			t.Errorf("%s: the third call has %d and %v", name, third.Code, third.Header())
		}
	}
}

func TestMiddlewareChargesWhatIsSaid(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a header": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Tokens", "40") },
		"a trailer": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "words")
			w.Header().Set(http.TrailerPrefix+"X-Tokens", "40")
		},
		"code": func(w http.ResponseWriter, r *http.Request) {
			guard.AddCost(r.Context(), 15)
			_, _ = io.WriteString(w, "words")
			guard.AddCost(r.Context(), 25)
		},
	} {
		h := guardtest.New(t, hundredTokens).Handler("chat", handler)
		get(h, "/")
		got := get(h, "/").Header()
		if got.Get("RateLimit") != `"tokens";r=59;t=3600` || got.Get("RateLimit-Policy") != `"tokens";q=100;w=3600` {
			t.Errorf("%s: the second call has %v", name, got)
		}
	}
}
