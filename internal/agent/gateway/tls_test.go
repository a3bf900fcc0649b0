package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/pemfile"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestTLSInAndItsRenewal(t *testing.T) {
	t.Parallel()
	opts := Options{CertFile: filepath.Join(t.TempDir(), "cert.pem"), KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	trust := x509.NewCertPool()
	trust.AddCert(harness.SelfSign(t, "old", opts.CertFile, opts.KeyFile))
	g := start(t, opts, routeTo("http://"+backend(t, echo)))
	call := func(h2 bool, body string) reply {
		req := g.request("POST", "/", strings.NewReader(body))
		req.URL.Scheme = "https"
		config := &tls.Config{RootCAs: trust.Clone(), MinVersion: tls.VersionTLS12}
		return do(newClient(t, &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: h2}), req)
	}
	for proto, h2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		for _, body := range []string{strings.Repeat("held", 5000), strings.Repeat("streamed", 200_000)} {
			got := call(h2, body)
			equal(t, "body", got.seen(t).Body, body)
			equal(t, "protocol and scheme", got.Proto+got.seen(t).Header.Get("X-Forwarded-Proto"), proto+"https")
		}
	}
	g.get("/").expect(t, 400, "HTTPS")

	served := func() string { return call(false, "").TLS.PeerCertificates[0].Subject.CommonName }
	harness.WritePEM(t, opts.CertFile, "CERTIFICATE", []byte("half written"))
	time.Sleep(pemfile.RereadAfter)
	equal(t, "the certificate while its file is broken", served(), "old")
	trust.AddCert(harness.SelfSign(t, "new", opts.CertFile, opts.KeyFile))
	eventually(t, "the new certificate serves", func() bool { return served() == "new" })
}

func TestUpstreamTLSIsVerified(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	start(t, Options{}, routeTo(server.URL)).get("/").expect(t, 502, "cannot be reached")

	opts := Options{UpstreamCAFile: filepath.Join(t.TempDir(), "ca.pem")}
	harness.WritePEM(t, opts.UpstreamCAFile, "CERTIFICATE", server.Certificate().Raw)
	g := start(t, opts, routeTo(server.URL))
	client := newClient(t, new(http.Transport))
	for _, body := range []string{"", "held", strings.Repeat("streamed", 200_000), "held"} {
		equal(t, "body", do(client, g.request("POST", "/", strings.NewReader(body))).seen(t).Body, body)
	}
	equal(t, "gRPC's protocol", do(client, g.request("POST", "/", nil, "Content-Type", "application/grpc")).seen(t).Proto, "HTTP/2.0")
	g.apply(routeTo(strings.Replace(server.URL, "127.0.0.1", "localhost", 1)))
	g.get("/").expect(t, 502, "cannot be reached")
}

func TestBadTLSFilesAreNamed(t *testing.T) {
	t.Parallel()
	empty := filepath.Join(t.TempDir(), "empty.pem")
	equal(t, "writing", os.WriteFile(empty, nil, 0o600), nil)
	for want, opts := range map[string]Options{
		"both a certificate and its key": {CertFile: empty},
		"read the certificate " + empty:  {CertFile: empty, KeyFile: empty},
		empty + " holds no PEM":          {UpstreamCAFile: empty},
	} {
		if _, err := New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
