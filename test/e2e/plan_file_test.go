package e2e

import (
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAPlansFileDoesNotUndoItsCancellationUnlessTold(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", saleRules("http://127.0.0.1:9", 1000))
	mo, wei := personalToken(t, c.Console, "mo"), personalToken(t, c.Console, "wei")
	file := harness.WriteFile(t, "plan.yaml",
		"name: sale\nreason: buyers\nstart: 2099-11-11T00:00:00Z\napps: [{app: shop, changes: [{rule: total, set: {threshold: 5}}]}]")
	c.prints("sale: scheduled", "plans", "apply", file, mo)
	c.ok("plans", "cancel", "1", "-m", "no stock", wei)
	c.exits(1, "wei called off plan 1", "plans", "apply", file, mo)
	c.prints("#2 sale: scheduled", "plans", "apply", "--overwrite", file, mo)
}
