//go:build interop && envoy

package proxies

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// No package source that make uses has Envoy, so this runs only when asked: make interop ENVOY=/path/to/envoy
func (s *site) envoy(edits ...string) {
	parts := s.lines("Envoy")
	indented := func(text string, by int) string {
		return strings.ReplaceAll("\n"+strings.NewReplacer(edits...).Replace(text), "\n", "\n"+strings.Repeat(" ", by))
	}
	_, port, _ := net.SplitHostPort(s.addr)
	_, upstreamPort, _ := net.SplitHostPort(s.upstream)
	config := fmt.Sprintf(`static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: %s}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: shop
          use_remote_address: true
          route_config:
            virtual_hosts:
            - name: shop
              domains: ["*"]
              routes: [{match: {prefix: /}, route: {cluster: shop}}]
              rate_limits:%s
          http_filters:%s
          - name: envoy.filters.http.router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:%s
  - name: shop
    load_assignment:
      cluster_name: shop
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]
`, port, indented(parts[1], 14), indented(parts[0], 10), indented(parts[2], 2), upstreamPort)
	s.run(nil, cmp.Or(os.Getenv("ENVOY"), "envoy"), "-c", harness.WriteFile(s.t, "envoy.yaml", config),
		"--concurrency", "1", "--disable-hot-restart")
}

func TestEnvoy(t *testing.T) {
	s := newSite(t)
	s.envoy()
	if headers := s.expect("GET /", 200, "served"); headers.Get("X-RateLimit-Remaining") != "1" {
		t.Errorf("the headers of a pass: %v", headers)
	}
	s.expect("GET /", 200, "served")
	s.expect("GET /", 429, "")
	s.decide.Stop()
	s.expect("GET /", 500, "")

	s = newSite(t, "--caller-token", "s3")
	s.envoy()
	s.expect("GET /", 500, "")

	s = newSite(t, "--caller-token", "s3", "--envoy-headers")
	s.envoy("sluice}}", "sluice}, initial_metadata: [{key: x-sluice-token, value: s3}]}", "failure_mode_deny: true", "failure_mode_deny: false")
	s.expect("GET /", 200, "served")
	s.expect("GET /", 200, "served")
	if headers := s.expect("GET /", 429, ""); headers.Get("Retry-After") == "" || headers.Get("RateLimit-Limit") != "2" {
		t.Errorf("the headers of a refusal: %v", headers)
	}
	s.decide.Stop()
	s.expect("GET /", 200, "served")
}
