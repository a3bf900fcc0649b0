package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func (c terminal) awaitPlan(id int, state record.PlanState) record.Plan {
	c.t.Helper()
	c.WaitUntil("the plan is "+string(state), func() bool { p := c.plan(id); return p.State == state || !p.State.Open() })
	p := c.plan(id)
	if p.State != state {
		c.t.Fatalf("plan %d is %s, want %s: %s", id, p.State, state, p.Note)
	}
	return p
}

func TestGatewaysEndAShadowWhileNoConsoleRuns(t *testing.T) {
	t.Parallel()
	cfg := nacosFor(t, "loadtest")
	c := terminal{t, harness.StartConsole(t, nacostest.Flags(cfg)...)}
	c.Publish("loadtest", saleRules(harness.StartUpstream(t, nil).URL, 0))
	linked, byNacos := c.StartGateway("loadtest"), c.nacosOnlyGateway("loadtest", cfg)
	all := func(status int) {
		t.Helper()
		for _, g := range []*harness.Gateway{linked, byNacos} {
			g.WaitUntil(fmt.Sprint("it answers ", status), func() bool { return harness.Answers(g.URL+"/buy", status) })
		}
	}
	all(http.StatusTooManyRequests)
	c.ok("shadow", "--app=loadtest", "-m", "load test", "--expires-in=15s")
	all(http.StatusOK)
	c.Kill()
	all(http.StatusTooManyRequests)
	linked.Stop()
	linked.Restart()
	linked.WaitReady()
	if got := linked.Get("/buy").Status; got != http.StatusTooManyRequests {
		t.Errorf("after a restart the gateway answers %d", got)
	}
	c.Restart()
	c.awaitPlan(1, record.Ended)
	c.WaitApplied("loadtest", 3, 1)

	b := browser.As(t, c.Console, "lin", "viewer")
	b.Open("/apps/loadtest/history")
	b.WaitFor("Its time is up: load test")
	b.Press("中文")
	b.WaitFor("时间已到：load test")
}

func TestBrowserBlocksAKeyForGoodThatWasBlockedForATime(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules("http://127.0.0.1:9", 1000))
	for _, key := range []string{"10.0.0.1", "10.0.0.2"} {
		c.API("POST", "/apps/shop/key", map[string]any{"rule": "per-user", "key": key, "block": true, "reason": "bot", "expiresIn": "1h"}, nil)
	}
	b := browser.As(t, c.Console, "lin", "editor")
	b.Open("/apps/shop/key?rule=per-user&key=10.0.0.1")
	wantText(t, b.Text("#review"), "deny.10.0.0.1 expires", "never")
	b.Publish("it is no customer")

	ends := c.plan(2).Ends
	b.Open("/plans/2")
	b.Fill("by", "30m")
	b.Fill("comment", "still at it")
	b.Press("Extend")
	wantText(t, b.Text("main"), "UTC+8")
	c.ok("plans", "extend", "2", "--by=1h", "-m", "and still")
	if got := c.plan(2).Ends.Sub(ends); got != 90*time.Minute {
		t.Errorf("the block ends %v later, want 1h30m", got)
	}
	until := ends.Add(3 * time.Hour).In(time.FixedZone("", 8*3600)).Format("2006-01-02T15:04-0700")
	c.ok("plans", "extend", "2", "--until", until, "-m", "again")
	c.ok("plans", "end", "1", "-m", "over")
	c.ok("plans", "end", "2", "-m", "over")
	if live := c.ok("get", "--app=shop"); !strings.Contains(live, "10.0.0.1") || strings.Contains(live, "10.0.0.2") {
		t.Errorf("the rules are:\n%s", live)
	}
}

func TestPlansThatCannotRunAreHeldOrClosed(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules("http://127.0.0.1:9", 1000))
	mo, wei := personalToken(t, c.Console, "mo"), personalToken(t, c.Console, "wei")
	file := func(name, times string) string {
		return harness.WriteFile(t, "plan.yaml",
			fmt.Sprintf("name: %s\nreason: buyers\n%s\napps: [{app: shop, changes: [{rule: total, set: {threshold: 5}}]}]", name, times))
	}
	c.prints("sale: scheduled", "plans", "apply", file("sale", "start: 2099-11-11T00:00:00+0800"), mo)
	c.exits(1, "this time has passed", "plans", "apply", "--draft", file("sale", "start: 2020-11-11T00:00:00Z"), mo)
	if answer := c.Call("POST", "/apps/shop/archive", map[string]string{"reason": "retired"}); !strings.Contains(answer.Body, "#1 sale") {
		t.Errorf("archiving gives %+v", answer)
	}

	c.API("PUT", "/users/mo", map[string]any{"role": "editor", "disabled": true}, nil)
	held := c.awaitPlan(1, record.Waiting)
	c.prints("mo submitted it, and is now disabled", "plans", "show", "1")
	c.prints("sale: scheduled", "plans", "approve", "1", "--revision", fmt.Sprint(held.Revision), wei)

	c.ok("approval", "on", "--app=shop", "-m", "audit")
	start := time.Now().Add(5 * time.Second).Format(time.RFC3339)
	c.exits(3, "waiting", "plans", "apply", file("flash", "expiresIn: 1s\nstart: "+start), wei)
	c.awaitPlan(2, record.Missed)
}

