package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func consoleRules(upstream string) string {
	return fmt.Sprintf(`
routes:
  - {name: orders, desc: Order service, match: {paths: [/**]}, upstreams: [%s]}
limits:
  - {name: per-user, desc: Stops one account from scripting the sale, resource: orders, key: [header:X-User-Id], threshold: 5000, window: 1h}
  - {name: total, desc: What the database can take, resource: orders, threshold: 90000}
`, upstream)
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}

func TestBrowserLowersAThresholdAndRollsBack(t *testing.T) {
	t.Parallel()
	console := harness.StartUp(t)
	console.WaitApplied("default", console.Publish("default", consoleRules(harness.StartUpstream(t, nil).URL)), 1)
	status := func() int { return harness.Send(t, "GET", console.GatewayURL+"/buy", "", "X-User-Id: u1").Status }

	b := browser.Start(t, console)
	b.Open("/")
	b.WaitFor("There is no admin yet")
	link := browser.SetupLink(console)
	b.Open(link)
	b.Fill("name", "lin")
	b.Fill("password", browser.Password)
	b.Press("Save and log in")
	b.Press("Log out")
	b.Open(link)
	b.WaitFor("this link has been used")
	b.LogIn("lin")

	b.Open("/apps/default/rules")
	b.Press("per-user")
	b.Fill("threshold", "3")
	b.Press("Review change")
	wantText(t, b.Text("#review"), "threshold 5000 → 3")
	b.Press("Publish")
	wantText(t, b.Text("#about-reason"), "give a reason")
	if got := status(); got != http.StatusOK {
		t.Fatalf("before the change: status %d", got)
	}
	b.Fill("reason", "the bank is slow")
	b.Leave(chromedp.SendKeys(chromedp.CSS("#f-reason"), kb.Enter))
	b.WaitFor("v2 stored applied on 1 of 1 instances")

	b.Press("Traffic")
	figures := `[data-series="orders"] .figures`
	harness.WaitUntil(t, "the chart", func() bool { return strings.Contains(b.Text(figures), "Block 0") })
	refused := 0
	harness.WaitUntil(t, "the block line to rise", func() bool {
		if status() == http.StatusTooManyRequests {
			refused++
		}
		return !strings.Contains(b.Text(figures), "Block 0")
	})
	if refused == 0 {
		t.Error("the block line rose, but no request got a 429")
	}

	b.Press("History")
	b.Press("Roll back to this")
	wantText(t, b.Text("#review"), "threshold 3 → 5000")
	b.Publish("the bank has recovered")
	b.WaitFor("v3 stored applied on 1 of 1 instances")
	if got := status(); got != http.StatusOK {
		t.Errorf("after the rollback: status %d", got)
	}

	b.Open("/audit")
	b.Fill("actor", "lin")
	b.Fill("rule", "per-user")
	b.Press("Filter")
	audit := b.Text(".audit")
	wantText(t, audit, "lin lowered per-user threshold 5000 → 3: the bank is slow",
		"lin raised per-user threshold 3 → 5000: the bank has recovered", "rollback to v1")
	if strings.Contains(audit, "bootstrap") {
		t.Errorf("the filter let another's change through: %s", audit)
	}
}

func TestBrowserKeepsWhatWasTyped(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	file := consoleRules("http://127.0.0.1:9001")
	console.Publish("shop", file)
	b := browser.As(t, console, "wei", "editor")

	const markup = `<img src=x onerror="throw 1"> & 大促`
	b.Open("/apps/shop/rule?name=per-user")
	b.Fill("desc", " ")
	b.Fill("threshold", "-5")
	b.Press("Review change")
	wantText(t, b.Text("#about-desc"), "is required")
	wantText(t, b.Text("#about-threshold"), "-5")
	b.Fill("desc", markup)
	b.Fill("threshold", "80")
	b.Press("Review change")

	// Someone changes the same rule between the review and the publish.
	console.Publish("shop", strings.Replace(file, "threshold: 5000", "threshold: 70", 1))
	b.Publish("sale starts")
	wantText(t, b.Text("#review"), "Someone else changed this", "lowered per-user threshold 5000 → 70", "threshold 70 → 80")
	if desc, threshold, reason := b.Value("desc"), b.Value("threshold"), b.Value("reason"); desc != markup || threshold != "80" || reason != "sale starts" {
		t.Errorf("the form came back as %q, %q, %q", desc, threshold, reason)
	}

	// A change to another rule is no conflict.
	console.Publish("shop", strings.NewReplacer("threshold: 5000", "threshold: 70", "90000", "12345").Replace(file))
	b.Press("Publish")
	wantText(t, b.Text("#rules"), "80 per 1h", "12345 per 1s", markup)

	b.Press("orders")
	b.Fill("upstreams", "http://127.0.0.1:9002")
	b.Press("Review change")
	wantText(t, b.Text("#review"), "only an admin", "Takes an admin")
}

