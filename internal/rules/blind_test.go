package rules

import (
	"strings"
	"testing"
)

func TestLintSaysWhatProxiesCannotEnforce(t *testing.T) {
	const base = `
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: ["http://127.0.0.1:1"]}]
limits:
  - {name: all, desc: d, resource: "*", threshold: 9}
  - {name: users, desc: d, resource: edge, descriptor: [user], threshold: 9}
`
	limit := func(fields string) string { return "  - {name: it, desc: d, threshold: 5, " + fields + "}" }
	for rule, want := range map[string]string{
		limit("resource: api, algorithm: concurrency"):                      "Calls at once",
		limit("resource: 'a.i', regex: true, algorithm: adaptive"):          "Calls at once",
		limit("resource: api, countWhen: {status: [401]}"):                  "Nothing is counted",
		limit("resource: api, costFrom: 'header:X-Used'"):                   "usual cost",
		limit("resource: api, key: ['body:name']"):                          "body",
		limit("resource: edge, algorithm: leaky-bucket"):                    "cannot make a request wait",
		limit("resource: edge, key: ['header:X-User']"):                     "only descriptors",
		limit("resource: api, descriptor: [user]"):                          "is a route or group",
		limit("resource: edge, descriptor: [a], replaces: [user]"):          "nothing is replaced",
		limit("resource: edge, descriptor: [a], replaces: [users]"):         "",
		limit("resource: api, algorithm: leaky-bucket"):                     "",
		limit("resource: api, algorithm: concurrency, mode: 'off'"):         "",
		"system: [{name: it, desc: d, maxLatency: 1s}]":                     "Latency",
		"system: [{name: it, desc: d, maxCpu: 0.8}]":                        "CPU",
		"system: [{name: it, desc: d, maxQps: 100}]":                        "",
		"breakers: [{name: it, desc: d, resource: api, " + breakerBy + "}]": "never opens",
	} {
		set, err := Parse([]byte(base + rule))
		if err != nil {
			t.Fatal(err)
		}
		got := LintForDecide(set, nil).Error()
		if !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}

const breakerBy = "strategy: error-count, threshold: 5"

func TestARouteWithoutUpstreamsTellsLintThatDecideServesIt(t *testing.T) {
	for upstreams, warned := range map[string]bool{`["http://127.0.0.1:1"]`: false, `[]`: true} {
		set, err := Parse([]byte(`
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: ` + upstreams + `}]
limits: [{name: it, desc: d, resource: api, algorithm: concurrency, threshold: 5}]`))
		if err != nil {
			t.Fatal(err)
		}
		if got := Lint(set); (len(got) > 0) != warned {
			t.Errorf("with upstreams %s: %v", upstreams, got)
		}
	}
}
