//go:build interop

package kubernetes

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice-gateway/sluice/internal/pemfile"
	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	namespace = "limits"
	core      = "/api/v1/namespaces/" + namespace
	chart     = "../../../deploy/helm/sluice"
)

type object = map[string]any

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A cluster is an API server on loopback, with one namespace that enforces the restricted Pod Security level.
type cluster struct {
	t          *testing.T
	url        string
	client     *http.Client
	kubeconfig string
}

func startEtcd(t *testing.T) (url string) {
	addr, peer := harness.FreeAddr(t), "http://"+harness.FreeAddr(t)
	url = "http://" + addr
	etcd := harness.Start(t, nil, "etcd", "--data-dir", filepath.Join(t.TempDir(), "etcd"),
		"--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	etcd.WaitForPort(addr)
	return url
}

func startCluster(t *testing.T) *cluster {
	addr, certificates := harness.FreeAddr(t), t.TempDir()
	host, port, _ := net.SplitHostPort(addr)
	key := must(x509.MarshalECPrivateKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	keyFile := harness.WriteFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})))
	c := &cluster{t: t, url: "https://" + addr}
	server := harness.Start(t, nil, "kube-apiserver", "--etcd-servers", startEtcd(t), "--cert-dir", certificates,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.96.0.0/24", "--service-account-issuer", c.url,
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--authorization-mode", "RBAC", "--token-auth-file", harness.WriteFile(t, "tokens.csv", harness.Token+",admin,1,system:masters\n"))
	t.Cleanup(server.Kill) // a clean stop takes it seconds
	server.WaitForPort(addr)
	authority, roots := filepath.Join(certificates, "apiserver.crt"), x509.NewCertPool()
	server.WaitUntil("it has made its certificate", func() bool { return pemfile.Trust(roots, authority) == nil })
	c.client = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	server.WaitUntil("it is ready", func() bool {
		status, _ := c.try(http.MethodGet, "/readyz", nil)
		return status == http.StatusOK
	})
	c.kubeconfig = harness.WriteFile(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}`, c.url, authority, harness.Token))

	c.create("/api/v1/namespaces", object{"metadata": object{
		"name": namespace, "labels": object{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
	c.create(core+"/serviceaccounts", object{"metadata": object{"name": "default"}}) // as a controller would
	return c
}

func (c *cluster) try(method, path string, body any) (status int, answer []byte) {
	request := must(http.NewRequest(method, c.url+path, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Authorization", "Bearer "+harness.Token)
	response := must(c.client.Do(request))
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func (c *cluster) call(method, path string, body any) []byte {
	c.t.Helper()
	status, answer := c.try(method, path, body)
	if status/100 != 2 {
		c.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (c *cluster) create(path string, body any) []byte {
	c.t.Helper()
	return c.call(http.MethodPost, path, body)
}

func (c *cluster) get(path string, out any) {
	c.t.Helper()
	must(0, json.Unmarshal(c.call(http.MethodGet, path, nil), out))
}

func (c *cluster) install(values string, args ...string) {
	c.t.Helper()
	args = append([]string{"upgrade", "--install", "--kubeconfig", c.kubeconfig, "--namespace", namespace}, args...)
	if out, err := helm(c.t, values, args...); err != nil || bytes.Contains(out, []byte("Warning")) {
		c.t.Fatalf("helm: %v\n%s", err, out)
	}
}

// helm runs a command on the chart, as the release "sluice". It sees none of the user's clusters or settings.
func helm(t *testing.T, values string, args ...string) ([]byte, error) {
	cmd := exec.Command("helm", append(args, "sluice", chart, "--values", harness.WriteFile(t, "values.yaml", values))...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	return cmd.CombinedOutput()
}
