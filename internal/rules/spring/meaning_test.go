package spring

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

func importOver(t *testing.T, existing *rules.Set, text string) convert.Result {
	t.Helper()
	result, err := Import([]byte(text), convert.Options{Desc: "d", Existing: existing})
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return result
}

func closedRoutes(set *rules.Set) (names []string) {
	for _, access := range set.Access {
		names = append(names, access.Resource)
	}
	return names
}

func TestARouteThatWallsOffAPathComesInClosed(t *testing.T) {
	for fields, closed := range map[string]bool{
		`uri: "no://op", filters: [SetStatus=403]`:                                    true,
		`uri: "forward:/none", filters: [SetStatus=NOT_FOUND]`:                        true,
		`uri: "lb://api", filters: [{name: SetStatus, args: {status: UNAUTHORIZED}}]`: true,
		`uri: "no://op", filters: [SetStatus=NO_CONTENT]`:                             false,
		`uri: "no://op", filters: [SetStatus=200]`:                                    false,
		`uri: "forward:/own"`:                                                         false,
	} {
		result := importOver(t, nil, `[{id: wall, predicates: [Path=/api/inner/**], `+fields+`}, {id: api, uri: "lb://api", predicates: [Path=/api/**]}]`)
		isClosed := result.Set.Routes[0].Name == "wall" && slices.Equal(closedRoutes(result.Set), []string{"wall"})
		if isClosed != closed || !closed && !strings.Contains(fmt.Sprint(result.Findings), "now go to later routes") {
			t.Errorf("%s: closed is %t, with %v", fields, isClosed, result.Findings)
		}
	}
}

func TestATemplateAppliesToEverySpellingOfThePath(t *testing.T) {
	for _, c := range []struct{ pattern, filter, path, want string }{
		{"/s/{id}", "SetPath=/item/{id}", "/s/1/", "/item/1"},
		{"/s/{id}", "SetPath=/item/{id}", "/%73/1", "/item/1"},
		{"/s/{id}", "SetPath=/item/{id}", "/s;a=b/1;c=d", "/item/1"},
		{"/s/{id}", "SetPath=/item/{id}", "//s/;a/1", "/item/1"},
		{"/s/{*rest}", "SetPath=/item{rest}", "/%73/a/b", "/item/a/b"},
		{"/s/{*rest}", "SetPath=/item{rest}", "/s", "/item"},
		{"/*/{a}-{b}.js/x", "SetPath=/item/{b}/{a}", "/s/1-2.js/%78", "/item/2/1"},
		{"/{id}.js", "SetPath=/item/{id}", "/1.j%73", "/item/"},
		{"/{shop}/cart/**", "PrefixPath=/{shop}", "/one/c%61rt/x", "/one/one/c%61rt/x"},
	} {
		text := fmt.Sprintf(`[{id: a, uri: "http://a", predicates: ["Path=%s"], filters: [%q]}]`, c.pattern, c.filter)
		rewrite := importOver(t, nil, text).Set.Routes[0].Rewrite
		if got := regexp.MustCompile(rewrite.Regex).ReplaceAllString(c.path, rewrite.To); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestNoCallerSetsAHeaderThatSpringOverwrites(t *testing.T) {
	checkImport(t, `[{id: a, uri: "lb://a:8080", predicates: ["Path=/{shop}/**"],
  filters: ["SetRequestHeader=X-Shop,{shop}", "SetRequestHeader=X-Key,${KEY}", "AddRequestHeader=X-Id,#{@ids.next()}"]}]`,
		`routes: {name: a, desc: d, match: {paths: "/{shop}/**"}, upstreams: "lb://a", requestHeaders: {remove: [X-Shop, X-Key]}}`,
		`"X-Shop" is removed instead`, `"X-Id" is not carried over`)
}

func TestAPrefixThatSpringHoldsBackIsNotSent(t *testing.T) {
	checkImport(t, `spring.cloud.gateway:
  x-forwarded.prefix-enabled: false
  routes: [{id: a, uri: "http://a", predicates: [Path=/a/**], filters: [StripPrefix=1]}]`,
		`routes: {name: a, desc: d, match: {paths: /a/**}, upstreams: "http://a", stripPrefix: 1, requestHeaders: {remove: X-Forwarded-Prefix}}`,
		"no is not carried over")
}

func TestCORSGrantsWhatSpringGrantsOrSaysSo(t *testing.T) {
	checkImport(t, `
- id: a
  uri: http://a
  predicates: ["Path=/a,/b"]
  metadata.cors:
    allowedOrigins: ["https://*.shop.example", "https://shop.example"]
    allowedOriginPatterns: ["http://192.168.*", "http://localhost:*", "https://*.test"]
    allowed-methods: GET
`, `
routes:
  name: a
  desc: d
  match: {paths: [/a, /b]}
  upstreams: http://a
  cors: {origins: ["https://shop.example", "http://192.168.*:*", "http://localhost:*", "https://*.test"], methods: GET, headers: Accept}
`, `"https://*.shop.example" is not carried over`, "Spring answers 403", `applies it to "/a" alone`, `"allowed-methods" is carried over, although`)
}

func TestADefaultFilterIsReportedOnce(t *testing.T) {
	result := importOver(t, nil, `spring.cloud.gateway:
  default-filters: [Retry=3, SaveSession, Auth, {name: RequestRateLimiter, args: {redis-rate-limiter.replenishRate: 1}}]
  routes: [{id: a, uri: "http://a", predicates: [Path=/a]}, {id: b, uri: "http://a", predicates: [Path=/b]}]`)
	for _, finding := range []string{"default-filters: Retry is not", `"SaveSession"`, "closes each route", "default-filters.key: is ip", "--redis"} {
		if n := strings.Count(fmt.Sprint(result.Findings), finding); n != 1 {
			t.Errorf("%q is said %d times in %v", finding, n, result.Findings)
		}
	}
	if len(result.Set.Access) != 2 || len(result.Set.Limits) != 2 {
		t.Errorf("got %s", rules.EncodeYAML(result.Set))
	}
}

func TestASecondImportLeavesARenamedRouteItsRules(t *testing.T) {
	const text = `[{id: a, uri: "http://a", predicates: [Path=/a],
  filters: [Auth, {name: RequestRateLimiter, args: {redis-rate-limiter.replenishRate: 1}}]}]`
	set := importOver(t, nil, text).Set
	set.Routes[0].Name, set.Access[0].Resource, set.Limits[0].Resource = "renamed", "renamed", "renamed"
	for range 2 {
		set = set.Overlay(importOver(t, set, text).Set)
		if !slices.Equal(closedRoutes(set), []string{"renamed", "a"}) || len(set.Limits) != 2 || set.Limits[0].Resource != "renamed" {
			t.Fatalf("got %s", rules.EncodeYAML(set))
		}
	}
}

func TestASecondImportSaysThatARouteLeftOutStays(t *testing.T) {
	first := importOver(t, nil, `[{id: a, uri: "http://a", predicates: [Path=/a]}]`)
	second := importOver(t, first.Set, `[{id: a, uri: "http://a", predicates: [Path=/a, RemoteAddr=10.0.0.0/8]},
  {id: b, uri: "http://a", predicates: [Path=/b]}]`)
	if !strings.Contains(fmt.Sprint(second.Findings), `the route "a" that is already there stays`) {
		t.Errorf("got %v", second.Findings)
	}
}
