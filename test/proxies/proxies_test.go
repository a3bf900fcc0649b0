//go:build interop

// Package proxies runs the guide's own lines and examples in the real programs.
package proxies

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
	"github.com/sluice-gateway/sluice/ui/snippets"
)

const shop = `
routes:
  - {name: order, desc: d, match: {paths: [/order/**], methods: [POST], hosts: [127.0.0.1]}}
  - {name: sale, desc: d, match: {paths: [/sale]}}
  - {name: admin, desc: d, match: {paths: [/admin]}}
  - {name: moved, desc: d, match: {paths: [/moved]}}
  - {name: nearby, desc: d, match: {paths: [/nearby]}}
  - {name: pages, desc: d, match: {paths: [/page/**]}}
limits:
  - {name: orders, desc: d, resource: order, key: ["header:X-User", "query:item"], threshold: 2, window: 1h}
  - {name: closed, desc: d, resource: sale, threshold: 0, refusal: {status: 503, body: '{"sold":"out"}'}}
  - {name: queue, desc: d, resource: moved, threshold: 0, refusal: {redirect: "https://shop.example/wait"}}
  - {name: lobby, desc: d, resource: nearby, threshold: 0, refusal: {redirect: /wait}}
  - {name: views, desc: d, resource: pages, threshold: 2, window: 1h}
  - {name: exports, desc: d, resource: export, key: ["arg:0"], algorithm: concurrency, threshold: 1}
  - {name: exports-a-day, desc: d, resource: export, key: ["arg:0"], threshold: 2, window: 24h}
  - {name: clients, desc: d, resource: edge, key: ["descriptor:remote_address"], threshold: 2, algorithm: fixed-window, window: month}
access:
  - {name: staff, desc: d, resource: admin, key: [ip], allow: [192.0.2.1]}
`

// site is sluice decide, a service, and an address for the proxy between them.
type site struct {
	t              *testing.T
	decide         *harness.Gateway
	upstream, addr string
	balancer       string // that Traefik trusts
}

func newSite(t *testing.T, args ...string) *site {
	service := harness.StartUpstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
	decide := harness.StartDecide(t, append(args, "--rules", harness.WriteFile(t, "rules.yaml", shop))...)
	return &site{
		t: t, decide: decide, upstream: strings.TrimPrefix(service.URL, "http://"), addr: harness.FreeAddr(t),
		balancer: "192.0.2.250",
	}
}

// pointed gives the guide's text the address of this site's sluice decide.
func (s *site) pointed(text string) string {
	_, port, _ := net.SplitHostPort(s.decide.Addr)
	return strings.ReplaceAll(text, snippets.Port, port)
}

// lines returns a proxy's snippet in its parts, each of which follows a comment that says where it goes.
func (s *site) lines(proxy string) (parts []string) {
	for _, snippet := range snippets.For(nil) {
		if snippet.Proxy == proxy {
			for _, part := range strings.Split(s.pointed(snippet.Text), "# In ")[1:] {
				_, part, _ = strings.Cut(part, "\n")
				parts = append(parts, part)
			}
		}
	}
	return parts
}

func (s *site) run(env []string, program string, args ...string) {
	harness.Start(s.t, env, program, args...).WaitForPort(s.addr)
}

func (s *site) nginx(edits ...string) {
	parts := s.lines("nginx")
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path b; proxy_temp_path p; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
%s server { listen %s; %s location / { proxy_pass http://%s; } } }`,
		parts[0], s.addr, strings.NewReplacer(edits...).Replace(parts[1]), s.upstream)
	s.run(nil, "nginx", "-e", "stderr", "-p", s.t.TempDir(), "-c", harness.WriteFile(s.t, "nginx.conf", config))
}

func (s *site) traefik(edits ...string) {
	config := strings.NewReplacer(edits...).Replace(s.lines("Traefik")[0]) + fmt.Sprintf(`
  routers: {all: {rule: "PathPrefix(%s)", service: shop, middlewares: [sluice]}}
  services: {shop: {loadBalancer: {servers: [{url: "http://%s"}]}}}`, "`/`", s.upstream)
	s.run(nil, "traefik", "--entryPoints.web.address="+s.addr, "--providers.file.filename="+harness.WriteFile(s.t, "dynamic.yaml", config),
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--entryPoints.web.forwardedHeaders.trustedIPs="+s.balancer)
	harness.WaitUntil(s.t, "Traefik has its routes", func() bool { return !harness.Answers("http://"+s.addr, http.StatusNotFound) })
}

func (s *site) caddy(edits ...string) {
	parts := s.lines("Caddy")
	config := fmt.Sprintf("{\nadmin off\n}\n%s\nhttp://%s {\nbind 127.0.0.1\n%s\nreverse_proxy %s\n}\n",
		parts[0], s.addr, parts[1], s.upstream)
	config = strings.NewReplacer(edits...).Replace(config)
	home := s.t.TempDir()
	s.run([]string{"XDG_DATA_HOME=" + home, "XDG_CONFIG_HOME=" + home},
		"caddy", "run", "--config", harness.WriteFile(s.t, "Caddyfile", config))
}

// expect sends a request such as "GET /" through the proxy.
func (s *site) expect(request string, status int, inBody string, headers ...string) http.Header {
	s.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	body := ""
	if method == http.MethodPost {
		body = "item=1"
	}
	got := harness.Send(s.t, method, "http://"+s.addr+target, body, headers...)
	if got.Status != status || !strings.Contains(got.Body, inBody) {
		s.t.Errorf("%s: got %d %q, want %d with %q", request, got.Status, got.Body, status, inBody)
	}
	return got.Header
}

func TestForwardAuth(t *testing.T) {
	for name, proxy := range map[string]struct {
		start     func(*site, ...string)
		withToken []string
		whenDown  int
	}{
		"nginx":   {(*site).nginx, []string{"internal;", "internal; proxy_set_header X-Sluice-Token s3;"}, 500},
		"Traefik": {(*site).traefik, []string{"/auth", "/auth?token=s3"}, 500},
		"Caddy":   {(*site).caddy, []string{"method GET", "method GET\nheader_up X-Sluice-Token s3"}, 502},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			proxy.start(s)
			s.expectLimits(name != "Traefik")
			s.decide.Stop()
			s.expect("GET /", proxy.whenDown, "")

			s = newSite(t, "--caller-token", "s3")
			proxy.start(s, proxy.withToken...)
			s.expect("GET /", 200, "served")
		})
	}
}

