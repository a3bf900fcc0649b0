package poller

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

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

// Short lines with long latencies grow the most.
func TestParsedMetricsTakeAtMostEightTimesTheirShare(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := range maxReplyLines {
			_, _ = fmt.Fprintf(w, "%d000|%x|1|0|1|0|70000\n", 1_700_000_000+i/6000, i%6000)
		}
	}))
	defer server.Close()
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s, before := &share{budget: semaphore.NewWeighted(replyBudget)}, liveBytes()
	reports, err := port(server.Listener.Addr().String()).reports(s.in(t.Context()), 0, time.Now())
	if held := liveBytes() - before; err != nil || held > 8*s.taken {
		t.Errorf("%d bytes are held for a share of %d (%v)", held, s.taken, err)
	}
	runtime.KeepAlive(reports)
}
