package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const stagedRules = `
routes:
  - {name: coupons, desc: Coupon service, match: {paths: [/coupon]}, upstreams: ["http://127.0.0.1:9"]}
  - {name: orders, desc: Order service, match: {paths: [/**]}, upstreams: ["http://127.0.0.1:9"]}
limits:
  - {name: total, desc: What the database can take, resource: orders, threshold: 2}
  - {name: per-user, desc: Stops scripts, resource: orders, key: [ip], threshold: 500}`

func TestBrowserPromotesByCanary(t *testing.T) {
	t.Parallel()
	c, upstream := terminal{t, harness.StartConsole(t)}, harness.StartUpstream(t, nil).URL
	c.Publish("shop", saleRules(upstream, 1000))
	c.Publish("staging", stagedRules)
	canary, rest := c.StartGateway("shop", "--label", "zone=a"), c.StartGateway("shop", "--label", "zone=b")
	shopping(t, canary)
	shopping(t, rest)
	c.waitForTraffic("shop")
	b := browser.As(t, c.Console, "lin", "admin")
	fitsAPhone := func(name string) {
		t.Helper()
		b.Run(chromedp.EmulateViewport(phoneWidth, 700))
		if found := browser.Eval[string](b, misfits); found != "" {
			t.Errorf("on %s these do not fit:\n%s", name, found)
		}
	}

	b.Open("/apps/shop/rules")
	b.Press("Promote")
	b.Press("Review change")
	wantText(t, b.Text("main"), "this route is new here")
	b.Fill("upstreams.coupons", upstream)
	b.Press("Review change")
	b.Run(runScript(`for (const part of document.querySelectorAll("details")) part.open = true`))
	b.Fill("canary", "zone=c")
	b.Press("Review again")
	wantText(t, b.Text("main"), "the canary matches no instance")
	b.Fill("canary", "zone=a")
	b.Press("Review change")
	wantText(t, b.Text("main"), "threshold 1000 → 2", "the canary goes to 1 of 2 connected instances")
	b.WaitFor("It would have refused")
	fitsAPhone("review")
	b.Fill("reason", "tried in staging")
	b.Press("Publish")

	b.WaitUntil(`/Refused\s+[1-9]\d\.\d% \(\d+\)\s+0\.0% \(0\)/.test(document.querySelector("main").innerText)`)
	wantText(t, b.Text("main"), "promoted from staging v1", "Instances with zone=a", "Latency, p99")
	fitsAPhone("plan")
	b.Press("中文")
	wantText(t, b.Text("main"), "其余实例", "全量发布")
	fitsAPhone("plan-zh")
	b.Press("English")
	b.Open("/apps/shop/instances")
	wantText(t, b.Text("main"), "zone=a", "canary of #1", "1 of them as a canary")
	fitsAPhone("instances")
	b.Open("/apps/shop/rules")
	wantText(t, b.Text("main"), "a canary has changed these", "threshold 1000 → 2")
	fitsAPhone("rules")
	b.Open("/apps/shop/rollback?to=1")
	wantText(t, b.Text("main"), "threshold on the canary", "takes back the canary of plan #1")
	fitsAPhone("rollback")
	c.prints("runs the canary of plan 1", "status", "--app", "shop")
	c.prints("some instances run the canary of plan #1", "explain", "--app", "shop", "/order")
	b.Open("/apps/shop/explain")
	b.Fill("url", "/order")
	b.Press("Try it")
	wantText(t, b.Text("main"), "Under the stable rules", "1000 per 1s", "On the canary of plan #1", "2 per 1s")
	fitsAPhone("explain")
	c.prints("(all)     canary", "plans", "show", "1")

	b.Open("/plans/1")
	b.Fill("comment", "the refusals are meant")
	b.Press("Send to all")
	rest.WaitUntil("the rest refuses too", func() bool { return rest.Get("/buy").Status == http.StatusTooManyRequests })
	b.Open("/apps/shop/history")
	wantText(t, b.Text("main"), "canary started", "canary sent to all", "promoted from staging v1")
	fitsAPhone("history")
	b.Open("/audit")
	wantText(t, b.Text("main"), "sent #1 to a canary only", "sent #1 to all instances")
	fitsAPhone("audit")
}

