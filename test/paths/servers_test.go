package paths

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

const nginxConfig = `
daemon off; master_process off; pid nginx.pid;
events {}
http {
  access_log off; keepalive_requests 100000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen %s; %s }
}`

func startNginx(t *testing.T, server string) string {
	program, err := exec.LookPath("nginx")
	if err != nil {
		program = "/usr/sbin/nginx" // which Debian leaves out of a user's PATH
	}
	addr := harness.FreeAddr(t)
	config := harness.WriteFile(t, "nginx.conf", fmt.Sprintf(nginxConfig, addr, server))
	harness.Start(t, nil, program, "-p", t.TempDir(), "-e", "stderr", "-c", config).WaitForPort(addr)
	return addr
}

func TestNginx(t *testing.T) {
	for _, merge := range []string{"on", "off"} {
		t.Run("merge_slashes "+merge, func(t *testing.T) {
			testBehindGateway(t, startNginx(t, "merge_slashes "+merge+"; location / { return 200 $uri; }"))
		})
	}
}

func TestGo(t *testing.T) {
	says := func(served func(string) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, served(r.URL.Path)) }
	}
	asItIs := says(func(path string) string { return path })
	mux := http.NewServeMux()
	mux.Handle("/", asItIs)
	for name, handler := range map[string]http.Handler{"ServeMux": mux, "no cleaning": asItIs, "as FileServer cleans": says(path.Clean)} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			addr := server.Listener.Addr().String()
			testBehindGateway(t, addr)
			t.Run("under guard", func(t *testing.T) { compare(t, addr, false) })
		})
	}
}
