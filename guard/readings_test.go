package guard_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

func TestMiddlewareJudgesEachReading(t *testing.T) {
	g := guardtest.New(t, `
groups: [{name: admin, desc: d, match: {paths: /admin/**, methods: GET}}]
limits:
  - {name: closed, desc: d, resource: admin, threshold: 0}
  - {name: export, desc: d, resource: /export, threshold: 0}
  - {name: user, desc: d, resource: "*", key: "query:u", keyFilter: x, missing: skip, threshold: 0}
  - {name: token, desc: d, resource: /private, key: "header:Authorization", missing: reject, threshold: 9}
access:
  - {name: cookie, desc: d, resource: "*", key: "cookie:s", deny: [bot, 张三]}
  - {name: origin, desc: d, resource: "*", key: origin, deny: bot}`)
	router := chi.NewRouter()
	router.Use(middleware.GetHead)
	router.Get("/export", ok)
	router.Handle("/private", ok)
	guarded := g.Middleware(router)
	for request, want := range map[string]string{
		"GET /open":          "",
		"GET /Admin/x":       "closed",
		"HEAD /admin/x":      "closed",
		"GET /admin/../open": "closed",
		"GET /admin%2Fx":     "closed",
		"HEAD /export":       "export",
		"GET /?u=r&u=x":      "user",
		"GET /|Cookie: s=张三": "cookie",
		"GET /|Cookie: s=bot" + strings.Repeat(";", 3000):  "cookie",
		"GET /|X-Sluice-Origin: shop|X-Sluice-Origin: bot": "origin",
		"OPTIONS /private": "token",
		"OPTIONS /private|Origin: https://a|Access-Control-Request-Method: PUT": "",
	} {
		lines := strings.Split(request, "|")
		method, target, _ := strings.Cut(lines[0], " ")
		r, w := httptest.NewRequestWithContext(t.Context(), method, target, nil), httptest.NewRecorder()
		for _, line := range lines[1:] {
			name, value, _ := strings.Cut(line, ": ")
			r.Header.Add(name, value)
		}
		guarded.ServeHTTP(w, r)
		if got := w.Header().Get("X-RateLimit-Reason"); got != want {
			t.Errorf("%.80s is refused by %q, want %q", request, got, want)
		}
	}
}

func TestAnInnerLayerLeavesTighterFigures(t *testing.T) {
	g := guardtest.New(t, `limits:
  - {name: tight, desc: d, resource: outer, threshold: 2, window: 1h}
  - {name: roomy, desc: d, resource: inner, threshold: 100, window: 1h}`)
	answer := get(g.Handler("outer", g.Handler("inner", ok)), "/")
	if got := answer.Header().Get("X-RateLimit-Remaining"); answer.Code != http.StatusOK || got != "1" {
		t.Errorf("%d with %s remaining, want 1", answer.Code, got)
	}
}
