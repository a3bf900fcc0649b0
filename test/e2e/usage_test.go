package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const supportRules = `
routes:
  - {name: login, desc: d, match: {paths: [/login]}, upstreams: [%[1]q]}
  - {name: api, desc: d, match: {paths: ["/**"]}, upstreams: [%[1]q]}
limits:
  - {name: plan, desc: What each plan includes, resource: api, key: ["header:X-User"], missing: skip, threshold: 3, tiers: {pro: 8},
     window: 24h, scope: cluster}
  - {name: partners, desc: What a partner may use, resource: api, key: ["header:X-Api-Key"], missing: skip, threshold: 2,
     tiers: {gold: 50}, tierBy: "header:X-Plan", window: 24h, scope: cluster}
  - {name: everyone, desc: What our supplier allows, resource: api, threshold: 1000, window: 24h, scope: cluster}
  - {name: rate, desc: How fast one may call, resource: api, key: ["header:X-User"], missing: skip, threshold: 500}
  - {name: by-address, desc: Scrapers, resource: api, key: [ip], threshold: 900, window: 24h, scope: cluster}
  - {name: failed-logins, desc: Guessing a password, resource: login, key: ["header:X-User"], threshold: 3, window: 10m,
     countWhen: {status: [401]}, banFor: 15m, scope: cluster}`

func startSupportedShop(t *testing.T, gatewayArgs ...string) (tieredShop, *harness.Gateway) {
	upstream := harness.StartUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("wrong") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	shop := tieredShop{harness.StartConsole(t), t, upstream.URL}
	shop.Publish("shop", fmt.Sprintf(supportRules, upstream.URL))
	return shop, shop.StartGateway("shop", gatewayArgs...)
}

func awaitPass(gateway *harness.Gateway, path, header string) {
	gateway.WaitUntil(header+" passes", func() bool { return gateway.Statuses(1, path, header)[http.StatusOK] == 1 })
}

func limitRow(rule string) string { return fmt.Sprintf(`[data-rule=%q]`, rule) }

func resetOnPage(b *browser.Browser, rule string) {
	b.Run(runScript(fmt.Sprintf(`document.querySelector('%s [name=why]').value = "ticket 4711"`, limitRow(rule))))
	b.Click(limitRow(rule) + " button")
	b.WaitFor(rule + " is reset")
}

func TestSupportHelpsACustomerOnTheUsagePage(t *testing.T) {
	t.Parallel()
	shop, gateway := startSupportedShop(t)
	const ann = "X-User: <b>ann"
	wantPasses(t, gateway, 3, ann)
	gateway.Statuses(4, "/login?wrong", ann)
	b := browser.As(t, shop.Console, "wei", "editor")
	b.Open("/apps/shop/refusals")
	b.WaitFor("failed-logins")
	b.Leave(chromedp.Click(`.facts a[href*="/usage?"]`))
	b.WaitFor("3 of 3 used, 0 left")
	b.WaitFor("banned until")
	wantText(t, b.Text("main"), "<b>ann", "Recent refusals", "429")
	wantText(t, b.Text(limitRow("rate")), "does not know how much is used", "Only a quota or a limit that bans can be reset")
	wantText(t, b.Text(limitRow("partners")), "does not know which threshold applies", "gold: 50")
	if text := b.Text("#usage"); strings.Contains(text, "by-address") || strings.Contains(text, "everyone") {
		t.Errorf("the page lists a limit that cannot count this key: %s", text)
	}

	resetOnPage(b, "failed-logins")
	wantText(t, b.Text(limitRow("failed-logins")), "not banned")
	awaitPass(gateway, "/login", ann)
	resetOnPage(b, "plan")
	wantText(t, b.Text(limitRow("plan")), "0 of 3 used")
	awaitPass(gateway, "/", ann)
	b.Fill("tier", "pro")
	b.Fill("reason", "paid")
	b.Press("Set tier")
	b.WaitFor("1 of 8 used, 7 left")
	wantText(t, shop.sluice(0, "audit", "--app=shop"), "plan <b>ann", "failed-logins <b>ann", "ticket 4711")

	for _, from := range []string{"tiers", "keys?rule=plan"} {
		b.Open("/apps/shop/" + from)
		b.Leave(chromedp.Click(`td a[href*="/usage?"]`))
		b.WaitFor("tier pro: 8")
	}
	shop.sluice(0, "approval", "on", "--app=shop", "-m=x")
	b.Press("Look up another key")
	b.Fill("key", "<b>ann")
	b.Press("Look up")
	b.WaitUntil(`new URLSearchParams(location.search).get("key") === "<b>ann"`)
	b.Fill("tier", "")
	b.Fill("reason", "left")
	b.Press("Ask for approval")
	b.WaitFor("waits for approval")
	resetOnPage(b, "plan")
	editor := personalToken(t, shop.Console, "lin")
	wantText(t, shop.sluice(1, "usage", "reset", "--app=shop", "--rule=everyone", "-m=x", editor), "only an admin")
	shop.sluice(0, "usage", "reset", "--app=shop", "--rule=everyone", "-m=x")
}