func (s *site) expectLimits(headersOnAPass bool) {
	const order = "POST /order/1?item=7&status=403"
	passed := s.expect(order, 200, "served", "X-User: ann")
	if headersOnAPass && passed.Get("X-RateLimit-Remaining") != "1" {
		s.t.Errorf("the headers of a pass: %v", passed)
	}
	s.expect(order, 200, "served", "X-User: ann")
	// What the caller itself says of the original request counts for nothing.
	refused := s.expect(order, 429, "Too many requests", "X-User: ann",
		"X-Forwarded-Uri: /", "X-Forwarded-Method: GET", "X-Forwarded-Host: other")
	for name, want := range map[string]string{
		"X-RateLimit-Limit": "2", "X-RateLimit-Remaining": "0", "X-RateLimit-Reason": "orders", "Content-Type": "application/json",
		"Retry-After": "", "RateLimit": "", "RateLimit-Policy": "", "X-Request-Id": "",
	} {
		if got := refused.Get(name); got == "" || !strings.HasPrefix(got, want) {
			s.t.Errorf("the refusal has %s: %q", name, got)
		}
	}
	s.expect(order, 200, "served", "X-User: bob")
	s.expect("GET /order/1?item=7", 200, "served", "X-User: ann")
	s.expect("GET /sale", 503, `{"sold":"out"}`)
	s.expect("GET /admin", 403, "")
	if to := s.expect("GET /moved", 302, "").Get("Location"); to != "https://shop.example/wait" {
		s.t.Errorf("the redirect goes to %q", to)
	}
	if to := s.expect("GET /nearby", 302, "").Get("Location"); strings.TrimPrefix(to, "http://"+s.addr) != "/wait" {
		s.t.Errorf("the redirect within the site goes to %q", to)
	}
	s.expect("GET /admin", 403, "", "X-Forwarded-For: 192.0.2.1")
	s.expect("GET /Admin", 403, "")
	s.expect("POST /admin", 403, "", "Content-Type: application/grpc")
	if unlimited := s.expect("GET /", 200, "served"); len(unlimited.Values("X-RateLimit-Limit")) > 0 {
		s.t.Errorf("the headers of a request under no limit: %v", unlimited)
	}
}

func TestNginxCanLetRequestsPassWhileDecideIsDown(t *testing.T) {
	const inLocation, beside = "error_page 502 504 = @sluice_down;", "location @sluice_down { return 204; }"
	if text := guide(t); !strings.Contains(text, inLocation) || !strings.Contains(text, beside) {
		t.Error("the guide has other lines")
	}
	s := newSite(t)
	s.nginx("internal;", "internal; "+inLocation, "location @sluice_refused", beside+" location @sluice_refused")
	s.expect("GET /sale", 503, "sold")
	s.decide.Stop()
	s.expect("GET /sale", 200, "served")
}

func guide(t *testing.T) string {
	text, err := os.ReadFile("../../docs/guides/decide.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The second run passes only if the first handed its ticket back.
func TestTheGuidesExamples(t *testing.T) {
	for language, program := range map[string]string{"python": "python3", "js": "node"} {
		t.Run(language, func(t *testing.T) {
			_, code, _ := strings.Cut(guide(t), "```"+language+"\n")
			code, _, _ = strings.Cut(code, "```")
			script := harness.WriteFile(t, "example."+language, newSite(t).pointed(code))
			for _, want := range []string{"exported", "exported", "refused by exports-a-day"} {
				out, err := exec.Command(program, script).CombinedOutput()
				if err != nil || strings.TrimSpace(string(out)) != want {
					t.Fatalf("got %s (%v), want %s", out, err, want)
				}
			}
		})
	}
}
