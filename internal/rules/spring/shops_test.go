package spring

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

// spellings all say the same to Spring.
var spellings = map[string]string{
	"properties": "\ufeff# The shop\r\n" + `
spring.cloud.gateway.routes[1].id = stock
spring.cloud.gateway.routes[1].uri: lb://stock
spring.cloud.gateway.routes[1].predicates[0]=Path=/stock/**
! a comment that ends in \
spring.cloud.gateway.routes[0].id=cart
spring.cloud.gateway.routes[0].uri=lb://${services[0]}
spring.cloud.gateway.routes[0].predicates[0]=Path=/a/**,\
    /b/**,/c/**
spring.cloud.gateway.routes[0].filters[0].name=RequestRateLimiter
spring.cloud.gateway.routes[0].filters[0].args[redis-rate-limiter.replenishRate]=7
spring.cloud.gateway.routes[0].filters[0].args.redis-rate-limiter.burstCapacity=9
services[0]=cart
`,
	"a bare array, with gaps": `[
 {"id": "cart", "uri": "lb://cart",
  "predicates": [{"name": "Path", "args": {"_genkey_0": "/a/**", "_genkey_2": "/b/**", "_genkey_10": "/c/**"}}],
  "filters": [{"name": "RequestRateLimiter", "args": {"redis-rate-limiter.replenishRate": "7", "redis-rate-limiter.burstCapacity": 9}}]},
 {"id": "stock", "uri": "lb:ws://stock", "filters": [], "predicates": [{"name": "Path", "args": {"pattern": "/stock/**"}}]}]`,
	"brackets, indexes and Maven": `
spring:
  application.name: @artifactId@
  cloud:
    gateway:
      routes[0]:
        id: cart
        uri: lb://cart
        predicates: [{name: Path, args: {first: /a/**, second: "/b/**, /c/**"}}]
        filters:
          - name: RequestRateLimiter
            args: {"[redis-rate-limiter.replenishRate]": 7, "[redis-rate-limiter.burstCapacity]": 9}
      routes[1]: {id: stock, uri: "lb://stock", predicates: [{name: Path, args: [/stock/**]}]}
`,
}

func TestSpellingsOfOneConfigurationImportAlike(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			checkImport(t, text, `
routes:
  - {name: cart, desc: d, match: {paths: [/a/**, /b/**, /c/**]}, upstreams: "lb://cart"}
  - {name: stock, desc: d, match: {paths: /stock/**}, upstreams: "lb://stock"}
limits: {name: cart-rate-limiter, desc: d, resource: cart, key: ip, algorithm: token-bucket, threshold: 7, burst: 9, scope: cluster}
`, "answers 504 after 30s", "no is not carried over")
		})
	}
}

func TestProfilesChooseTheDocuments(t *testing.T) {
	const text = `
spring.profiles.active=@env@
spring.profiles.group.live=prod,eu-west
spring.cloud.gateway.routes[0].id=first
spring.cloud.gateway.routes[0].uri=http://base
spring.cloud.gateway.routes[0].predicates[0]=Path=/a
spring.cloud.gateway.routes[0].filters[0]=StripPrefix=1
#---
spring.config.activate.on-profile=prod & !eu-west
spring.cloud.gateway.routes[0].uri=http://prod
spring.cloud.gateway.routes[0].predicates[0]=Path=/a
#---
spring.profiles=eu-west
spring.cloud.gateway.routes[0].uri=http://west
spring.cloud.gateway.routes[0].predicates[0]=Path=/a
`
	const base = "routes: {name: first, desc: d, match: {paths: /a}, upstreams: 'http://base', stripPrefix: 1}"
	checkImport(t, text, base, `line 9: the document for profile "prod & !eu-west" is skipped`, "--profile")
	checkImportWith(t, convert.Spring{Profiles: []string{"qa"}}, text, base, `of this file is for profile "qa"`)
	// A later list replaces an earlier one whole.
	checkImportWith(t, convert.Spring{Profiles: []string{"prod"}}, text, "routes: {name: prod, desc: d, match: {paths: /a}, upstreams: 'http://prod'}")
	checkImportWith(t, convert.Spring{Profiles: []string{"live"}}, text,
		"routes: {name: west, desc: d, match: {paths: /a}, upstreams: 'http://west'}", "no of this file")
}

