package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

const flowList = "shop-flow-rules"

// A javaShop is a console whose app "shop" is for Sentinel, and someone else's client of its Nacos.
type javaShop struct {
	terminal
	cfg   nacos.Config
	nacos *nacos.Client
}

func startJavaShop(t *testing.T, cfg nacos.Config, args ...string) javaShop {
	client := nacostest.Dial(t, cfg)
	t.Cleanup(func() {
		dataIDs := []string{wire.DataID("shop")}
		for _, typ := range sentinel.Types {
			dataIDs = append(dataIDs, fmt.Sprintf("shop-%s-rules", typ))
		}
		for _, dataID := range dataIDs {
			if err := client.Delete(context.Background(), dataID); err != nil {
				t.Error(err)
			}
		}
	})
	return javaShop{terminal{t, harness.StartConsole(t, append(nacostest.Flags(cfg), args...)...)}, cfg, client}
}

func (s javaShop) held(dataID string) string {
	s.t.Helper()
	content, err := s.nacos.Get(s.t.Context(), dataID)
	if err != nil {
		s.t.Fatal(err)
	}
	return content
}

// edit returns once the write is accepted, which may be before it can be read.
func (s javaShop) edit(dataID, content string) {
	s.t.Helper()
	if err := s.nacos.Publish(s.t.Context(), dataID, content, s.held(dataID)); err != nil {
		s.t.Fatal(err)
	}
}

func (s javaShop) awaitHeld(dataID, part string) {
	s.t.Helper()
	s.WaitUntil(dataID+" has "+part, func() bool { return strings.Contains(s.held(dataID), part) })
}

func (s javaShop) delivery() record.Delivery {
	var history struct{ Releases []record.Release }
	s.API(http.MethodGet, "/apps/shop/releases?limit=1", nil, &history)
	return history.Releases[0].Delivery
}

func (s javaShop) awaitNacos(state record.NacosState) {
	s.t.Helper()
	s.WaitUntil("the release is "+string(state), func() bool { return s.delivery().Nacos == state })
}

func (s javaShop) bind(args ...string) {
	s.t.Helper()
	s.ok(append([]string{"sentinel", "bind", "--app=shop", "-m", "move over"}, args...)...)
	s.awaitNacos(record.NacosPublished)
}

func (s javaShop) publish(ruleFile string) {
	s.t.Helper()
	s.Publish("shop", ruleFile)
	s.awaitNacos(record.NacosPublished)
}

func (s javaShop) awaitDrift(content string) record.DriftDiff {
	s.t.Helper()
	var status record.SentinelStatus
	s.WaitUntil("the edit shows as drift", func() bool {
		s.API(http.MethodGet, "/apps/shop/sentinel", nil, &status)
		return len(status.Drift) == 1 && status.Drift[0].Content == content
	})
	return status.Drift[0]
}

func (s javaShop) outsideEdits() (edits []record.AuditEntry) {
	var audit record.AuditPage
	s.API(http.MethodGet, "/audit?app=shop", nil, &audit)
	return slices.DeleteFunc(audit.Entries, func(e record.AuditEntry) bool { return e.Action != record.OutsideEdit })
}

func flowLimits(pay, search int) string {
	return fmt.Sprintf(`limits:
  - {name: pay, desc: The bank's limit, resource: /pay, threshold: %d, refusal: {status: 503}}
  - {name: search, desc: 搜索限流, resource: /search, threshold: %d}
`, pay, search)
}

