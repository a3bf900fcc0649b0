package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// pager is a DingTalk bot that refuses any post with the word "forbidden", as its content filter would.
type pager struct {
	mu   sync.Mutex
	said []string
}

func addPager(c terminal, name string) *pager {
	p := new(pager)
	bot := harness.StartUpstream(c.t, func(w http.ResponseWriter, r *http.Request) {
		var message struct{ Text struct{ Content string } }
		_ = json.NewDecoder(r.Body).Decode(&message)
		if strings.Contains(message.Text.Content, "forbidden") {
			_, _ = io.WriteString(w, `{"errcode":430102,"errmsg":"unfit text"}`)
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.said = append(p.said, message.Text.Content)
		_, _ = io.WriteString(w, `{"errcode":0}`)
	})
	c.ok("channels", "set", name, "--kind", "dingtalk", "--channel-url", bot.URL)
	return p
}

func (p *pager) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.said, "\n")
}

func (p *pager) heard(texts ...string) bool {
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			return false
		}
	}
	return true
}

func TestBrowserSeesErrorsSlownessAndADeadGateway(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t, "--public-url", "http://sluice.example")}
	var broken atomic.Bool
	upstream := harness.StartUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			time.Sleep(30 * time.Millisecond)
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c.Publish("shop", hourlyCap(upstream.URL, 1_000_000))
	c.Publish("shop", hourlyCap(upstream.URL, 2_000_000))
	b := browser.As(t, c.Console, "lin", "admin")
	g, oncall := c.StartGateway("shop"), addPager(c, "oncall")
	b.WaitFor("All is well")
	set := func(name, condition string, more ...string) {
		c.ok(append([]string{"alerts", "set", name, "--app", "shop", "--condition", condition, "--channel", "oncall"}, more...)...)
	}
	set("A forbidden name", "error-ratio", "--threshold", "0.5", "--window", "5s", "--min-requests", "3")
	set("Errors", "error-ratio", "--threshold", "0.5", "--window", "5s", "--min-requests", "3")
	set("Slow", "latency", "--threshold", "20", "--resource", "all", "--min-requests", "3")
	set("Nobody", "no-instance")

	broken.Store(true)
	c.WaitUntil("the chat hears of all but the text that it refuses", func() bool {
		g.Statuses(3, "/")
		return oncall.heard("FIRING · shop · Errors", "FIRING · shop · Slow · all", "error-ratio #1")
	})
	wantText(t, oncall.text(), "Failed in the last 5s: 100%", "Latest change: v2 by",
		"Roll back to v1: http://sluice.example/apps/shop/rollback?to=1")
	c.prints("calls in 30s", "overview")
	b.WaitFor("calls failed in the last 30 seconds")
	b.WaitFor("Latest change before it: v2")

	g.Kill()
	c.WaitUntil("the chat hears that nothing serves", func() bool { return oncall.heard("Nobody\nNo instance is connected") })
	// A day on, the instance has left every list and table.
	execSQL(t, c.Database, `DELETE FROM boots`)
	b.Open("/")
	wantText(t, b.Text("#unserved"), "shop")
	c.prints("no-instance", "overview")
	if page := b.Text("main"); strings.Contains(page, "All is well") || oncall.heard("RESOLVED") {
		t.Errorf("false comfort in\n%s\n%s", page, oncall.text())
	}
	b.Press("Roll back to v1")
	b.WaitFor("2000000")
}

