package poller

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"
)

func TestPollsShareOneBudgetForReplies(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", 60_000))
	}))
	defer server.Close()
	budget := semaphore.NewWeighted(100_000)
	poll := func(fits bool) *share {
		t.Helper()
		s := &share{budget: budget}
		_, err := port(server.Listener.Addr().String()).call(s.in(t.Context()), "metric", nil)
		if (err == nil) != fits || s.short == fits {
			t.Fatalf("got %v, having taken %d bytes", err, s.taken)
		}
		return s
	}
	first := poll(true)
	poll(false).giveBack()
	first.giveBack()
	poll(true)
}
