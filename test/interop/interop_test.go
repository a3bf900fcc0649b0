//go:build interop

package interop

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	appName = "shop"
	tries   = 8
)

// A probe is a rule in two versions, and a way to tell which is in force. The loose
// one admits every try; windows are long or thresholds 0, so speed does not matter.
type probe struct {
	typ, section  string
	rule          string // takes loose or strict
	loose, strict any
	admitted      int // by the strict version
	try           func(*javaApp) int
}

func get(path string, headers ...string) func(*javaApp) int {
	return func(a *javaApp) int { return a.admits(tries, path, headers...) }
}

func systemProbe(path string) probe {
	return probe{"system", "system", "maxQps: %v", 100000, 0, 0, get(path)}
}

var serviceProbes = []probe{
	{"flow", "limits", "resource: /flow, threshold: %v", 1000, 0, 0, get("/flow")},
	{"param-flow", "limits", `resource: item, key: ["arg:0"], missing: skip, window: 1h, exceptions: {"7": 1}, threshold: %v`, 1000, 3, 3,
		func(a *javaApp) int { return a.admits(tries, "/param?id="+rand.Text()) }},
	{"degrade", "breakers", "resource: pay, strategy: error-count, minRequests: 1, window: 24h, openFor: 1h, threshold: %v", 1000, 2, 3, get("/degrade?id=1")},
	{"authority", "access", "resource: /authority, key: [origin], deny: [%v]", "bots", "bots, partner", 0, get("/authority", "X-Origin: partner")},
}

var gatewayProbes = []probe{
	{"gw-flow", "limits", `resource: orders, key: ["header:X-User"], missing: skip, window: 1h, threshold: %v`, 1000, 5, 5,
		func(a *javaApp) int { return a.admits(tries, "/orders/1", "X-User: "+rand.Text()) }},
	{"gw-api-group", "groups", "match: {paths: [/stock/closed, %q]}", "/stock/old/**", "/stock/sale/**", 0, get("/stock/sale/1")},
	{"flow", "limits", "resource: search, warmUp: 1s, threshold: %v", 100000, 0, 0, get("/search/1")},
}

// gatewayRules make the probed group refuse, and put every order in two groups that do not.
var gatewayRules = map[string][]string{
	"limits": {"{name: closed, desc: Shuts the group, resource: gw-api-group, threshold: 0}"},
	"groups": {`{name: all-orders, desc: One, match: {paths: ["/orders/**"]}}`, `{name: one-order, desc: Two, match: {regex: ['/orders/\d+']}}`},
}

// A rig is a console, its Nacos and one Java app that is bound to them.
type rig struct {
	*harness.Console
	t      *testing.T
	line   line
	java   *javaApp
	probes []probe
	fixed  map[string][]string // rules beside the probes, by section
}

func TestService(t *testing.T) {
	for _, l := range lines {
		t.Run(l.name, func(t *testing.T) {
			r := start(t, l, "service", nil)
			r.probes = serviceProbes
			r.startTokenServer()
			r.eachRuleChangesAndRollsBack()
			r.asksTokenServer()
			r.chartsShow("resource=/flow", "/flow")
			r.chartsSumToWhatWasSent()
			r.listsResource("pay")
			r.restartKeepsRules()
			r.asksTokenServer()
			r.systemRule("/system")
		})
	}
}

func TestGateway(t *testing.T) {
	for _, l := range lines {
		t.Run(l.name, func(t *testing.T) {
			upstream := harness.StartUpstream(t, nil)
			var routes []string
			for i, id := range []string{"orders", "stock", "search"} {
				routes = append(routes, fmt.Sprintf("%s[%d].id=%s\n%[1]s[%[2]d].uri=%[4]s\n%[1]s[%[2]d].predicates[0]=Path=/%[3]s/**", l.routes, i, id, upstream.URL))
			}
			r := start(t, l, "gateway", routes)
			r.probes, r.fixed = gatewayProbes, gatewayRules
			r.eachRuleChangesAndRollsBack()
			r.chartsShow("resource=orders", "/orders")
			r.chartsShow("", "/")
			r.listsResource("all-orders")
			r.restartKeepsRules()
			r.systemRule("/search/1")
		})
	}
}

