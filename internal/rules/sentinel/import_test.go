package sentinel

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// ruleOf parses a rule's fields, given without name and desc.
func ruleOf(t *testing.T, kind rules.Kind, name, fields string) rules.Rule {
	t.Helper()
	r, err := rules.ParseRule(kind, fmt.Appendf(nil, "name: %q\ndesc: d\n<<: {%s}", name, fields))
	if err != nil {
		t.Fatalf("{%s}: %v", fields, err)
	}
	return r
}

func mustImport(t *testing.T, typ Type, text string, opts Options) Result {
	t.Helper()
	opts.Desc = "d"
	result, err := Import(typ, []byte(text), opts)
	if err != nil {
		t.Fatalf("%s %s: %v", typ, text, err)
	}
	return result
}

func checkOnlyRule(t *testing.T, text string, got *rules.Set, fields string) {
	t.Helper()
	all := got.All()
	if len(all) != 1 {
		t.Errorf("%s gave %d rules", text, len(all))
	} else if want := ruleOf(t, all[0].Kind(), all[0].Head().Name, fields); !rules.Equal(all[0], want) {
		t.Errorf("%s:\n%+v", text, rules.Diff(rules.NewSet(rules.Settings{}, []rules.Rule{want}), got, nil))
	}
}

const (
	onR   = `"resource":"r",`
	byArg = "resource: r, missing: skip, key: 'arg:0', "
)

