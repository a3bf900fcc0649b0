//go:build linux

package e2e

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/guardnacos"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// hundredAMinute gives each name a route with a cluster limit of 100, which one check can spend.
func hundredAMinute(t *testing.T, names ...string) string {
	fields := map[string]string{}
	for _, name := range names {
		fields[name] = "threshold: 100, window: 1m"
	}
	return clusterRules(harness.StartUpstream(t, nil).URL, fields)
}

// startOnNacosAlone puts a release of file in Nacos, and returns three ready gateways that have no other source.
func startOnNacosAlone(t *testing.T, cfg nacos.Config, file string, args ...string) *gatewayFleet {
	t.Helper()
	set, err := rules.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	trusted, key, _ := ed25519.GenerateKey(nil)
	sealed, err := wire.Seal(wire.Release{App: "shop", Version: 1, Seq: 1, Rules: set}, key)
	if err != nil {
		t.Fatal(err)
	}
	if err := nacostest.Dial(t, cfg).Publish(t.Context(), wire.DataID("shop"), string(sealed), ""); err != nil {
		t.Fatal(err)
	}
	args = slices.Concat(nacostest.Flags(cfg), []string{"--app", "shop", "--trust", wire.FormatKey(trusted)}, args)
	f := new(gatewayFleet)
	for range 3 {
		f.gateways = append(f.gateways, harness.StartGateway(t, args...))
	}
	for _, g := range f.gateways {
		g.WaitReady()
	}
	return f
}

// wantPassed offers each gateway the whole of a limit of 100.
func (f *gatewayFleet) wantPassed(t *testing.T, want int, name string) {
	t.Helper()
	if got := f.inTurn(100*len(f.gateways), "/"+name); got != want {
		t.Errorf("%s: %d gateways passed %d of a limit of 100, want %d", name, len(f.gateways), got, want)
	}
}

func (f *gatewayFleet) awaitState(name, state string) {
	for _, g := range f.gateways {
		g.WaitUntil(name+" is "+state, func() bool {
			value, err := g.Metric(fmt.Sprintf(`sluice_rule_state{rule="%s-limit",state="%s"}`, name, state))
			return err == nil && value == 1
		})
	}
}

func TestNamingHoldsOneTotalOnNacosAlone(t *testing.T) {
	t.Parallel()
	f := startOnNacosAlone(t, nacostest.Server(t), hundredAMinute(t, "pay"))
	f.wantPassed(t, 99, "pay")
}

func TestNamingLeavesAShareOfAQuotaToAGatewayWithNoConsole(t *testing.T) {
	t.Parallel()
	flags := nacostest.Flags(nacostest.Server(t))
	console := harness.StartConsole(t, flags...)
	file := clusterRules(harness.StartUpstream(t, nil).URL, map[string]string{"pay": "threshold: 90, window: 1h", "coupon": "threshold: 1, window: 1h"})
	version := console.Publish("shop", file)
	flags = append(flags, "--trust", strings.TrimSpace(console.Run("signing-key").Stdout))
	linked := &gatewayFleet{gateways: []*harness.Gateway{console.StartGateway("shop", flags...), console.StartGateway("shop", flags...)}}
	console.WaitApplied("shop", version, 2)
	apart := &gatewayFleet{gateways: []*harness.Gateway{harness.StartGateway(t, append(flags, "--app", "shop")...)}}
	apart.gateways[0].WaitReady()
	linked.awaitState("pay", wire.StateDegraded)

	passed := apart.inTurn(100, "/pay")
	harness.WaitUntil(t, "the quota is spent", func() bool {
		passed += linked.inTurn(100, "/pay")
		return passed >= 90
	})
	time.Sleep(4 * time.Second) // for which a key may be held back
	if passed += linked.inTurn(100, "/pay"); passed != 90 {
		t.Errorf("%d of 90 passed", passed)
	}
	if coupons := apart.inTurn(2, "/coupon") + linked.inTurn(2, "/coupon"); coupons > 1 {
		t.Errorf("the coupon passed %d times", coupons)
	}
}