// start binds an app whose flow rules are already in Nacos, as a user's are, and checks that it runs them as release 1.
func start(t *testing.T, l line, kind string, settings []string) *rig {
	t.Parallel()
	classPath, cfg := build(t, l, kind), nacostest.Server(t)
	r := &rig{t: t, line: l, Console: harness.StartConsole(t, nacostest.Flags(cfg)...)}
	if err := nacostest.Dial(t, cfg).Publish(t.Context(), "shop-flow-rules", `[{"resource": "unused", "count": 7, "limitApp": "partner"}]`, ""); err != nil {
		t.Fatal(err)
	}
	r.API(http.MethodPut, "/apps/shop/sentinel", map[string]any{"gateway": kind == "gateway", "desc": "From Nacos", "reason": "move over"}, nil)
	var binding record.Binding
	r.API(http.MethodGet, "/apps/shop/sentinel", nil, &binding)
	r.java = startJava(t, classPath, appName, cfg.Addr, r.URL, binding, settings...)
	r.awaitApplied(1)
	if got := r.instance().Address; got != "Sentinel "+l.sentinel {
		t.Fatalf("the app runs %s, want %s", got, l.sentinel)
	}
	return r
}

func (r *rig) instance() record.Instance {
	var answer struct{ Instances []record.Instance }
	r.API(http.MethodGet, "/apps/shop/instances", nil, &answer)
	for _, instance := range answer.Instances {
		if instance.Kind == record.SentinelKind {
			return instance
		}
	}
	return record.Instance{}
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the instance: %+v", r.instance())
		}
	}()
	r.WaitUntil(what, func() bool { time.Sleep(100 * time.Millisecond); return done() })
}

func (r *rig) awaitApplied(version int) {
	r.t.Helper()
	r.await(fmt.Sprintf("the app gives release %d back", version), func() bool {
		i := r.instance()
		return i.Presence == record.Live && i.Current && i.Version == int64(version)
	})
}

// publish makes the probes of those types strict and the rest loose.
func (r *rig) publish(strict ...string) int {
	r.t.Helper()
	sections := map[string][]string{}
	maps.Copy(sections, r.fixed)
	for _, p := range r.probes {
		value := p.loose
		if slices.Contains(strict, p.typ) {
			value = p.strict
		}
		sections[p.section] = append(slices.Clip(sections[p.section]), fmt.Sprintf(`{name: %s, desc: "大促 \"%[1]s\"", %s}`, p.typ, fmt.Sprintf(p.rule, value)))
	}
	var file strings.Builder
	for section, rules := range sections {
		fmt.Fprintf(&file, "%s: [%s]\n", section, strings.Join(rules, ", "))
	}
	version := r.Publish(appName, file.String())
	r.awaitApplied(version)
	return version
}

func (r *rig) rollBack(to int) {
	var release struct{ Version int }
	r.API(http.MethodPost, "/apps/shop/rollback", map[string]any{"to": to, "reason": "undo"}, &release)
	r.awaitApplied(release.Version)
}

func (r *rig) expect(when string, p probe, want int) {
	r.t.Helper()
	if got := p.try(r.java); got != want {
		r.t.Errorf("%s, the %s rule admits %d of %d, want %d", when, p.typ, got, tries, want)
	}
}

func (r *rig) eachRuleChangesAndRollsBack() {
	loose := r.publish()
	for _, p := range r.probes {
		r.expect("at first", p, tries)
		r.publish(p.typ)
		r.expect("once tightened", p, p.admitted)
		r.rollBack(loose)
		r.expect("after the rollback", p, tries)
	}
}

