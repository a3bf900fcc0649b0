package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A replica is a server that a balancer can use.
type replica struct {
	*harness.Process
	addr, readyURL string
}

func instanceReplica(t *testing.T, command string, args ...string) replica {
	t.Helper()
	addr, admin := harness.FreeAddr(t), harness.FreeAddr(t)
	file := harness.WriteFile(t, "rules.yaml", podRules(harness.StartUpstream(t, nil).URL, 1_000_000, "instance"))
	args = append([]string{command, "--listen", addr, "--admin-listen", admin, "--data", t.TempDir(), "--rules", file}, args...)
	return replica{harness.Start(t, nil, harness.Binary(t), args...), addr, "http://" + admin + "/readyz"}
}

// postUntil sends POSTs, which no client repeats by itself, until ctx ends. It counts the outcomes.
func postUntil(ctx context.Context, url, body string) map[string]int {
	var (
		mu       sync.Mutex
		outcomes = map[string]int{}
		clients  sync.WaitGroup
	)
	for i := range 4 {
		client := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: i == 0}}
		clients.Go(func() {
			defer client.CloseIdleConnections()
			for ctx.Err() == nil {
				answer, err := client.Post(url, "application/json", strings.NewReader(body))
				outcome := "failed"
				if err == nil {
					_, _ = io.Copy(io.Discard, answer.Body)
					_ = answer.Body.Close()
					outcome = fmt.Sprint(answer.StatusCode)
				}
				mu.Lock()
				outcomes[outcome]++
				mu.Unlock()
				time.Sleep(25 * time.Millisecond)
			}
		})
	}
	clients.Wait()
	return outcomes
}

// roll replaces two replicas under load, behind a balancer that lags 5 s.
func roll(t *testing.T, start func() replica, path, body string) map[string]int {
	t.Helper()
	balancer := harness.StartBalancer(t, 5*time.Second)
	add := func() replica {
		r := start()
		balancer.Add(t, r.addr, r.readyURL)
		return r
	}
	old := []replica{add(), add()}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	outcomes := make(chan map[string]int, 1)
	go func() { outcomes <- postUntil(ctx, balancer.URL+path, body) }()
	for _, r := range old {
		successor := add()
		t.Cleanup(successor.Kill)
		r.Signal(syscall.SIGTERM)
	}
	for _, r := range old {
		if code := r.Wait(); code != 0 {
			t.Errorf("%s ended with %d", r, code)
		}
	}
	time.Sleep(time.Second) // the load goes on past their end
	stop()
	return <-outcomes
}

func TestARollingRestartBehindALaggingBalancerFailsNoRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ path, body, status string }{
		"gateway": {"/orders", "{}", "200"},
		"decide":  {"/check", `{"resource": "all"}`, "200"},
		"console": {"/api/v1/apps", "{}", "401"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := func() replica { return instanceReplica(t, name) }
			if name == "console" {
				database := pgtest.URL(t)
				start = func() replica {
					console := harness.StartConsoleOn(t, database)
					return replica{console.Process, strings.TrimPrefix(console.URL, "http://"), console.URL + "/readyz"}
				}
			}
			outcomes := roll(t, start, c.path, c.body)
			t.Log(outcomes)
			if len(outcomes) != 1 || outcomes[c.status] == 0 {
				t.Errorf("got %v, want only %s", outcomes, c.status)
			}
		})
	}
}

func TestWithoutTheDelayALaggingBalancerFailsRequests(t *testing.T) {
	t.Parallel()
	outcomes := roll(t, func() replica { return instanceReplica(t, "gateway", "--shutdown-delay", "0s") }, "/orders", "{}")
	if outcomes["failed"] == 0 {
		t.Errorf("got %v, so the balancer does not lag", outcomes)
	}
}

func TestNobodyWaitsForABalancerForNothing(t *testing.T) {
	t.Parallel()
	const waiting = "serving on until load balancers have noticed"
	start := func(args ...string) replica {
		r := instanceReplica(t, "gateway", args...)
		r.WaitUntil("it is ready", func() bool { return harness.Answers(r.readyURL, http.StatusOK) })
		return r
	}
	unwatched, interrupted, twice := start(), start("--shutdown-delay", "1h"), start("--shutdown-delay", "1h")
	unwatched.Signal(syscall.SIGTERM)
	interrupted.Signal(os.Interrupt)
	for _, r := range []replica{unwatched, interrupted} {
		if code := r.Wait(); code != 0 || strings.Contains(r.Log(), waiting) {
			t.Errorf("it ended with %d, and logged:\n%s", code, r.Log())
		}
	}
	twice.Signal(syscall.SIGTERM)
	twice.WaitForLog(waiting)
	twice.Signal(syscall.SIGTERM)
	twice.Wait()

	refused := harness.Run(t, "gateway", "--shutdown-delay=-1s")
	wantText(t, refused.Stderr, "--shutdown-delay cannot be negative")
}
