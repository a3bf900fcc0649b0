package e2e

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAnInstanceLeavesACutOffJavaClientItsShare(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
	server := harness.FreeAddr(t)
	s.bind("--token-server=" + server)
	s.publish(`limits:
  - {name: total, desc: d, resource: pay, threshold: 90, scope: cluster}
  - {name: window, desc: d, resource: window, key: ["arg:0"], missing: skip, threshold: 8, window: 50m, scope: cluster}
  - {name: bucket, desc: d, resource: bucket, key: ["arg:0"], missing: skip, threshold: 8, window: 50m, scope: cluster, algorithm: token-bucket}`)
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
	wantPasses := func(resource, user string, want int) {
		t.Helper()
		passed := 0
		for range 12 {
			answer := harness.Send(t, http.MethodPost, decide.URL+"/check", fmt.Sprintf(`{"resource": %q, "args": [%q]}`, resource, user))
			passed += strings.Count(answer.Body, `"allowed":true`)
		}
		if passed != want {
			t.Errorf("the %s passed %d of %s's calls, want %d", resource, passed, user, want)
		}
	}
	const connecting, connected = 1, 2
	const config = `{"clientState": %d, "serverHost": %q, "serverPort": %s, "requestTimeout": 100}`
	host, port, _ := net.SplitHostPort(server)
	java.set("/getClusterMode", `{"mode":0}`)
	java.set("/cluster/client/fetchConfig", fmt.Sprintf(config, connected, host, port))
	awaitThreshold("90")
	wantPasses("window", "ann", 8)
	wantPasses("bucket", "ann", 8)
	java.set("/cluster/client/fetchConfig", fmt.Sprintf(config, connecting, host, port))
	awaitThreshold("45")
	wantPasses("window", "ann", 0)
	wantPasses("bucket", "ann", 0)
	wantPasses("window", "bob", 4)
	java.set("/cluster/client/fetchConfig", fmt.Sprintf(config, connected, host, port))
	awaitThreshold("90")
	wantPasses("window", "ann", 0)
	wantPasses("bucket", "ann", 0)
	wantPasses("window", "bob", 4)
}

const dailyCoupon = `limits: [{name: coupon, desc: d, resource: claim, key: ["arg:0"], missing: skip, threshold: 1, window: 24h, scope: cluster}]`

func TestAQuotaOutlastsAnEditOfItsFallbackList(t *testing.T) {
	t.Parallel()
	const list = "shop-param-flow-rules"
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.bind()
	s.publish(dailyCoupon)
	s.awaitHeld(list, `"count":1,`)

	t.Log("the same release in another form, as after an upgrade, is no outside edit")
	s.bind("--token-server=" + harness.FreeAddr(t))
	s.awaitHeld(list, `"count":0,`)
	s.prints("a Sentinel client refuses", "sentinel", "--app=shop")
	if edits := s.outsideEdits(); len(edits) > 0 {
		t.Errorf("outside edits: %+v", edits)
	}

	t.Log("a dashboard adds a rule, and strips the fields that Sentinel lacks")
	stripped := strings.NewReplacer(`"limit":{"threshold":1},`, "", `"name":"coupon",`, "", "\n]", `,{"resource":"item","paramIdx":0,"count":5}]`).Replace(s.held(list))
	s.edit(list, stripped)
	drift := s.awaitDrift(stripped)
	if len(drift.Changes) != 1 || drift.Changes[0].Rule == "coupon" {
		t.Errorf("the edit shows as %+v", drift.Changes)
	}
	s.ok("sentinel", "adopt", "--app=shop", drift.ID, "--desc=New", "-m", "keep it")
	s.awaitHeld(list, `"limit":{"threshold":1},`)
}

func TestExportGivesEachOfSoManyInstancesItsShare(t *testing.T) {
	t.Parallel()
	const ruleFile = `limits: [{name: total, desc: d, resource: pay, threshold: 90, scope: cluster, flowId: 7}]`
	export := func(flags ...string) harness.Result {
		return harness.RunWith(t, nil, ruleFile, append([]string{"export", "--type=flow", "-"}, flags...)...)
	}
	shared, whole := export("--instances=3"), export()
	wantText(t, shared.Stdout+shared.Stderr, `"count":30,`, "admits 30 a second")
	wantText(t, whole.Stdout+whole.Stderr, `"count":90,`, "export with --instances")
	wantText(t, export("--instances=0").Stderr, "must be at least 1")
}