func (r *rig) charted(series string) (pass, block int) {
	var chart struct{ Points []struct{ Pass, Block int } }
	r.API(http.MethodGet, "/apps/shop/traffic?from="+url.QueryEscape(time.Now().Add(-30*time.Minute).Format(time.RFC3339))+"&"+series, nil, &chart)
	for _, p := range chart.Points {
		pass, block = pass+p.Pass, block+p.Block
	}
	return pass, block
}

func (r *rig) chartsShow(series, prefix string) {
	admitted, refused := r.java.tally(prefix)
	r.await("the chart has every request", func() bool { pass, block := r.charted(series); return pass+block >= admitted+refused })
	if pass, block := r.charted(series); pass != admitted || block != refused {
		r.t.Errorf("the chart of %q has %d passed and %d blocked, want %d and %d", series, pass, block, admitted, refused)
	}
}

// chartsSumToWhatWasSent leaves passes and blocks open: a request that a method's rule refuses has passed as inbound traffic.
func (r *rig) chartsSumToWhatWasSent() {
	admitted, refused := r.java.tally("/")
	r.await("the chart has every request", func() bool { pass, block := r.charted(""); return pass+block >= admitted+refused })
	if pass, block := r.charted(""); pass+block != admitted+refused {
		r.t.Errorf("the chart has %d requests, want %d", pass+block, admitted+refused)
	}
}

func (r *rig) listsResource(name string) {
	var answer struct{ Resources []record.Resource }
	r.API(http.MethodGet, "/apps/shop/resources", nil, &answer)
	if !slices.ContainsFunc(answer.Resources, func(res record.Resource) bool { return res.Name == name }) {
		r.t.Errorf("%s is not among %v", name, answer.Resources)
	}
}

func (r *rig) startTokenServer() *harness.Process {
	addr := harness.FreeAddr(r.t)
	server := harness.Start(r.t, nil, harness.Binary(r.t), "token-server", "--listen", addr, "--app", appName,
		"--console", r.URL, "--token", harness.Token, "--data", r.t.TempDir())
	server.WaitForPort(addr)
	r.API(http.MethodPut, "/apps/shop/sentinel", map[string]any{"tokenServer": addr, "reason": "share a total"}, nil)
	r.fixed = map[string][]string{"limits": {"{name: total, desc: For all together, resource: /cluster, threshold: 3, window: 1h, scope: cluster}"}}
	return server
}

// asksTokenServer goes by the server's own counts, as a client decides by itself whenever an answer is slow.
func (r *rig) asksTokenServer() {
	_, before := r.charted("rule=total")
	r.await("the token server refuses the app", func() bool {
		r.java.admits(1, "/cluster")
		_, block := r.charted("rule=total")
		return block > before
	})
	if pass, _ := r.charted("rule=total"); pass != 3 {
		r.t.Errorf("the token server admitted %d, want 3", pass)
	}
}

func (r *rig) restart() {
	runs := strings.Count(r.java.Log(), "Started App in")
	r.java.Kill()
	r.await("the console sees the app gone", func() bool { return !r.instance().Current || r.instance().Presence != record.Live })
	r.java.Restart()
	r.java.awaitStart(runs + 1)
}

func (r *rig) restartKeepsRules() {
	var all []string
	for _, p := range r.probes {
		all = append(all, p.typ)
	}
	version := r.publish(all...)
	r.restart()
	for _, p := range r.probes {
		r.expect("after a restart", p, p.admitted)
	}
	r.awaitApplied(version)
	r.chartsSumToWhatWasSent()
}

// systemRule comes last and alone, as it refuses everything, and as 1.8.6 counts what it admits as blocked.
func (r *rig) systemRule(path string) {
	p := systemProbe(path)
	r.probes, r.fixed = []probe{p}, nil
	ignored := r.line.sentinel == "1.8.6"
	if ignored {
		r.probes[0].admitted = tries
	}
	r.eachRuleChangesAndRollsBack()
	if states := r.instance().Rules; ignored != (len(states) == 1 && strings.Contains(states[0].Detail, "1.8.6")) {
		r.t.Errorf("on Sentinel %s the console says of its system rule: %v", r.line.sentinel, states)
	}
}
