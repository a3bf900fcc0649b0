package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// personalToken adds an editor, who logs in and makes an API token.
func personalToken(t *testing.T, c *harness.Console, name string) string {
	t.Helper()
	c.API("POST", "/users", map[string]string{"name": name, "password": browser.Password, "role": "editor"}, nil)
	jar, _ := cookiejar.New(nil)
	var page []byte
	for _, path := range []string{"/login", "/account"} {
		answer, err := (&http.Client{Jar: jar}).PostForm(c.URL+path, url.Values{"name": {name}, "password": {browser.Password}})
		if err != nil {
			t.Fatal(err)
		}
		page, _ = io.ReadAll(answer.Body)
		answer.Body.Close()
	}
	return "--token=" + string(regexp.MustCompile(`sluice_[A-Z2-7]{20,}`).Find(page))
}

func (c terminal) exits(code int, want string, args ...string) {
	c.t.Helper()
	if got := c.Run(args...); got.Code != code || !strings.Contains(got.Stdout+got.Stderr, want) {
		c.t.Errorf("sluice %q: want exit code %d and %q, got %+v", args, code, want, got)
	}
}

func (c terminal) plan(id int) (p record.Plan) {
	c.t.Helper()
	c.API("GET", fmt.Sprint("/plans/", id), nil, &p)
	return p
}

const shoppingGap = 20 * time.Millisecond

// shopping sends a gateway a request every shoppingGap until the test ends, and counts those that fail.
func shopping(t *testing.T, g *harness.Gateway) (failed *atomic.Int64) {
	done, failed := make(chan struct{}), new(atomic.Int64)
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for tick := time.Tick(shoppingGap); t.Context().Err() == nil; <-tick {
			if !harness.Answers(g.URL+"/buy", http.StatusOK) {
				failed.Add(1)
			}
		}
	}()
	return failed
}

func (c terminal) waitForTraffic(app string) {
	c.t.Helper()
	c.WaitUntil("the console has counts", func() bool {
		var traffic record.Traffic
		c.API("GET", "/apps/"+app+"/traffic", nil, &traffic)
		return len(traffic.Points) > 0
	})
}

func saleRules(upstream string, total int) string {
	return fmt.Sprintf(`
routes: [{name: orders, desc: Order service, match: {paths: [/**]}, upstreams: [%s]}]
limits:
  - {name: total, desc: What the database can take, resource: orders, threshold: %d}
  - {name: per-user, desc: Stops scripts, resource: orders, key: [ip], threshold: 500}
`, upstream, total)
}

