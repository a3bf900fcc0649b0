package sentinel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

const coupon = byArgument + "threshold: 1, window: 24h"

func edited(t *testing.T, list File, old, replacement string) File {
	t.Helper()
	if !strings.Contains(string(list.Data), old) {
		t.Fatalf("no %s in %s", old, list.Data)
	}
	list.Data = []byte(strings.Replace(string(list.Data), old, replacement, 1))
	return list
}

func wantRefusal(t *testing.T, set *rules.Set, list File, target Target, why string, publishedFor ...Target) {
	t.Helper()
	_, err := target.ImportFiles([]File{list}, Options{Literal: true, Existing: set, Desc: "d"}, publishedFor...)
	if !strings.Contains(fmt.Sprint(err), why) {
		t.Errorf("got the error %v, want %q from %s", err, why, list.Data)
	}
}

func TestAnEditBesideTheCountsChangesOnlyWhatWasEdited(t *testing.T) {
	for _, c := range []struct{ fields, old, edited, want string }{
		{"threshold: 3", `"threshold":3`, `"threshold":30`, "threshold=30"},
		{"threshold: 103", `"threshold":103`, `"threshold":10`, "threshold=10"},
		{"threshold: 100, outage: closed", `"closed":true`, `"closed":false`, "outage=share"},
		{"threshold: 100, window: 24h, outage: open", `Fail":false`, `Fail":true`, "outage=share"},
		{coupon, `Fail":true`, `Fail":false`, "outage=open"},
		{coupon + ", exceptions: {vip: 9}", `"vip":9`, `"vip":12`, "exceptions.vip=12"},
		{byArgument + "threshold: 100, window: 1h", `Sec":3600`, `Sec":600`, "window=10m"},
	} {
		set, list, _ := published(t, fourClients, c.fields)
		wantChanges(t, set, edited(t, list, c.old, c.edited), fourClients, Options{Literal: true, Existing: set}, c.want, fourClients)
	}
}

func TestAFallbacksCountNeverBecomesAThreshold(t *testing.T) {
	for _, c := range []struct{ fields, old, edited string }{
		{"threshold: 100", `"count":25`, `"count":50`},
		{"threshold: 10, window: 1m", `"count":0`, `"count":1`},
		{"threshold: 3", `Type":0`, `Type":1`},
		{"threshold: 100", `Mode":true`, `Mode":false`},
		{coupon, `Mode":true`, `Mode":false`},
		{coupon, `"grade":1`, `"grade":0`},
		{coupon + ", exceptions: {vip: 9}", `"count":0,"object"`, `"count":3,"object"`},
		{byArgument + "threshold: 8, algorithm: token-bucket, burst: 20", `"burstCount":3`, `"burstCount":4`},
	} {
		set, list, _ := published(t, fourClients, c.fields)
		for _, list := range []File{list, asJavaKeepsIt(list)} {
			wantRefusal(t, set, edited(t, list, c.old, c.edited), fourClients, "fallback", fourClients)
		}
	}
}

func TestAFallbackThatHasLostItsLimitIsRefused(t *testing.T) {
	for _, fields := range []string{coupon, "threshold: 100"} {
		set, list, _ := published(t, fourClients, fields)
		wantRefusal(t, set, edited(t, asJavaKeepsIt(list), `"resource":"r"`, `"resource":"other"`), fourClients, "fallback", fourClients)
	}
	set, list, _ := published(t, fourClients, coupon)
	wantRefusal(t, nil, asJavaKeepsIt(list), fourClients, "no limit")
	wantRefusal(t, set, edited(t, list, `{"threshold":1}`, `5`), fourClients, "needs a threshold", fourClients)
}

func TestAListOfUnknownOriginDoesNotReplaceALimitByItsFallback(t *testing.T) {
	set, list, _ := published(t, fourClients, coupon)
	wantChanges(t, set, edited(t, asJavaKeepsIt(list), `Type":0`, `Type":1`), Target{}, Options{Literal: true, Existing: set}, "")
	set, list, _ = published(t, fourClients, "threshold: 100")
	wantRefusal(t, set, asJavaKeepsIt(list), Target{}, "remove one of the two")
}

func TestAListFromBeforeTheTokenServerKeepsItsLimits(t *testing.T) {
	for _, fields := range []string{
		coupon, "threshold: 103, outage: closed",
		byArgument + "threshold: 8, window: 1h, algorithm: token-bucket, burst: 15",
		byArgument + "threshold: 40, outageThreshold: 10, algorithm: token-bucket, burst: 80",
	} {
		set, list, _ := published(t, Target{Instances: 4}, fields)
		wantChanges(t, set, list, fourClients, Options{Literal: true, Existing: set}, "")
	}
}

func TestRenumberedRulesKeepTheirLimits(t *testing.T) {
	set, err := rules.Parse([]byte(`limits:
- {name: daily, desc: d, resource: claim, key: ["arg:0"], missing: skip, threshold: 3, window: 24h, scope: cluster, flowId: 1}
- {name: files, desc: d, resource: get, key: ["arg:0"], missing: skip, threshold: 1000, window: 24h, scope: cluster, flowId: 2}
- {name: hourly, desc: d, resource: claim, key: ["arg:0"], missing: skip, threshold: 1, window: 1h, scope: cluster, flowId: 3}`))
	if err != nil {
		t.Fatal(err)
	}
	exported, err := fourClients.Export(set)
	if err != nil {
		t.Fatal(err)
	}
	renumbered := strings.NewReplacer(`"flowId":1`, `"flowId":2`, `"flowId":2`, `"flowId":3`, `"flowId":3`, `"flowId":1`).Replace(string(exported.JSON[ParamFlow]))
	list := asJavaKeepsIt(File{"list", ParamFlow, []byte(renumbered)})
	wantChanges(t, set, list, fourClients, Options{Literal: true, Existing: set}, "", fourClients)
	wantRefusal(t, set, edited(t, list, `Sec":3600`, `Sec":7200`), fourClients, "which limit", fourClients)
}
