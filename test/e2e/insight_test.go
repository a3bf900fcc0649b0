package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func keyedRules(upstream string) string {
	return fmt.Sprintf(`
routes:
  - {name: orders, desc: Order service, match: {paths: [/order/**]}, upstreams: [%s]}
groups:
  - {name: checkout, desc: Kept apart from browsing, match: {paths: [/order/create], methods: [POST]}}
limits:
  - {name: per-user, desc: Stops scripts, resource: orders, key: [header:X-User-Id], missing: skip, threshold: 3, window: 1h}
  - {name: per-token, desc: For partners, resource: orders, key: [header:Authorization], missing: skip, threshold: 2, window: 1h}
`, upstream)
}

func awaitKeys(c *harness.Console, rule string, requests int64) (top record.TopKeys) {
	c.WaitUntil("the keys of "+rule+" are counted", func() bool {
		c.API("GET", "/apps/shop/top-keys?rule="+rule, nil, &top)
		return top.Requests == requests
	})
	return top
}

func awaitRefusal(c *harness.Console, search string) record.Refusal {
	var found record.Refusals
	c.WaitUntil("the refusal of "+search+" is stored", func() bool {
		c.API("GET", "/apps/shop/refusals?q="+url.QueryEscape(search), nil, &found)
		return len(found.Refusals) > 0
	})
	return found.Refusals[0]
}

func TestHotKeysAndRefusalsFromTheCLI(t *testing.T) {
	t.Parallel()
	const secret = "Bearer s3cret"
	c, file := terminal{t, harness.StartConsole(t)}, keyedRules(harness.StartUpstream(t, nil).URL)
	c.Publish("shop", file)
	one, two := c.StartGateway("shop"), c.StartGateway("shop")
	one.Statuses(5, "/order/1", "X-User-Id: ann")
	two.Statuses(2, "/order/1", "X-User-Id: ann")
	two.Statuses(1, "/order/1", "X-User-Id: bob")
	one.Statuses(2, "/order/1", "Authorization: "+secret)
	id := one.Get("/order/1?card=s3cret", "Authorization: "+secret).Header.Get("X-Request-Id")

	want := []wire.KeyCount{{KeyID: wire.KeyID{Key: "ann"}, Pass: 5, Block: 2}, {KeyID: wire.KeyID{Key: "bob"}, Pass: 1}}
	if top := awaitKeys(c.Console, "per-user", 8); !slices.Equal(top.Keys, want) || top.Estimated {
		t.Errorf("got %+v", top)
	}
	hash := awaitKeys(c.Console, "per-token", 3).Keys[0].Key
	c.prints(engine.HashValue(secret), "top-keys", "--app", "shop", "--rule", "per-token")
	c.fails("not a limit with a key", "top-keys", "--app", "shop", "--rule", "orders")

	// A refusal keeps the words of its own release.
	c.Publish("shop", strings.Replace(file, "For partners", "Reworded since", 1))
	got := awaitRefusal(c.Console, id)
	if got.Rule != "per-token" || got.Version != 1 || got.Desc != "For partners" || got.Author == "" || got.Key != hash || got.Path != "/order/1" {
		t.Errorf("got %+v", got)
	}
	if all := c.ok("refusals", "--app", "shop", "-o", "json"); strings.Contains(all, "s3cret") || awaitRefusal(c.Console, secret).RequestID != id {
		t.Errorf("a secret must be found and not shown: %s", all)
	}
	c.prints("Stops scripts", "refusals", "--app", "shop", "ann")

	treat := func(wantStatus int, args ...string) {
		t.Helper()
		c.prints("published version", append([]string{"key", "--app", "shop", "--rule", "per-token", "-m", "a partner", "--wait", "60s"}, args...)...)
		if got := one.Get("/order/1", "Authorization: "+secret).Status; got != wantStatus {
			t.Errorf("after %v: status %d", args, got)
		}
	}
	treat(http.StatusOK, "--threshold", "50", hash)
	treat(http.StatusForbidden, "--block", secret)
	if file := c.ok("get", "--app", "shop"); strings.Contains(file, "s3cret") || two.Get("/order/1", "Authorization: other").Status != http.StatusOK {
		t.Errorf("only that key must be blocked, by its hash: %s", file)
	}

	c.prints("refused with 403 by per-token-blocked", "explain", "--app", "shop", "-H", "authorization: "+secret, "/order/1")
	c.prints("route: orders\ngroups: checkout", "explain", "--app", "shop", "-X", "post", "https://shop.test//order/x/../%63reate?a=1")
	c.prints("answers 404", "explain", "--app", "shop", "--draft", harness.WriteFile(t, "draft.yaml", strings.Replace(file, "/order/**", "/v2/**", 1)), "/order/1")
	c.fails("not an IP address", "explain", "--app", "shop", "--client", "nobody", "/")
}