func TestDeliveryAdoptsWhatTheDataIDsHold(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.Server(t))
	// A dashboard wrote this: Sentinel runs it as 100 a second.
	const theirs = `[{"id": 3, "app": "shop", "resource": "orders", "count": 100, "interval": 1, "intervalUnit": 1}]`
	s.edit("shop-gw-flow-rules", theirs)
	s.edit(flowList, `[{"resource": "search", "count": "20", "desc": "Keeps crawlers off"}]`)
	s.awaitHeld(flowList, "search")

	s.fails("desc: is required", "sentinel", "bind", "--app=shop", "--gateway", "-m", "move over")
	s.prints(`"window":"1m"`, "sentinel", "bind", "--app=shop", "--gateway", "--desc=From Nacos", "--meant", "--dry-run")
	if got := s.Run("sentinel", "bind", "--app=shop", "--gateway", "--desc=d", "--dry-run").Stderr; !strings.Contains(got, "is published in shop-gw-flow-rules") {
		t.Errorf("nothing says that the flow rule will move:\n%s", got)
	} else if strings.Contains(got, "no route") {
		t.Errorf("a Java app is warned of names that only its code has:\n%s", got)
	}
	s.prints("search", "sentinel", "import", "--app=shop", "--dry-run", flowList)
	s.fails("there is no app", "sentinel", "--app=shop")
	s.bind("--gateway", "--desc=From Nacos")
	if got := s.ok("get", "--app=shop"); !strings.Contains(got, "Keeps crawlers off") || !strings.Contains(got, "threshold: 100") ||
		strings.Contains(got, "window") {
		t.Errorf("the rules are not those that ran:\n%s", got)
	}
	if got := s.held("shop-gw-flow-rules"); got != theirs {
		t.Errorf("binding wrote %s", got)
	}

	s.ok("apply", "--app=shop", "--merge", "-m", "all seven", "--wait=60s", harness.WriteFile(t, "more.yaml", `
groups: [{name: checkout, desc: "\"Quoted\" 下单", match: {paths: [/cart/**]}}]
limits:
  - {name: cold, desc: d, resource: stock, threshold: 30, warmUp: 5s}
  - {name: hot, desc: d, resource: item, key: ["arg:0"], threshold: 5}
  - {name: trial, desc: d, resource: unsent, threshold: 5, mode: shadow}
breakers: [{name: errors, desc: d, resource: orders, strategy: error-count, threshold: 5}]
access: [{name: bots, desc: d, resource: orders, key: [origin], deny: [bot]}]
system: [{name: cpu, desc: d, maxCpu: 0.9}]`))
	for _, typ := range sentinel.Types {
		var list []map[string]any
		content := s.held(fmt.Sprintf("shop-%s-rules", typ))
		if err := json.Unmarshal([]byte(content), &list); err != nil || len(list) == 0 || list[0]["desc"] == nil ||
			strings.Contains(content, "null") || strings.Contains(content, "unsent") {
			t.Errorf("%s: %v in %s", typ, err, content)
		}
	}
	s.awaitHeld("shop-gw-flow-rules", `"count":100,"desc":"From Nacos"`)
	s.prints(`left out: rule "trial": has mode shadow`, "sentinel", "--app=shop")
	s.prints(`note: rule "hot": missing`, "sentinel", "--app=shop")
	s.fails("Sentinel counts by one value", "apply", "--app=shop", "-m", "no", harness.WriteFile(t, "no.yaml",
		`limits: [{name: both, desc: d, resource: orders, key: [ip, host], threshold: 5}]`))
	s.fails("already holds other rules", "sentinel", "bind", "--app=other", "-m", "no", "--data-id=flow="+flowList)
	s.fails("signed release", "sentinel", "bind", "--app=other", "-m", "no", "--data-id=flow="+wire.DataID("shop"))

	s.ok("sentinel", "unbind", "--app=shop", "-m", "back to the dashboard")
	s.publish("{}")
	s.awaitHeld(flowList, "stock")
	if edits := s.outsideEdits(); len(edits) > 0 {
		t.Errorf("our own writes were taken for edits: %v", edits)
	}
}

func TestDeliveryNeverClobbersAnOutsideEdit(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.Server(t))
	second := harness.StartConsoleOn(t, s.Database, nacostest.Flags(s.cfg)...)
	s.bind()
	s.publish(flowLimits(50, 20))

	// On Alibaba's server this release still reads the old content, and only the swap can tell.
	edited := strings.Replace(s.held(flowList), `"count":50`, `"count":80`, 1)
	s.edit(flowList, edited)
	second.Publish("shop", flowLimits(50, 25)+"system: [{name: cpu, desc: d, maxCpu: 0.9}]")
	drift := s.awaitDrift(edited)
	wantText(t, s.Call("GET", "/overview", nil).Body, `"condition":"drift","subject":"`+drift.DataID)
	s.awaitNacos(record.NacosFailing)
	s.awaitHeld("shop-system-rules", "0.9")
	if got := s.held(flowList); got != edited {
		t.Fatalf("the edit was replaced by %s", got)
	}
	s.prints("~ limit pay threshold: 50 → 80", "sentinel", "--app=shop")
	if edits := s.outsideEdits(); len(edits) != 1 || edits[0].Subject != flowList || edits[0].Changes[0].New != 80.0 {
		t.Errorf("the audit has %+v", edits)
	}

	s.ok("sentinel", "adopt", "--app=shop", "-m", "Wei was right", "--wait=60s", drift.ID)
	s.awaitHeld(flowList, `"count":80`)
	s.awaitHeld(flowList, `"count":25`)

	s.edit(flowList, "[]")
	seen := s.awaitDrift("[]")
	s.edit(flowList, `[{"resource": "/pay", "count": 1}]`)
	latest := s.awaitDrift(`[{"resource": "/pay", "count": 1}]`)
	s.fails("no longer waits", "sentinel", "overwrite", "--app=shop", "-m", "undo", seen.ID)
	s.ok("sentinel", "overwrite", "--app=shop", "-m", "undo", latest.ID)
	s.awaitNacos(record.NacosPublished)
	s.awaitHeld(flowList, `"count":80`)
}

