package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// plansGuideRules returns the guide's rule file, with the test's own issuer and upstream.
func plansGuideRules(t *testing.T, jwks string) string {
	guide, err := os.ReadFile("../../docs/guides/plans.md")
	if err != nil {
		t.Fatal(err)
	}
	file := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(guide)[1]
	upstream := harness.StartUpstream(t, func(http.ResponseWriter, *http.Request) {})
	return strings.NewReplacer("https://id.example/keys", jwks, "http://127.0.0.1:9000", upstream.URL).Replace(string(file))
}

func TestThePlansGuideHoldsOnThreeGateways(t *testing.T) {
	t.Parallel()
	key := tokentest.NewKey("a")
	shop := tieredShop{Console: harness.StartConsole(t), t: t}
	file := harness.WriteFile(t, "api.yaml", plansGuideRules(t, tokentest.NewIssuer(t, key).URL))
	shop.sluice(0, "apply", "--app=shop", "-m=Free and pro plans", file)
	shop.sluice(0, "tiers", "import", "--app=shop", "-m=All", harness.WriteFile(t, "customers.csv", "key,tier\nbob,pro\ncy,suspended\n"))
	as := func(customer string) string {
		return "Authorization: Bearer " + key.Sign(tokentest.Claims{"sub": customer, "aud": "shop", "iss": "https://id.example"})
	}
	redis := harness.StartRedis(t)
	var gateways []*harness.Gateway
	for range 3 {
		gateway := shop.StartGateway("shop", "--redis="+redis.URL)
		gateway.WaitUntil("it has the issuer's keys", func() bool { return gateway.Get("/", as("first")).Status == http.StatusOK })
		gateways = append(gateways, gateway)
	}
	// Each gateway gets fewer calls than the free rate allows at once, so only the quota refuses.
	passes := func(customer string, each int) (passed int) {
		for _, gateway := range gateways {
			passed += gateway.Statuses(each, "/", as(customer))[http.StatusOK]
		}
		return passed
	}
	if status := gateways[0].Get("/").Status; status != http.StatusUnauthorized {
		t.Errorf("a stranger got %d", status)
	}
	// Permits that a gateway holds in advance come back a moment later.
	free := passes("ann", 40)
	shop.WaitUntil("the free plan is used up", func() bool {
		free += passes("ann", 1)
		return free >= 100
	})
	if free, pro, suspended := free+passes("ann", 2), passes("bob", 60), passes("cy", 2); free != 100 || pro != 180 || suspended != 0 {
		t.Errorf("%d calls passed on the free plan, %d on pro and %d while suspended; want 100, 180 and 0", free, pro, suspended)
	}

	billing := strings.TrimSpace(shop.sluice(0, "tokens", "issue", "--app=shop", "--scope=tiers", "billing"))
	harness.Send(t, http.MethodPut, shop.URL+"/api/v1/apps/shop/tiers/ann", `{"tier": "pro", "reason": "Invoice 1042"}`, "Authorization: Bearer "+billing)
	shop.awaitTiers(3)
	if passed := passes("ann", 1); passed != 3 {
		t.Errorf("after the upgrade, %d of 3 calls passed", passed)
	}
	var usage record.Usage
	shop.WaitUntil("usage has the new tier and all that was spent", func() bool {
		shop.API(http.MethodGet, "/apps/shop/usage?key=ann", nil, &usage)
		for _, l := range usage.Limits {
			if l.Rule == "monthly" {
				return l.Tier == "pro" && l.Threshold == 1_000_000 && l.Used == 103
			}
		}
		return false
	})
}
