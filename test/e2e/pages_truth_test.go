package e2e

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// execSQL stands in for time that a test cannot wait out.
func execSQL(t *testing.T, database, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
}

func TestBrowserTriesARefusalAndLiftsABlock(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", keyedRules(harness.StartUpstream(t, nil).URL))
	g := c.StartGateway("shop")
	g.Statuses(4, "/order/1", "X-User-Id: ann")
	g.Statuses(3, "/order/2", "Authorization: Bearer s3cret")
	awaitRefusal(c.Console, "ann")
	awaitRefusal(c.Console, "Bearer s3cret")
	b := browser.As(t, c.Console, "lin", "admin")
	try := func(rule string) {
		b.Open("/apps/shop/refusals?rule=" + rule)
		b.Leave(chromedp.Evaluate[chromedp.Void](`document.querySelector('.refusals [title="Try a request"]').click()`))
	}
	try("per-user")
	wantText(t, b.Value("headers"), "X-User-Id: ann")
	b.Press("Try it")
	b.WaitFor("per-user counts it, and had no room")
	try("per-token")
	b.WaitFor("does not have the value of header:Authorization")
	b.Press("Try it")
	b.WaitFor("per-token does not meet this as it met the refused request")
	b.Fill("headers", "Authorization: Bearer s3cret")
	b.Press("Try it")
	b.WaitFor("per-token counts it")

	key := func(rule string, more ...string) []string {
		return append([]string{"key", "--app", "shop", "--rule", rule, "-m", "a test"}, more...)
	}
	c.ok(key("per-user", "--block", "ann")...)
	c.ok(key("per-user", "--block", "never-seen")...)
	c.ok(key("per-token", "--block", "Bearer s3cret")...)
	c.prints("per-user-blocked", "top-keys", "--app", "shop", "--rule", "per-user")
	c.WaitUntil("ann is denied", func() bool { return g.Get("/order/1", "X-User-Id: ann").Status == 403 })
	b.Open("/apps/shop/keys?range=1h")
	wantText(t, b.Text("main"), "ann blocked by per-user-blocked", "never-seen blocked by per-user-blocked", "blocked by per-token-blocked")
	b.Open("/apps/shop/keys?range=1h&rule=per-user")
	b.Press("Lift the block")
	b.Publish("a mistake")
	c.WaitUntil("ann meets the limit again", func() bool { return g.Get("/order/1", "X-User-Id: ann").Status == 429 })
	if status := g.Get("/order/1", "X-User-Id: never-seen").Status; status != 403 {
		t.Errorf("another blocked key gets %d", status)
	}
	c.ok(key("per-token", "--unblock", "Bearer s3cret")...)
	c.fails("no list denies", key("per-token", "--unblock", "Bearer s3cret")...)
}

func TestBrowserShowsThePastOfARenamedLimit(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", keyedRules(harness.StartUpstream(t, nil).URL))
	g := c.StartGateway("shop")
	from := time.Now().Add(-time.Second)
	g.Statuses(10, "/order/1", "X-User-Id: ann")
	awaitKeys(c.Console, "per-user", 10)
	b := browser.As(t, c.Console, "lin", "admin")
	for old, name := range map[string]string{"per-user": "per-buyer", "orders": "ordering"} {
		b.Open("/apps/shop/rule?name=" + old)
		b.Fill("name", name)
		b.Publish("a better name")
		b.Open("/apps/shop/rule?name=" + old)
		wantValues(t, b, map[string]string{"name": name})
	}
	var traffic record.Traffic
	c.API("GET", "/apps/shop/traffic?resource=ordering&from="+url.QueryEscape(from.Format(time.RFC3339)), nil, &traffic)
	if traffic.Totals != (record.Totals{Pass: 3, Block: 7}) || traffic.Points[len(traffic.Points)-1].BlockedBy["per-buyer"] == 0 {
		t.Errorf("the route's past is %+v", traffic)
	}
	c.prints("ann", "refusals", "--app", "shop", "--rule", "per-buyer")

	b.Open("/apps/shop/explain?url=/order/1&refusedBy=per-user&key=ann")
	wantText(t, b.Value("headers"), "X-User-Id: ann")

	b.Open("/apps/shop?by=rule&name=per-buyer")
	b.Click(".period summary")
	shanghai := time.FixedZone("", 8*3600)
	for id, at := range map[string]time.Time{"f-from": from, "f-to": time.Now().Add(time.Minute)} {
		typed := at.In(shanghai).Format("2006-01-02T15:04")
		b.Run(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`void (document.getElementById(%q).value = %q)`, id, typed)))
	}
	b.Press("Show")
	b.WaitFor("per-buyer In all Pass 3 Block 7")

	preview := func(threshold, window string) {
		b.Open("/apps/shop/rule?name=per-buyer")
		b.Fill("threshold", threshold)
		b.Fill("window", window)
		b.Press("Review change")
	}
	// After two minutes, keys are kept only by the minute.
	execSQL(t, c.Database, `UPDATE top_keys SET step = 60, start = start / 60 * 60`)
	preview("2", "1h")
	b.WaitFor("would have refused at least 8 of 10 requests")
	preview("2", "1s")
	b.WaitFor("Its 10 requests are kept only as sums")

	b.Open("/apps/shop")
	execSQL(t, c.Database, `DELETE FROM sessions`)
	b.WaitFor("Your session has ended")
	b.WaitFor("Logged out")
}

func TestBrowserSaysWhenInstancesIsPausedAndWhenOneConnected(t *testing.T) {
	t.Parallel()
	c := harness.StartConsole(t)
	c.Publish("shop", hourlyCap(harness.StartUpstream(t, nil).URL, 1))
	c.StartGateway("shop")
	execSQL(t, c.Database, `UPDATE boots SET started_at = '2020-01-01', connected_at = '2020-01-01'`)
	c.Restart()
	b := browser.As(t, c, "lin", "admin")
	suggested := func() string {
		b.Open("/apps/shop/instances")
		return regexp.MustCompile(`--listen (\S+)`).FindStringSubmatch(b.Text("main"))[1]
	}
	first := suggested()
	taken, err := net.Listen("tcp", first)
	if err != nil {
		t.Fatalf("the page suggests %s: %v", first, err)
	}
	defer taken.Close()
	if suggested() == first {
		t.Errorf("the page still suggests %s", first)
	}
	c.WaitUntil("the page has the time of the new connection", func() bool {
		text := b.Text("#instances")
		return strings.Contains(text, "connected") && !strings.Contains(text, "2020-")
	})

	for path, part := range map[string]string{"/apps/shop/instances": "instances", "/": "overview"} {
		b.Open(path)
		b.Run(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`getSelection().selectAllChildren(document.querySelector("#%s div"))`, part)))
		b.WaitFor("what you see is not live")
		b.Click("#paused button")
		b.WaitUntil(`document.getElementById("paused").hidden`)
	}
}