func TestDeliveryOutlivesBrokenAndDeletedLists(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.Server(t))
	s.bind("--gateway")
	s.publish(versionedRoute(harness.StartUpstream(t, nil).URL, 1) + "\nlimits: [{name: cap, desc: d, resource: probe, threshold: 3, window: 24h}]")
	gateway := s.nacosOnlyGateway("shop", s.cfg)
	gateway.WaitReady()
	const dataID, broken = "shop-gw-flow-rules", `[{"resource": "probe", "count": `
	good := s.held(dataID)

	s.edit(dataID, broken)
	drift := s.awaitDrift(broken)
	s.prints("cannot be read", "sentinel", "--app=shop")
	s.fails(dataID, "sentinel", "adopt", "--app=shop", "-m", "no", drift.ID)
	if got := gateway.Statuses(5, "/v1"); got[http.StatusOK] != 3 {
		t.Errorf("the gateway answers %v", got)
	}
	s.edit(dataID, good)
	s.awaitNacos(record.NacosPublished)

	if err := s.nacos.Delete(t.Context(), dataID); err != nil {
		t.Fatal(err)
	}
	if changes := s.awaitDrift("").Changes; len(changes) != 1 || changes[0].Rule != "cap" || changes[0].New != nil {
		t.Errorf("the deletion shows as %v", changes)
	}
}

func TestSentinelListsOnANacosThatLags(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	s := startJavaShop(t, fake.Config())
	s.bind("--gateway")
	file := func(threshold int) string {
		return fmt.Sprintf("groups: [{name: g, desc: d, match: {paths: [/%d]}}]\nlimits: [{name: cap, desc: d, resource: g, threshold: %[1]d}]", threshold)
	}
	const groups, limits = "shop-gw-api-group-rules", "shop-gw-flow-rules"

	// The console dies with its groups written and not yet readable.
	fake.SetLag(time.Second)
	s.Publish("shop", file(1))
	s.WaitUntil("the groups are written", func() bool { return len(fake.History(groups)) > 0 })
	if len(fake.History(limits)) > 0 && s.held(groups) == "" {
		t.Error("the limits went out before their groups could be read")
	}
	s.Kill()
	s.Restart()
	s.publish(file(2))
	if !strings.Contains(s.held(limits), `"count":2`) {
		t.Errorf("the release is said to be in Nacos, which gives %s", s.held(limits))
	}

	fake.SetLag(0)
	fake.SetDown(true)
	for _, dataID := range []string{wire.DataID("shop"), groups, limits} {
		fake.Set(dataID, "")
	}
	fake.SetDown(false)
	harness.WaitUntil(t, "a wiped Nacos is filled again", func() bool {
		content, _ := s.nacos.Get(t.Context(), limits)
		return strings.Contains(content, `"count":2`)
	})
	s.awaitNacos(record.NacosPublished)
	if edits := s.outsideEdits(); len(edits) > 0 {
		t.Errorf("nobody edited Nacos, but the audit has %v", edits)
	}

	// The console reads the old content, so only the swap can save this edit.
	fake.SetLag(2 * time.Second)
	fake.Set(groups, "[ ]")
	s.Publish("shop", file(3))
	s.awaitDrift("[ ]")
	if history := fake.History(groups); history[len(history)-1] != "[ ]" {
		t.Errorf("the edit was replaced by %s", history[len(history)-1])
	}
}

func TestClusterRulesGetFlowIDsOfTheirOwn(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	apply := func(app, fields string) int64 {
		s.ok("sentinel", "bind", "--app="+app, "-m", "move over")
		s.ok("apply", "--app="+app, "-m", "set", harness.WriteFile(t, "r.yaml", "limits: [{name: total, desc: d, resource: /pay, scope: cluster, "+fields+"}]"))
		var live struct {
			Rules struct{ Limits []struct{ FlowID int64 } }
		}
		s.API(http.MethodGet, "/apps/"+app+"/rules", nil, &live)
		return live.Rules.Limits[0].FlowID
	}
	chosen, kept := apply("shop", "threshold: 9, flowId: 7"), apply("shop", "threshold: 10")
	other, again, third := apply("other", "threshold: 9, flowId: 7"), apply("other", "threshold: 10, flowId: 7"), apply("third", "threshold: 9")
	if chosen != 7 || kept != 7 || other == 7 || again != other || min(other, third) < 1 || third == other {
		t.Errorf("shop has %d, then %d; other has %d, then %d; third has %d", chosen, kept, other, again, third)
	}
}
