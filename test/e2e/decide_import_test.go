package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

// The replaced limit has the name of its domain.
const replacingConfig = `domain: shop
descriptors:
  - {key: user, rate_limit: {name: shop, unit: second, requests_per_unit: 5}}
  - {key: vip, quota_mode: true, rate_limit: {name: vip, replaces: [{name: shop}], unit: second, requests_per_unit: 50}}
`

func TestReplacesHoldsThroughImportsARenameAndARollback(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	expect := func(when, replaced string) {
		t.Helper()
		var live struct{ Rules rules.Set }
		console.API(http.MethodGet, "/apps/edge/rules", nil, &live)
		vip, _ := live.Rules.Find("vip").(*rules.Limit)
		if len(live.Rules.Limits) != 2 || vip == nil || vip.Resource != "shop" || live.Rules.Find(replaced) == nil ||
			!slices.Equal(vip.Replaces, []string{replaced}) {
			t.Fatalf("after %s, there are %d limits, and vip is %+v", when, len(live.Rules.Limits), vip)
		}
	}
	for _, when := range []string{"an import", "a second import"} {
		body := map[string]any{"type": "envoy", "content": replacingConfig, "desc": "From Envoy", "reason": "Move"}
		if got := console.Call(http.MethodPost, "/apps/edge/import", body); !strings.Contains(got.Body, "is not kept") {
			t.Fatalf("%s: %+v", when, got)
		}
		expect(when, "shop")
	}

	b := browser.As(t, console, "ann", "admin")
	b.Open("/apps/edge/rule?name=shop")
	b.Fill("name", "users")
	b.Press("Review change")
	b.Publish("A clearer name")
	expect("a rename", "users")

	console.API(http.MethodPost, "/apps/edge/rollback", map[string]any{"to": 1, "rule": "users", "reason": "Back"}, new(any))
	expect("a rollback of the rule", "shop")
}
