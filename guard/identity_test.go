package guard_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

const perAccount = "limits: [{name: l, desc: d, resource: login, key: [body:user], threshold: 1, window: 1h, missing: skip}]"

func TestAHandlerGetsTheBodyThatARuleRead(t *testing.T) {
	g := guardtest.New(t, perAccount)
	guarded := g.Handler("login", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.PostFormValue("user"))
	}))
	for i, step := range []struct {
		body, want string
		before     func(*http.Request)
	}{
		{body: "user=ann", want: "ann"},
		{body: "user=bob&user=ANN", want: "429"},
		{body: "user=bob&pad=" + strings.Repeat("x", 1<<20), want: "413"},
		{body: "user=ann", want: "429", before: func(r *http.Request) { _ = r.ParseForm() }},
		{body: "user=ann", want: "400", before: func(r *http.Request) { _, _ = io.ReadAll(r.Body) }},
		{body: "user=bob", want: "bob"},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(step.body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if step.before != nil {
			step.before(r)
		}
		guarded.ServeHTTP(w, r)
		if !strings.Contains(w.Body.String(), step.want) {
			t.Errorf("step %d: %d %s, want %s", i, w.Code, w.Body, step.want)
		}
	}
}

func TestAnAbandonedBodyIsBrokenOff(t *testing.T) {
	t.Parallel()
	res := firstAnswer(t, perAccount, "Content-Length: 100\r\n\r\n{", http.NotFound)
	if res.StatusCode != http.StatusRequestTimeout {
		t.Errorf("got %d", res.StatusCode)
	}
}

func TestARuleInShadowLetsAStreamFlow(t *testing.T) {
	t.Parallel()
	g := guardtest.New(t, strings.Replace(perAccount, "missing: skip", "mode: shadow", 1))
	server := httptest.NewServer(g.Handler("login", http.HandlerFunc(streamtest.Echo)))
	defer server.Close()
	streamtest.Converse(t, server.Client(), server.URL)
}
