package decide

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/request"
)

const shop = `
routes:
  - {name: login, desc: d, match: {paths: [/login], methods: [POST], hosts: [shop.example]}}
  - {name: item, desc: d, match: {paths: ["/item/{id}"]}, cors: {origins: ["https://shop.example"]}}
  - {name: polite, desc: d, match: {paths: [/polite]}}
  - {name: paced, desc: d, match: {paths: [/paced]}}
limits:
  - {name: logins, desc: d, resource: login, key: [ip], threshold: 1, window: 1h}
  - {name: items, desc: d, resource: item, key: ["param:id", "query:size"], threshold: 1, window: 1h}
  - {name: sorry, desc: d, resource: polite, threshold: 0, refusal: {status: 200, body: Sold out}}
  - {name: pace, desc: d, resource: paced, algorithm: leaky-bucket, threshold: 10, maxWait: 10s}
`

func TestAuthDecidesTheOriginalRequest(t *testing.T) {
	r := start(t, shop, Options{})
	ann, bob := "X-Forwarded-For: 203.0.113.9, 192.0.2.1", "X-Forwarded-For: 192.0.2.2"
	if got := r.ask("/auth", "POST /login", ann); got.status != 200 || got.header.Get("X-RateLimit-Remaining") != "0" {
		t.Errorf("the first login: %+v", got)
	}
	got := r.ask("/auth", "POST /x/..//login", "X-Forwarded-For: 192.0.2.1")
	r.expect(got, 429, "Too many requests")
	if got.header.Get("Retry-After") == "" || got.header.Get("X-RateLimit-Reason") != "logins" || got.header.Get("RateLimit") == "" {
		t.Errorf("the refusal's headers: %v", got.header)
	}
	r.expect(r.ask("/auth", "GET /login", ann), 200, "")
	r.expect(r.ask("/auth", "POST /login", bob), 200, "")
	r.expect(r.ask("/auth", "GET /item/1?size=m"), 200, "")
	r.expect(r.ask("/auth", "GET /item/1?size=l"), 200, "")
	r.expect(r.ask("/auth", "HEAD /item/1?size=m"), 429, "Too many requests")
	r.expect(r.ask("/auth", "GET /no/route"), 200, "")

	first := refusalBy(r.engine.Drain(0), "logins")
	if first.Path != "/login" || first.Client != "192.0.2.1" || first.RequestID != got.header.Get("X-Request-Id") {
		t.Errorf("the refusal is explained as %+v", first)
	}
}

func TestNoRefusalCanBeTakenForAPass(t *testing.T) {
	r := start(t, shop, Options{})
	r.ask("/auth", "POST /login")
	r.ask("/auth", "GET /item/1?size=m")
	r.expect(r.ask("/auth", "POST /login", "Content-Type: application/grpc"), 429, "Too many")
	r.expect(r.ask("/auth?status=200", "POST /login"), 429, "Too many")
	r.expect(r.ask("/auth", "GET /polite"), 429, "Sold out")
	r.expect(r.ask("/auth", "OPTIONS /item/1?size=m", "Origin: https://shop.example", "Access-Control-Request-Method: GET"), 429, "")
	r.expect(r.ask("/auth", "GET /%zz"), 400, "malformed")
	r.expect(r.ask("/auth", "GET login"), 400, "not valid")
}

func TestNginxGetsTheRealRefusalInHeaders(t *testing.T) {
	r := start(t, shop, Options{})
	r.ask("/auth", "POST /login")
	got := r.ask("/auth?status=403", "POST /login")
	if got.status != 403 || got.body != "" || got.header.Get(statusHeader) != "429" || got.header.Get(bodyHeader) == "" {
		t.Errorf("got %+v", got)
	}
}

