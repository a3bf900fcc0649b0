package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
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