func TestAClientThatHasTheServersAddressGetsTheLongerTimeoutToo(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
	s.bind("--token-server=127.0.0.1:18730")
	java.set("/cluster/client/fetchConfig", `{"serverHost": "127.0.0.1", "serverPort": 18730, "requestTimeout": 20}`)
	harness.WaitUntil(t, "the client waits 100 ms", func() bool {
		java.beat(s.Console, "shop")
		return java.asksTokenServer(`"requestTimeout":100`)
	})
}

// startSharedShop is a shop with the address of a token server, and that many Java instances.
func startSharedShop(t *testing.T, instances int, ruleFile string) javaShop {
	t.Helper()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.bind("--token-server=" + harness.FreeAddr(t))
	for range instances {
		startFakeJava(t, "1.8.9").beat(s.Console, "shop")
	}
	s.publish(ruleFile)
	return s
}

func TestADashboardsListIsReadWithTheSharesThatWerePublished(t *testing.T) {
	t.Parallel()
	s := startSharedShop(t, 2, `limits: [{name: total, desc: d, resource: pay, threshold: 100, scope: cluster}]`)
	s.awaitHeld(flowList, `"count":50`)
	saved := regexp.MustCompile(`"limit":\{[^}]*\},|"sharedBy":\d+,|"name":"\w+",`).ReplaceAllString(s.held(flowList), "")
	saved = regexp.MustCompile(`"flowId":\d+`).ReplaceAllString(saved, `"flowId":1`)
	saved = strings.Replace(saved, "\n]", `,{"resource":"item","count":5}]`, 1)
	s.edit(flowList, saved)
	drift := s.awaitDrift(saved)
	for range 2 {
		startFakeJava(t, "1.8.9").beat(s.Console, "shop")
	}
	s.ok("sentinel", "adopt", "--app=shop", drift.ID, "--desc=New", "-m", "keep it")
	s.awaitHeld(flowList, `"sharedBy":4`)
	wantText(t, s.held(flowList), `"limit":{"threshold":100}`, `"name":"total"`, `"resource":"item"`)
}

func TestUnbindingLeavesNoClientRefusingForGood(t *testing.T) {
	t.Parallel()
	const list = "shop-param-flow-rules"
	s := startSharedShop(t, 2, dailyCoupon)
	unbind := []string{"sentinel", "unbind", "--app=shop", "-m", "back"}
	wantText(t, s.Run(unbind...).Stderr, "coupon", "token server's address")

	t.Log("an outside edit keeps the counts of 0 in Nacos, though the address is gone")
	edited := strings.Replace(s.held(list), "\n]", `,{"resource":"item","paramIdx":0,"count":5}]`, 1)
	s.edit(list, edited)
	drift := s.awaitDrift(edited)
	s.ok("sentinel", "bind", "--app=shop", "--token-server=", "-m", "leave")
	wantText(t, s.Run(unbind...).Stderr, "coupon")

	s.ok("sentinel", "overwrite", "--app=shop", drift.ID, "-m", "a slip")
	s.awaitNacos(record.NacosPublished)
	s.ok(unbind...)
	wantText(t, s.held(list), `"count":1,`)
}

func TestABindingMustFitWhatATemporaryChangeWillRestore(t *testing.T) {
	t.Parallel()
	const slow = `limits: [{name: slow, desc: d, resource: pay, threshold: 10, window: 1m, scope: cluster}]`
	s := startSharedShop(t, 2, slow)
	s.ok("apply", "--app=shop", "--merge", "--expires-in=1h", "-m", "sale", harness.WriteFile(t, "sale.yaml", strings.Replace(slow, "10", "600", 1)))
	wantText(t, s.Run("sentinel", "bind", "--app=shop", "--token-server=", "-m", "leave").Stderr, "could not end", "slow")
	s.bind("--token-server=" + harness.FreeAddr(t))
}
