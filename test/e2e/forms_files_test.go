package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// inView is a script that says whether the top of what selector finds is on the screen.
func inView(selector string) string {
	return fmt.Sprintf(`(({top, height}) => height > 0 && top >= 0 && top < innerHeight)(document.querySelector(%q).getBoundingClientRect())`,
		selector)
}

func TestRuleFileMarksTheLineOfASlip(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	file := "limits:\n"
	for i := range 50 {
		file += fmt.Sprintf("  - name: l%d\n    desc: d\n    resource: r%d\n    threshold: 5\n", i, i)
	}
	console.Publish("shop", file)
	slipped := strings.Replace(file, "    resource: r39\n    threshold: 5", "    resource: r39\n   threshold: 7", 1)
	wantText(t, harness.Run(t, "check", harness.WriteFile(t, "rules.yaml", slipped)).Stderr, "161", "check this line's indentation")

	b := browser.As(t, console, "lin", "editor")
	b.Open("/apps/shop/file")
	b.Fill("file", slipped)
	b.Press("Review change")
	wantText(t, b.Text("#review"), "line 161 not valid YAML")
	b.WaitUntil(`document.querySelector(".ace_gutter-cell.faulty")?.innerText.trim() === "161"`)
	b.WaitUntil(inView(".line-note"))
	wantText(t, b.Text(".line-note"), "check this line's indentation")

	// The cursor waits at the start of that line.
	b.Run(chromedp.KeyEvent(" " + kb.End + "0"))
	b.Press("中文")
	b.Press("English")
	wantText(t, b.Text("#review"), "l39 threshold 5 → 70")
	b.Publish("more room")
	wantText(t, b.Text("#rules"), "70 per 1s")
}

func TestImportShowsFindingsBesidePublishAndHasTheirOptions(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", "{}")
	file := "spring:\n  config.activate.on-profile: prod\n  cloud:\n    gateway:\n      routes:\n" +
		"        - {id: gray, uri: 'grayLb://orders', predicates: [Path=/gray/**]}\n" +
		"        - {id: cart, uri: 'lb://cart', predicates: [Path=/cart/**], filters: [AuthFilter]}\n"
	for i := range 30 {
		file += fmt.Sprintf("        - {id: r%d, uri: 'lb://s%d', predicates: [Path=/r%d/**], filters: [SaveSession]}\n", i, i, i)
	}
	b := browser.As(t, console, "lin", "admin")
	b.Open("/apps/shop/import")
	b.Fill("type", "routes")
	b.Fill("content", "spring.profiles.active: dev\n---\n"+file)
	b.Fill("desc", "From the old gateway")
	b.Press("Review change")
	wantText(t, b.Text("#review"), "--profile")
	b.Fill("profiles", "prod, east")
	b.Press("Review change")
	wantText(t, b.Text("#findings"), "--lb-scheme", "--drop-filter")
	b.WaitUntil(inView("#findings") + " && " + inView("[name=publish]"))

	b.Fill("lbSchemes", "grayLb")
	b.Fill("dropFilters", "AuthFilter, SaveSession")
	b.Press("Review again")
	b.Publish("moving over")
	rules := b.Text("#rules")
	wantText(t, rules, "lb://orders", "lb://cart")
	if strings.Contains(rules, "Access lists") {
		t.Errorf("a route is closed although its filter was dropped: %s", rules)
	}
}