func TestASchemeOfTheGatewaysOwnIsNamedOnce(t *testing.T) {
	const text = `[{id: a, uri: "canaryLb://a", predicates: [Path=/a]}, {id: b, uri: "canaryLb://b", predicates: [Path=/b]}]`
	_, err := Import([]byte(text), convert.Options{Desc: "d"})
	if err == nil || strings.Count(err.Error(), `"canaryLb"`) != 1 || !strings.Contains(err.Error(), `2: "a, b"`) {
		t.Errorf("got %v", err)
	}
	checkImportWith(t, convert.Spring{LBSchemes: []string{"canarylb://"}}, text, `
routes: [{name: a, desc: d, match: {paths: /a}, upstreams: "lb://a"}, {name: b, desc: d, match: {paths: /b}, upstreams: "lb://b"}]`)
}

const oneRoute = "spring.cloud.gateway.routes: [{id: a, uri: 'lb://a', predicates: [Path=/a]}]\n"

func TestRoutesBehindASecurityFrameworkComeInClosed(t *testing.T) {
	for _, c := range []struct {
		more    string
		options convert.Spring
		closed  bool
		finding string
	}{
		{"spring.security.user.name: ann", convert.Spring{}, true, "--drop-filter SpringSecurity"},
		{"sa-token: {token-name: t}", convert.Spring{DropFilters: []string{"SpringSecurity"}}, true, "--drop-filter SaToken"},
		{"sa-token: {token-name: t}", convert.Spring{DropFilters: []string{"sa-token"}}, false, "open without it"},
		{"---\nspring.profiles: prod\nsa-token.timeout: 1", convert.Spring{}, true, "sa-token checks who may call"},
		{"---\nspring.profiles: prod\nsa-token.timeout: 1", convert.Spring{Profiles: []string{"dev"}}, false, "skipped"},
		{"shop: {secure: {ignore: [/login]}}", convert.Spring{}, false, "shop.secure suggests"},
	} {
		result, err := Import([]byte(oneRoute+c.more), convert.Options{Desc: "d", Spring: c.options})
		if err != nil {
			t.Fatal(err)
		}
		closed := len(result.Set.Access) == 1 && result.Set.Access[0].Resource == "a"
		said := false
		for _, finding := range result.Findings {
			said = said || strings.Contains(finding.String(), c.finding)
		}
		if closed != c.closed || !said {
			t.Errorf("%q with %v: closed is %t, with %v", c.more, c.options, closed, result.Findings)
		}
	}
}

func TestWhatDiscoveryLosesIsNamed(t *testing.T) {
	checkImport(t, oneRoute+`
spring.cloud:
  gateway: {discovery.locator: {enabled: true, lower-case-service-id: true}, x-forwarded.enabled: false}
  nacos.discovery: {group: SHOP, namespace: live}
eureka.client.enabled: true
spring.config.import: nacos:gateway.yml
`, "routes: {name: a, desc: d, match: {paths: /a}, upstreams: 'lb://a'}",
		"spring.cloud.gateway.discovery.locator.enabled makes a route", "spring.cloud.gateway.x-forwarded.enabled is not",
		`--nacos-service-group "SHOP"`, `--nacos-namespace "live"`, "eureka is not carried over", "spring.config.import brings in")
}