func TestBrowserWalksAWholeSale(t *testing.T) {
	t.Parallel()
	room := startChatRoom(t)
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules(harness.StartUpstream(t, nil).URL, 1000))
	c.Publish("pay", `limits: [{name: bank, desc: The bank's limit, resource: "*", threshold: 50}]`)
	c.ok("channels", "set", "oncall", "--kind=dingtalk", "--channel-url", room.url, "--channel-secret=secret")
	c.ok("alerts", "set", "Lost", "--condition=instance-lost", "--channel=oncall")
	shopping(t, c.StartGateway("shop"))
	lin, wei := browser.As(t, c.Console, "lin", "admin"), browser.As(t, c.Console, "wei", "editor")

	lin.Open("/apps/shop/settings")
	lin.Fill("why", "the sale is near")
	lin.Press("Require approval")

	lin.Open("/plans")
	lin.Fill("name", "Double Eleven")
	lin.Fill("reason", "ten times the buyers")
	lin.Press("Create draft")
	for _, change := range [][3]string{{"shop", "total", "9000"}, {"pay", "bank", "80"}} {
		lin.Fill("app", change[0])
		lin.Fill("rule", change[1])
		lin.Fill("value", change[2])
		lin.Press("Add to the plan")
	}
	lin.Open("/apps/shop/rule?name=per-user")
	lin.Fill("threshold", "800")
	lin.Press("Review change")
	lin.Press("Add to the plan")
	wantText(t, lin.Text("main"), "threshold 1000 → 9000", "threshold 500 → 800", "threshold 50 → 80")
	c.waitForTraffic("shop")
	lin.Open("/plans/1")
	lin.WaitFor("total from recorded demand 0% It would have refused 0 of")
	lin.WaitFor("bank cannot know")

	// The page's own fields go by the minute.
	start := time.Now().Add(8 * time.Second)
	browser.Eval[any](lin, fmt.Sprintf(`document.querySelector("[name=start]").value = %q, document.querySelector("[name=end]").value = %q`,
		start.Format(time.RFC3339Nano), start.Add(time.Hour).Format(time.RFC3339)))
	lin.Press("Save")
	lin.Press("Ask for approval")
	if page := lin.Text("main"); !strings.Contains(page, "waits for approval") || strings.Contains(page, "Approve ") {
		t.Errorf("its author sees: %s", page)
	}

	wei.Open("/apps/shop/rules")
	wei.Press("Double Eleven · waits for approval")
	wantText(t, wei.Text("main"), "threshold 1000 → 9000")
	wei.WaitUntil(`document.querySelector(".forecast [data-rule=total] canvas")`)
	wei.Press("Approve")
	wei.WaitFor("in force")
	if started := c.plan(1).Started; started.Before(start) {
		t.Errorf("it started at %v, before %v", started, start)
	}
	c.WaitApplied("shop", 2, 1)
	c.prints("threshold: 80", "get", "--app=pay")

	lin.Open("/apps/shop/rule?name=total")
	lin.WaitFor("Double Eleven · ends in")
	lin.Fill("threshold", "4000")
	lin.Press("Review change")
	wantText(t, lin.Text("#review"), "your edit will stay when that ends")
	lin.Fill("reason", "the database is on fire")
	lin.Press("Override approval")
	c.WaitUntil("the override's alert", func() bool {
		return room.count("lin overrode the approval that shop needs: the database is on fire") == 1
	})

	lin.Open("/plans/1")
	lin.Fill("comment", "sold out")
	lin.Press("Ask to end now")
	wei.Open("/plans")
	wei.Press("#2 End #1 early")
	wei.Press("Approve")
	wei.Open("/plans/1")
	wantText(t, wei.Text("main"), "ended", "left as they are: total threshold")
	c.WaitApplied("shop", 4, 1)
	if got := c.ok("diff", "--app=shop", "--from=1") + c.ok("diff", "--app=pay", "--from=1"); got != "~ limit total threshold: 1000 → 4000\n" {
		t.Errorf("since before the sale, these have changed:\n%s", got)
	}
	wei.Open("/audit?app=shop")
	wantText(t, wei.Text("main"), "wei approved #1 Double Eleven", "lin went without approval: the database is on fire")
}

func TestBrowserSeesAGuardUndoARuinousThreshold(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	harness.StartConsoleOn(t, c.Database)
	c.Publish("shop", saleRules(harness.StartUpstream(t, nil).URL, 1000))
	g := c.StartGateway("shop")
	failed := shopping(t, g)
	b := browser.As(t, c.Console, "lin", "editor")

	b.Open("/apps/shop/rule?name=total")
	b.Fill("threshold", "1")
	b.Press("Review change")
	b.Click(".terms summary")
	b.Fill("guard.maxRefused", "20")
	b.Publish("a slip of the finger")
	c.ok("apply", "--app=shop", "--merge", "-m", "meanwhile", harness.WriteFile(t, "r.yaml", `limits: [{name: other, desc: d, resource: "*", threshold: 9999}]`))
	b.WaitFor("Guarded change · rolled back by its guard")
	b.Open("/plans/1")
	wantText(t, b.Text("main"), "were refused, which is over the guard's 20%")

	c.WaitApplied("shop", 4, 1)
	// The shoppers are the clock, as they stand still when the machine does.
	ruin, p := time.Duration(failed.Load())*shoppingGap, c.plan(1)
	if t.Logf("undone after %v", p.Closed.Sub(p.Started)); ruin == 0 || ruin > 10*time.Second {
		t.Errorf("shoppers were refused for %v", ruin)
	}
	if got := c.ok("diff", "--app=shop", "--from=1"); !strings.HasPrefix(got, "+ limit other") || strings.Count(got, "\n") != 1 {
		t.Errorf("since before the slip, these have changed:\n%s", got)
	}
	if statuses := g.Statuses(20, "/buy"); statuses[http.StatusOK] != 20 {
		t.Errorf("the gateway answers %v", statuses)
	}
	if n := strings.Count(c.ok("audit", "--app=shop"), "guard-rollback"); n != 1 {
		t.Errorf("two consoles rolled back %d times", n)
	}
}

