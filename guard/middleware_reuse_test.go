package guard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

func TestARequestKeepsNothingThatTheNextOneUses(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: tries, desc: d, resource: login, threshold: 5, window: 1h, countWhen: {status: [401]}}]`)
	var outlived http.ResponseWriter
	serve := func(status int) http.Header {
		answer := httptest.NewRecorder()
		g.Handler("login", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if outlived == nil {
				outlived = w
				return
			}
			outlived.WriteHeader(http.StatusOK)
			w.WriteHeader(status)
		})).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
		return answer.Header()
	}
	first := serve(http.StatusOK)
	told := first.Get("RateLimit") + " "
	serve(http.StatusUnauthorized)
	if left := serve(http.StatusUnauthorized).Get("X-RateLimit-Remaining"); left != "3" {
		t.Errorf("two failures leave %s of 5", left)
	}
	if now := first.Get("RateLimit") + " "; now != told {
		t.Errorf("the first answer said %q, and now says %q", told, now)
	}
}
