// Package browser drives the console in a real Chromium. A script error, or
// anything that the content security policy blocks, fails the test.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/test/harness"
)

// Password is that of every user that this package adds.
const Password = "correct horse battery"

// Browser is one person's Chromium, in English and in UTC+8. Selectors are CSS.
type Browser struct {
	t       *testing.T
	ctx     context.Context
	console *harness.Console
}

// Start opens a browser in which nobody is logged in.
func Start(t *testing.T, console *harness.Console) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("accept-lang", "en"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1360, 900), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	b := &Browser{t: t, ctx: ctx, console: console}
	if _, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Shanghai"}); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	var watchers sync.WaitGroup
	t.Cleanup(func() { stop(); watchers.Wait() })
	watch(b, &watchers, runtime.ExceptionThrown, func(e runtime.EventExceptionThrown) {
		t.Errorf("in the browser: %v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
	})
	watch(b, &watchers, log.EntryAdded, func(e log.EventEntryAdded) {
		if e.Entry.Source == log.EntrySourceSecurity {
			t.Errorf("in the browser: %s", e.Entry.Text)
		}
	})
	watch(b, &watchers, page.JavascriptDialogOpening, func(page.EventJavascriptDialogOpening) {
		_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
	})
	return b
}

func watch[E any](b *Browser, watchers *sync.WaitGroup, event cdp.Event[E], handle func(E)) {
	events := chromedp.Events(b.ctx, event)
	watchers.Go(func() {
		for e, err := range events {
			if err != nil {
				return
			}
			handle(e)
		}
	})
}

// As adds a user with a role in all apps, and logs them in on the login page.
func As(t *testing.T, console *harness.Console, name, role string) *Browser {
	t.Helper()
	console.API("POST", "/users", map[string]string{"name": name, "password": Password, "role": role}, nil)
	b := Start(t, console)
	b.LogIn(name)
	return b
}

// LogIn logs a user in, who must have Password.
func (b *Browser) LogIn(name string) {
	b.t.Helper()
	b.Open("/login")
	b.Fill("name", name)
	b.Fill("password", Password)
	b.Press("Log in")
	b.WaitFor("Log out")
}

// SetupLink returns the last one-time link that a console printed.
func SetupLink(console *harness.Console) string {
	console.WaitForLog("/setup?token=")
	links := regexp.MustCompile(`/setup\?token=\w+`).FindAllString(console.Log(), -1)
	return links[len(links)-1]
}

// Run runs chromedp actions, which must succeed.
func (b *Browser) Run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.Text("body"))
	}
}

// Open goes to a path of the console.
func (b *Browser) Open(path string) {
	b.t.Helper()
	b.Run(chromedp.Navigate(b.console.URL + path))
}

// Fill replaces the value of the form field with that name, or chooses it in a select.
func (b *Browser) Fill(name, value string) {
	b.t.Helper()
	selector := fmt.Sprintf("main [name=%q]:not([type=hidden])", name)
	b.WaitUntil(fmt.Sprintf(`document.querySelector(%q)?.checkVisibility()`, selector+":not([data-notes]), "+selector+" + .file-editor"))
	b.Run(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const field = document.querySelector(%q), value = %q;
		if (field.dataset.notes) ace.edit(field.nextElementSibling).setValue(value);
		else field.value = value;
		for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, {bubbles: true}));
	}`, selector, value)))
}

// FillRow types into the empty row of a field with rows, a cell to each of its controls.
func (b *Browser) FillRow(name string, cells ...string) {
	b.t.Helper()
	encoded, _ := json.Marshal(cells) // text always encodes
	b.Run(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const row = [...document.getElementsByName(%q)].at(-1).parentElement;
		row.closest("details")?.setAttribute("open", "");
		%s.forEach((text, i) => {
			row.children[i].value = text;
			row.children[i].dispatchEvent(new Event("input", {bubbles: true}));
		});
	}`, name+":name", encoded)))
}

// Value returns what the form field with that name holds.
func (b *Browser) Value(name string) string {
	return Eval[string](b, fmt.Sprintf(`document.querySelector("main [name='%s']").value`, name))
}

// Press clicks the first button or link with exactly that text, and waits for the page that it leads to.
func (b *Browser) Press(text string) {
	b.t.Helper()
	// A click by position would miss when a preview arrives and moves the button.
	target := fmt.Sprintf(`document.evaluate(%q, document).iterateNext()`, fmt.Sprintf(`(//button|//a)[normalize-space()=%q]`, text))
	b.WaitUntil(target + `?.checkVisibility()`)
	b.Leave(chromedp.Evaluate[chromedp.Void](target + `.click()`))
}

// Leave runs actions that lead to another page, and waits until that has loaded or
// been drawn in place, or this one says that its form was not carried out.
func (b *Browser) Leave(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	const mark = `for (const old of document.querySelectorAll("body > *, #unsent")) old.left = true`
	b.Run(chromedp.Evaluate[chromedp.Void](mark), chromedp.Steps(actions...))
	b.WaitUntil(`document.readyState === "complete" && !(document.getElementById("unsent") ?? document.body.firstElementChild).left`)
}

// Click clicks something that stays on the page.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Run(chromedp.Click(chromedp.CSS(selector)))
}

// Eval returns the value of a JavaScript expression, or zero while there is no page to ask.
func Eval[T any](b *Browser, expression string) (value T) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	value, _ = chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	return value
}

// Text returns the visible text of what selector finds first, with single spaces.
func (b *Browser) Text(selector string) string {
	return strings.Join(strings.Fields(Eval[string](b, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))), " ")
}

// WaitUntil waits until a JavaScript expression is true.
func (b *Browser) WaitUntil(expression string) {
	b.t.Helper()
	b.wait(expression, func() bool { return Eval[bool](b, "Boolean("+expression+")") })
}

// WaitFor waits until the page shows text.
func (b *Browser) WaitFor(text string) {
	b.t.Helper()
	b.wait("the text "+text, func() bool { return strings.Contains(b.Text("body"), text) })
}

func (b *Browser) wait(what string, done func() bool) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page says:\n%s", b.Text("body"))
		}
	}()
	harness.WaitUntil(b.t, what, done)
}

// Publish reviews the form on the page, gives the reason and publishes.
func (b *Browser) Publish(reason string) {
	b.t.Helper()
	if strings.Contains(b.Text("#review"), "Review change") {
		b.Press("Review change")
	}
	b.Fill("reason", reason)
	b.Press("Publish")
}
