package rules

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestValidateNamesTheField(t *testing.T) {
	const (
		limit   = "resource: r, threshold: 5, "
		route   = "match: {paths: /a}, upstreams: http://a, "
		breaker = "resource: r, "
	)
	for kind, cases := range map[Kind]map[string]string{
		KindLimit: {
			"threshold: 1": "resource", limit + "algorithm: gcra": "algorithm", limit + "window: 25h": "window",
			limit + "burst: 9": "burst", limit + "maxWait: 1s": "maxWait", limit + "cost: -1": "cost",
			limit + "algorithm: concurrency, scope: cluster": "scope", limit + "algorithm: concurrency, window: 2s": "window",
			limit + "missing: skip": "missing", limit + "exceptions: {a: 1}": "exceptions",
			limit + "key: ip, exceptions: {vip: 1}": "exceptions", limit + "key: host, exceptions: {a: -1}": "exceptions",
			limit + "key: 'header:a b'": "key", limit + "key: 'arg:x'": "key", limit + "key: [ip, ip]": "key",
			limit + "key: host, keyFilter: {exact: a, prefix: b}": "keyFilter", limit + "related: a, chain: b": "related",
			limit + "flowId: 1": "flowId", limit + "scope: cluster, outageThreshold: 6": "outageThreshold",
			limit + "refusal: {status: 99}": "refusal.status", limit + "refusal: {redirect: 'javascript:x'}": "refusal.redirect",
			limit + `refusal: {contentType: "a/b\r\nX: y"}`: "refusal.contentType", `resource: '\Qa', regex: true, threshold: 1`: "resource",
		},
		KindRoute: {
			"upstreams: http://a": "match.paths", "match: {paths: a}, upstreams: http://a": "match.paths",
			"match: {paths: '/{a}/{a}'}, upstreams: http://a": "match.paths", "match: {regex: '('}, upstreams: http://a": "match.regex",
			`match: {paths: /a}, upstreams: 'http://"a":80'`: "upstreams",
			"match: {hosts: 'a:80'}, upstreams: http://a":    "match.hosts", "match: {headers: {'a b': c}}, upstreams: http://a": "match.headers",
			"match: {paths: /a}, upstreams: 'a:80'":     "upstreams",
			"match: {paths: /a}, upstreams: http://a/b": "upstreams", "match: {paths: /a}, upstreams: 'http://u:p@a'": "upstreams",
			`match: {paths: '/{a:\/}'}, upstreams: http://a`: "match.paths", "match: {paths: '/a{b:?}'}, upstreams: http://a": "match.paths",
			"match: {paths: /%aa*}, upstreams: http://a": "match.paths",
			route + "weights: {'http://b': 1}":           "weights", route + "weights: {'http://a': 0}": "weights",
			route + "rewrite: {regex: (a), to: $1b}": "rewrite.to", route + "prefixPath: a": "prefixPath",
			route + "requestHeaders: {set: {Content-Length: 1}}": "requestHeaders.set",
			route + `responseHeaders: {add: {A: "b\nC: d"}}`:     "responseHeaders.add",
		},
		KindBreaker: {
			breaker + "threshold: 1": "strategy", breaker + "strategy: error-ratio, threshold: 50": "threshold",
			breaker + "strategy: slow-ratio, threshold: 1": "slowerThan", breaker + "strategy: error-count": "threshold",
		},
		KindAccess: {
			"resource: r, allow: a": "key", "resource: r, key: ip": "allow", "resource: r, key: ip, deny: 10.0.0.0/33": "deny",
			"resource: r, key: origin, allow: a, deny: b": "deny",
		},
		KindSystem: {"mode: off": "maxCpu", "maxCpu: 80": "maxCpu", "maxQps: -1": "maxQps"},
	} {
		for fields, want := range cases {
			_, err := ParseRule(kind, []byte("name: n\ndesc: d\n<<: {"+fields+"}"))
			if got, _ := errors.AsType[Problems](err); len(got) != 1 || got[0].Field != want || got[0].Rule != "n" {
				t.Errorf("%s {%s}: got %v, want one problem with %s", kind, fields, err, want)
			} else if again := fmt.Sprintf(got[0].Format, got[0].Args...); again != got[0].Message || strings.Contains(again, "%!") {
				t.Errorf("format gives %q for %q", again, got[0].Message)
			}
		}
	}
}

func TestValidateChecksSetsBuiltInCode(t *testing.T) {
	limit := func(name string, threshold float64, flowID int64) *Limit {
		return &Limit{Meta: Meta{name, "d"}, Resource: "r", Threshold: threshold, Scope: Cluster, FlowID: flowID}
	}
	for want, limits := range map[string][]*Limit{
		"threshold":          {limit("a", math.NaN(), 0)},
		"control characters": {limit("a\nb", 1, 0)},
		"UTF-8":              {limit("a\xff", 1, 0)},
		"flowId":             {limit("a", 1, 7), limit("b", 1, 7)},
		"null":               {nil},
		"limit of 50000":     manyLimits(MaxRules + 1).Limits,
	} {
		if err := (&Set{Limits: limits}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLint(t *testing.T) {
	s := mustParse(t, `
routes:
  - {name: reads, desc: d, match: {paths: [/api/**], methods: [GET]}, upstreams: http://a}
  - {name: orders, desc: d, match: {paths: ["/api/order/{id}"]}, upstreams: http://a}
  - {name: hidden, desc: d, match: {paths: [/api/x, /api], methods: [GET], hosts: [a]}, upstreams: http://a}
  - {name: partly, desc: d, match: {paths: [/api/x, /apis], methods: [GET]}, upstreams: http://a}
limits:
  - {name: fine, desc: d, resource: orders, key: "param:id", threshold: 0.5}
  - {name: typo, desc: d, resource: order, threshold: 1}
  - {name: no-variable, desc: d, resource: orders, key: "param:sku", threshold: 1}
  - {name: dear, desc: d, resource: "*", cost: 5, threshold: 2, origin: other.}
`)
	var got []string
	for _, p := range Lint(s) {
		got = append(got, p.Rule+" "+p.Field)
	}
	if want := "[hidden match typo resource no-variable key dear threshold dear origin]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
