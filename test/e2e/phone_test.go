package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const phoneWidth = 375

// misfits is a script that names what widens the page, and the time inputs that are too narrow for their text.
const misfits = `{
	const edge = document.documentElement.clientWidth;
	const sticksOut = (e) => e.getBoundingClientRect().left + e.offsetWidth > edge + 1;
	const wide = document.documentElement.scrollWidth > edge ? [document.body, ...document.querySelectorAll("body :not(.scroll *, .file-editor *)")] : [];
	const cut = [...document.querySelectorAll("[type=datetime-local]")].filter((e) => e.checkVisibility() && e.offsetWidth < 200);
	[...wide.filter(sticksOut).slice(-3), ...cut].map((e) => e.outerHTML.slice(0, 120)).join("\n");
}`

func TestEveryPageFitsAPhone(t *testing.T) {
	t.Parallel()
	long := func(word string) string { return word + strings.Repeat("Of_the_Sale", 5) }
	app, route, limit, user, channel := long("shop"), long("orders"), long("total"), long("lin"), long("chat")
	upstream := harness.StartUpstream(t, nil).URL
	c := terminal{t, harness.StartConsole(t)}
	file := fmt.Sprintf(`
routes: [{name: %[1]s, desc: %[1]s, match: {paths: [/**], headers: {X-User-Id: {}}}, upstreams: [%[3]s]}]
limits: [{name: %[2]s, desc: %[2]s, resource: %[1]s, key: [header:X-User-Id], threshold: 9, window: 1h}]`, route, limit, upstream)
	c.Publish(app, file)
	c.Publish(app, strings.Replace(file, "threshold: 9", "threshold: 2", 1))
	c.ok("channels", "set", channel, "--kind=webhook", "--channel-url", upstream)
	c.ok("alerts", "set", long("Lost"), "--condition=instance-lost", "--channel", channel)
	c.StartGateway(app).Statuses(5, "/"+long("buy"), "X-User-Id: "+long("buyer"))
	c.waitForTraffic(app)
	c.ok("service-accounts", "add", long("ci"))
	c.ok("service-accounts", "token", long("ci"), long("builds"), "--expires-in=90d")

	b := browser.As(t, c.Console, user, "admin")
	b.Open("/account")
	b.Fill("name", long("laptop"))
	b.Press("Issue token")
	b.Open("/plans")
	b.Fill("name", long("Plan"))
	b.Fill("reason", long("Buyers"))
	b.Press("Create draft")
	b.Open("/apps/" + app + "/rule?name=" + limit)
	b.Fill("threshold", "800")
	b.Press("Review change")
	b.Press("Add to the plan")

	pages := []string{
		"/", "/apps", "/search?q=sale", "/audit", "/account", "/team", "/team/" + user, "/plans", "/plans/1", "/" + long("missing"),
		"/alerts", "/alerts/new", "/alerts/1", "/alerts/1/silence", "/channels", "/channels/" + channel, "/login", "/apps/" + app,
		"/signing-key", "/team/" + long("ci"),
	}
	for _, page := range []string{
		"rule?name=" + route, "rule?name=" + limit, "file", "import", "delete?name=" + limit, "rollback?to=1", "history", "diff?from=1&to=2",
		"keys", "refusals", "explain", "resources", "lint", "advice", "plans", "instances", "settings", "bind", "sentinel", "tiers",
		"usage", "usage?key=" + long("buyer"), "rules",
	} {
		pages = append(pages, "/apps/"+app+"/"+page)
	}
	b.Run(chromedp.EmulateViewport(phoneWidth, 700))
	for _, otherLanguage := range []string{"中文", "English"} {
		for _, page := range pages {
			b.Open(page)
			b.Run(runScript(`for (const part of document.querySelectorAll("details")) part.open = true`))
			if found := browser.Eval[string](b, misfits); found != "" {
				t.Errorf("%s, %s: these do not fit:\n%s", page, browser.Eval[string](b, "document.documentElement.lang"), found)
			}
		}
		b.WaitUntil(fmt.Sprintf(`[...document.querySelectorAll(".rules td")].every((e) => e.getBoundingClientRect().right <= %d)`, phoneWidth))
		b.Press(otherLanguage)
	}
	wantText(t, b.Text("#rules"), "2 per 1h")

	// A table that does scroll sideways stays there when it is refreshed.
	b.Open("/apps/" + app + "/instances")
	b.Run(runScript(`{ const wide = new CSSStyleSheet(); wide.insertRule(".scroll table { width: 900px }"); document.adoptedStyleSheets = [wide]; }`))
	const table = `document.querySelector("[data-polls] .scroll")`
	b.Run(runScript(`Object.assign(` + table + `, {scrollLeft: 40, stale: true})`))
	b.WaitUntil(`!` + table + `.stale && ` + table + `.scrollLeft === 40`)
}
