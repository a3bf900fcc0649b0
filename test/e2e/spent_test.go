package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestWhatIsSpentOutlivesAStopAndAKill(t *testing.T) {
	t.Parallel()
	file := clusterRules(harness.StartUpstream(t, nil).URL, map[string]string{"day": "threshold: 3, window: 24h, key: [query:u]"})
	g := harness.StartGateway(t, "--rules", harness.WriteFile(t, "rules.yaml", strings.Replace(file, "scope: cluster, ", "", 1)))
	want := func(user string, offered, passes int) {
		t.Helper()
		if got := g.Statuses(offered, "/day?u="+user)[http.StatusOK]; got != passes {
			t.Errorf("%d of %s's requests passed, want %d", got, user, passes)
		}
	}
	g.WaitReady()
	want("ann", 2, 2)
	g.Stop()
	g.Restart()
	g.WaitReady()
	want("ann", 5, 1)

	// A save that is under way may have missed the last request, and the one after it cannot have.
	path := filepath.Join(g.Data, "instances", "default.1", "spent.gob.gz")
	for range 2 {
		since := time.Now()
		want("ann", 1, 0)
		g.WaitUntil("the counts are saved", func() bool {
			info, err := os.Stat(path)
			return err == nil && info.ModTime().After(since)
		})
	}
	g.Kill()
	g.Restart()
	g.WaitReady()
	want("ann", 5, 0)
	want("bob", 5, 3)
}

func TestGatewaysThatRestartWhileRedisIsDownKeepToTheirShares(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	file := clusterRules(harness.StartUpstream(t, nil).URL, map[string]string{"total": "threshold: 30, window: 1h, key: [query:u]"})
	rules, f := harness.WriteFile(t, "rules.yaml", file), new(gatewayFleet)
	for range 3 {
		f.gateways = append(f.gateways, harness.StartGateway(t, "--rules", rules, "--redis", redis.URL))
	}
	redis.WaitUntil("all are counted", func() bool { return redis.Do("zcard", "sluice:default") == "4" })
	beats := redis.Stat("cmdstat_zcard:calls=")
	redis.WaitUntil("all have heard so", func() bool { return redis.Stat("cmdstat_zcard:calls=") > beats+6 })
	redis.Kill()
	for _, g := range f.gateways {
		g.Stop()
		g.Restart()
		g.WaitReady()
	}
	if got := f.inTurn(90, "/total?u=ann"); got != 30 {
		t.Errorf("%d passed, want 30", got)
	}
}

// sendSlowly sends a request but for its last line. What it returns sends that, and gives the answer's status.
func sendSlowly(t *testing.T, addr, target string) (finish func() int) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	send := func(text string) {
		if _, err := io.WriteString(conn, text); err != nil {
			t.Fatal(err)
		}
	}
	send("GET " + target + " HTTP/1.1\r\nHost: shop\r\n")
	return func() int {
		send("\r\n")
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.StatusCode
	}
}

func TestAGatewayAndItsSuccessorSpendADailyAllowanceOnce(t *testing.T) {
	t.Parallel()
	file := clusterRules(harness.StartUpstream(t, nil).URL, map[string]string{"day": "threshold: 1, window: 24h, key: [query:u]"})
	rules := harness.WriteFile(t, "rules.yaml", strings.Replace(file, "scope: cluster, ", "", 1))
	old := harness.StartGateway(t, "--rules", rules)
	old.WaitReady()
	finishAnn, finishBob := sendSlowly(t, old.Addr, "/day?u=ann"), sendSlowly(t, old.Addr, "/day?u=bob")
	old.Get("/day?u=other") // by its answer, the earlier connections have been accepted

	old.Signal(syscall.SIGTERM)
	old.WaitUntil("the port is closed", func() bool { return !harness.Answers(old.URL+"/none", http.StatusNotFound) })
	if got := finishAnn(); got != http.StatusOK {
		t.Errorf("with no successor yet, a last request got %d", got)
	}

	harness.Start(t, nil, harness.Binary(t), "gateway", "--listen", old.Addr, "--data", old.Data, "--rules", rules).WaitForPort(old.Addr)
	for user, want := range map[string]int{"ann": http.StatusTooManyRequests, "bob": http.StatusOK} {
		if got := old.Get("/day?u=" + user).Status; got != want {
			t.Errorf("the successor answered %s with %d, want %d", user, got, want)
		}
	}
	if got := finishBob(); got != http.StatusServiceUnavailable {
		t.Errorf("after the successor took the counts, a last request got %d", got)
	}
}
