package e2e

import (
	"net/http"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestTheDemoShopMakesRealTrafficAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := harness.StartUp(t, "--demo")
	for app, rule := range map[string]string{"default": "per-user", "order": "stock-row"} {
		c.WaitUntil(rule+" passes some and blocks some", func() bool {
			if c.Call(http.MethodGet, "/apps/"+app+"/rules", nil).Status != http.StatusOK {
				return false
			}
			chart := chartTotal(c, app, "rule="+rule)
			return chart.Pass > 0 && chart.Block > 0
		})
	}
	c.WaitUntil("search finds a limit when the scrapers come", func() bool { return mostFound(c, "default", "search-capacity") > 0 })
	c.Restart()
	c.WaitUntil("the shop answers again", func() bool { return harness.Answers(c.GatewayURL+"/shop/items/7", http.StatusOK) })
}