const withCORS = `
spring.cloud.gateway:
  globalcors.cors-configurations:
    "[/v1.0/**]":
      allowedOriginPatterns: "https://*.Shop.example:[443,8443], http://localhost:[*], shop.example"
      allowedMethods: [get, POST]
      allowedHeaders: "*"
      exposedHeaders: X-Total
      allowCredentials: true
      maxAge: 600
    "[/**]": {allowed-origins: "*"}
  routes:
    - {id: api, uri: "http://a", predicates: [Path=/v1.0/cart/**]}
    - {id: own, uri: "http://a", predicates: [Path=/own], metadata: {cors: {allowedOrigins: ["https://own.example/"], allowedMethods: "*", allowedHeaders: X-A}}}
    - {id: rest, uri: "http://a", predicates: [Path=/**]}
`

func TestCORSIsCarriedOver(t *testing.T) {
	checkImport(t, withCORS, `
routes:
  - name: api
    desc: d
    match: {paths: /v1.0/cart/**}
    upstreams: http://a
    cors:
      origins: ["https://*.shop.example:443", "https://*.shop.example:8443", "http://localhost:*"]
      methods: [GET, POST]
      headers: "*"
      exposeHeaders: X-Total
      credentials: true
      maxAge: 10m
  - {name: own, desc: d, match: {paths: /own}, upstreams: "http://a", cors: {origins: "https://own.example", methods: "*", headers: X-A}}
  - {name: rest, desc: d, match: {paths: /**}, upstreams: "http://a", cors: {origins: "*", methods: [GET, HEAD], headers: Accept}}
`, `rule "rest": cors: globalcors for "/v1.0/**" holds for only a part`, `"shop.example" is not carried over`, "no the gateway's property")
}

func TestPrefixPathIsATemplateAndAppliesOnce(t *testing.T) {
	checkImport(t, `[{id: a, uri: "http://a", predicates: ["Path=/{shop}/cart/**"], filters: ["PrefixPath=/{shop}", PrefixPath=/again]}]`, `
routes:
  name: a
  desc: d
  match: {paths: "/{shop}/cart/**"}
  upstreams: http://a
  rewrite: {regex: '^(?:/;[^/]*|/)+(?<shop>[^/;]+)[^/]*.*$', to: '/${shop}${0}'}
`, "only the first PrefixPath")
}

func TestARequestWithNoKeyIsTreatedAsSpringDoes(t *testing.T) {
	const limiter = `{name: RequestRateLimiter, args: {redis-rate-limiter.replenishRate: 1, key-resolver: "#{@userKeyResolver}"`
	for _, c := range []struct{ global, own, want string }{
		{"", "", "reject"},
		{"", ", deny-empty-key: false", "skip"},
		{"filter.request-rate-limiter.deny-empty-key: false, ", "", "skip"},
		{"filter.request-rate-limiter.deny-empty-key: false, ", ", denyEmptyKey: true", "reject"},
	} {
		const route = `desc: d, upstreams: "http://a"`
		const limit = `desc: d, key: "header:X-User-Id", algorithm: token-bucket, threshold: 1, burst: 1, scope: cluster, missing: `
		checkImport(t, "spring.cloud.gateway: {"+c.global+"default-filters: ["+limiter+c.own+"}}], "+
			"routes: [{id: a, uri: 'http://a', predicates: [Path=/a]}, {id: b, uri: 'http://a', predicates: [Path=/b]}]}", `
routes: [{name: a, match: {paths: /a}, `+route+`}, {name: b, match: {paths: /b}, `+route+`}]
limits: [{name: a-rate-limiter, resource: a, `+limit+c.want+`}, {name: b-rate-limiter, resource: b, `+limit+c.want+`}]`,
			"up to 4.1 a key's bucket was shared", "no the gateway's property")
	}
}

func TestAHostKeepsItsPort(t *testing.T) {
	checkImport(t, `[{id: a, uri: "http://a", predicates: ["Host=**.Shop.example:8443, admin.example"]}]`, `
routes:
  name: a
  desc: d
  match: {hosts: ["**.shop.example", admin.example], headers: {Host: {regex: '(?i)(?:.*\.)?shop\.example:8443|admin\.example(?::\d+)?'}}}
  upstreams: http://a
`, "Host names a port")
}