func TestOneTotalOutlastsARestartOfNacos(t *testing.T) {
	t.Parallel()
	centre := harness.StartNacos(t)
	file := hundredAMinute(t, "down", "restarted", "back")
	f := startOnNacosAlone(t, nacos.Config{Addr: centre.Addr, Group: nacos.DefaultGroup}, file, "--shutdown-delay", "0s")

	centre.Kill()
	f.awaitState("down", wire.StateDegraded)
	f.wantPassed(t, 99, "down")

	f.gateways[0].Stop()
	f.gateways[0].Restart()
	f.gateways[0].WaitReady()
	f.wantPassed(t, 99, "restarted")

	centre.Restart()
	(&gatewayFleet{gateways: f.gateways[:1]}).awaitState("back", wire.StateSplit) // the others are still new
	f.wantPassed(t, 99, "back")
}

func TestAKilledGatewayLeavesItsShareAndADrainingOneKeepsIt(t *testing.T) {
	t.Parallel()
	file := clusterRules(harness.StartUpstream(t, nil).URL, map[string]string{"pay": "threshold: 60, key: [header:X-User]"})
	f := startOnNacosAlone(t, nacostest.Server(t), file, "--shutdown-delay", "1m")
	stays, drains, dies := f.gateways[0], f.gateways[1], f.gateways[2]
	for _, g := range f.gateways {
		defer g.Kill() // a clean stop would take the minute
	}
	user := 0
	leftAfterOne := func() string {
		user++
		return stays.Get("/pay", fmt.Sprint("X-User: ", user)).Header.Get("RateLimit")
	}
	if got := leftAfterOne(); !strings.Contains(got, "r=19;") {
		t.Fatalf("one of three has %s", got)
	}
	drains.Signal(syscall.SIGTERM)
	time.Sleep(time.Second) // so that it would be the first to stop counting
	dies.Kill()
	stays.WaitUntil("it has half", func() bool { return strings.Contains(leftAfterOne(), "r=29;") })
	time.Sleep(3 * time.Second)
	if got := leftAfterOne(); !strings.Contains(got, "r=29;") {
		t.Errorf("beside a gateway that drains, the other has %s", got)
	}
}

func TestANewPodWithoutItsConsoleTakesOnlyItsShare(t *testing.T) {
	t.Parallel()
	flags := nacostest.Flags(nacostest.Server(t))
	console := harness.StartConsole(t, flags...)
	version := console.Publish("shop", hundredAMinute(t, "pay"))
	flags = append(flags, "--trust", strings.TrimSpace(console.Run("signing-key").Stdout))
	f := &gatewayFleet{gateways: []*harness.Gateway{console.StartGateway("shop", flags...), console.StartGateway("shop", flags...)}}
	console.WaitApplied("shop", version, 2)
	console.Stop()

	pod := console.StartGateway("shop", flags...)
	pod.WaitReady()
	f.gateways = append(f.gateways, pod)
	f.wantPassed(t, 99, "pay")
}

func TestNamingCountsServicesWithNoAddressAndEachAppOfATokenServer(t *testing.T) {
	t.Parallel()
	cfg := nacostest.Server(t)
	file := harness.WriteFile(t, "rules.yaml", "limits: [{name: total, desc: d, resource: pay, threshold: 90, window: 1m, scope: cluster}]")
	args := []string{"token-server", "--listen", harness.FreeAddr(t), "--data", t.TempDir(), "--app", "shop,bank", "--rules", file + "," + file}
	harness.Start(t, nil, harness.Binary(t), append(args, nacostest.Flags(cfg)...)...).WaitForLog("token server listening")
	startService := func(app string) *guard.Guard {
		service, err := guard.New(guard.Config{App: app, RuleFile: file}, guardnacos.Connect(guardnacos.Config{
			Addr: cfg.Addr, Namespace: cfg.Namespace, Group: cfg.Group, Username: cfg.Username, Password: cfg.Password,
		}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(service.Close)
		return service
	}
	for service, want := range map[*guard.Guard]int{startService("shop"): 30, startService("shop"): 30, startService("bank"): 45} {
		passed := 0
		for range 90 {
			if _, pass, err := service.Enter(t.Context(), guard.Entry{Resource: "pay"}); err == nil {
				pass.Done(guard.Ignored)
				passed++
			}
		}
		if passed != want {
			t.Errorf("a service passed %d of 90, want %d", passed, want)
		}
	}
}
