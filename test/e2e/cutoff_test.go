package e2e

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAnInstanceLeavesACutOffJavaClientItsShare(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
	server := harness.FreeAddr(t)
	s.bind("--token-server=" + server)
	s.publish(`limits: [{name: total, desc: d, resource: pay, threshold: 90, scope: cluster}]`)
	decide := harness.StartDecide(t, "--app", "shop", "--console", s.URL, "--token", harness.Token, "--redis", harness.StartRedis(t).URL)
	decide.WaitReady()
	awaitThreshold := func(want string) {
		t.Helper()
		decide.WaitUntil("its threshold is "+want, func() bool {
			java.beat(s.Console, "shop")
			java.set("flow", s.held(flowList))
			return harness.Send(t, http.MethodPost, decide.URL+"/check", `{"resource": "pay"}`).Header.Get("X-RateLimit-Limit") == want
		})
	}
	const connecting, connected = 1, 2
	const config = `{"clientState": %d, "serverHost": %q, "serverPort": %s}`
	host, port, _ := net.SplitHostPort(server)
	java.set("/getClusterMode", `{"mode":0}`)
	java.set("/cluster/client/fetchConfig", fmt.Sprintf(config, connecting, host, port))
	awaitThreshold("45")
	java.set("/cluster/client/fetchConfig", fmt.Sprintf(config, connected, host, port))
	awaitThreshold("90")
}
