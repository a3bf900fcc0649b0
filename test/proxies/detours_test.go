//go:build interop

package proxies

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// Most PHP sites and single-page apps send each request on to one file.
func TestARequestThatTheProxyRewritesCountsOnceAsItWasSent(t *testing.T) {
	for name, start := range map[string]func(*site){
		"nginx": func(s *site) {
			s.nginx("location @sluice_refused", "location /page/ { try_files $uri /index.php; } location @sluice_refused")
		},
		"Caddy": func(s *site) { s.caddy("invoke sluice", "invoke sluice\nrewrite /page/* /index.php") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			start(s)
			for _, want := range []string{"1", "0"} {
				if left := s.expect("GET /page/1", 200, "served").Get("X-RateLimit-Remaining"); left != want {
					t.Errorf("%q are left, want %s", left, want)
				}
			}
			s.expect("GET /page/1", 429, "Too many requests")
		})
	}
}

// A load balancer passes on the X-Forwarded headers that it does not set itself.
func TestTraefikBehindALoadBalancer(t *testing.T) {
	s := newSite(t)
	s.balancer = "127.0.0.1"
	_, lines, _ := strings.Cut(guide(t), "# In place of the lines above:\n")
	lines, _, _ = strings.Cut(lines, "\n```")
	s.traefik(s.lines("Traefik")[0], s.pointed(lines))
	s.expect("GET /admin", 200, "served", "X-Forwarded-For: 192.0.2.1")
	s.expect("GET /admin", 403, "", "X-Forwarded-For: 192.0.2.1, 198.51.100.1")
	s.expect("GET /sale", 503, "sold", "X-Forwarded-Uri: /")
	for _, status := range []int{200, 200, 429} {
		s.expect("POST /order/1?item=7", status, "", "X-User: ann", "X-Forwarded-Method: GET", "X-Forwarded-Host: other")
	}
}

func TestTheGuidesExamplesKeepTheResultOfWorkThatOutlastsItsTicket(t *testing.T) {
	slowly := strings.NewReplacer(
		`lambda: "exported"`, `lambda: __import__("time").sleep(0.3) or "exported"`,
		`async () => "exported"`, `() => new Promise((done) => setTimeout(done, 300, "exported"))`)
	for language, program := range map[string]string{"python": "python3", "js": "node"} {
		t.Run(language, func(t *testing.T) {
			_, code, _ := strings.Cut(guide(t), "```"+language+"\n")
			code, _, _ = strings.Cut(code, "```")
			script := harness.WriteFile(t, "example."+language, newSite(t, "--ticket-timeout", "1ms").pointed(slowly.Replace(code)))
			out, err := exec.Command(program, script).Output()
			if err != nil || strings.TrimSpace(string(out)) != "exported" {
				t.Errorf("got %q (%v)", out, err)
			}
		})
	}
}
