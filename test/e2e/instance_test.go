package e2e

import (
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/guardnacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// hourlyCap is a rule file that lets so many requests an hour through to upstream.
func hourlyCap(upstream string, threshold int) string {
	return fmt.Sprintf(`
routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: [%q]}]
limits: [{name: cap, desc: d, resource: all, threshold: %d, window: 1h}]`, upstream, threshold)
}

func adminPage(t *testing.T, g *harness.Gateway, path string) harness.Response {
	t.Helper()
	return harness.Send(t, http.MethodGet, g.AdminURL+path, "")
}

func awaitMetric(t *testing.T, g *harness.Gateway, line string) {
	t.Helper()
	g.WaitUntil("the metrics have "+line, func() bool { return strings.Contains(adminPage(t, g, "/metrics").Body, line+"\n") })
}

func TestAGatewayWithNoRulesSaysWhy(t *testing.T) {
	t.Parallel()
	console := "http://" + harness.FreeAddr(t)
	g := harness.StartGateway(t, "--app", "shop", "--console", console, "--token", "t")
	g.WaitUntil("readiness names the console", func() bool {
		ready := adminPage(t, g, "/readyz")
		return ready.Status == http.StatusServiceUnavailable && strings.Contains(ready.Body, "no link to the console at "+console)
	})
	alive, served := adminPage(t, g, "/healthz"), g.Get("/")
	if alive.Status != http.StatusOK || served.Status != http.StatusServiceUnavailable || strings.Contains(served.Body, console) {
		t.Errorf("/healthz gave %d, and a client, who must learn no address, got %+v", alive.Status, served)
	}
	if code := g.Stop(); code != 0 {
		t.Errorf("stopped with code %d", code)
	}
}

func TestAGatewayStartsFromItsSnapshot(t *testing.T) {
	t.Parallel()
	centre := nacostest.NewFake(t)
	flags := nacostest.Flags(centre.Config())
	c := harness.StartConsole(t, flags...)
	version := c.Publish("shop", hourlyCap(harness.StartUpstream(t, nil).URL, 3))
	g := c.StartGateway("shop", flags...)
	c.WaitApplied("shop", version, 1)

	g.Kill()
	c.Kill()
	centre.SetDown(true)
	g.Restart()
	if got := g.Statuses(5, "/"); got[http.StatusOK] != 3 || got[http.StatusTooManyRequests] != 2 {
		t.Errorf("from the snapshot: %v", got)
	}

	g.Kill()
	snapshot := filepath.Join(g.Data, "instances", "shop.1", "snapshot.json")
	if err := os.Truncate(snapshot, 100); err != nil {
		t.Fatal(err)
	}
	g.Restart()
	if ready := adminPage(t, g, "/readyz"); ready.Status != http.StatusServiceUnavailable || !strings.Contains(ready.Body, snapshot) {
		t.Errorf("with a torn snapshot: %+v", ready)
	}
	c.Restart()
	g.WaitReady()
	if instances := instancesOf(c, "shop"); len(instances) != 1 {
		t.Errorf("one gateway, restarted, shows as %+v", instances)
	}
}

func TestDeliveryIgnoresUnsignedEnvelopes(t *testing.T) {
	t.Parallel()
	cfg := nacostest.Server(t)
	centre, upstream := nacostest.Dial(t, cfg), harness.StartUpstream(t, nil)
	trusted, signer, _ := ed25519.GenerateKey(nil)
	_, stranger, _ := ed25519.GenerateKey(nil)
	previous := ""
	publish := func(version int64, key ed25519.PrivateKey) {
		set, err := rules.Parse([]byte(hourlyCap(upstream.URL, int(version))))
		if err != nil {
			t.Fatal(err)
		}
		sealed, err := wire.Seal(wire.Release{App: "shop", Version: version, Seq: version, Rules: set}, key)
		if err == nil {
			err = centre.Publish(t.Context(), wire.DataID("shop"), string(sealed), previous)
		}
		if previous = string(sealed); err != nil {
			t.Fatal(err)
		}
	}
	publish(1, signer)
	g := harness.StartGateway(t, append(nacostest.Flags(cfg), "--app", "shop", "--trust", wire.FormatKey(trusted))...)
	g.WaitReady()

	publish(1000, stranger)
	awaitMetric(t, g, "sluice_release_problem 1")
	if got := g.Statuses(3, "/"); got[http.StatusOK] != 1 {
		t.Errorf("after a stranger's release: %v", got)
	}
	publish(2, signer)
	awaitMetric(t, g, "sluice_applied_version 2")
	awaitMetric(t, g, "sluice_release_problem 0")
}

func TestChartTotalsSurviveAKilledConsole(t *testing.T) {
	t.Parallel()
	c := harness.StartConsole(t)
	c.Publish("shop", hourlyCap(harness.StartUpstream(t, nil).URL, 150))
	g := c.StartGateway("shop")
	sent := map[int]int{}
	sendFor := func(d time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
			sent[g.Get("/").Status]++
		}
	}
	for _, lead := range []time.Duration{0, 10 * time.Millisecond} {
		// Reports go out as each second ends, so the console dies with one in hand.
		sendFor(time.Until(time.Now().Add(1500 * time.Millisecond).Truncate(time.Second).Add(lead)))
		c.Kill()
		sendFor(1200 * time.Millisecond)
		c.Restart()
	}
	c.Kill()
	sendFor(200 * time.Millisecond)
	g.Restart() // with counts that it could not deliver
	sendFor(200 * time.Millisecond)
	c.Restart()
	awaitMetric(t, g, "sluice_console_connected 1")
	sendFor(50 * time.Millisecond)
	g.Stop()

	c.WaitUntil("the gateway shows as stopped", func() bool { return instancesOf(c, "shop")[0].State == "stopped" })
	if got := chartTotal(c, "shop", ""); got.Pass != sent[http.StatusOK] || got.Block != sent[http.StatusTooManyRequests] || got.Pass == 0 {
		t.Errorf("the chart has %+v, and the answers were %v", got, sent)
	}
}

