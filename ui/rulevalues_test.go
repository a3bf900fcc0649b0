package ui

import (
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestARuleSurvivesItsForm(t *testing.T) {
	set, err := rules.Parse([]byte(`
routes:
  - name: "null"
    desc: "Two lines:\n# 订单"
    match: {paths: ["/a/{id}", "/b,c/**"], regex: ['/x\d{1,3}'], methods: [GET, POST], hosts: ["*.shop.example"], headers: {X-A: "007", X-B: {prefix: "a: b"}, X-C: {}}, query: {q: {regex: "a|b"}}}
    upstreams: [http://127.0.0.1:1, lb://orders]
    weights: {"http://127.0.0.1:1": 3}
    rewrite: {regex: ^/old, to: ""}
    preserveHost: true
    requestHeaders: {set: {X-N: "1.50", X-E: "true"}, remove: [Cookie]}
    timeout: 90s
groups: [{name: "007", desc: "~", match: {paths: [/g]}, priority: low}]
limits:
  - {name: a, desc: d, resource: "*", key: [header:X-T, ip], threshold: 0, exceptions: {"007": 1000000000, "1e3,x": 0.5, "null": 1}, mode: shadow, refusal: {status: 200, body: "{\"a\": 1}\n"}}
  - {name: b, desc: d, resource: "o.*", regex: true, algorithm: leaky-bucket, threshold: 0.1, maxWait: 0s, key: [query:q], keyFilter: {prefix: "vip "}}
  - {name: c, desc: d, resource: g, apiGroup: true, algorithm: token-bucket, threshold: 1000000, burst: 2000000, scope: cluster, outage: closed, flowId: 9007199254740993}
breakers: [{name: br, desc: d, resource: g, strategy: error-ratio, threshold: 0.5, fallback: {redirect: /sorry}}]
access: [{name: ac, desc: d, resource: g, key: [header:X-U], deny: ["007", "a, b", "true", '"quoted"']}]
system: [{name: sy, desc: d, maxQps: 0, maxLatency: 200ms}]
`))
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range set.All() {
		values := RuleValues(rule)
		for _, texts := range values { // as a browser sends them
			for i := range texts {
				texts[i] = strings.ReplaceAll(texts[i], "\n", "\r\n")
			}
		}
		if got, err := RuleOf(rule.Kind(), values); err != nil || !reflect.DeepEqual(got, rule) {
			t.Errorf("%+v came back as\n%+v, %v", rule, got, err)
		}
	}
}

func TestWhatCannotBeSavedAsTypedIsRefused(t *testing.T) {
	const (
		access = "name=a&desc=d&resource=r&"
		limit  = "name=l&desc=d&resource=r&threshold=1&key=header:X-U&"
		group  = "name=g&desc=d&"
	)
	for _, c := range []struct {
		kind       rules.Kind
		form, want string
	}{
		{rules.KindAccess, access + "key=header:X-U&deny=bot1, bot2", `deny: "bot1, bot2" looks like several`},
		{rules.KindAccess, access + "key=header:X-U&allow=甲，乙", `allow: "甲，乙" looks like several`},
		{rules.KindAccess, access + "key=header:X-U, host&deny=a,b,c,d", `deny: "a,b,c,d" looks like several`},
		{rules.KindGroup, group + "match.paths=/a/{id},/b/{id}", `match.paths: "/a/{id},/b/{id}" looks like several`},
		{rules.KindGroup, group + "match.regex=/a/.*, /b/.*", `match.regex: "/a/.*, /b/.*" looks like several`},
		{rules.KindGroup, group + "match.query:name=q&match.query:test=exact&match.query:value=", `match.query: "q" needs a value`},
		{rules.KindGroup, group + "match.query:name=q&match.query:test=any&match.query:value=1", `match.query: "q" has a value`},
		{rules.KindLimit, limit + "exceptions:name=a, b&exceptions:value=5", `exceptions: "a, b" looks like several`},
		{rules.KindLimit, limit + "exceptions:name=&exceptions:value=5", `exceptions: the value "5" has no name`},
		{rules.KindLimit, limit + "exceptions:name=a&exceptions:value=", `exceptions: must be a number`},
		{rules.KindLimit, limit + "exceptions:name=a&exceptions:value=5&exceptions:name=a &exceptions:value=6", `exceptions: "a" is given twice`},
	} {
		values, err := url.ParseQuery(c.form)
		if err != nil {
			t.Fatal(err)
		}
		_, err = RuleOf(c.kind, values)
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %s", c.form, err, c.want)
		}
	}
}