func TestAServicesRefusalsAreFound(t *testing.T) {
	t.Parallel()
	c := harness.StartConsole(t)
	c.Publish("shop", `limits: [{name: resets, desc: Stops guessing, resource: 'GET /reset/{token}', key: [ip], threshold: 0}]`)
	g, err := guard.New(guard.Config{App: "shop", Console: c.URL, Token: harness.Token, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	c.WaitApplied("shop", 1, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /reset/{token}", func(http.ResponseWriter, *http.Request) {})
	harness.Send(t, "GET", harness.StartUpstream(t, g.Middleware(mux).ServeHTTP).URL+"/reset/s3cret?a=s3cret", "", "X-Request-Id: r-1")

	got := awaitRefusal(c, "r-1")
	if text, _ := json.Marshal(got); got.Path != "/reset/******" || got.Key != "127.0.0.1" || got.Desc != "Stops guessing" ||
		strings.Contains(string(text), "s3cret") {
		t.Errorf("got %s", text)
	}
}

func TestBrowserTreatsAHotKeyAndTracesARefusal(t *testing.T) {
	t.Parallel()
	const user = `X-User-Id: <b>a&b</b>`
	c, file := harness.StartConsole(t), keyedRules(harness.StartUpstream(t, nil).URL)
	c.Publish("shop", file)
	g := c.StartGateway("shop")
	b := browser.As(t, c, "lin", "editor")
	b.Open("/apps/shop/keys")
	b.WaitFor("No keys in this period")
	g.Statuses(4, "/order/1", user)
	b.WaitFor("<b>a&b</b> Usage 100% 3 1")
	wantText(t, b.Text(".keys caption"), "per-user", "exact")

	b.Run(chromedp.SendKeys(chromedp.CSS(".treat [name=threshold]"), "4"))
	b.Press("Set threshold")
	wantText(t, b.Text("#review"), "per-user", "<b>a&b</b>", "4")
	b.Publish("a reseller")
	b.WaitFor("own threshold 4")
	c.WaitApplied("shop", 2, 1)
	passed, refused := g.Get("/order/1", user), g.Get("/order/1", user)
	if passed.Status != http.StatusOK || refused.Status != http.StatusTooManyRequests {
		t.Fatalf("under its own threshold: %d, then %d", passed.Status, refused.Status)
	}

	b.Press("Block key")
	wantText(t, b.Text("#review"), "per-user-blocked", "deny <b>a&b</b>")
	b.Publish("a scalper after all")
	c.WaitApplied("shop", 3, 1)
	if got := g.Get("/order/1", user).Status; got != http.StatusForbidden {
		t.Errorf("once blocked: status %d", got)
	}

	b.Press("Refusals")
	b.Fill("q", refused.Header.Get("X-Request-Id"))
	b.Press("Search")
	b.WaitFor("Release v2 by lin")
	wantText(t, b.Text(".refusals"), "429", "per-user", "Stops scripts", "a reseller")

	b.Press("GET 127.0.0.1/order/1")
	b.Fill("headers", user)
	b.Press("Try it")
	wantText(t, b.Text("#explanation"), "Refused with 403 by per-user-blocked", "route orders", "own threshold 4")
	b.Run(chromedp.Click(`//summary[.="Against a draft"]`))
	b.Fill("draft", file)
	b.Press("Try it")
	wantText(t, b.Text("#explanation"), "per-user counts it", "cannot see whether it has now", "In the draft")
}
