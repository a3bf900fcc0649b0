package spring

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

func checkImport(t *testing.T, text, wantRules string, wantFindings ...string) {
	t.Helper()
	checkImportWith(t, convert.Spring{}, text, wantRules, wantFindings...)
}

// checkImportWith wants each finding, but none that has the text after a leading "no ".
func checkImportWith(t *testing.T, options convert.Spring, text, wantRules string, wantFindings ...string) {
	t.Helper()
	want, err := rules.Parse([]byte(wantRules))
	if err != nil {
		t.Fatal(err)
	}
	result, err := Import([]byte(text), convert.Options{Desc: "d", Spring: options})
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	if changes := rules.Diff(want, result.Set, nil); changes != nil {
		t.Errorf("differs from what is wanted by %+v", changes)
	}
	for _, finding := range wantFindings {
		text, unwanted := strings.CutPrefix(finding, "no ")
		if strings.Contains(fmt.Sprint(result.Findings), text) == unwanted {
			t.Errorf("want %q in %v", finding, result.Findings)
		}
	}
}

const gateway = `
shop.host: ${SHOP_HOST:shop.example}
spring:
  cloud.gateway.server.webflux:
    httpclient: {response-timeout: 5s}
    metrics: {enabled: true}
    defaultFilters: ["AddResponseHeader=X-Via, gw"]
    routes:
      - id: rest
        order: 9
        uri: lb:ws://rest
        predicates: [Path=/**]
        filters: [SaveSession, PreserveHostHeader, RemoveResponseHeader=x-via]
      - id: orders
        uri: https://${shop.host}/ignored
        metadata: {connect-timeout: 200}
        predicates:
          - Path=/a/**, /b
          - Method=get,POST
          - Host={sub}.example.com
          - Header=X-Id, \d+
          - {name: Query, args: {param: debug}}
        filters:
          - StripPrefix=1
          - RewritePath=/(?<rest>.*)/(\w+), /$\{rest}/$2x
          - PrefixPath=/v1
          - name: RequestRateLimiter
            args:
              redis-rate-limiter: {replenishRate: 1, burstCapacity: 60, requested-tokens: 6}
              key-resolver: "#{@userKeyResolver}"
      - {id: old, uri: "http://old", predicates: ["Path=/s/{id}", "Weight=w, 8"], filters: ["SetPath=/item/{id}"]}
      - {id: new, uri: "http://new", predicates: ["Path=/s/{id}", "Weight=w, 2"], filters: ["SetPath=/item/{id}"]}
---
spring.config.activate.on-profile: test
shop.host: test.example
`

func TestImportRoutes(t *testing.T) {
	checkImport(t, gateway, `
routes:
  - name: orders
    desc: d
    match: {paths: [/a/**, /b], methods: [GET, POST], hosts: "*.example.com", headers: {X-Id: {regex: '(?:.*,\s*)?(?:\d+)(?:\s*,.*)?'}}, query: {debug: {}}}
    upstreams: https://shop.example
    stripPrefix: 1
    rewrite: {regex: '/(?<rest>.*)/(\w+)', to: '/${rest}/${2}x'}
    prefixPath: /v1
    responseHeaders: {add: {X-Via: gw}}
    connectTimeout: 200ms
    timeout: 5s
  - name: old
    desc: d
    match: {paths: "/s/{id}"}
    upstreams: [http://old, http://new]
    weights: {"http://old": 8, "http://new": 2}
    rewrite: {regex: '^(?:/;[^/]*|/)+[^/]+(?:/;[^/]*|/)+(?<id>[^/;]+)[^/]*.*$', to: '/item/${id}'}
    responseHeaders: {add: {X-Via: gw}}
    timeout: 5s
  - {name: rest, desc: d, match: {paths: /**}, upstreams: "lb://rest", preserveHost: true, responseHeaders: {remove: x-via}, timeout: 5s}
limits:
  - {name: orders-rate-limiter, desc: d, resource: orders, key: "header:X-User-Id", algorithm: token-bucket, threshold: 1, burst: 60, cost: 6, scope: cluster, missing: reject}
`, `"SaveSession" is not carried over`, "Spring ignores the rest", `profile "test"`, "spring.cloud.gateway.server.webflux.metrics.enabled is",
		"a guess", "no 504")
}

func TestARouteIsNeverMadeWider(t *testing.T) {
	for _, fields := range []string{
		"predicates: [Path=/a, RemoteAddr=10.0.0.0/8]", "predicates: [Path=/a, 'Cookie=a,b']", "predicates: [Path=/a/**, Path=/a/b]",
		"predicates: [Path=/a, 'Header=A,b', 'Header=A,c']", "predicates: [Path=/a, 'Header=A,(?!b).*']", "predicates: [Path=/a, Host=]",
		"predicates: [Path=/a, {name: Header, args: {header: A, regex: b}}]", "predicates: ['Path=${unknown}/**']",
		"predicates: ['Path=/a,false']", "predicate: [Path=/a]", "predicates: [Path=/a], enabled: false",
		"predicates: [Path=/a], filters: [PrefixPath=/b, StripPrefix=1]", "predicates: ['Path=/@base@/**']",
		"predicates: [Path=/a, 'Host={x}.example'], filters: ['PrefixPath=/{x}']", "predicates: [Path=/a], filters: [PrefixPath=/@base@]",
		"predicates: [Path=/a, 'Weight=w,1', 'Weight=v,1']", "predicates: ['Path=#{@paths.cart}']",
		"predicates: [Path=/a], filters: ['RewritePath=${BASE}/(.*), /$1']", "predicates: [Path=/a], filters: ['RewritePath=/(.*), /${s3.bucket}/$1']",
		"predicates: [Path=/a, 'Weight=w,1']}, {id: y, uri: 'http://y', predicates: [Path=/b, 'Weight=w,1']",
	} {
		checkImport(t, "spring.cloud.gateway.routes: [{id: x, uri: 'http://x', "+fields+"}, {id: ok, uri: 'http://ok', predicates: [Path=/ok]}]",
			"routes: {name: ok, desc: d, match: {paths: /ok}, upstreams: 'http://ok'}", `rule "x"`, "[rule left out]")
	}
}