func TestPromoteOnTheCommandLine(t *testing.T) {
	t.Parallel()
	c, upstream := terminal{t, harness.StartConsole(t)}, harness.StartUpstream(t, nil).URL
	c.Publish("shop", saleRules(upstream, 1000))
	c.Publish("staging", stagedRules)
	promote := func(args ...string) []string {
		return append([]string{"promote", "--from", "staging", "--app", "shop", "-m", "a test"}, args...)
	}
	c.fails("add --upstream ROUTE=URL", promote()...)
	c.fails("matches no instance", promote("--rule", "total", "--canary", "10%")...)
	c.fails("chooses no instances", promote("--canary", "some")...)
	c.prints("threshold: 1000 → 2", promote("--rule", "total")...)
	c.prints("+ route coupons", promote("--upstream", "coupons="+upstream)...)
	c.prints("no changes", promote("--upstream", "coupons="+upstream)...)
	c.prints("promote from staging v1", "history", "--app", "shop")
	if live := c.ok("get", "--app", "shop"); strings.Count(live, upstream) != 2 {
		t.Errorf("the routes do not both lead to %s:\n%s", upstream, live)
	}

	// A plan that is printed as a file can be applied again, canary and all.
	c.StartGateway("shop", "--label", "zone=a")
	for i, canary := range []string{"zone=a", "{labels: {zone: a}}", "{percent: 50}", "{Instances: '1'}"} {
		plan := fmt.Sprintf("name: p%d\nreason: r\ncanary: %s\napps: [{app: shop, changes: [{rule: total, set: {threshold: 3}}]}]", i, canary)
		c.prints("goes to 1 of 1", "plans", "apply", "--draft", harness.WriteFile(t, "plan.yaml", plan))
		c.prints("revision 1", "plans", "apply", "--draft", harness.WriteFile(t, "plan.json", c.ok("plans", "get", fmt.Sprint(i+1))))
	}
}

func TestACanaryLeavesTheStableSideItsQuota(t *testing.T) {
	t.Parallel()
	c, upstream, redis := terminal{t, harness.StartConsole(t)}, harness.StartUpstream(t, nil).URL, harness.StartRedis(t)
	quotas := func(lowered, raised string) string {
		return fmt.Sprintf(`
routes:
  - {name: a, desc: d, match: {paths: [/a]}, upstreams: [%[1]s]}
  - {name: b, desc: d, match: {paths: [/b]}, upstreams: [%[1]s]}
limits:
  - {name: lowered, desc: d, resource: a, scope: cluster, %s}
  - {name: raised, desc: d, resource: b, scope: cluster, %s}`, upstream, lowered, raised)
	}
	const ten = "threshold: 10, window: 24h"
	c.Publish("shop", quotas(ten, ten))
	canary, rest := c.StartGateway("shop", "--redis", redis.URL, "--label", "zone=a"), c.StartGateway("shop", "--redis", redis.URL)
	file := harness.WriteFile(t, "shop.yaml", quotas("threshold: 3, window: 24h", "threshold: 1000, window: 1m"))
	c.exits(0, "the canary keeps the stable limit", "apply", "--app", "shop", file, "-m", "a test", "--canary", "zone=a", "--wait", "60s")

	for path, want := range map[string][2]int{"/a": {3, 7}, "/b": {10, 0}} {
		got := [2]int{canary.Statuses(20, path)[http.StatusOK], rest.Statuses(20, path)[http.StatusOK]}
		if got != want {
			t.Errorf("%s: the canary and then the rest passed %v, want %v", path, got, want)
		}
	}
}
