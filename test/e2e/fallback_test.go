package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestARenamedClusterLimitHasOneTotalOnFallbackRulesToo(t *testing.T) {
	t.Parallel()
	c, redis := terminal{t, harness.StartConsole(t)}, harness.StartRedis(t)
	file := strings.Replace(podRules(harness.StartUpstream(t, nil).URL, 3, "cluster"), "window: 1h", "window: 1h, algorithm: token-bucket", 1)
	c.Publish("shop", file)
	c.Publish("shop", strings.Replace(file, "name: cap", "name: total", 1))
	elder := c.StartGateway("shop", "--redis", redis.Addr)
	elder.WaitUntil("the total is spent", func() bool { return elder.Get("/").Status == http.StatusTooManyRequests })
	fallback := harness.WriteFile(t, "shop.yaml", c.secret("get", "--app=shop"))
	c.ok("diff", "--app=shop", "--exit-code", fallback)
	c.Stop()

	pod := c.StartGateway("shop", "--redis", redis.Addr, "--fallback-rules", fallback, "--shutdown-delay", "0s")
	pod.WaitUntil("it has reached Redis", func() bool { return !strings.Contains(adminPage(t, pod, "/metrics").Body, `state="degraded"} 1`) })
	if got := pod.Statuses(3, "/"); got[http.StatusOK] != 0 {
		t.Errorf("a new pod passes more: %v", got)
	}
}