// In readings, today is "" if the rule runs as it was meant.
var readings = []struct {
	typ                Type
	json, meant, today string
}{
	{Flow, onR + `"count":5`, "resource: r, threshold: 5", ""},
	{Flow, onR + `"count":5,"grade":0,"limitApp":"other"`, "resource: r, threshold: 5, algorithm: concurrency, origin: other", ""},
	{Flow, onR + `"count":9,"controlBehavior":3,"warmUpPeriodSec":5`, "resource: r, threshold: 9, algorithm: leaky-bucket, warmUp: 5s", ""},
	{Flow, onR + `"count":5,"strategy":1,"refResource":"w"`, "resource: r, threshold: 5, related: w", ""},
	{Flow, onR + `"count":5,"strategy":2,"refResource":"w","regex":true`, "resource: r, regex: true, threshold: 5, chain: w", ""},
	{Flow, onR + `"Count":"5","grade":"QPS","control_behavior":"RuleConstant.CONTROL_BEHAVIOR_WARM_UP"`, "resource: r, threshold: 5, warmUp: 10s", ""},
	{Flow, onR + `"count":5,"limitApp":"ｄefault。"`, "resource: r, threshold: 5", "resource: r, threshold: 5, origin: ｄefault。"},
	{Flow, onR + `"count":5,"grade":null`, "resource: r, threshold: 5", "resource: r, threshold: 5, algorithm: concurrency"},
	{Flow, onR + `"count":5,"controlBehaviour":1`, "resource: r, threshold: 5, warmUp: 10s", "resource: r, threshold: 5"},
	{
		Flow, onR + `"count":5,"clusterMode":true,"clusterConfig":{"flowId":7,"thresholdType":1,"fallbackToLocalWhenFail":false,"windowIntervalMs":2000}`,
		"resource: r, threshold: 10, window: 2s, scope: cluster, flowId: 7, outage: open", "",
	},
	{Flow, onR + `"count":5,"clusterMode":true,"clusterConfig":{"flowId":7}`, "resource: r, threshold: 5", ""},
	{Flow, onR + `"threshold":5,"controlBehavior":1,"maxQueueingTimeMs":20,"id":"x"`, "resource: r, threshold: 5, algorithm: leaky-bucket, maxWait: 20ms", ""},
	{Flow, onR + `"threshold":5,"metricType":0`, "resource: r, threshold: 5, algorithm: concurrency", ""},
	{
		GatewayFlow, onR + `"count":5,"intervalSec":60,"burst":2,"resourceMode":1`,
		"resource: r, apiGroup: true, threshold: 5, window: 1m, algorithm: token-bucket, burst: 7", "",
	},
	{GatewayFlow, onR + `"count":0,"burst":2,"paramItem":{}`, "resource: r, threshold: 0, key: ip, missing: skip", ""},
	{GatewayFlow, onR + `"count":5,"interval":2,"intervalUnit":2`, "resource: r, threshold: 5, window: 2h", "resource: r, threshold: 5"},
	{GatewayFlow, onR + `"count":5,"durationInSec":9,"intervalSec":3`, "resource: r, threshold: 5, window: 3s", ""},
	{GatewayFlow, onR + `"count":0.5`, "resource: r, threshold: 1, window: 2s", "resource: r, threshold: 0"},
	{
		GatewayFlow, onR + `"count":5,"controlBehavior":2,"maxQueueingTimeMs":80`,
		"resource: r, threshold: 5, algorithm: leaky-bucket, maxWait: 80ms", "resource: r, threshold: 5, algorithm: leaky-bucket",
	},
	{
		GatewayFlow, onR + `"count":5,"paramItem":{"parseStrategy":4,"fieldName":"s","pattern":"v","matchStrategy":1}`,
		"resource: r, threshold: 5, key: 'cookie:s', missing: skip, keyFilter: {prefix: v}", "resource: r, threshold: 5, key: 'cookie:s', missing: skip",
	},
	{GatewayGroup, `"apiName":"g","predicateItems":[{"pattern":"/a/**"}]`, "match: {paths: /a/**}", `match: {regex: '/a/\*\*'}`},
	{GatewayGroup, `"apiName":"g","predicateItems":[{"pattern":"/a","matchStrategy":1}]`, "match: {paths: /a}", `match: {regex: '[^\s\S]'}`},
	{GatewayGroup, `"apiName":"g","predicateItems":[{"pattern":"/%E4%B8%AD"},{"pattern":"/b.*","matchStrategy":2}]`, "match: {paths: /中, regex: /b.*}", ""},
	{
		ParamFlow, onR + `"count":5,"paramIdx":0,"paramFlowItemList":[{"object":"7","classType":"int","count":9},{"count":1}]`,
		byArg + "threshold: 5, exceptions: {7: 9}", "",
	},
	{ParamFlow, onR + `"count":5,"paramIdx":0,"controlBehavior":2`, byArg + "threshold: 5, algorithm: leaky-bucket, maxWait: 0s", ""},
	{ParamFlow, `"id":1,"rule":{` + onR + `"count":5,"paramIdx":0}`, byArg + "threshold: 5", byArg + "threshold: 5, mode: off"},
	{
		ParamFlow, onR + `"threshold":5,"metricType":1,"durationInSec":2,"specificItems":[{"valKind":1,"valStr":"a","threshold":9}]`,
		byArg + "threshold: 5, window: 2s, exceptions: {a: 9}", "",
	},
	{Degrade, onR + `"count":200,"timeWindow":5`, "resource: r, strategy: slow-ratio, threshold: 1, slowerThan: 200ms, window: 1s, openFor: 5s", ""},
	{
		Degrade, onR + `"grade":1,"count":50,"timeWindow":10,"statIntervalMs":10000`,
		"resource: r, strategy: error-ratio, threshold: 0.5", "resource: r, strategy: error-ratio, threshold: 0.5, mode: off",
	},
	{
		Degrade, onR + `"strategy":2,"threshold":5,"retryTimeoutMs":3000,"statIntervalMs":10000`,
		"resource: r, strategy: error-count, threshold: 4, minRequests: 1, openFor: 3s", "",
	},
	{Authority, onR + `"limitApp":"a, b","strategy":1`, "resource: r, key: origin, deny: [a, b]", "resource: r, key: origin, deny: [a, ' b']"},
	{Authority, onR + `"limitApp":"a"},{` + onR + `"limitApp":"b"`, "resource: r, key: origin, allow: [a, b]", "resource: r, key: origin, allow: a"},
	{System, `"qps":0,"highestCpuUsage":80,"avgLoad":4,"avgRt":-1`, "maxQps: 0, maxCpu: 0.8, maxLoad: 4", "maxQps: 0"},
	{System, `"metricType":1,"triggerCount":50,"strategy":1`, "maxLatency: 50ms", ""},
}

func TestImportReadsBothWays(t *testing.T) {
	for _, c := range readings {
		text := "[{" + c.json + "}]"
		result := mustImport(t, c.typ, text, Options{})
		checkOnlyRule(t, text, result.Set, c.meant)
		choices := map[string]bool{}
		for _, f := range result.Findings {
			if f.Choice != "" {
				choices[f.Choice] = true
			}
			if strings.Contains(f.Message, "%!") {
				t.Errorf("%s: %s", text, f)
			}
		}
		if (len(choices) > 0) != (c.today != "") {
			t.Errorf("%s: findings %v", text, result.Findings)
		} else if c.today != "" {
			checkOnlyRule(t, text, mustImport(t, c.typ, text, Options{Literal: true}).Set, c.today)
			checkOnlyRule(t, text, mustImport(t, c.typ, text, Options{Literally: choices}).Set, c.today)
		}
	}
}

