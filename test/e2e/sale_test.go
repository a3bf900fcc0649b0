package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A sale is run from a phone, and each step is checked against what two gateways then do.
type sale struct {
	terminal
	b            *browser.Browser
	canary, rest *harness.Gateway
}

// perBuyer is the name that the import gives to the sale's limit.
const perBuyer = "shop-gw-flow-per-X-User-Id"

func TestASaleFromAPhone(t *testing.T) {
	t.Parallel()
	s := sale{terminal: terminal{t, harness.StartConsole(t)}}
	s.b = browser.As(t, s.Console, "lin", "admin")
	s.b.Run(chromedp.EmulateViewport(phoneWidth, 700))

	s.importRules()
	s.importTiers()
	s.addAdaptiveLimit()
	s.tightenByCanary()
	s.banAndLift()
	s.rationCoupons()

	s.open("/apps/mall/rollback?to=2")
	s.publish("the sale is over", 9)
	s.wantPasses(s.rest, "ann", 0) // she has had more than the plain threshold
	s.wantPasses(s.rest, "dan", 3)
	s.open("/audit")
	wantText(t, s.b.Text("main"), "from Spring", "paying buyers", "sent #1 to all instances", "she called", "the sale is over")
	s.b.Press("中文")
	for _, page := range []string{"/apps", "/team", "/apps/mall/lint", "/plans/1", "/apps/mall/instances"} {
		s.open(page)
	}
	wantText(t, s.b.Text("main"), "来自 控制台")
}

// open also wants no part of the page to lie beyond the screen's edge, not even in a table that scrolls.
func (s *sale) open(page string) {
	s.t.Helper()
	s.b.Open(page)
	const hidden = `[...document.querySelectorAll(".scroll")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText).join()`
	if found := browser.Eval[string](s.b, misfits) + browser.Eval[string](s.b, hidden); found != "" {
		s.t.Errorf("on %s these do not fit:\n%s", page, found)
	}
}

func (s *sale) publish(reason string, version int) {
	s.t.Helper()
	s.b.Publish(reason)
	s.WaitApplied("mall", version, 2)
}

func (s *sale) unfold() {
	s.b.Run(runScript(`for (const part of document.querySelectorAll("details")) part.open = true`))
}

func (s *sale) wantPasses(g *harness.Gateway, buyer string, want int) {
	s.t.Helper()
	if got := g.Statuses(8, "/buy", "X-User-Id: "+buyer); got[http.StatusOK] != want {
		s.t.Errorf("%s got %v, want %d to pass", buyer, got, want)
	}
}

func (s *sale) try(url, header string) string {
	s.t.Helper()
	s.open("/apps/mall/explain")
	s.b.Fill("url", url)
	s.b.Fill("headers", header)
	s.b.Press("Try it")
	return s.b.Text("#explanation")
}