func TestCLIWaitsForAGuardsVerdict(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	upstream := harness.StartUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}).URL
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules(upstream, 1000))
	shopping(t, c.StartGateway("shop"))
	guarded := func(total int, within string) []string {
		file := harness.WriteFile(t, "shop.yaml", saleRules(upstream, total))
		return []string{"apply", "--app=shop", "-m", "ci", "--max-errors=10%", "--guard-for", within, "--wait=30s", file}
	}
	c.exits(0, "plan #1: done", guarded(2000, "5s")...)
	failing.Store(true)
	c.exits(1, "failed, which is over the guard's 10%", guarded(3000, "5m")...)
	c.prints("threshold: 2000", "get", "--app=shop")
}

func TestCLIFilesOneRequestAndLeavesAPlanAlone(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	ci, wei := personalToken(t, c.Console, "ci"), personalToken(t, c.Console, "wei")
	c.ok("apply", "--app=shop", "-m", "first", twoLimitsFile(t, 50, 10))
	c.prints("each change needs approval", "approval", "on", "--app=shop", "-m", "audit")

	raised := twoLimitsFile(t, 80, 10)
	c.exits(1, "the bootstrap token is no person", "apply", "--app=shop", "-m", "raise", raised)
	c.exits(3, "waits for a second person", "apply", "--app=shop", "-m", "raise", raised, ci)
	var plans []record.Plan
	c.decode(&plans, "plans")
	request := fmt.Sprint(plans[0].ID)
	c.exits(3, "sluice plans approve "+request+" --revision 1", "apply", "--app=shop", "-m", "raise", raised, ci)
	c.exits(2, "50 → 80", "diff", "--app=shop", "--exit-code", raised)
	c.exits(1, "nobody approves their own change", "plans", "approve", request, "--revision=1", ci)
	c.exits(1, "name the revision", "plans", "approve", request, wei)
	c.prints("approved by wei", "plans", "approve", request, "--revision=1", wei)
	c.prints("no changes", "apply", "--app=shop", "-m", "raise", raised, ci)
	c.ok("users", "set", "ci", "--role=admin")
	c.exits(3, "waiting", "approval", "off", "--app=shop", "-m", "too slow", ci)
	c.prints("changes need no approval", "approval", "off", "--app=shop", "-m", "the audit is over", "--override")

	plan := harness.WriteFile(t, "sale.yaml", "name: sale\nreason: buyers\nexpiresIn: 1h\napps: [{app: shop, changes: [{rule: pay, set: {threshold: 500}}]}]")
	for range 2 {
		c.prints("sale: running", "plans", "apply", plan)
	}
	c.exits(0, "stays until its end", "diff", "--app=shop", "--exit-code", raised)
	c.prints("~ limit search threshold: 10 → 11\npublished", "apply", "--app=shop", "-m", "unrelated", twoLimitsFile(t, 80, 11))
	c.prints(`mode: "enforce" → "shadow"`, "shadow", "--app=shop", "-m", "load test", "--expires-in=1s")
	c.WaitUntil("the shadow ends", func() bool { c.decode(&plans, "plans", "--closed=0"); return len(plans) == 2 })
	c.prints("ended", "plans", "end", fmt.Sprint(plans[0].ID), "-m", "sold out")
	c.exits(0, "", "diff", "--app=shop", "--exit-code", twoLimitsFile(t, 80, 11))
	c.prints("sale: running", "plans", "apply", harness.WriteFile(t, "again.json", c.ok("plans", "get", fmt.Sprint(plans[0].ID))))
}

func TestAChangeExpiresWhileItsConsoleIsDown(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	before := twoLimitsFile(t, 50, 10)
	c.ok("apply", "--app=shop", "-m", "first", before)
	var outcome record.Outcome
	c.decode(&outcome, "apply", "--app=shop", "-m", "sale", "--expires-in=2s", twoLimitsFile(t, 80, 10))
	c.Kill()
	time.Sleep(time.Until(outcome.Plan.Ends))
	c.Restart()
	c.WaitUntil("the change ends", func() bool { return c.plan(1).State == record.Ended })
	c.prints("no changes; the live version is 3", "apply", "--app=shop", "--dry-run", before)
}