func TestTheUsagePageSaysWhyAKeyWithSomeLeftIsRefused(t *testing.T) {
	t.Parallel()
	const ann, why = "X-User: ann", "leaves room for the others"
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", fmt.Sprintf(`
routes:
  - {name: export, desc: d, match: {paths: [/export]}, upstreams: [%[1]q]}
  - {name: api, desc: d, match: {paths: [/**]}, upstreams: [%[1]q]}
limits:
  - {name: plan, desc: d, resource: api, key: ["header:X-User"], threshold: 11, window: 24h, scope: cluster}
  - {name: small, desc: d, resource: export, key: ["header:X-User"], threshold: 10, window: 24h, scope: cluster}
  - {name: exports, desc: d, resource: export, key: ["header:X-User"], algorithm: leaky-bucket, threshold: 4, window: 24h, scope: cluster}`,
		harness.StartUpstream(t, nil).URL))
	gateway := c.StartGateway("shop")
	gateway.Statuses(1, "/export", ann)
	gateway.Statuses(9, "/", ann)
	b := browser.As(t, c.Console, "wei", "viewer")
	b.Open("/apps/shop/usage?key=ann")
	b.WaitFor("9 of 11 used, 2 left")
	if text := b.Text("#usage"); strings.Contains(text, "Redis") {
		t.Errorf("one instance is exact, but the page says: %s", text)
	}

	c.StartGateway("shop")
	b.WaitFor(why)
	b.WaitFor("an even share")
	wantText(t, b.Text(limitRow("plan")), why)
	wantText(t, b.Text(limitRow("exports")), "an even share")
	if text := b.Text(limitRow("small")); strings.Contains(text, "Redis") {
		t.Errorf("a small quota holds nothing back, but the page says: %s", text)
	}
	c.prints("may hold back what is left for 4 s", "usage", "--app=shop", "ann")

	for range 2 { // all that is left comes free on the one gateway
		awaitPass(gateway, "/", ann)
	}
	b.WaitFor("11 of 11 used, 0 left")
	if text := b.Text(limitRow("plan")); strings.Contains(text, why) {
		t.Errorf("nothing is left, but the page says: %s", text)
	}
}

func TestACredentialStaysOutOfAddressesAndTheAudit(t *testing.T) {
	t.Parallel()
	const secret = "sk-live-0123456789"
	shop, gateway := startSupportedShop(t)
	wantPasses(t, gateway, 2, "X-Api-Key: "+secret)
	b := browser.As(t, shop.Console, "wei", "editor")
	b.Open("/apps/shop/usage")
	b.Fill("key", secret)
	b.Press("Look up")
	b.WaitFor("2 used")
	b.WaitFor("All refusals of this key")
	for _, rule := range []string{"partners", "plan", "failed-logins"} { // the last two by mistake
		resetOnPage(b, rule)
	}
	awaitPass(gateway, "/", "X-Api-Key: "+secret)
	b.WaitFor("1 used") // with a poll
	b.Fill("tier", "pro")
	b.Fill("reason", "paid")
	b.Press("Set tier")
	b.WaitFor("The tier is changed")

	addresses := browser.Eval[string](b, `[location.href, ...performance.getEntries().map((e) => e.name),
		...[...document.links].map((a) => a.href), ...[...document.forms].map((f) => f.getAttribute("action"))].join("\n")`)
	audit := shop.sluice(0, "audit", "--export=json")
	wantText(t, addresses, "/usage/reset")
	wantText(t, audit, "partners "+engine.HashValue(secret))
	all := addresses + b.Text("main") + audit + shop.Log() + shop.sluice(0, "usage", "--app=shop", secret) +
		shop.sluice(0, "usage", "export", "--app=shop") + shop.sluice(0, "tiers", "export", "--app=shop")
	if strings.Contains(all, secret) {
		t.Errorf("the credential shows in:\n%s", all)
	}
	b.Press("A link to pass on")
	b.WaitFor("1 used")
	wantText(t, b.Text(limitRow("failed-logins")), "look up the key itself")
}

func TestUsageOnTheCommandLine(t *testing.T) {
	t.Parallel()
	shop, gateway := startSupportedShop(t, "--redis="+harness.StartRedis(t).URL)
	gateway.Statuses(2, "/", "X-User: =1+1")
	gateway.Statuses(1, "/", "X-User: 00123456789012345678")
	gateway.Statuses(1, "/", "X-Api-Key: k")
	export := func(args ...string) string {
		return shop.sluice(0, append([]string{"usage", "export", "--app=shop"}, args...)...)
	}
	shop.WaitUntil("all calls are reported", func() bool { return strings.Contains(export(), "everyone,,,,1000,4,996,") })
	wantText(t, export(), "\uFEFFrule,key,within,tier,threshold,used,remaining,resetsAt\n", "plan,'=1+1,,,3,2,1,",
		"plan,'00123456789012345678,", "partners,"+engine.HashValue("k")+",,,,1,,")
	if one := export("--rule=plan"); strings.Count(one, "\n") != 3 {
		t.Errorf("the export of one quota is %s", one)
	}
	wantText(t, shop.sluice(1, "usage", "export", "--app=shop", "--rule=rate"), "is not a quota")
	shown := strings.Join(strings.Fields(shop.sluice(0, "usage", "--app=shop", "=1+1")), " ")
	wantText(t, shown, "tier: none", "plan 3 2 1", "rate 500 ? ? ? no quota", "partners by header:X-Plan 0 ?")
	wantText(t, shop.sluice(0, "usage", "--app=shop"), "everyone")
	wantText(t, shop.sluice(1, "usage", "reset", "--app=shop", "--rule=rate", "-m=x", "ann"), "cannot be reset")
	wantText(t, shop.sluice(1, "usage", "reset", "--app=shop", "--rule=by-address", "-m=x", "ann"), "counts by address")
	wantText(t, shop.sluice(1, "usage", "reset", "--app=shop", "--rule=plan", "ann"), "reason")

	// A count that has led to no ban yet can be reset too. Lifts arrive in order, so bob's tells that ann's is there.
	gateway.Statuses(2, "/login?wrong", "X-User: ann")
	gateway.Statuses(4, "/login?wrong", "X-User: bob")
	shop.WaitUntil("bob is banned", func() bool { return strings.Contains(shop.sluice(0, "usage", "--app=shop", "bob"), "banned until") })
	for _, user := range []string{"ann", "bob"} {
		shop.sluice(0, "usage", "reset", "--app=shop", "--rule=failed-logins", "-m=called", user)
	}
	awaitPass(gateway, "/login", "X-User: bob")
	if tries := gateway.Statuses(5, "/login?wrong", "X-User: ann")[http.StatusUnauthorized]; tries != 3 {
		t.Errorf("ann had %d tries after her reset, want 3", tries)
	}

	var usage record.KeyUsage
	shop.API(http.MethodPost, "/apps/shop/usage/lookup", api.KeyLookup{Key: "127.0.0.1"}, &usage)
	if usage.Key != "127.0.0.1" || usage.Limits[2].Rule != "by-address" || usage.Limits[2].Counts[0].Used != 4 {
		t.Errorf("the usage of an address is %+v", usage)
	}
}