func TestImportTakesEveryForm(t *testing.T) {
	for _, text := range []string{
		"\ufeff/* a \"b\n */[\r\n{\"resource\":\"http://r\", // it's 5\n\"count\":5, /**/ },\n]",
		`{resource:'http://r',count:5}`,
		`{"success":true,"code":0,"data":[{"resource":"http://r","count":5.0}]}`,
		`{"dataId":"x","content":"[{\"resource\":\"http://r\",\"count\":5}]"}`,
		`[{"resource":"http://r","count":5,"ip":"192.0.2.1"},{"resource":"http://r","count":5,"ip":"192.0.2.2"}]`,
		"- resource: http://r\n  count: 5\n",
	} {
		checkOnlyRule(t, text, mustImport(t, Flow, text, Options{}).Set, "resource: 'http://r', threshold: 5")
	}
}

func TestImportRefuses(t *testing.T) {
	for _, c := range []struct {
		typ        Type
		text, want string
	}{
		{"nope", "[]", "rule type must be one of"},
		{Flow, " ", "empty"},
		{Flow, "<rules/>", "expected a JSON list"},
		{Flow, "[\n{\"resource\":\"r\"", "line 2: not valid JSON"},
		{Flow, "[1]", "expected a rule"},
		{Flow, `[{"resource":"r"}]`, "count: is missing"},
		{Flow, `[{"resource":"r","count":"x"}]`, `count: must be a number, not "x"`},
		{Flow, `[{"resource":"r","count":-1}]`, "count: is negative"},
		{Flow, `[{"resource":"r","count":1,"count":2}]`, "given twice"},
		{Flow, `[{"resource":"(?!a)","regex":true,"count":1}]`, "RE2"},
		{Flow, `[{"resource":"r","count":1,"timeWindow":5}]`, "reads as a degrade rule"},
		{Authority, `[{"resource":"r","count":1,"limitApp":"default"}]`, "reads as a flow rule"},
		{GatewayFlow, `[{"resource":"r","count":1,"intervalSec":1e30}]`, "window: must be from 1ms to 24h"},
		{GatewayGroup, `[{"apiName":"g","predicateItems":[{"pattern":"/a"}]},{"apiName":"g","predicateItems":[]}]`, "already the name"},
	} {
		if result, err := Import(c.typ, []byte(c.text), Options{Desc: "d"}); err == nil || !strings.Contains(err.Error(), c.want) || result.Set != nil {
			t.Errorf("%s %s: got %v, want %s", c.typ, c.text, err, c.want)
		}
	}
}

