package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// typeInto presses keys, as a browser restores only what a person has typed.
func typeInto(b *browser.Browser, selector, text string) {
	b.Run(runScript(fmt.Sprintf(`document.querySelector(%q).focus()`, selector)), chromedp.KeyEvent(text))
}

func leaveAndComeBack(b *browser.Browser) {
	// A page that listens for unload is loaded anew, as is any that the browser has dropped from its cache.
	b.Run(runScript(`addEventListener("unload", () => {})`))
	b.Open("/apps")
	b.Leave(runScript(`history.back()`))
}

func TestAfterBackAFormSendsAndKeepsWhatItShows(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", "limits: [{name: total, desc: d, resource: r, threshold: 5}]")
	b := browser.As(t, console, "lin", "admin")

	b.Open("/alerts/new")
	typeInto(b, "#f-for", "45s")
	leaveAndComeBack(b)
	b.Press("中文")
	b.Press("English")
	wantValues(t, b, map[string]string{"for": "45s"})

	b.Open("/apps/shop/file")
	b.WaitUntil(`!!document.querySelector(".ace_line")`)
	b.Run(runScript(`ace.edit(document.querySelector(".file-editor")).setValue("limits: []")`))
	leaveAndComeBack(b)
	shown := browser.Eval[string](b, `ace.edit(document.querySelector(".file-editor")).getValue()`)
	wantValues(t, b, map[string]string{"file": shown})
}

func TestHotKeysKeepsATypedThresholdAndSaysWhenABlockEnds(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", keyedRules(harness.StartUpstream(t, nil).URL))
	c.StartGateway("shop").Statuses(2, "/order/1", "X-User-Id: ann")
	awaitKeys(c.Console, "per-user", 2)
	block := func(key string, more ...string) {
		c.ok(append([]string{"key", "--app=shop", "--rule=per-user", "--block", "-m", "a bot", key}, more...)...)
	}
	block("hour", "--expires-in=1h")
	block("day", "--expires-in=24h")
	block("ever", "--expires-in=1h")
	block("ever")
	var top record.TopKeys
	c.API("GET", "/apps/shop/top-keys?rule=per-user", nil, &top)
	left := map[string]time.Duration{}
	for _, block := range top.Blocked {
		if !block.Until.IsZero() {
			left[block.Key] = time.Until(block.Until).Round(time.Hour)
		}
	}
	if got := fmt.Sprint(left); len(top.Blocked) != 3 || got != "map[day:24h0m0s hour:1h0m0s]" {
		t.Errorf("of %v, these end: %s", top.Blocked, got)
	}

	b := browser.As(t, c.Console, "lin", "admin")
	b.Open("/apps/shop/keys?range=1h")
	wantText(t, b.Text("#keys"), "hour blocked by per-user-blocked block ends", "UTC+8")
	typeInto(b, "[name=threshold]", "500%")
	b.Run(runScript(`document.activeElement.blur()`))
	b.WaitFor("Paused while you select or type")
	wantValues(t, b, map[string]string{"threshold": "500%"})
	if browser.Eval[bool](b, `document.querySelector("form.treat").checkValidity()`) {
		t.Error("500% passes for a threshold")
	}
	b.Click("#paused button")
	b.WaitUntil(`document.getElementById("paused").hidden`)
}

func TestSettingAnAlertKeepsWhatIsNotGiven(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.ok("apps", "create", "shop")
	addPager(c, "oncall")
	set := func(want string, flags ...string) {
		t.Helper()
		printed := c.ok(append([]string{"alerts", "set", "A", "--app=shop"}, flags...)...)
		wantText(t, strings.Join(strings.Fields(printed), " "), want)
	}
	c.fails("condition", "alerts", "set", "A", "--app=shop")
	set("block-count > 9 in 5m - 30s oncall false",
		"--condition=block-count", "--threshold=9", "--window=5m", "--for=30s", "--channel=oncall", "--disabled")
	set("block-count > 7 in 5m - 30s oncall false", "--condition=block-count", "--threshold=7")
	set("block-count > 7 in 5m - 0s oncall true", "--for=0s", "--no-disabled")
	set("no-instance - 0s oncall true", "--condition=no-instance")
	set("drift - 0s - true", "--condition=drift", "--replace")

	c.ok("apps", "archive", "shop", "-m", "retired")
	c.prints("shop is archived, so this alert cannot fire", "alerts")
}

func TestAChartsLastTimeLabelIsWhole(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", "{}")
	b := browser.As(t, console, "lin", "admin")
	// The period's last second is a whole minute, so a label is centred on the chart's very end.
	last := time.Now().UTC().Truncate(time.Minute)
	from, to := last.Add(-time.Minute).Format(time.RFC3339), last.Add(time.Second).Format(time.RFC3339)
	b.Open("/apps/shop?from=" + from + "&to=" + to)
	b.WaitUntil(`!!document.querySelector(".chart canvas")`)
	b.Run(runScript(`{
		window.roomAfter = {};
		const pen = document.querySelector(".chart canvas").getContext("2d");
		pen.fillText = (text, x) => (roomAfter[text] = pen.canvas.width - x - pen.measureText(text).actualBoundingBoxRight);
		dispatchEvent(new Event("themechange"));
	}`))
	room := fmt.Sprintf("roomAfter[%q]", last.Add(8*time.Hour).Format(time.TimeOnly)) // the browser is in Shanghai
	b.WaitUntil(room + " !== undefined")
	if pixels := browser.Eval[float64](b, room); pixels < 0 {
		t.Errorf("the last label is cut by %.0f pixels", -pixels)
	}
}

func TestAPeriodSaysWhatItsTotalsCover(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", "{}")
	b := browser.As(t, console, "lin", "admin")
	// An hour is charted by the minute, so its ends move out to whole ones.
	start := time.Now().UTC().Truncate(time.Hour).Add(-2 * time.Hour)
	from, to := start.Add(30*time.Second), start.Add(time.Hour-30*time.Second)
	b.Open("/apps/shop?from=" + from.Format(time.RFC3339) + "&to=" + to.Format(time.RFC3339))
	inShanghai := start.Add(8 * time.Hour)
	b.WaitFor(inShanghai.Format(time.DateTime) + " – " + inShanghai.Add(time.Hour).Format(time.DateTime))
}
