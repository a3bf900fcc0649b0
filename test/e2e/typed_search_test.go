package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/browser"
)

func TestATypedSearchStaysOutOfAddresses(t *testing.T) {
	t.Parallel()
	shop, gateway := startSupportedShop(t)
	const secret, onAPage = "s3cret-key", 50
	shop.API(http.MethodPut, "/apps/shop/tiers/"+secret, map[string]string{"tier": "pro", "reason": "paid"}, nil)
	shop.API(http.MethodPut, "/apps/shop/tiers/other", map[string]string{"tier": "pro", "reason": "paid"}, nil)
	gateway.Statuses(5, "/", "X-User: ann")
	gateway.Statuses(5, "/", "X-Api-Key: "+secret)
	b := browser.As(t, shop.Console, "wei", "viewer")
	wantNoLeak := func() {
		t.Helper()
		addresses := browser.Eval[string](b, `[location.href, ...performance.getEntries().map((e) => e.name)].join("\n")`)
		if strings.Contains(addresses, secret) {
			t.Errorf("the key is in an address:\n%s", addresses)
		}
	}

	b.Open("/apps/shop/tiers")
	b.Fill("key", secret)
	b.Press("Search")
	b.WaitUntil(`document.querySelectorAll("#tier-entries tr").length === 1`)
	wantNoLeak()

	b.Open("/apps/shop/refusals")
	b.WaitFor("partners")
	b.Fill("q", secret)
	b.Press("Search")
	// The page's polls keep to the search, and so does its pager.
	gateway.WaitUntil("a page of refusals is full", func() bool {
		gateway.Statuses(10, "/", "X-Api-Key: "+secret)
		listed := browser.Eval[int](b, `document.querySelectorAll(".refusals > li").length`)
		return listed == onAPage && strings.Contains(b.Text("#refusals"), "Older")
	})
	b.Press("Older")
	if text := b.Text(".refusals"); strings.Contains(text, "What each plan includes") || b.Value("q") != secret {
		t.Errorf("the search was lost: %s", text)
	}
	wantNoLeak()

	b.Fill("q", "")
	b.Fill("rule", "plan")
	b.Press("Search")
	b.WaitUntil(`new URLSearchParams(location.search).get("rule") === "plan"`)
}
