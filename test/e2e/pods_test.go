package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

func podRules(upstream string, threshold int, scope string) string {
	return fmt.Sprintf(`{routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: [%q]}],
  limits: [{name: cap, desc: d, resource: all, threshold: %d, window: 1h, scope: %s}]}`, upstream, threshold, scope)
}

func listShop(console *harness.Console) (list api.InstanceList) {
	console.API(http.MethodGet, "/apps/shop/instances", nil, &list)
	return list
}

func TestANewPodStartsFromFallbackRulesAndLeavesThem(t *testing.T) {
	t.Parallel()
	upstream := harness.StartUpstream(t, nil).URL
	console := harness.StartConsole(t)
	version := console.Publish("shop", podRules(upstream, 100, "instance"))
	console.Stop()

	g := console.StartGateway("shop", "--fallback-rules", harness.WriteFile(t, "fallback.yaml", podRules(upstream, 2, "instance")),
		"--shutdown-delay", "0s")
	if got := g.Statuses(5, "/"); got[http.StatusOK] != 2 || got[http.StatusTooManyRequests] != 3 {
		t.Errorf("on fallback rules: %v", got)
	}
	g.WaitForLog("on fallback rules until a release arrives")
	wantText(t, adminPage(t, g, "/readyz").Body, "ok, on fallback rules")
	wantText(t, adminPage(t, g, "/metrics").Body, "\nsluice_fallback_rules 1\n", "\nsluice_release_problem 0\n")

	console.Restart()
	console.WaitApplied("shop", version, 1)
	if got := g.Statuses(5, "/"); got[http.StatusOK] != 5 {
		t.Errorf("on the release: %v", got)
	}
	wantText(t, adminPage(t, g, "/metrics").Body, "\nsluice_fallback_rules 0\n")
}

func TestTheConsoleShowsWhoIsOnFallbackRules(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.StartGateway("shop", "--fallback-rules", harness.WriteFile(t, "fallback.yaml", "{}"))
	console.WaitUntil("it hears of the fallback rules", func() bool {
		return slices.ContainsFunc(listShop(console).Instances, func(i record.Instance) bool { return i.Source == "fallback" })
	})
	wantText(t, harness.Send(t, http.MethodGet, console.URL+"/apps/shop/instances", "", "Cookie: "+console.LogIn()).Body, "fallback rules")
}

func TestPodsThatComeAndGoAreNoLossButOneThatIsNotReplacedIs(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", "{}")
	names := map[string]string{} // by address
	start := func(name string, env ...string) *harness.Process {
		addr := harness.FreeAddr(t)
		names[addr] = name
		p := harness.Start(t, env, harness.Binary(t), "gateway", "--listen", addr, "--data", t.TempDir(),
			"--app", "shop", "--console", console.URL, "--token", harness.Token, "--shutdown-delay", "1h")
		t.Cleanup(p.Kill)
		p.WaitForLog("connected to the console")
		return p
	}
	const inPod = "KUBERNETES_SERVICE_HOST=127.0.0.1"
	restarted, machine := start("restarted", inPod), start("machine", "KUBERNETES_SERVICE_HOST=")
	cutShort, first, second := start("cut short", inPod), start("first crash", inPod), start("second crash", inPod)

	allStarted := time.Now()
	console.WaitUntil("it has heard each since, so that none can pass for another's replacement", func() bool {
		return !slices.ContainsFunc(listShop(console).Instances, func(i record.Instance) bool { return i.LastSeen.Before(allStarted) })
	})
	cutShort.Signal(syscall.SIGTERM)
	console.WaitUntil("it hears that one is stopping", func() bool {
		return slices.ContainsFunc(listShop(console).Instances, func(i record.Instance) bool { return i.Stopping })
	})
	for _, p := range []*harness.Process{cutShort, machine, first, second, restarted} {
		p.Kill()
	}
	restarted.Restart() // under its old name, so it replaces nobody
	states := func() map[string]int {
		all := map[string]int{}
		for _, i := range listShop(console).Instances {
			name := strings.NewReplacer("first ", "", "second ", "").Replace(names[i.Address])
			all[name+" "+string(i.Presence)]++
			if i.Abrupt != (i.Presence == record.Stopped) {
				t.Fatalf("%s is %s, and abrupt: %v; none said goodbye", name, i.Presence, i.Abrupt)
			}
		}
		return all
	}
	want := map[string]int{"restarted live": 1, "cut short stopped": 1, "machine lost": 1, "crash lost": 2}
	console.WaitUntil(fmt.Sprint(want), func() bool { return maps.Equal(states(), want) })

	start("new", inPod)
	want = map[string]int{"restarted live": 1, "cut short stopped": 1, "machine lost": 1, "crash lost": 1, "crash stopped": 1, "new live": 1}
	if got := states(); !maps.Equal(got, want) {
		t.Errorf("after one new pod:\ngot  %v\nwant %v", got, want)
	}
	start("new", inPod)
	start("new", inPod)
	var overview record.Overview
	console.API(http.MethodGet, "/overview", nil, &overview)
	if lost := overview.With(record.InstanceLost); len(lost) != 1 || states()["machine lost"] != 1 {
		t.Errorf("only the machine should be lost: %v, %v", lost, states())
	}
}

func TestInstancesOnDifferentRedisDataAreToldApart(t *testing.T) {
	t.Parallel()
	primary := harness.StartRedis(t, "--repl-diskless-sync-delay", "0")
	replica := harness.StartRedis(t, "--replicaof", "127.0.0.1", primary.Port)
	replica.WaitUntil("it has synced", func() bool { return strings.Contains(replica.Do("info", "replication"), "master_link_status:up") })
	one, other := harness.StartSlowLink(t, primary.Addr), harness.StartSlowLink(t, primary.Addr)
	console := harness.StartConsole(t)
	console.Publish("shop", podRules(harness.StartUpstream(t, nil).URL, 100, "cluster"))
	console.StartGateway("shop", "--redis", one.Addr)
	console.StartGateway("shop", "--redis", other.Addr)
	agreeing := func(marks int) func() bool {
		return func() bool {
			list := listShop(console)
			if list.RedisMismatch != "" {
				t.Fatalf("a false warning: %s", list.RedisMismatch)
			}
			return marks == len(slices.DeleteFunc(list.Instances, func(i record.Instance) bool { return i.Redis.Mark == "" }))
		}
	}
	console.WaitUntil("two addresses lead to one Redis", agreeing(2))

	replica.Do("replicaof", "no", "one")
	primary.Kill()
	one.Redirect(replica.Addr)
	console.WaitUntil("one has failed over", agreeing(1))

	// The old primary is back, empty, and the other instance has not been moved.
	primary.Restart()
	console.WaitUntil("it warns", func() bool { return listShop(console).RedisMismatch != "" })
	const warning = "use different Redis servers"
	console.WaitForLog(warning)
	wantText(t, console.Run("status", "--app", "shop").Stdout, warning, one.Addr+" (1)", other.Addr+" (1)")
	wantText(t, console.Run("overview").Stdout, "redis-differs")
	wantText(t, harness.Send(t, http.MethodGet, console.URL+"/apps/shop/instances", "", "Cookie: "+console.LogIn()).Body, warning)
}