func TestARouteThatLosesAnUnknownFilterIsNotServed(t *testing.T) {
	const route = "{id: x, uri: 'http://x', predicates: [Path=/a"
	for fields, want := range map[string]string{
		"routes: [" + route + "], filters: [Auth]}]":                                                                                 "closed",
		"default-filters: [{name: Auth}], routes: [" + route + "]}]":                                                                 "closed",
		"routes: [" + route + ", 'Weight=w,1']}, {id: y, uri: 'http://y', predicates: [Path=/a, 'Weight=w,1'], filters: [Auth]}]":    "closed",
		"routes: [" + route + ", 'Cookie=a,b'], filters: [Auth]}, {id: rest, uri: 'http://x', predicates: [Path=/**]}]":              "fails",
		"routes: [" + route + "], filters: [Auth, SetStatus=200]}, {id: rest, uri: 'http://x', predicates: [Path=/**]}]":             "fails",
		"routes: [" + route + "], filters: [Auth], enabled: false}, {id: rest, uri: 'http://x', predicates: [Path=/**]}]":            "open",
		"routes: [" + route + "], filters: ['DedupeResponseHeader=Vary', 'AddRequestParameter=a,b', Retry=3, CircuitBreaker=main]}]": "open",
	} {
		outcome := func(accepted ...string) string {
			result, err := Import([]byte("spring.cloud.gateway: {"+fields+"}"), convert.Options{Desc: "d", Spring: convert.Spring{DropFilters: accepted}})
			switch {
			case err != nil && strings.Contains(err.Error(), "--drop-filter"):
				return "fails"
			case err != nil:
				return err.Error()
			case len(result.Set.Access) == 1 && result.Set.Access[0].Resource == "x":
				return "closed"
			}
			return "open"
		}
		if got, accepted := outcome("Other"), outcome("Other", "auth"); got != want || accepted != "open" {
			t.Errorf("%s: %s, and %s once that is accepted; want %s, then open", fields, got, accepted, want)
		}
	}
}

func TestAnImportSharesOneBudgetForRegexes(t *testing.T) {
	route := "{uri: 'http://x', predicates: ['Header=A," + strings.Repeat(`\pL`, 1000) + "']},"
	_, err := Import([]byte("spring.cloud.gateway.routes: ["+strings.Repeat(route, 1000)+"]"), convert.Options{Desc: "d"})
	if err == nil || !strings.HasPrefix(err.Error(), "the regular expressions together") {
		t.Errorf("got %.200v", err)
	}
}

const rateLimit = `
gateway:
  rate-limit:
    storage: redis
    ip: {threshold: 100, window-size: 60}
    user: {enabled: false, threshold: "${USER_LIMIT:20}", window-size: 60000}
    api:
      rules:
        - {path: /api/order/**, threshold: 50, window-size: 1}
        - {path: /login, window-size: 10s, ip: {threshold: 5}}
`

func TestImportRateLimitSection(t *testing.T) {
	checkImport(t, rateLimit, `
groups:
  - {name: /api/order/**, desc: d, match: {paths: /api/order/**}}
  - {name: /login, desc: d, match: {paths: /login}}
limits:
  - {name: rate-limit-ip, desc: d, resource: "*", key: ip, threshold: 100, window: 1m}
  - {name: rate-limit-user, desc: d, resource: "*", key: "header:X-User-Id", threshold: 20, window: 1m, mode: off}
  - {name: /api/order/**-api, desc: d, resource: /api/order/**, threshold: 50}
  - {name: /login-ip, desc: d, resource: /login, key: ip, threshold: 5, window: 10s}
`, `"gateway.rate-limit.storage" is not carried over`, "read as milliseconds")
}

func TestImportRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"server: {port: 1}": "neither",
		"spring.cloud.gateway.discovery.locator.enabled: true": "line 1: spring.cloud.gateway.discovery.locator.enabled makes a route for each",
		"spring.profiles: a & | b\nrate-limit: {threshold: 1}": "is not a profile",
		oneRoute + oneRoute:               "line 2: spring.cloud.gateway.routes is given twice",
		"a=1\r\n\r\nb=\\u12":              "line 3: not a valid property",
		strings.Repeat("a.", 100) + "a=1": "nested more than",
		"spring.cloud.gateway.routes: [{id: a, uri: @url@, predicates: [Path=/a]}]":                `"@url@" has a placeholder`,
		"spring.cloud.gateway.routes: [{id: a, uri: '${URL}', predicates: [Path=/a]}]":             "placeholder with no value",
		"a: ${a}${a}\nspring.cloud.gateway.routes: [{id: a, uri: '${a}', predicates: [Path=/a]}]":  "placeholder with no value",
		"spring.cloud.gateway.routes: [{id: a, uri: 'http://a', predicates: [After=2020-01-01T]}]": "cannot express",
		"rate-limit: [{path: /a, limit: 5}]":                                                       "threshold: is required",
		"rate-limit: {ip: {threshold: -1}}":                                                        "must not be negative",
	} {
		if _, err := Import([]byte(text), convert.Options{Desc: "d"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(gateway)
	f.Add(rateLimit)
	f.Add(withCORS)
	for _, text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := Import([]byte(text), convert.Options{Desc: "d"}); err == nil {
			if _, err := rules.Parse(rules.EncodeYAML(result.Set)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
