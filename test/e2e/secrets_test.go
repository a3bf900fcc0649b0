package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const cappedAt = `limits: [{name: cap, desc: d, resource: "*", threshold: %d}]`

func (c terminal) secret(args ...string) string {
	c.t.Helper()
	result := c.Run(args...)
	if result.Code != 0 {
		c.t.Fatalf("sluice %q: %+v", args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func TestServiceAccountsNeedASecondPerson(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", fmt.Sprintf(cappedAt, 1))
	c.ok("approval", "on", "--app=shop", "-m", "the sale")
	maker, issuer, third := personalToken(t, c.Console, "lin"), personalToken(t, c.Console, "wei"), personalToken(t, c.Console, "mo")
	c.ok("users", "set", "lin", "--role=admin")
	c.ok("users", "set", "wei", "--role=admin")
	c.ok("service-accounts", "add", "ci", "--app-role", "shop=editor", maker)
	c.ok("service-accounts", "add", "bot", "--role=editor")
	ci := "--token=" + c.secret("service-accounts", "token", "ci", "builds", issuer)
	bot := "--token=" + c.secret("service-accounts", "token", "bot", "first")

	c.exits(1, "cannot log in", "users", "password-link", "ci")
	c.exits(1, "admin of all apps", "service-accounts", "set", "ci", "--role=admin")
	c.exits(1, "is a person", "service-accounts", "token", "mo", "theirs")
	c.exits(1, "admin role", "service-accounts", "token", "ci", "more", ci)
	file := harness.WriteFile(t, "shop.yaml", fmt.Sprintf(cappedAt, 2))
	c.exits(1, "is no person", "apply", file, "--app=shop", "-m", "more", bot)

	c.Run("apply", file, "--app=shop", "-m", "more", ci)
	approve := func(token string) harness.Response {
		bearer := "Authorization: Bearer " + strings.TrimPrefix(token, "--token=")
		var open struct{ Plans []record.Plan }
		c.API(http.MethodGet, "/plans", nil, &open)
		plan := open.Plans[0]
		url := fmt.Sprintf("%s%s/plans/%d/approve", c.URL, api.Prefix, plan.ID)
		return harness.Send(t, http.MethodPost, url, fmt.Sprintf(`{"revision": %d}`, plan.Revision), bearer)
	}
	wantText(t, approve(maker).Body, "nobody approves their own change")
	wantText(t, approve(issuer).Body, "nobody approves their own change")
	wantText(t, approve(bot).Body, "only a person can approve")
	if answer := approve(third); answer.Status != http.StatusOK {
		t.Fatalf("a third person: %+v", answer)
	}
	wantText(t, c.Run("audit").Stdout, "ci (token builds) publish shop")

	c.ok("service-accounts", "add", "prometheus", "--role=viewer")
	scraper := "Authorization: Bearer " + c.secret("service-accounts", "token", "prometheus", "scrapes")
	wantText(t, harness.Send(t, http.MethodGet, c.URL+"/metrics", "", scraper).Body, "sluice_console_tokens_expiring 0")
}

func TestAnInstanceWithARefusedTokenIsNotLost(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", fmt.Sprintf(cappedAt, 1))
	gateways := map[record.Presence]*harness.Gateway{}
	start := func(fate record.Presence, flags ...string) {
		token := c.secret(append([]string{"tokens", "issue", string(fate), "--app=shop"}, flags...)...)
		gateways[fate] = harness.StartGateway(t, "--app=shop", "--console", c.URL, "--token", token)
		gateways[fate].WaitReady()
	}
	start(record.TokenRevoked)
	start(record.TokenExpired, "--expires-in=1h")
	var list api.TokenList
	c.API(http.MethodGet, "/tokens", nil, &list)
	if first := list.Tokens[0]; first.LastUsed.IsZero() || !first.Expires.IsZero() || list.Tokens[1].Expires.IsZero() {
		t.Errorf("tokens: %+v", list.Tokens)
	}

	execSQL(t, c.Database, `UPDATE tokens SET created_at = now() - interval '30 days'`)
	wantText(t, c.Run("overview").Stdout, "token-expiring")
	wantText(t, c.Run("tokens").Stdout, "(soon)")
	execSQL(t, c.Database, `UPDATE tokens SET expires_at = now() WHERE expires_at IS NOT NULL`)
	c.ok("tokens", "revoke", fmt.Sprint(list.Tokens[0].ID))
	c.Restart() // which spares the wait for each socket's next check

	for fate, g := range gateways {
		awaitMetric(t, g, "sluice_token_refused 1")
		g.WaitForLog("needs a restart with a new token")
		var shown api.InstanceList
		c.API(http.MethodGet, "/apps/shop/instances", nil, &shown)
		if !slices.ContainsFunc(shown.Instances, func(i record.Instance) bool { return i.Address == g.Addr && i.Presence == fate }) {
			t.Errorf("want one that is %s: %+v", fate, shown.Instances)
		}
	}
	var overview record.Overview
	c.API(http.MethodGet, "/overview", nil, &overview)
	if len(overview.With(record.TokenRefused)) != 2 || len(overview.With(record.InstanceLost, record.TokenExpiring)) != 0 {
		t.Errorf("troubles: %+v", overview.Troubles)
	}
}

func TestTheKeyIsReplacedInThePageAndTheTierTableFollows(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", fmt.Sprintf(`
routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: [%s]}]
limits: [{name: plan, desc: d, resource: all, key: [header:X-User], threshold: 0, window: 1h, tiers: {pro: 100000}}]`,
		harness.StartUpstream(t, nil).URL))
	g := c.StartGateway("shop", "--trust", c.secret("signing-key"))
	promote := func(user string) {
		c.API(http.MethodPut, "/apps/shop/tiers/"+user, map[string]string{"tier": "pro", "reason": "paid"}, nil)
		g.WaitUntil(user+" is let in", func() bool { return g.Get("/", "X-User: "+user).Status == http.StatusOK })
	}
	promote("ann")

	b := browser.As(t, c.Console, "lin", "admin")
	b.Open("/signing-key")
	b.Fill("reason", "it has leaked")
	b.Press("Replace the key")
	b.WaitFor("Its --trust names an old key")
	promote("bob")
	c.Kill()
	g.Restart()
	g.WaitReady()
	if got := g.Get("/", "X-User: ann").Status; got != http.StatusOK {
		t.Errorf("after a restart with no console, a paying user gets %d", got)
	}
}
