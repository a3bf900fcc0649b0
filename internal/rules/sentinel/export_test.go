package sentinel

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestExportKeepsTheMeaningOfAnImport(t *testing.T) {
	for _, c := range readings {
		imported := mustImport(t, c.typ, "[{"+c.json+"}]", Options{}).Set
		exported, err := new(Target).ExportType(c.typ, imported)
		data := exported.JSON[c.typ]
		if err != nil || bytes.Contains(data, []byte("null")) {
			t.Errorf("%s: %v in %s", c.json, err, data)
			continue
		}
		// A literal import shows what Sentinel makes of the export.
		back := mustImport(t, c.typ, string(data), Options{Literal: true}).Set
		const prefixAsRegex = "keyFilter.prefix"
		if changes := rules.Diff(imported, back, nil); len(changes) > 0 && changes[0].Field != prefixAsRegex {
			t.Errorf("%s came back from %s with %v", c.json, data, changes)
		}
	}
}

func setOf(t *testing.T, kind rules.Kind, fields string) *rules.Set {
	t.Helper()
	return rules.NewSet(rules.Settings{}, []rules.Rule{ruleOf(t, kind, "n", fields)})
}

func TestExportSaysWhereSentinelIsCoarser(t *testing.T) {
	for _, c := range []struct {
		fields     string
		typ        Type
		want, note string
	}{
		{"resource: r, threshold: 600, window: 1m", Flow, `"count":10,`, "window"},
		{"resource: r, threshold: 10, cost: 2", Flow, `"count":5,`, "cost"},
		{"resource: r, threshold: 5, window: 500ms, key: host", GatewayFlow, `"count":10,`, "window"},
		{"resource: r, threshold: 5, key: 'header:A', keyFilter: {prefix: a.}", GatewayFlow, `"pattern":"a\\..*"`, "missing"},
		{"resource: r, threshold: 5, key: 'arg:1', exceptions: {7: 9}", ParamFlow, `{"classType":"long","count":9,"object":"7"}`, "missing"},
		{"resource: '*', threshold: 5", System, `"qps":5`, "resource"},
	} {
		exported, err := new(Target).ExportType(c.typ, setOf(t, rules.KindLimit, c.fields))
		if got := string(exported.JSON[c.typ]); err != nil || !strings.Contains(got, c.want) || len(exported.Notes) != 1 || exported.Notes[0].Field != c.note {
			t.Errorf("{%s}: got %s, notes %v, %v", c.fields, got, exported.Notes, err)
		}
	}
}

func TestExportRefusesWhatSentinelCannotEnforce(t *testing.T) {
	for kind, cases := range map[rules.Kind]map[string]string{
		rules.KindLimit: {
			"resource: r, threshold: 5, key: [ip, host]": "key", "resource: r, threshold: 5, key: path": "key",
			"resource: r, threshold: 5, key: host, exceptions: {a: 1}": "exceptions", "resource: r, threshold: 5, key: ip, scope: cluster": "scope",
			"resource: r, threshold: 5, scope: cluster": "flowId", "resource: r, threshold: 2, warmUp: 5s": "warmUp",
			"resource: r, threshold: 0.2, algorithm: leaky-bucket": "threshold", "resource: r, threshold: 5, window: 1m, origin: a": "window",
		},
		rules.KindAccess: {"resource: r, key: ip, deny: 192.0.2.1": "key", "resource: r, key: origin, deny: 'a,b'": "deny"},
		rules.KindGroup:  {"match: {methods: GET}": "match"},
	} {
		for fields, want := range cases {
			exported, err := ExportAll(setOf(t, kind, fields), true)
			if got, _ := errors.AsType[rules.Problems](err); len(got) != 1 || got[0].Field != want || strings.Contains(fmt.Sprintf("%s", exported.JSON), "desc") {
				t.Errorf("{%s}: got %v, want a problem with %s", fields, err, want)
			}
		}
	}
	if _, err := ExportAll(setOf(t, rules.KindLimit, "resource: r, threshold: 5, key: ip"), false); err == nil {
		t.Error("a service was given a gateway's rule")
	}
}

func TestExportLeavesOutShadowRules(t *testing.T) {
	exported, err := new(Target).ExportType(Flow, setOf(t, rules.KindLimit, "resource: r, threshold: 5, mode: shadow"))
	if err != nil || string(exported.JSON[Flow]) != "[]\n" || len(exported.LeftOut) != 1 {
		t.Errorf("got %s, %v, %v", exported.JSON[Flow], exported.LeftOut, err)
	}
}

func TestReadingBackAnExportChangesNothing(t *testing.T) {
	set := setOf(t, rules.KindLimit, "resource: r, threshold: 600, window: 1m, algorithm: fixed-window, refusal: {status: 503}")
	exported, _ := new(Target).ExportType(Flow, set)
	if back := mustImport(t, Flow, string(exported.JSON[Flow]), Options{Existing: set}).Set; rules.Diff(set, back, nil) != nil {
		t.Errorf("changes: %v", rules.Diff(set, back, nil))
	}
}