func TestARequestThatIsNotDescribedIsAnError(t *testing.T) {
	r := start(t, shop, Options{})
	method, host, uri := methodHeader+": POST", hostHeader+": shop.example", uriHeader+": /login"
	r.expect(r.send("GET", "/auth", "", method, host), 400, uriHeader)
	r.expect(r.send("GET", "/auth", "", method, host, uriHeader+": /", uri), 400, uriHeader)
	r.expect(r.send("GET", "/auth", "", host, uri), 400, methodHeader)
	r.expect(r.send("GET", "/auth", "", method, uri), 400, hostHeader)
	r.apply("routes: [{name: all, desc: d, match: {paths: [/**]}}]")
	r.expect(r.send("GET", "/auth", "", uri), 200, "")

	elsewhere := start(t, shop, Options{Options: gateway.Options{TrustedProxies: request.Proxies{netip.MustParsePrefix("10.0.0.0/8")}}})
	elsewhere.expect(elsewhere.ask("/auth", "GET /"), 403, "--trusted-proxies")
	unready := start(t, "", Options{})
	unready.expect(unready.ask("/auth", "GET /"), 503, "no rules")
}

func TestAuthMakesARequestWaitItsTurn(t *testing.T) {
	r, began := start(t, shop, Options{}), time.Now()
	for range 3 {
		r.expect(r.ask("/auth", "GET /paced"), 200, "")
	}
	if took := time.Since(began); took < 150*time.Millisecond {
		t.Errorf("three requests at 10 a second took %s", took)
	}
}

func TestTheTokenIsRequiredInAnyOfItsPlaces(t *testing.T) {
	r := start(t, shop, Options{Token: "a+b/c"})
	r.expect(r.ask("/auth", "GET /"), 401, "--caller-token")
	r.expect(r.ask("/auth?token=a", "GET /", TokenHeader+": a+b"), 401, "--caller-token")
	r.expect(r.send("POST", "/done", "{}"), 401, "--caller-token")
	r.expect(r.ask("/auth?status=403&token=a+b%2Fc", "GET /"), 200, "")
	r.expect(r.ask("/auth", "GET /", TokenHeader+": a+b/c", "Authorization: Bearer the-user's"), 200, "")
	r.expect(r.send("POST", "/check", `{"resource":"x"}`, "Authorization: bearer a+b/c"), 200, "true")
}

func TestHTTP2ServesTheSameCalls(t *testing.T) {
	r := start(t, shop, Options{})
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	r.client.Transport = &http.Transport{Protocols: &protocols}
	r.expect(r.ask("/auth", "POST /login", "Content-Type: application/grpc"), 200, "")
	r.expect(r.ask("/auth", "POST /login", "Content-Type: application/grpc"), 429, "Too many")
	if d := r.decided(`{"resource":"polite"}`); d.Allowed {
		t.Errorf("got %+v", d)
	}
}

func TestRulesThatProxiesCannotFeedAreReported(t *testing.T) {
	r := start(t, `
routes: [{name: api, desc: d, match: {paths: [/**]}}]
limits:
  - {name: rate, desc: d, resource: api, threshold: 5}
  - {name: at-once, desc: d, resource: api, algorithm: concurrency, threshold: 1}
  - {name: tokens, desc: d, resource: api, threshold: 9, costFrom: "header:X-Used"}
  - {name: in-code, desc: d, resource: job, algorithm: concurrency, threshold: 1}
`, Options{})
	states := func() (found []string) {
		for _, state := range r.States() {
			found = append(found, state.Rule+" "+state.State)
		}
		return found
	}
	want := []string{"at-once not enforced", "tokens partly enforced"}
	if got := states(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	r.expect(r.ask("/auth", "GET /"), 200, "")
	r.expect(r.ask("/auth", "GET /"), 200, "") // the first holds no place for good
	r.envoy().should("job", "a=b")
	if got := states(); !slices.Equal(got, slices.Insert(want, 1, "in-code not enforced")) {
		t.Errorf("once Envoy has asked about job: %q", got)
	}
}
