package guard_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

var ok = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func get(h http.Handler, target string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(context.Background(), http.MethodGet, target, nil), httptest.NewRecorder()
	if len(header) > 0 {
		r.Header.Set(header[0], header[1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestMiddlewareNamesByPattern(t *testing.T) {
	const muxPattern, chiPattern = "GET /api/items/{id}", "/api/items/{id}"
	items := func(r chi.Router) { r.Get("/items/{id}", ok) }
	for name, c := range map[string]struct {
		resource string
		build    func(*guard.Guard, *http.ServeMux, *chi.Mux) http.Handler
	}{
		"around a ServeMux": {muxPattern, func(g *guard.Guard, mux *http.ServeMux, _ *chi.Mux) http.Handler {
			mux.Handle(muxPattern, ok)
			return g.Middleware(mux)
		}},
		"with a trailing wildcard": {"/api/{id...}", func(g *guard.Guard, mux *http.ServeMux, _ *chi.Mux) http.Handler {
			mux.Handle("/api/{id...}", ok)
			return g.Middleware(mux)
		}},
		"within a ServeMux": {muxPattern, func(g *guard.Guard, mux *http.ServeMux, _ *chi.Mux) http.Handler {
			mux.Handle(muxPattern, g.Middleware(ok))
			return mux
		}},
		"by name, within the middleware": {"item", func(g *guard.Guard, mux *http.ServeMux, _ *chi.Mux) http.Handler {
			mux.Handle(muxPattern, g.Handler("item", ok))
			return g.Middleware(mux)
		}},
		"around chi": {chiPattern, func(g *guard.Guard, _ *http.ServeMux, r *chi.Mux) http.Handler {
			r.Route("/api", items)
			return g.Middleware(r)
		}},
		"by chi's Use": {chiPattern, func(g *guard.Guard, _ *http.ServeMux, r *chi.Mux) http.Handler {
			r.Use(middleware.StripSlashes, g.Middleware)
			r.Route("/api", items)
			return r
		}},
		"in a chi subrouter": {chiPattern, func(g *guard.Guard, _ *http.ServeMux, r *chi.Mux) http.Handler {
			r.Route("/api", func(r chi.Router) { r.Use(g.Middleware); items(r) })
			return r
		}},
	} {
		g := guardtest.New(t, fmt.Sprintf(`limits:
  - {name: hot, desc: d, resource: %q, key: ["param:id"], missing: skip, threshold: 1, window: 1h}
  - {name: total, desc: d, resource: "*", threshold: 4, window: 1h}`, c.resource))
		h := c.build(g, http.NewServeMux(), chi.NewRouter())
		var got []string
		for _, id := range []string{"7", "8", "%37", "9"} {
			got = append(got, get(h, "/api/items/"+id).Header().Get("X-RateLimit-Reason"))
		}
		if strings.Join(got, ",") != ",,hot," {
			t.Errorf("%s: refused by %q", name, got)
		}
	}
}

func TestMiddlewareAnswersAsTheGatewayDoes(t *testing.T) {
	g := guardtest.New(t, `
groups: [{name: admin, desc: d, match: {paths: [/admin/**]}}]
limits: [{name: strays, desc: Secret, resource: (unrouted), threshold: 1, window: 1h}]
access: [{name: staff, desc: Secret, resource: admin, key: [origin], allow: [backoffice]}]`)
	mux := http.NewServeMux()
	mux.Handle("/admin/", ok)
	h := g.Middleware(mux)
	if w := get(h, "/a"); w.Code != http.StatusNotFound || w.Header().Get("X-RateLimit-Remaining") != "0" {
		t.Errorf("a pass: %d %v", w.Code, w.Header())
	}
	w := get(h, "/b")
	if body := w.Body.String(); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" ||
		!strings.Contains(body, `"code"`) || strings.Contains(body, "Secret") {
		t.Errorf("a refusal: %d %v %s", w.Code, w.Header(), body)
	}
	for origin, want := range map[string]int{"backoffice": http.StatusOK, "blog": http.StatusForbidden, "": http.StatusForbidden} {
		if w := get(h, "/admin/users", "X-Sluice-Origin", origin); w.Code != want {
			t.Errorf("from %q: %d, want %d", origin, w.Code, want)
		}
	}
}

func TestCallsWithinARequestSeeItsCaller(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: blog-db, desc: d, resource: db, origin: blog, threshold: 0}]`)
	h := g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := guard.Do(r.Context(), g, "db", succeed)
		_, _ = io.WriteString(w, refusedBy(err))
	}))
	for origin, want := range map[string]string{"blog": "blog-db", "cart": ""} {
		if got := get(h, "/", "X-Sluice-Origin", origin).Body.String(); got != want {
			t.Errorf("from %s: refused by %q, want %q", origin, got, want)
		}
	}
}

// Each answer is judged twice: by the middleware that gives it, and by the transport that gets it.
func TestWhichAnswersOpenABreaker(t *testing.T) {
	for name, c := range map[string]struct {
		handler        http.HandlerFunc
		server, client bool
	}{
		"404":     {http.NotFound, false, false},
		"500":     {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, true, true},
		"a panic": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true, true},
		"a refusal": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-RateLimit-Reason", "inner")
			w.WriteHeader(http.StatusServiceUnavailable)
		}, false, false},
		"a wait past the client's timeout": {func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			w.WriteHeader(http.StatusInternalServerError)
		}, false, true},
	} {
		serving, sending := guardtest.New(t, guardtest.Breaker("page")), guardtest.New(t, guardtest.Breaker("page"))
		server := httptest.NewServer(serving.Handler("page", c.handler))
		transport := &guard.Transport{Guard: sending, Resource: func(*http.Request) string { return "page" }, MaxRunOn: time.Millisecond}
		client := http.Client{Timeout: time.Minute, Transport: transport}
		if strings.Contains(name, "timeout") {
			client.Timeout = 200 * time.Millisecond
		}
		if answer, err := fetch(t, &client, server.URL); err == nil {
			_ = answer.Body.Close()
		}
		server.Close()
		for g, opens := range map[*guard.Guard]bool{serving: c.server, sending: c.client} {
			if _, err := guard.Do(t.Context(), g, "page", succeed); (err != nil) != opens {
				t.Errorf("after %s, in the server (%v): %v", name, g == serving, err)
			}
		}
	}
}

func fetch(t *testing.T, client *http.Client, url string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return client.Do(request)
}

func TestAStreamHoldsItsPlaceUntilClosed(t *testing.T) {
	server := httptest.NewServer(guardtest.New(t, "{}").Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen-Origin", r.Header.Get("X-Sluice-Origin"))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})))
	defer server.Close()
	g := guardtest.New(t, fmt.Sprintf(`limits: [{name: one, desc: d, resource: %q, algorithm: concurrency, threshold: 1}]`, server.URL))
	client := &http.Client{Transport: &guard.Transport{Guard: g}}
	for range 2 {
		stream, err := fetch(t, client, server.URL+"/events")
		if err != nil {
			t.Fatal(err)
		}
		if origin := stream.Header.Get("Seen-Origin"); origin != guardtest.App {
			t.Errorf("the server saw origin %q", origin)
		}
		if second, err := fetch(t, client, server.URL); refusedBy(err) != "one" {
			t.Errorf("a second stream: %v", err)
			_ = second.Body.Close()
		}
		_ = stream.Body.Close()
	}
}
