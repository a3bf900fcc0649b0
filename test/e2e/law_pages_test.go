package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// colleague publishes a rule file with a reason of its own.
func (c terminal) colleague(token, reason, file string) {
	c.t.Helper()
	c.ok("apply", "--app=shop", "--merge", "-m", reason, token, harness.WriteFile(c.t, "theirs.yaml", file))
}

func (c terminal) wantRules(wants ...string) {
	c.t.Helper()
	wantText(c.t, c.ok("get", "--app=shop"), wants...)
}

// wantInView waits until each of the selectors' elements is whole on the screen.
func wantInView(b *browser.Browser, selectors ...string) {
	for _, selector := range selectors {
		b.WaitUntil(fmt.Sprintf(`(box => box?.top >= 0 && box.bottom <= innerHeight + 1)(document.querySelector(%q)?.getBoundingClientRect())`, selector))
	}
}

func TestBrowserPublishesAgainAfterAConflictInTheRuleFile(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	wei, file := personalToken(t, c.Console, "wei"), saleRules("http://127.0.0.1:9001", 1000)
	c.Publish("shop", file)
	b := browser.As(t, c.Console, "lin", "admin")
	b.Open("/apps/shop/file")
	mine := strings.Replace(file, "1000", "2000", 1)
	for i := range 12 { // a diff that is longer than the screen
		mine += fmt.Sprintf("  - {name: more-%d, desc: More, resource: orders, threshold: 9}\n", i)
	}
	b.Fill("file", mine)
	b.Press("Review change")

	c.colleague(wei, "the database is slow", strings.NewReplacer("1000", "700", "500", "50").Replace(file))
	c.colleague(wei, "bots at the till", incidentBlock)
	b.Publish("sale starts")
	notice := b.Text("#review [role=alert]")
	wantText(t, notice, "wei, in v2: the database is slow", "lowered total threshold 1000 → 700")
	if diff := b.Text("#review .diff"); strings.Contains(notice+diff, "bots") || strings.Contains(diff, "per-user") {
		t.Errorf("the review is about more than total: %s %s", notice, diff)
	}
	wantInView(b, "#review [role=alert]", "button[name=publish]")
	b.Press("Publish")
	c.wantRules("threshold: 2000", "threshold: 50\n", "10.0.0.7", "more-11")
}

func TestBrowserAdoptsWithoutUndoingLaterReleases(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	const limits = `limits: [{name: pay, desc: d, resource: /pay, threshold: 50}, {name: cart, desc: d, resource: /cart, threshold: 80}]`
	s.Publish("shop", limits)
	s.ok("sentinel", "bind", "--app=shop", "-m", "move over")
	s.awaitNacos(record.NacosPublished)
	b := browser.As(t, s.Console, "lin", "admin")
	s.edit("shop-flow-rules", `[{"name": "pay", "resource": "/pay", "count": 70}, {"name": "cart", "resource": "/cart", "count": 80}]`)
	b.Open("/apps/shop/sentinel")
	b.WaitFor("50 → 70")
	b.Press("Adopt")

	s.colleague(personalToken(t, s.Console, "wei"), "the bank is slow", strings.NewReplacer("50", "20", "80", "30").Replace(limits))
	b.Fill("reason", "raised for the sale")
	b.Press("Adopt")
	wantText(t, b.Text("#review"), "wei, in v2: the bank is slow", "20 → 70")
	b.Press("Adopt")
	s.wantRules("threshold: 70", "threshold: 30")
}

func TestBrowserFollowsRenamesAndRollsBackEverything(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	file := saleRules("http://127.0.0.1:9001", 1000)
	c.Publish("shop", file)
	b := browser.As(t, c.Console, "lin", "admin")

	b.Open("/apps/shop/rule?name=total")
	b.Fill("threshold", "300")
	b.Press("Review change")
	c.Publish("shop", strings.NewReplacer("orders", "checkout", "total", "overall").Replace(file))
	b.Publish("the database is slow")
	wantText(t, b.Text("#review"), "renamed limit total → overall", "threshold 1000 → 300")
	b.Press("Publish")
	if live := c.ok("get", "--app=shop"); strings.Contains(live, "name: total") || strings.Contains(live, "orders") || !strings.Contains(live, "300") {
		t.Errorf("after an edit across two renames:\n%s", live)
	}
	if made := c.ok("rollback", "--app=shop", "--to=1", "--rule=overall", "-m", "back"); strings.Contains(made, "orders") {
		t.Errorf("the limit is back on a route that is gone:\n%s", made)
	}

	b.Open("/apps/shop/rollback?to=1")
	b.Fill("reason", "all of it")
	c.colleague(personalToken(t, c.Console, "wei"), "bots at the till", incidentBlock)
	b.Press("Publish")
	wantText(t, b.Text("#review"), "bots at the till", "bots removed")
	b.Press("Publish")
	if left := c.ok("diff", "--app=shop", "--from=1"); left != "" {
		t.Errorf("the rules differ from v1:\n%s", left)
	}
}

func TestBrowserReviewSaysAllInTime(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	file := saleRules("http://127.0.0.1:9001", 1000)
	c.Publish("shop", file)
	b := browser.As(t, c.Console, "wei", "editor")

	b.Open("/apps/shop/file")
	b.Fill("file", file+`access: [{name: bots, desc: d, resource: orders, key: [host], deny: [a, b, c, d, e, f, g, h, i, the-tenth]}]`)
	b.Press("Review change")
	b.Click("#review .diff summary")
	b.WaitFor("the-tenth")

	// The same form arrives twice, as after a double click or Back.
	b.Fill("reason", "bots at the till")
	b.WaitUntil(`window.sent ??= (form => fetch(form.action, {
		method: "POST", body: new URLSearchParams(new FormData(form, form.querySelector("[name=publish]"))),
	}).then(() => window.answered = true))(document.querySelector("#review").closest("form")), window.answered`)
	b.Press("Publish")
	b.WaitUntil(`location.pathname === "/apps/shop/rules"`)
	c.prints("version 2,", "status", "--app=shop")

	b.Open("/apps/shop/rule?name=total")
	b.Fill("threshold", "300")
	b.Press("Review change")
	c.ok("apps", "archive", "shop", "-m", "retired")
	b.Publish("too late")
	wantText(t, b.Text("#review [role=alert]"), "is archived")
	wantInView(b, "#review [role=alert]")
}