func TestGatewaysThatShareADataFolderAreApart(t *testing.T) {
	t.Parallel()
	c, data := harness.StartConsole(t), t.TempDir()
	version := c.Publish("shop", "{}")
	c.StartGateway("shop", "--data", data)
	c.StartGateway("shop", "--data", data)
	c.WaitApplied("shop", version, 2)
}

func TestABadEditOfTheRuleFileChangesNothing(t *testing.T) {
	t.Parallel()
	upstream := harness.StartUpstream(t, nil).URL
	file := harness.WriteFile(t, "rules.yaml", hourlyCap(upstream, 1))
	g := harness.StartGateway(t, "--rules", file)
	edit := func(threshold int) {
		if err := os.WriteFile(file, []byte(hourlyCap(upstream, threshold)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	edit(-5)
	g.WaitForLog("kept the last good rules")
	if got := g.Statuses(3, "/"); got[http.StatusOK] != 1 {
		t.Errorf("after a bad edit: %v", got)
	}
	awaitMetric(t, g, `sluice_refusals_total{reason="limit",resource="all",rule="cap"} 2`)
	if got := harness.Run(t, "gateway", "--listen", "127.0.0.1:0", "--rules", file); got.Code == 0 || !strings.Contains(got.Stderr, "threshold") {
		t.Errorf("starting on the bad file: %+v", got)
	}
	edit(2)
	g.WaitUntil("the mended file admits one more", func() bool { return g.Get("/").Status == http.StatusOK })
}

func TestDeliveryOfRegisteredInstances(t *testing.T) {
	t.Parallel()
	cfg := nacostest.Server(t)
	gatewayTo := func(service string, args ...string) *harness.Gateway {
		file := harness.WriteFile(t, "rules.yaml", hourlyCap("lb://"+service, 1e9))
		return harness.StartGateway(t, slices.Concat(nacostest.Flags(cfg), []string{"--nacos-service-group", cfg.Group, "--rules", file}, args)...)
	}
	gatewayTo("order", "--app", "inner", "--register")
	edge := gatewayTo("inner")

	service, err := guard.New(
		guard.Config{App: "order", RuleFile: harness.WriteFile(t, "order.yaml", "{}"), Address: strings.TrimPrefix(harness.StartUpstream(t, nil).URL, "http://")},
		guardnacos.Connect(guardnacos.Config{
			Addr: cfg.Addr, Namespace: cfg.Namespace, Username: cfg.Username, Password: cfg.Password,
			Register: true, ServiceGroup: cfg.Group,
		}))
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	edge.WaitUntil("a request crosses both gateways", func() bool { return edge.Get("/").Status == http.StatusOK })
	service.Drain()
	edge.WaitUntil("the drained service gets no more", func() bool { return edge.Get("/").Status == http.StatusServiceUnavailable })
}
