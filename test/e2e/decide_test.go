package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const decidedRules = `
routes: [{name: api, desc: The API, match: {paths: [/api/**]}}]
groups: [{name: removals, desc: Removals, match: {methods: [DELETE]}}]
limits:
  - {name: few-removals, desc: Mistakes, resource: removals, threshold: 5}
  - {name: hourly, desc: Scrapers, resource: api, threshold: 1, window: 1h}
  - {name: at-once, desc: Slow queries, resource: api, algorithm: concurrency, threshold: 5}
`

func TestDecideTakesReleasesAndSaysWhatItCannotEnforce(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	version := console.Publish("edge", decidedRules)
	decide := harness.StartDecide(t, "--app", "edge", "--console", console.URL, "--token", harness.Token)
	console.WaitApplied("edge", version, 1)
	if got := decide.Statuses(2, "/auth", "X-Forwarded-Uri: /api/x", "X-Forwarded-Method: GET"); got[200] != 1 || got[429] != 1 {
		t.Errorf("two requests under a limit of one got %v", got)
	}
	const why = "Calls at once cannot be counted"
	decide.WaitForLog(why)
	if lint := console.Call(http.MethodGet, "/apps/edge/lint", nil); !strings.Contains(lint.Body, why) {
		t.Errorf("lint says %s", lint.Body)
	}

	b := browser.As(t, console, "ann", "admin")
	b.Open("/apps/edge/rules")
	b.WaitFor("not enforced")
	b.WaitFor("partly enforced")
	if page := b.Text("body"); !strings.Contains(page, "not enforced on 1") || strings.Contains(page, "partly enforced on 1") {
		t.Errorf("only a rule that is not enforced belongs in the heading:\n%s", page)
	}
	b.Open("/apps/edge/instances")
	b.WaitFor(why)
	b.WaitFor("a POST with _method in its body escapes")
	b.Click("details:has(.copyable) summary")
	b.WaitFor("auth_request /_sluice;")

	b.Open("/apps/edge/import")
	b.Fill("type", "envoy")
	b.Fill("content", "domain: shop\ndescriptors: [{key: user, quota_mode: true, rate_limit: {unit: second, requests_per_unit: 5}}]")
	b.Fill("desc", "From Envoy")
	b.Press("Review change")
	b.WaitFor("is not kept")
	b.Publish("Move from the rate limit service")
	b.Open("/apps/edge/rules")
	b.WaitFor("shop: user")
}

func TestAGatewayNeedsUpstreams(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "rules.yaml", decidedRules)
	if got := harness.Run(t, "gateway", "--listen", harness.FreeAddr(t), "--data", t.TempDir(), "--rules", file); got.Code == 0 ||
		!strings.Contains(got.Stderr, `route "api": has no upstreams`) {
		t.Errorf("on a rule file: %+v", got)
	}
	console := harness.StartConsole(t)
	version := console.Publish("shop", "limits: [{name: all, desc: All, resource: '*', threshold: 5}]")
	console.StartGateway("shop")
	console.WaitApplied("shop", version, 1)
	if got := console.Run("apply", "--app", "shop", "--reason", "r", file); got.Code == 0 || !strings.Contains(got.Stderr, "needs upstreams") {
		t.Errorf("a release for a live gateway: %+v", got)
	}
}

func TestDecideServesAllOverTLSOnOnePort(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(harness.SelfSign(t, "decide", cert, key))
	decide := harness.StartDecide(t, "--rules", harness.WriteFile(t, "rules.yaml", decidedRules), "--tls-cert", cert, "--tls-key", key)
	for major, h2 := range map[int]bool{1: false, 2: true} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: h2}}
		res, err := client.Post("https://"+decide.Addr+"/check", "application/json", strings.NewReader(`{"resource":"job"}`))
		if err != nil || res.StatusCode != http.StatusOK || res.ProtoMajor != major {
			t.Fatalf("HTTP/%d: %v, %v", major, res, err)
		}
		res.Body.Close()
	}
	conn, err := grpc.NewClient(decide.Addr, grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if res, err := health.NewHealthClient(conn).Check(t.Context(), nil); res.GetStatus() != health.HealthCheckResponse_SERVING {
		t.Errorf("gRPC: %v, %v", res, err)
	}
	if code := decide.Stop(); code != 0 || strings.Contains(decide.Log(), "outlasted") {
		t.Errorf("with connections open, it stopped with %d:\n%s", code, decide.Log())
	}
}
