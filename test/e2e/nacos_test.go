//go:build linux

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAnEmojiReachesANacosOnMySQL(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.publish("limits: [{name: pay, desc: 大促 🛒, resource: /pay/🎁, threshold: 5}]")
	s.bind()
	var flow []struct{ Desc, Resource string }
	if err := json.Unmarshal([]byte(s.held(flowList)), &flow); err != nil || flow[0].Desc != "大促 🛒" || flow[0].Resource != "/pay/🎁" {
		t.Errorf("Java apps get %+v, %v", flow, err)
	}
	key, err := wire.ParseKey(s.ok("signing-key"))
	if err != nil {
		t.Fatal(err)
	}
	release, err := wire.Open([]byte(s.held(wire.DataID("shop"))), "shop", key)
	if err != nil || release.Rules.Limits[0].Desc != "大促 🛒" {
		t.Errorf("gateways get %+v, %v", release, err)
	}
}

func TestNoDataIDHoldsUpAnother(t *testing.T) {
	t.Parallel()
	const systemList = "shop-system-rules"
	for name, c := range map[string]struct {
		dataID  string
		trouble nacostest.Trouble
		others  []string
	}{
		"the release is refused":    {wire.DataID("shop"), nacostest.Refused, []string{flowList, systemList}},
		"the release is unanswered": {wire.DataID("shop"), nacostest.Unanswered, []string{flowList, systemList}},
		"a list is refused":         {flowList, nacostest.Refused, []string{wire.DataID("shop"), systemList}},
		"a list is unanswered":      {flowList, nacostest.Unanswered, []string{wire.DataID("shop"), systemList}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := nacostest.NewFake(t)
			s := startJavaShop(t, fake.Config())
			s.bind()
			fake.SetTrouble(c.dataID, c.trouble)
			s.Publish("shop", `{limits: [{name: pay, desc: x, resource: /pay, threshold: 4321}], system: [{name: all, desc: x, maxQps: 4321}]}`)
			for _, dataID := range c.others {
				s.awaitHeld(dataID, ":4321")
			}
			if c.trouble == nacostest.Refused {
				s.awaitNacos(record.NacosFailing)
				wantText(t, s.delivery().NacosError, c.dataID)
				fake.SetTrouble(c.dataID, nacostest.NoTrouble)
				s.awaitNacos(record.NacosPublished)
			}
		})
	}
}

func TestNacosHasTLSOnEitherPort(t *testing.T) {
	t.Parallel()
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	harness.SelfSign(t, "nacos", certFile, keyFile)
	withoutBOM := func(file string) []byte {
		text, _ := os.ReadFile(file)
		return []byte(strings.TrimPrefix(string(text), "\ufeff"))
	}
	pair, err := tls.X509KeyPair(withoutBOM(certFile), withoutBOM(keyFile))
	if err != nil {
		t.Fatal(err)
	}
	roots := harness.WriteFile(t, "roots.pem", string(withoutBOM(certFile)))
	login := &tls.Config{Certificates: []tls.Certificate{pair}}
	grpc := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}}
	for setting, c := range map[string]struct {
		scheme string
		ports  nacostest.TLS
	}{
		"auto": {"https://", nacostest.TLS{HTTP: login, GRPC: grpc}},
		"on":   {"http://", nacostest.TLS{GRPC: grpc}},
		"off":  {"https://", nacostest.TLS{HTTP: login}},
	} {
		fake := nacostest.NewFakeWithTLS(t, c.ports)
		cfg, addr := fake.Config(), harness.FreeAddr(t)
		cfg.Addr = c.scheme + cfg.Addr
		env := []string{"SSL_CERT_FILE=" + roots, "SLUICE_NACOS_GRPC_TLS=" + setting, "SLUICE_BOOTSTRAP_TOKEN=" + harness.Token}
		args := append([]string{"console", "--database", pgtest.URL(t), "--listen", addr}, nacostest.Flags(cfg)...)
		console := harness.Start(t, env, harness.Binary(t), args...)
		console.WaitUntil("it is ready", func() bool { return harness.Answers("http://"+addr+"/readyz", http.StatusOK) })
		harness.Send(t, http.MethodPut, "http://"+addr+"/api/v1/apps/shop/rules", `{"baseVersion": 0, "reason": "the first", "rules": {}}`,
			"Authorization: Bearer "+harness.Token, "Content-Type: application/json")
		console.WaitUntil("the release is in Nacos with "+setting, func() bool { return len(fake.History(wire.DataID("shop"))) > 0 })
	}
}
