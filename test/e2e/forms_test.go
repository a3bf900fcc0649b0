package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func wantValues(t *testing.T, b *browser.Browser, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := b.Value(name); got != value {
			t.Errorf("the field %s holds %q, want %q", name, got, value)
		}
	}
}

func runScript(script string) chromedp.Action[chromedp.Void] {
	return chromedp.Evaluate[chromedp.Void](script)
}

func TestFormsSaveListsAndRowsAsTyped(t *testing.T) {
	t.Parallel()
	console := harness.StartUp(t)
	console.Publish("default", consoleRules(harness.StartUpstream(t, nil).URL))
	b := browser.As(t, console, "lin", "admin")

	b.Open("/apps/default/rule?name=orders")
	b.Fill("match.paths", "/a/**, /b/**")
	b.FillRow("responseHeaders.set", "X-Note", "order #12")
	b.FillRow("responseHeaders.set", "X-Mistake", "1")
	b.FillRow("responseHeaders.set", "Access-Control-Allow-Origin", "*")
	b.FillRow("match.headers", "X-User-Id", "prefix", "#")
	b.Click(`.row:has([name="responseHeaders.set:name"]):nth-child(2) button`)
	b.Press("Review change")
	wantText(t, b.Text(`[id="about-match.paths"]`), "looks like several entries")
	b.Fill("match.paths", "/a/**\n/b/**")
	b.Publish("headers for the shop's pages")

	b.Press("per-user")
	b.FillRow("exceptions", "#42", "0")
	b.Publish("a test account")

	b.Open("/apps/default/rule?kind=access&name=&resource=orders&key=header:User-Agent&desc=Scrapers")
	b.Fill("name", "bots")
	b.Fill("deny", "bot1, bot2")
	b.Press("Review change")
	wantText(t, b.Text("#about-deny"), "looks like several entries")
	b.Fill("deny", "bot1\nbot2\n\"Bot (KHTML, like Gecko)\"")
	b.Publish("scrapers")
	b.WaitFor("v4 stored applied on 1 of 1 instances")

	answer := harness.Send(t, "GET", console.GatewayURL+"/b/1", "", "X-User-Id: #1")
	for name, want := range map[string]string{"X-Note": "order #12", "Access-Control-Allow-Origin": "*", "X-Mistake": ""} {
		if got := answer.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	for _, c := range []struct {
		user, agent string
		want        int
	}{{"#1", "curl", 200}, {"1", "curl", 404}, {"#42", "curl", 429}, {"#1", "bot2", 403}, {"#1", "Bot (KHTML, like Gecko)", 403}} {
		if got := harness.Send(t, "GET", console.GatewayURL+"/a/1", "", "X-User-Id: "+c.user, "User-Agent: "+c.agent).Status; got != c.want {
			t.Errorf("%s with %s got %d, want %d", c.user, c.agent, got, c.want)
		}
	}
}

func TestFormsOutliveSessionDatabaseAndConsole(t *testing.T) {
	t.Parallel()
	link, socket, database := harness.LinkToPostgreSQL(t, pgtest.URL(t))
	console := harness.StartConsoleOn(t, database)
	console.Publish("shop", consoleRules("http://127.0.0.1:9001"))
	b := browser.As(t, console, "wei", "editor")
	b.Open("/apps/shop/rule?name=per-user")
	b.Fill("threshold", "80")
	b.FillRow("exceptions", "vip", "900")
	b.Press("Review change")
	b.Fill("reason", "sale starts")
	typed := map[string]string{"threshold": "80", "exceptions:name": "vip", "exceptions:value": "900", "reason": "sale starts"}

	b.Press("中文")
	wantText(t, b.Text("#review"), "5000 → 80", "发布")
	wantValues(t, b, typed)
	b.Press("English")

	// As another tab would.
	b.Run(runScript(`fetch("/logout", {method: "POST"})`))
	b.WaitFor("Your session has ended: what you see is out of date. Log in again")
	b.Press("Publish")
	wantText(t, b.Text("#unsent"), "nothing was saved", "Log in again")
	b.Run(runScript(fmt.Sprintf(`fetch("/login", {method: "POST", body: new URLSearchParams({name: "wei", password: %q})})`, browser.Password)))
	b.WaitUntil(`document.getElementById("logged-out").hidden`)

	link.FailOver(harness.FreeAddr(t))
	link.Cut()
	b.Press("Publish")
	wantText(t, b.Text("#unsent"), "PostgreSQL", "What you typed is still here")
	link.FailOver(socket)

	console.Kill()
	b.Press("Publish")
	wantText(t, b.Text("#unsent"), "The console did not answer")
	console.Restart()
	b.WaitUntil(`offline.hidden`)
	harness.WaitUntil(t, "the console", func() bool { return harness.Answers(console.URL+"/readyz", 200) })

	wantValues(t, b, typed)
	b.Press("Publish")
	wantText(t, b.Text("#rules"), "80 per 1h")
}

func TestFormsKeepAChannelsSecretsOnThePageAlone(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	b := browser.As(t, console, "lin", "admin")
	typed := map[string]string{"name": " ", "kind": "dingtalk", "url": harness.StartUpstream(t, nil).URL + "/hook?k=s3cret", "secret": "s3cret"}
	b.Open("/channels")
	for name, value := range typed {
		b.Fill(name, value)
	}
	b.Press("Add channel")
	b.WaitUntil(`document.querySelector("#about-name .error")`)
	wantValues(t, b, typed)
	b.Press("中文")
	wantValues(t, b, typed)
	b.WaitUntil(`!JSON.stringify([document.body.outerHTML, history.state, localStorage, sessionStorage, document.cookie]).includes("s3cret")`)
	b.Press("English")
	b.Fill("name", "on-call")
	b.Press("Add channel")
	wantText(t, b.Text("table"), "on-call", "signed")
}

func TestFormsAreCarriedOutOnce(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	b := browser.As(t, console, "lin", "admin")
	const (
		issue    = `document.querySelector("form.inline button")`
		oneToken = `document.querySelectorAll("main table tr").length === 1`
	)
	b.Open("/account")
	b.Fill("name", "laptop")
	b.Leave(runScript(issue + ".click();" + issue + ".click()"))
	secret := b.Text("#secret pre")
	// The second half of a slower double click meets the page that answered the first.
	b.Run(runScript(issue + `.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`))
	b.WaitUntil(`!document.querySelector("[aria-busy], .error") && ` + oneToken)

	b.Fill("name", "laptop")
	b.Press("Issue token")
	wantText(t, b.Text("#about-name"), `there is a token "laptop" already`)
	b.Press("中文")
	if got := b.Text("#secret pre"); got != secret || got == "" {
		t.Errorf("the token %q became %q before it was copied", secret, got)
	}
	b.Press("English")

	b.Fill("current", "not it")
	b.Press("Change password")
	b.Leave(runScript(`location.reload()`))
	b.WaitUntil(`location.pathname === "/account" && !document.querySelector("#secret, .error") && ` + oneToken)

	b.Fill("current", "not it")
	b.Press("Change password")
	b.Press("Team")
	b.Leave(runScript(`history.back()`))
	b.WaitFor("Change your password")

	for posted, page := range map[string]string{"/account/password": "/account", "/team/lin/link": "/team/lin", "/tokens/1/revoke": "/"} {
		b.Open(posted)
		if got := browser.Eval[string](b, "location.pathname"); got != page {
			t.Errorf("opening %s led to %s, want %s", posted, got, page)
		}
	}
}

func TestFormsSendTheTimeThatTheyShowAfterBack(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	b := browser.As(t, console, "lin", "admin")
	b.Open("/audit")
	wantText(t, b.Text("#f-from + .help"), "Asia/Shanghai")
	// As a browser fills a form in again: the visible field alone, with no event.
	b.Run(runScript(`document.getElementById("f-from").value = "2030-11-11T20:00"`))
	b.Press("Filter")
	if got := browser.Eval[string](b, `new URLSearchParams(location.search).get("from")`); got != "2030-11-11T12:00:00.000Z" {
		t.Errorf("the form sent %q", got)
	}
}
