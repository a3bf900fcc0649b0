package e2e

import (
	"net/http"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestWhoeverIsBehindATierTokenCannotApproveWhatItAsks(t *testing.T) {
	t.Parallel()
	c := terminal{t, startTieredShop(t, "header:X-User", "tiers: {pro: 5}").Console}
	c.ok("approval", "on", "--app=shop", "-m", "the sale")
	lin, wei := personalToken(t, c.Console, "lin"), personalToken(t, c.Console, "wei")
	c.ok("users", "set", "lin", "--role=admin")
	c.ok("service-accounts", "add", "ci", "--app-role", "shop=admin")
	ci := "--token=" + c.secret("service-accounts", "token", "ci", "builds", lin)
	ask := func(key, issuer string) harness.Response {
		token := c.secret("tokens", "issue", "billing-"+key, "--app=shop", "--scope=tiers", issuer)
		url := c.URL + api.Prefix + "/apps/shop/tiers/" + key
		return harness.Send(t, http.MethodPut, url, `{"tier": "pro", "reason": "paid"}`, "Authorization: Bearer "+token)
	}

	ask("ann", lin)
	ask("bob", ci)
	for _, plan := range []string{"1", "2"} {
		c.exits(1, "nobody approves their own change", "plans", "approve", plan, "--revision=1", lin)
		c.ok("plans", "approve", plan, "--revision=1", wei)
	}
	wantText(t, ask("cy", "--token="+harness.Token).Body, "is no person")
}
