package nacos_test

import (
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/model"

	"github.com/sluice-gateway/sluice/internal/nacos"
)

func TestSecureMetadataMeansHTTPS(t *testing.T) {
	for secure, want := range map[string]string{"true": "https://", "TRUE": "https://", "false": "http://", "": "http://"} {
		host := model.Instance{Ip: "127.0.0.1", Port: 1, Weight: 1, Healthy: true, Enable: true, Metadata: map[string]string{"secure": secure}}
		if got := nacos.Usable([]model.Instance{host})[0].URL(); got != want+"127.0.0.1:1" {
			t.Errorf("secure=%s gives %s", secure, got)
		}
	}
}
