package guard_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
)

// startWithConsoleDown starts a service that has no snapshot.
func startWithConsoleDown(t *testing.T, fallbackFile string) *guard.Guard {
	t.Helper()
	console := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(console.Close)
	g, err := guard.New(guard.Config{
		App: "order", Console: console.URL, Token: "t", DataDir: t.TempDir(), FallbackRuleFile: fallbackFile, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func TestAServiceThatDoesNotKnowItsRulesRefuses(t *testing.T) {
	t.Parallel()
	g := startWithConsoleDown(t, "")
	answer := httptest.NewRecorder()
	admin := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
	g.Middleware(admin).ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/admin", nil))
	if answer.Code != http.StatusServiceUnavailable || !strings.Contains(answer.Body.String(), "no rules") {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
	_, err := guard.Do(t.Context(), g, "bank", succeed)
	if _, refused := errors.AsType[*guard.Refusal](err); !refused || !strings.Contains(err.Error(), "no rules") {
		t.Errorf("a call gave %v", err)
	}
}

func TestEmptyFallbackRulesRefuseNothing(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	g := startWithConsoleDown(t, file)
	for g.Ready() != nil {
		time.Sleep(10 * time.Millisecond)
	}
	if _, err := guard.Do(t.Context(), g, "bank", succeed); err != nil {
		t.Error(err)
	}
}