func guardedShop(t *testing.T) (c terminal, g *harness.Gateway, upstream string) {
	t.Parallel()
	c, upstream = terminal{t, harness.StartConsole(t)}, harness.StartUpstream(t, nil).URL
	c.ok("apply", "--app=shop", "-m", "first", harness.WriteFile(t, "shop.yaml", saleRules(upstream, 1000)))
	return c, c.StartGateway("shop"), upstream
}

func TestAGuardUndoesAMistypedPath(t *testing.T) {
	c, g, upstream := guardedShop(t)
	shopping(t, g)
	typo := harness.WriteFile(t, "shop.yaml", strings.Replace(saleRules(upstream, 1000), "/**", "/byu", 1))
	for _, bound := range []string{"--max-errors=10%", "--max-refused=10%"} {
		c.exits(1, "matched no route", "apply", "--app=shop", "-m", "typo", bound, "--wait=30s", typo)
	}
	var traffic record.Traffic
	c.API("GET", "/apps/shop/traffic", nil, &traffic)
	for _, point := range traffic.Points {
		if point.Pass == 0 && point.BlockedBy["(no route)"] > 0 {
			return
		}
	}
	t.Errorf("the chart counts 404s as passes: %+v", traffic.Points)
}

func TestAGuardWaitsForLateCountsAndSaysWhenNothingIsLeftToTakeBack(t *testing.T) {
	c, _, upstream := guardedShop(t)
	link := harness.StartSlowLink(t, strings.TrimPrefix(c.URL, "http://"))
	far := c.StartGateway("shop", "--console", "http://"+link.Addr)
	c.WaitApplied("shop", 1, 2)
	rules := func(total int) string { return harness.WriteFile(t, "shop.yaml", saleRules(upstream, total)) }
	c.ok("apply", "--app=shop", "-m", "slip", "--max-refused=20%", "--guard-for=10s", rules(0))
	c.WaitApplied("shop", 2, 2)
	link.FailOver(harness.FreeAddr(t))
	link.Cut()
	shopping(t, far)
	c.WaitUntil("the guard waits", func() bool { p := c.plan(1); return len(p.Awaited) == 1 || p.State != record.Running })
	c.prints("waits for the counts of", "plans", "show", "1")

	c.ok("apply", "--app=shop", "-m", "by hand", rules(7))
	link.FailOver(strings.TrimPrefix(c.URL, "http://"))
	link.Cut()
	wantText(t, c.awaitPlan(1, record.Breached).Note, "were refused", "Nothing was rolled back")
	c.prints("threshold: 7", "get", "--app=shop")
}

func TestBrowserKeepsAPlansTypedTimes(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules("http://127.0.0.1:9", 1000))
	b := browser.As(t, c.Console, "lin", "editor")
	typeTime := func(name, value string) {
		browser.Eval[any](b, fmt.Sprintf(`{ const field = document.getElementById("f-%s"); field.value = %q;
			field.dispatchEvent(new Event("input", {bubbles: true})) }`, name, value))
	}
	wantPlan := func(want string) {
		t.Helper()
		p := c.plan(1)
		if got := fmt.Sprint(p.State, " ", p.Start.UTC().Format(time.DateTime), " ", p.ExpiresIn, " ", p.Guard != nil); got != want {
			t.Errorf("the plan is %s, want %s; the page says: %s", got, want, b.Text("main"))
		}
	}
	b.Open("/plans")
	b.Fill("name", "sale")
	b.Fill("reason", "buyers")
	typeTime("start", "2099-11-11T00:00")
	b.Open("/audit")
	browser.Eval[any](b, `history.back()`)
	b.WaitUntil(`document.getElementById("f-start")?.value === "2099-11-11T00:00" && document.readyState === "complete"`)
	wantText(t, b.Text("#new"), "Asia/Shanghai")
	b.Press("Create draft")
	wantPlan("draft 2099-11-10 16:00:00 <nil> false")

	b.Click(".terms summary")
	b.Fill("expiresIn", "2h")
	b.Fill("rule", "total")
	b.Fill("value", "9000")
	b.Press("Add to the plan")
	wantPlan("draft 2099-11-10 16:00:00 2h false")

	typeTime("start", "2099-12-12T00:00")
	b.Fill("guard.maxErrors", "5")
	b.Press("Start now")
	wantText(t, b.Text("main"), "clear it to start the plan now")
	b.Press("Schedule")
	wantPlan("scheduled 2099-12-11 16:00:00 2h true")
	wantText(t, b.Text("#standing"), "2099-12-12 00:00:00 UTC+8")

	b.Click("details.card > summary")
	typeTime("start", "2020-12-12T00:00")
	b.Press("Save")
	wantText(t, b.Text("main"), "this time has passed")
	wantPlan("scheduled 2099-12-11 16:00:00 2h true")

	typeTime("start", "")
	b.Fill("expiresIn", "1h")
	b.Press("Start now")
	wantPlan("running 0001-01-01 00:00:00 1h true")
}
