package rules

import (
	"slices"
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

func TestARuleThatAPostEscapesByItsBodyIsPartlyEnforced(t *testing.T) {
	entry := func(name, match string) string { return "{name: " + name + ", desc: d, match: {" + match + "}}" }
	it := func(match string) string { return entry("it", "paths: [/items/**], "+match) }
	after := func(earlier, match string) string {
		return "routes: [" + entry("earlier", earlier) + ", " + it(match) + "]"
	}
	for resources, escapes := range map[string]bool{
		"routes: [" + it("methods: [DELETE]") + "]":       true,
		"groups: [" + it("methods: [PUT, DELETE]") + "]":  true,
		"routes: [" + it("methods: [GET]") + "]":          true,
		"routes: [" + it("methods: [POST, DELETE]") + "]": false,
		"groups: [" + it("methods: [POST]") + "]":         false,
		"routes: [" + it("") + "]":                        false,

		after("paths: [/**], methods: [POST]", ""):                                     true,
		after("paths: ['/items/{id}'], methods: [POST]", "methods: [POST, DELETE]"):    true,
		after("paths: [/login], methods: [POST]", "methods: [POST, DELETE]"):           false,
		after("paths: [/items/new], methods: [POST]", ""):                              false,
		after("paths: [/items/1], methods: [POST, DELETE]", "methods: [POST, DELETE]"): false,
		after("paths: [/items/1]", "methods: [POST, DELETE]"):                          false,
		after("paths: [/**], methods: [GET]", ""):                                      false,

		"routes: [" + entry("posts", "methods: [POST]") + "]\ngroups: [" + it("methods: [POST, DELETE]") + "]": false,
	} {
		for _, rule := range []string{
			"limits: [{name: rule, desc: d, resource: it, threshold: 5}]",
			"limits: [{name: rule, desc: d, resource: 'i.', regex: true, threshold: 5}]",
			"limits: [{name: rule, desc: d, resource: '*', related: it, threshold: 5}]",
			"access: [{name: rule, desc: d, resource: it, key: ip, deny: [192.0.2.1]}]",
		} {
			set, err := Parse([]byte(resources + "\n" + rule))
			if err != nil {
				t.Fatal(err)
			}
			spots := BlindSpots(set, AskedOfDecide(set))
			named := len(spots) == 1 && spots[0].Partly && strings.Contains(spots[0].Message, "_method")
			if named != escapes || (!escapes && len(spots) > 0) {
				t.Errorf("%s\n%s\ngot %v", resources, rule, spots)
			}
		}
	}
}

func TestTheGravestBlindSpotsComeFirst(t *testing.T) {
	set, err := Parse([]byte(`
routes: [{name: api, desc: d, match: {methods: [DELETE]}, upstreams: ["http://127.0.0.1:1"]}]
limits:
  - {name: tokens, desc: d, resource: api, threshold: 5, costFrom: "header:X-Used"}
  - {name: at-once, desc: d, resource: api, threshold: 5, algorithm: concurrency}
  - {name: unused, desc: d, resource: api, threshold: 5, mode: "off"}`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, warning := range LintForDecide(set, nil) {
		got = append(got, warning.Rule+" "+warning.Field)
	}
	if want := []string{"at-once algorithm", "tokens resource", "tokens costFrom"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if forGateway := Lint(set); len(forGateway) > 0 {
		t.Errorf("a gateway sees the body, but lint says %v", forGateway)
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
