package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/browser"
)

func TestOnlyATeamAdminNamesAnotherAppsDataID(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.ok("apps", "create", "shop")
	s.API(http.MethodPost, "/users", map[string]any{"name": "wei", "password": browser.Password, "role": "none", "apps": map[string]string{"shop": "admin"}}, nil)
	b := browser.Start(t, s.Console)
	b.LogIn("wei")
	b.Open("/apps/shop/bind")
	b.Fill("flow", "bank-flow-rules")
	b.Press("Review change")
	b.WaitFor("only an admin of all apps may use it")
}

func TestBindingAndDriftInTheBrowser(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.edit("shop-system-rules", `[{"highestCpuUsage": 80, "qps": 900}]`)
	s.edit("shop-flow", `[{"resource": "/pay", "count": 50}]`)
	s.awaitHeld("shop-flow", "/pay")
	s.ok("apps", "create", "shop")
	b := browser.As(t, s.Console, "lin", "admin")

	b.Open("/apps/shop/settings")
	b.Press("Bind to Sentinel")
	b.Fill("flow", "shop-flow")
	b.Press("Review change")
	b.WaitFor("What runs today")
	b.Fill("desc", "From the dashboard")
	b.Press("Review change")
	b.Fill("reason", "move over")
	b.Press("Bind")
	b.WaitFor("Nobody has edited")
	s.awaitNacos(record.NacosPublished)

	s.edit("shop-flow", `[{"resource": "/pay", "count": 70}]`)
	b.WaitFor("shop-flow was edited in Nacos")
	b.WaitFor("50 → 70")
	b.Press("Adopt")
	b.Fill("reason", "Wei raised it for the sale")
	b.Press("Adopt")
	s.awaitHeld("shop-flow", `"count":70,"desc":"From the dashboard"`)
	s.awaitNacos(record.NacosPublished)

	s.edit("shop-flow", `<script>oops`)
	b.WaitFor("It cannot be read as rules")
	b.Press("Overwrite")
	b.Fill("reason", "a slip")
	b.Press("Overwrite")
	s.awaitHeld("shop-flow", `"count":70`)

	java := startFakeJava(t, "1.8.9")
	java.beat(s.Console, "shop")
	s.WaitUntil("the instance lists its resources", func() bool { return strings.Contains(s.ok("resources", "--app=shop"), "/idle") })
	b.Open("/apps/shop/resources?q=idle")
	b.Press("Add a limit")
	b.Fill("name", "idle")
	b.Fill("desc", "Before it gets busy")
	b.Fill("threshold", "600")
	b.Fill("window", "1m")
	b.Press("Review change")
	b.WaitFor("admits 10 in each")
	b.Publish("prepare")
	b.WaitFor("in Sentinel window Sentinel counts this rule by the second")
	s.awaitHeld("shop-flow", `"resource":"/idle"`)

	b.Open("/audit?app=shop")
	b.WaitFor("Nacos holds an outside edit of shop-flow")
	b.WaitFor("lin overwrote the outside edit of shop-flow")
}

func TestBindAndAdoptTakeTheKeyThatTheyAdvise(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	hot := func(count string) {
		s.edit("shop-param-flow-rules", `[{"resource": "orders", "paramIdx": 0, "count": `+count+`}]`)
		s.awaitHeld("shop-param-flow-rules", count)
	}
	hot("51")
	s.Publish("shop", "routes: [{name: orders, desc: d, match: {paths: [/**]}, upstreams: ['http://127.0.0.1:1']}]")
	s.prints("header:X-Buyer", "sentinel", "bind", "--app=shop", "--gateway", "--desc=d", "--key=header:X-Buyer", "--dry-run")
	b := browser.As(t, s.Console, "lin", "admin")
	giveKey := func() {
		wantText(t, b.Text("#findings"), "--key")
		b.Fill("key", "header:X-Buyer")
		b.Press("Review again")
	}
	b.Open("/apps/shop/bind")
	b.Fill("gateway", "true")
	b.Fill("desc", "From the dashboard")
	b.Press("Review change")
	giveKey()
	wantText(t, b.Text("#review"), "header:X-Buyer")

	s.ok("sentinel", "bind", "--app=shop", "--gateway", "--desc=d", "-m", "as it runs")
	s.awaitNacos(record.NacosPublished)
	hot("71")
	b.Open("/apps/shop/sentinel")
	b.Press("Adopt")
	giveKey()
	b.Fill("desc", "One buyer at a time") // the key gives the rule another name
	b.Press("Review change")
	wantText(t, b.Text("#review"), "header:X-Buyer")
}

func TestAnUnfoldedListOfADriftStaysOpen(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.ok("apps", "create", "shop")
	s.ok("sentinel", "bind", "--app=shop", "-m", "move over")
	s.awaitNacos(record.NacosPublished)
	s.edit("shop-authority-rules", `[{"resource": "/pay", "strategy": 1, "limitApp": "a,b,c,d,e,f,g,h,i,j,k,l"}]`)
	b := browser.As(t, s.Console, "lin", "admin")
	b.Open("/apps/shop/sentinel")
	const fold = `document.querySelector("#drift details")`
	b.WaitUntil(fold)
	b.Run(runScript(`Object.assign(` + fold + `, {open: true, stale: true})`))
	b.WaitUntil(`!` + fold + `.stale && ` + fold + `.open`)
}