func TestImportReportsWhatItDrops(t *testing.T) {
	result := mustImport(t, Flow, `[{"resource":"r","count":1,"owner":"x","warmUpPeriodSec":30},
		{"resource":"s","count":1,"grade":7}]`, Options{})
	text := fmt.Sprint(result.Findings)
	for _, want := range []string{`"owner" is no field`, "warmUpPeriodSec: is 30, which has no effect", `line 2: rule "s-flow": grade: is 7`, "[rule left out]"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestImportingAgainReplaces(t *testing.T) {
	const file = `[{"resource":"r","count":%d},{"resource":"r","count":900,"intervalSec":60},{"resource":"r","count":1,"paramItem":{}}]`
	first := mustImport(t, GatewayFlow, fmt.Sprintf(file, 10), Options{}).Set
	second, err := Import(GatewayFlow, fmt.Appendf(nil, file, 20), Options{Existing: first})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(rules.Diff(first, first.Overlay(second.Set), nil)); got != "[{limit r-gw-flow threshold 10 20}]" {
		t.Errorf("changes: %s", got)
	}
}

func TestImportAsksForEachDesc(t *testing.T) {
	file := []byte(`[{"resource":"a","count":1,"desc":"own"},{"resource":"b","count":1}]`)
	if result, err := Import(Flow, file, Options{}); err == nil || !slices.Equal(result.Undescribed, []string{"b-flow"}) {
		t.Errorf("got %v, %v", result.Undescribed, err)
	}
	result, err := Import(Flow, file, Options{Desc: "any", Descs: map[string]string{"b-flow": "given"}})
	if err != nil || result.Set.Limits[0].Desc != "own" || result.Set.Limits[1].Desc != "given" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestFlowIDsAreUnique(t *testing.T) {
	const config = `"count":1,"clusterMode":true,"clusterConfig":{"flowId":7,"thresholdType":1}`
	limits := mustImport(t, Flow, `[{"resource":"a",`+config+`},{"resource":"b",`+config+`},{"resource":"c","count":1,"clusterMode":true}]`, Options{}).Set.Limits
	if limits[0].FlowID != 7 || limits[1].FlowID == 7 || limits[2].FlowID == 0 || limits[2].Scope != rules.Cluster {
		t.Errorf("got %+v, %+v, %+v", limits[0], limits[1], limits[2])
	}
}

func archiveOf(t *testing.T, files map[string]string) string {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		w, err := archive.Create(name)
		if err == nil {
			_, err = w.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func TestImportReadsANacosArchive(t *testing.T) {
	archive := archiveOf(t, map[string]string{
		".metadata.yml":                               "metadata: []",
		"DEFAULT_GROUP/shop.yaml":                     "a: b",
		"SENTINEL_GROUP/shop-flow-rules":              `[{"resource":"a","count":1}]`,
		"SENTINEL_GROUP/shop-param-flow-rules.json":   `[{"resource":"a","count":1,"paramIdx":0}]`,
		"SENTINEL_GROUP/shop-system-rules":            "",
		"SENTINEL_GROUP/order-service-degrade-rules":  `[{"resource":"a","count":1,"timeWindow":1}]`,
		"SENTINEL_GROUP/order-service-gateway-flow":   `[]`,
		"SENTINEL_GROUP/order-service-gw-api-rules":   `[]`,
		"SENTINEL_GROUP/order-service-authority-rule": `[]`,
	})
	if _, err := Import("", []byte(archive), Options{}); err == nil || !strings.Contains(err.Error(), `["order-service" "shop"]`) {
		t.Errorf("two apps: %v", err)
	}
	result := mustImport(t, "", archive, Options{App: "shop"})
	if len(result.Set.All()) != 2 || result.Set.Find("a-param-flow-per-arg0") == nil || len(result.Findings) != 5 {
		t.Errorf("got %s with %v", rules.EncodeYAML(result.Set), result.Findings)
	}
	if set := mustImport(t, Degrade, archive, Options{}).Set; len(set.Breakers) != 1 || len(set.Limits) != 0 {
		t.Errorf("got %s", rules.EncodeYAML(set))
	}
	huge := archiveOf(t, map[string]string{"G/a-flow-rules": strings.Repeat(" ", rules.MaxFileSize+1)})
	if _, err := Import("", []byte(huge), Options{}); err == nil || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("too large: %v", err)
	}
}

func FuzzImport(f *testing.F) {
	for _, c := range readings {
		f.Add(uint8(slices.Index(Types, c.typ)), "[{"+c.json+"}]", false)
	}
	f.Fuzz(func(t *testing.T, typ uint8, text string, literal bool) {
		result, err := Import(Types[int(typ)%len(Types)], []byte(text), Options{Desc: "d", Literal: literal})
		if err != nil {
			return
		}
		if _, err := rules.Parse(rules.EncodeYAML(result.Set)); err != nil {
			t.Fatal(err)
		}
		exported, _ := ExportAll(result.Set, true)
		for typ, data := range exported.JSON {
			if _, err := Import(typ, data, Options{}); err != nil {
				t.Fatalf("%v in %s", err, data)
			}
		}
	})
}

func BenchmarkImportTenThousandRules(b *testing.B) {
	var list []string
	for i := range 10_000 {
		list = append(list, fmt.Sprintf(`{"id":%d,"app":"shop","resource":"route-%d","count":50,"grade":1,"interval":1,"intervalUnit":1,
			"burst":5,"controlBehavior":0,"paramItem":{"parseStrategy":2,"fieldName":"X-User-Id"}}`, i, i))
	}
	strict := "[" + strings.Join(list, ",") + "]"
	for name, text := range map[string]string{"strict": strict, "comments": strict + "// end"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Import(GatewayFlow, []byte(text), Options{Desc: "d"}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
