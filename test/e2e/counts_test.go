package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestWaitingCountsOutliveAKilledGateway(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	console.Publish("shop", `
routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: ["http://127.0.0.1:1"]}]
limits: [{name: shut, desc: d, resource: all, threshold: 0}]`)
	gateway := console.StartGateway("shop")
	console.WaitApplied("shop", 1, 1)
	console.Kill()
	gateway.Statuses(30, "/")
	gateway.WaitUntil("the counts are on disk", func() bool {
		text, _ := os.ReadFile(filepath.Join(gateway.Data, "instances", "shop.1", "unsent-counts.json"))
		saved := 0
		for _, total := range regexp.MustCompile(`"total":\{"block":(\d+)`).FindAllSubmatch(text, -1) {
			n, _ := strconv.Atoi(string(total[1]))
			saved += n
		}
		return saved == 30
	})
	gateway.Kill()
	gateway.Restart()
	gateway.Statuses(12, "/")
	console.Restart()
	console.WaitUntil("every refusal is charted, once", func() bool { return chartTotal(console, "shop", "").Block == 42 })
}