func TestBrowserImportsAnUpload(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	b := browser.As(t, console, "lin", "admin")
	b.Open("/apps")
	b.Fill("name", "shop")
	b.Press("Add app")
	b.WaitFor("No rules yet")

	b.Press("Import")
	b.Fill("type", "gw-api-group")
	b.Fill("content", `[{"apiName": "search", "predicateItems": [{"pattern": "/search/**", "matchStrategy": 0}]}]`)
	b.Fill("desc", "From the old gateway")
	b.Press("Review change")
	b.WaitFor("What was meant")
	b.Publish("moving over")

	b.Press("Import")
	upload := harness.WriteFile(t, "rules.json", "\ufeff[{\"resource\": \"search\", \"count\": \"40\"}]\r\n")
	b.Run(chromedp.SetUploadFiles(chromedp.CSS("#f-upload"), []string{upload}))
	b.Press("Review change")
	b.WaitFor("Why does each of these exist?")
	b.Fill(browser.Eval[string](b, `document.querySelector("[name^='desc:']").name`), "The index takes no more")
	b.Publish("moving over")
	wantText(t, b.Text("#rules"), "/search/**", "From the old gateway", "40 per 1s", "The index takes no more")
}

func TestBrowserSaysWhenTheFeedIsLost(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", consoleRules("http://127.0.0.1:9001"))
	b := browser.As(t, console, "lin", "viewer")
	b.Open("/apps/shop")
	b.WaitUntil(`feed.innerText === "Live" && offline.hidden`)

	console.Signal(syscall.SIGSTOP)
	b.WaitUntil(`feed.innerText === "Feed lost" && !offline.hidden`)
	console.Signal(syscall.SIGCONT)
	b.WaitUntil(`feed.innerText === "Live" && offline.hidden`)
}

func TestBrowserZoomsSearchesAndSpeaksChineseOnAPhone(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	file := consoleRules("http://127.0.0.1:9001")
	console.Publish("shop", file)
	console.Publish("shop", strings.Replace(file, "90000", "10", 1))
	b := browser.As(t, console, "lin", "editor")

	b.Open("/apps/shop?range=1h&compare=week")
	b.WaitUntil(`document.querySelector("#lead-chart canvas")`)
	y := browser.Eval[float64](b, `document.querySelector("#lead-chart .u-over").getBoundingClientRect().y + 50`)
	b.Leave(chromedp.DragAndDropXY(400, y, 700, y, 5))
	b.WaitUntil(`feed.innerText === "Fixed period"`)
	minutes := browser.Eval[float64](b, `{ const q = new URLSearchParams(location.search); (Date.parse(q.get("to")) - Date.parse(q.get("from"))) / 60000 }`)
	if minutes < 10 || minutes > 20 {
		t.Errorf("a drag over a quarter of an hour's width gave %v minutes", minutes)
	}

	b.Leave(chromedp.SendKeys(chromedp.CSS(".find input"), "DATABASE"+kb.Enter))
	wantText(t, b.Text("main"), "total", "shop", "10 per 1s")

	b.Run(chromedp.EmulateViewport(390, 800))
	b.Press("中文")
	for _, page := range []string{"/apps/shop", "/apps/shop/history"} {
		b.Open(page)
		b.WaitFor("历史")
		if width := browser.Eval[int](b, `document.documentElement.scrollWidth`); width > 390 {
			t.Errorf("%s is %d pixels wide on a phone", page, width)
		}
	}
	b.WaitUntil(`[...document.querySelectorAll("time")].every((t) => Date.parse(t.innerText.replace(" ", "T") + "+08:00") === Date.parse(t.dateTime))`)
	b.Press("回滚到此版本")
	b.Press("发布")
	wantText(t, b.Text("#about-reason"), "请填写原因")
	b.Fill("reason", "改错了")
	b.Press("发布")
	wantText(t, b.Text("#releases"), "v3", "改错了")
}

func TestBrowserManagesTheTeam(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", consoleRules("http://127.0.0.1:9001"))
	console.Publish("secret-app", "{}")
	b := browser.As(t, console, "lin", "admin")
	b.Press("Team")
	b.Fill("name", "wei")
	b.Fill("role", "none")
	b.Press("Add user")
	link := strings.TrimPrefix(b.Text("#secret pre"), console.URL)
	b.Fill("role:shop", "viewer")
	b.Press("Save")
	b.Open("/audit")
	wantText(t, b.Text(".audit"), "lin changed the rights of wei", "lin added the user wei", "lin logged in from 127.0.0.1")
	b.Press("Log out")

	b.Open(link)
	b.Fill("password", browser.Password)
	b.Press("Save and log in")
	b.Open("/apps")
	if apps := b.Text("main"); !strings.Contains(apps, "shop") || strings.Contains(apps, "secret-app") {
		t.Errorf("a viewer of shop alone sees: %s", apps)
	}
	b.Press("wei")
	b.Fill("name", "laptop")
	b.Press("Issue token")
	bearer := "Authorization: Bearer " + b.Text("#secret pre")
	read := func() int { return harness.Send(t, "GET", console.URL+"/api/v1/apps/shop/rules", "", bearer).Status }
	before := read()
	b.Press("Revoke")
	if after := read(); before != http.StatusOK || after != http.StatusUnauthorized {
		t.Errorf("the token got %d, and %d once revoked", before, after)
	}

	// The way back in for a locked-out admin.
	console.Args = append(console.Args, "--password-link", "lin")
	console.Restart()
	console.WaitForLog("set the password of lin")
	b.Open(browser.SetupLink(console))
	b.Fill("password", "a new password")
	b.Press("Save and log in")
	b.Press("Team")
}
