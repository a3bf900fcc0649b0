package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestTheConsoleServesARenewedCertificate(t *testing.T) {
	t.Parallel()
	cert, key, addr := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem"), harness.FreeAddr(t)
	answers := func(trusted *x509.Certificate) func() bool {
		config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		config.RootCAs.AddCert(trusted)
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
		return func() bool {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+addr+"/readyz", nil)
			answer, err := client.Do(request)
			return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
		}
	}
	old := harness.SelfSign(t, "old", cert, key)
	console := harness.Start(t, nil, harness.Binary(t), "console", "--database", pgtest.URL(t), "--listen", addr, "--tls-cert", cert, "--tls-key", key)
	console.WaitUntil("it serves the first certificate", answers(old))
	console.WaitUntil("it serves the renewed one", answers(harness.SelfSign(t, "new", cert, key)))
}