func (s *sale) importRules() {
	service := harness.StartUpstream(s.t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("password") == "wrong" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	s.open("/apps")
	s.b.Fill("name", "mall")
	s.b.Press("Add app")
	s.b.Press("Import")
	s.b.Fill("content", fmt.Sprintf(`
spring:
  cloud:
    gateway:
      routes:
        - {id: login, uri: "%[1]s", predicates: [Path=/login]}
        - {id: shop, uri: "%[1]s", predicates: [Path=/**]}`, service.URL))
	s.b.Fill("desc", "The old gateway had it")
	s.b.Press("Review change")
	wantText(s.t, s.b.Text("main"), "import it with the type routes")
	s.b.Fill("type", "routes")
	s.b.Press("Review change")
	wantText(s.t, s.b.Text("#review"), "The first release")
	s.b.Publish("from Spring")
	s.canary, s.rest = s.StartGateway("mall", "--label", "zone=a"), s.StartGateway("mall", "--label", "zone=b")

	s.open("/apps/mall/import")
	s.b.Fill("content", `[{"resource": "shop", "count": 3, "intervalSec": 3000, "paramItem": {"parseStrategy": 2, "fieldName": "X-User-Id"}}]`)
	s.b.Fill("desc", "Enough for one buyer")
	s.publish("from Sentinel", 2)
	s.wantPasses(s.rest, "bob", 3)
}

func (s *sale) importTiers() {
	s.open("/apps/mall/rule?name=" + perBuyer)
	s.b.FillRow("tiers", "vip", "6")
	s.publish("more for members", 3)

	s.open("/apps/mall/tiers")
	sheet := harness.WriteFile(s.t, "members.csv", "\ufeffKey,Tier,备注\r\nann,vip,老客户\r\n,,\r\n")
	s.b.Run(chromedp.SetUploadFiles(chromedp.CSS("#f-file"), []string{sheet}))
	s.b.Press("Count the changes")
	wantText(s.t, s.b.Text("form:has(#f-file)"), "Nothing is stored yet")
	s.b.Fill("why", "paying buyers")
	s.b.Press("Import")
	s.b.WaitUntil(`document.querySelector("#tier-entries") && !document.body.innerText.includes("Not known to have the table")`)
	s.wantPasses(s.rest, "ann", 6)

	s.open("/apps/mall/keys?range=1h")
	const placeholder = `document.querySelector("[aria-label='Threshold for %s']")?.placeholder === "%d"`
	s.b.WaitUntil(fmt.Sprintf(placeholder, "ann", 6) + " && " + fmt.Sprintf(placeholder, "bob", 3))
}

func (s *sale) addLimit(name, resource string, fields ...string) {
	s.open("/apps/mall/rule?kind=limit")
	s.unfold()
	fields = append(fields, "name", name, "desc", "For the sale", "resource", resource)
	for i := 0; i < len(fields); i += 2 {
		s.b.Fill(fields[i], fields[i+1])
	}
}

func (s *sale) addAdaptiveLimit() {
	s.addLimit("capacity", "shop", "algorithm", "adaptive", "fairBy", "header:X-User-Id，ip")
	s.publish("before the surge", 4)
	wantText(s.t, s.try("/buy", "X-User-Id: ann"), "tier vip: 6", "heaviest refused first by header:X-User-Id, ip")
}

func (s *sale) tightenByCanary() {
	s.open("/apps/mall/rule?name=" + perBuyer)
	s.b.Fill("threshold", "1")
	s.b.Press("Review change")
	s.unfold()
	s.b.Fill("canary", "zone=a")
	s.publish("one each", 5)
	s.wantPasses(s.canary, "cat", 1)
	s.wantPasses(s.rest, "cai", 3)

	stable, tried, _ := strings.Cut(s.try("/buy", "X-User-Id: cat"), "On the canary of plan #1")
	wantText(s.t, stable, "3 per 50m")
	wantText(s.t, tried, "1 per 50m")
	wantText(s.t, s.try("/login", ""), "It meets the same rules on the canary of plan #1")
	s.open("/apps/mall/rule?name=" + perBuyer)
	s.b.Fill("threshold", "2")
	s.b.Press("Review change")
	s.b.WaitFor("includes the canary of plan #1")
	s.b.Press("Cancel")

	s.open("/plans/1")
	s.b.Fill("comment", "nobody complains")
	s.b.Press("Send to all")
	s.WaitApplied("mall", 6, 2)
	s.wantPasses(s.rest, "cyd", 1)

	// A refusal has the rule that its gateway ran, also once the canary is over.
	s.open("/apps/mall/refusals?q=cat")
	s.b.WaitFor("canary of #1 1 per 50m")
	wantText(s.t, s.b.Text(".refusals"), "Release v5 by lin · one each")
	s.open("/apps/mall/refusals?q=cai")
	s.b.WaitFor(perBuyer + " 3 per 50m")
}

func (s *sale) banAndLift() {
	s.addLimit("guesses", "login", "threshold", "2", "window", "50m", "key", "query:user", "countWhen.status", "401", "banFor", "1h")
	s.publish("against guessing", 7)
	awaitLogin := func(what string, status int) {
		s.rest.WaitUntil(what, func() bool { return s.rest.Get("/login?user=ann").Status == status })
	}
	s.canary.Statuses(3, "/login?user=ann&password=wrong")
	awaitLogin("the ban holds on the other gateway", http.StatusTooManyRequests)

	wantText(s.t, s.try("/login?user=ann", ""), "Refused with 429 by guesses", "banned until")
	wantText(s.t, s.try("/login?user=bob", ""), "It passes")
	s.prints("refuses (banned until", "explain", "--app", "mall", "/login?user=ann")
	s.open("/apps/mall/keys?range=1h&rule=guesses")
	s.b.WaitFor("banned until")
	s.b.Open("/apps/mall/usage?key=ann")
	s.b.Fill("why", "she called")
	s.b.Press("Lift ban")
	awaitLogin("the ban is lifted", http.StatusOK)
	wantText(s.t, s.try("/login?user=ann", ""), "It passes")
}

// Without Redis the gateways share a quota through the console, so the page must not say that they split it.
func (s *sale) rationCoupons() {
	s.addLimit("coupons", "shop", "threshold", "1", "window", "24h", "key", "query:coupon", "scope", "cluster")
	s.publish("each counts once", 8)
	s.rest.Get("/buy?coupon=spring", "X-User-Id: eva")
	s.b.Open("/apps/mall/usage?key=spring")
	s.b.WaitFor("1 of 1 used")
	s.b.WaitFor("coupons: no Redis on 2")
	wantText(s.t, s.try("/buy?coupon=spring", "X-User-Id: eva"), "Refused with 429 by coupons", "quota used up")
	s.open("/apps/mall/lint")
}

func TestARefusalNamesARuleThatOnlyACanaryHad(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	stable := fmt.Sprintf(`
routes: [{name: shop, desc: The shop, match: {paths: [/**]}, upstreams: [%s]}]
access:
  - {name: closed, desc: Known scalpers, resource: shop, key: [query:user], deny: [eve]}`, harness.StartUpstream(t, nil).URL)
	c.Publish("shop", stable)
	g := c.StartGateway("shop", "--label", "zone=a")
	tried := stable + "\n  - {name: trial, desc: Suspects, resource: shop, key: [query:user], deny: [mal]}"
	c.ok("apply", "--app", "shop", harness.WriteFile(t, "shop.yaml", tried), "-m", "a hunch", "--canary", "zone=a", "--wait", "60s")
	g.Get("/?user=eve")
	g.Get("/?user=mal")
	c.ok("plans", "end", "1", "-m", "it was wrong")

	var found record.Refusals
	c.WaitUntil("both refusals are listed", func() bool {
		c.API("GET", "/apps/shop/refusals", nil, &found)
		return len(found.Refusals) == 2
	})
	want := map[string]string{"trial": "plan 1, v2 set in v2: Suspects", "closed": "plan 0, v2 set in v1: Known scalpers"}
	for _, r := range found.Refusals {
		if got := fmt.Sprintf("plan %d, v%d set in v%d: %s", r.Canary, r.Version, r.ChangedIn, r.Desc); got != want[r.Rule] {
			t.Errorf("%s: got %q, want %q", r.Rule, got, want[r.Rule])
		}
	}
	c.prints("2 (canary of #1)", "refusals", "--app", "shop", "mal")
}