func TestBrowserSilencesAnAlertThatFollowsARename(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	file := hourlyCap(harness.StartUpstream(t, nil).URL, 1)
	c.Publish("shop", file)
	g, first, second := c.StartGateway("shop"), addPager(c, "first"), addPager(c, "second")
	set := func(name string, more ...string) []string {
		return append([]string{"alerts", "set", name, "--app", "shop", "--condition", "block-count", "--window", "5s"}, more...)
	}
	c.fails(`no rule "cpa"`, set("Typo", "--rule", "cpa")...)
	c.fails(`a resource "al"`, set("Typo", "--resource", "al")...)
	c.fails("is a resource", set("Typo", "--rule", "all")...)
	c.ok(set("Star", "--resource", "*", "--channel", "first")...)
	c.ok(set("Route", "--resource", "all", "--channel", "first")...)
	c.ok(set("Limit", "--rule", "cap", "--channel", "first")...)
	steady := keepSending(t, g)
	c.WaitUntil("all three fire", func() bool { return first.heard("· Star", "· Route · all", "· Limit · cap") })

	b := browser.As(t, c.Console, "lin", "admin")
	rename := func(old, name string) {
		b.Open("/apps/shop/rule?name=" + old)
		b.Fill("name", name)
		b.Publish("a better name")
	}
	rename("cap", "ceiling")
	rename("all", "everything")
	c.prints("ceiling", "alerts")
	b.Open("/alerts")
	b.Press("Silence") // the first by name: Limit
	b.Fill("reason", "load test")
	b.Press("Silence it")
	b.WaitFor("lin: load test")
	c.ok(set("Limit", "--rule", "ceiling", "--channel", "first", "--channel", "second")...)
	c.ok(set("Route", "--resource", "everything", "--channel", "first", "--channel", "second")...)
	c.WaitUntil("the added channel is told", func() bool { return second.heard("FIRING · shop · Route · everything") })
	if second.heard("Limit") {
		t.Errorf("a silenced alert was sent: %s", second.text())
	}
	c.prints("silenced until", "alerts", "silence", "Limit", "--app", "shop", "--for", "2s")
	c.WaitUntil("the silence ends", func() bool { return second.heard("FIRING · shop · Limit · ceiling") })
	steady()
	if strings.Count(first.text(), "[Sluice]") != 3 {
		t.Errorf("a rename was told as news:\n%s", first.text())
	}

	b.Open("/apps/shop/delete?name=ceiling")
	b.Publish("no longer needed")
	c.prints("cannot fire", "alerts")
}

// keepSending sends requests until the function that it returns is called.
func keepSending(t *testing.T, g *harness.Gateway) (stop func()) {
	done := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
				_, _ = harness.Try(http.MethodGet, g.URL, "")
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); sending.Wait() })
	t.Cleanup(stop)
	return stop
}

func TestBrowserEditorsOfAnAlertOrChannelKeepEachOthersWork(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	addPager(c, "oncall")
	theirs := func(threshold int, window string) {
		c.ok("alerts", "set", "Refusals", "--condition", "block-count", "--threshold", fmt.Sprint(threshold), "--window", window)
	}
	theirs(100, "1m")
	b := browser.As(t, c.Console, "lin", "admin")
	b.Open("/alerts/1")
	theirs(7, "1m")
	b.Fill("for", "30s")
	b.Press("Save")
	b.WaitFor("Over 7 refused in 1m for at least 30s")

	b.Open("/alerts/1")
	b.Fill("threshold", "500%")
	b.Press("Save")
	b.WaitFor("is a share")
	theirs(8, "5m")
	b.Fill("threshold", "9")
	b.Press("Save")
	b.WaitFor("someone changed this to 8")
	c.prints("> 8 in 5m", "alerts")
	b.Press("Save")
	b.WaitFor("Over 9 refused in 5m")

	b.Open("/channels/oncall")
	c.ok("channels", "set", "oncall", "--language", "zh")
	b.Fill("secret", "mine")
	b.Press("Save")
	b.WaitFor("someone has changed the channel")
	b.Fill("secret", "mine")
	b.Press("Save")
	var answer struct{ Channels []record.Channel }
	c.API("GET", "/channels", nil, &answer)
	if got := answer.Channels[0]; got.Language != "zh" || !got.Signed {
		t.Errorf("the channel is %+v", got)
	}
}

func TestBrowserSaysWhoHearsOfAnOverride(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", hourlyCap(harness.StartUpstream(t, nil).URL, 1))
	c.ok("approval", "on", "--app", "shop", "-m", "an audit")
	oncall := addPager(c, "oncall")
	b := browser.As(t, c.Console, "lin", "admin")
	b.Open("/apps/shop/delete?name=cap")
	b.WaitFor("No alert with a channel covers this app")
	c.ok("alerts", "set", "Drift", "--condition", "drift", "--channel", "oncall")
	b.Open("/apps/shop/delete?name=cap")
	b.WaitFor("It sends a notice to oncall")
	b.Fill("reason", "an emergency")
	b.Press("Override approval")
	c.WaitUntil("the chat hears of it", func() bool { return oncall.heard("NOTICE · shop") })
}
