package main

import (
	_ "embed"
	"strings"

	"github.com/sluice-gateway/sluice/test/harness"
)

//go:embed envoy.yaml
var envoyConfig string

// envoyRefusal is the body by which its filter's 503 differs from that of a failed connection.
const envoyRefusal = "reached concurrency limit"

// startEnvoy runs the program in a gateway's place, and returns its URL.
func startEnvoy(t harness.T, program, serviceURL string) string {
	addr := harness.FreeAddr(t)
	config := strings.NewReplacer("$LISTEN_PORT", portOf(addr), "$SERVICE_PORT", portOf(serviceURL)).Replace(envoyConfig)
	file := harness.WriteFile(t, "envoy.yaml", config)
	harness.Start(t, nil, program, "-c", file, "--concurrency", "1", "--disable-hot-restart").WaitForPort(addr)
	return "http://" + addr
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
