package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

func tieredRules(upstream, key, limit string) string {
	return fmt.Sprintf(`
routes: [{name: all, desc: d, match: {paths: ["/**"]}, upstreams: [%q]}]
limits: [{name: plan, desc: d, resource: all, key: [%q], window: 24h, threshold: 2, %s}]`, upstream, key, limit)
}

// A tieredShop is a console whose app "shop" has a limit with tiers.
type tieredShop struct {
	*harness.Console
	t        *testing.T
	upstream string
}

func startTieredShop(t *testing.T, key, limit string) tieredShop {
	shop := tieredShop{harness.StartConsole(t), t, harness.StartUpstream(t, func(http.ResponseWriter, *http.Request) {}).URL}
	shop.Publish("shop", tieredRules(shop.upstream, key, limit))
	return shop
}

// sluice runs a command that must exit with status, and returns all that it printed.
func (s tieredShop) sluice(status int, args ...string) string {
	s.t.Helper()
	result := s.Run(args...)
	if result.Code != status {
		s.t.Fatalf("%v: exit %d, want %d: %s%s", args, result.Code, status, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

func (s tieredShop) tiers() (page record.TierPage) {
	s.API(http.MethodGet, "/apps/shop/tiers", nil, &page)
	return page
}

func (s tieredShop) awaitTiers(instances int) {
	s.t.Helper()
	s.WaitUntil("the instances have the tier table", func() bool { return s.tiers().Applied == instances })
}

func wantPasses(t *testing.T, gateway *harness.Gateway, want int, header string) {
	t.Helper()
	if got := gateway.Statuses(want+2, "/", header)[http.StatusOK]; got != want {
		t.Errorf("%s: %d calls passed, want %d", header, got, want)
	}
}

func TestTheTierTableReachesAGatewayAndOutlastsTheConsole(t *testing.T) {
	t.Parallel()
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 5, team: 7}")
	file := harness.WriteFile(t, "plans.csv", "\uFEFFKey;Tier\r\nann;Pro\r\n=1+1;pro\r\ncy;pro\r\ndee;team\r\n")
	wantText(t, shop.sluice(0, "tiers", "import", "--app=shop", "-m=start", file), "4 added")
	gateway := shop.StartGateway("shop")
	wantPasses(t, gateway, 5, "X-User: ann") // it is not ready before it has the table
	wantPasses(t, gateway, 2, "X-User: bob")

	shop.sluice(0, "tiers", "set", "--app=shop", "-m=paid", "bob", "team")
	shop.sluice(0, "tiers", "remove", "--app=shop", "-m=left", "cy")
	shop.awaitTiers(1)
	wantPasses(t, gateway, 5, "X-User: bob")
	wantText(t, shop.sluice(1, "tiers", "set", "--app=shop", "-m=x", "bob", "gold"), `"gold" is no tier`, "pro, team")
	wantText(t, shop.sluice(0, "explain", "--app=shop", "/", "--header=X-User: bob"), "7 (tier team)")
	wantText(t, shop.sluice(0, "audit", "--app=shop"), "set-tiers", "paid", "bob")

	exported := shop.sluice(0, "tiers", "export", "--app=shop")
	wantText(t, exported, "'=1+1,pro")
	again := harness.WriteFile(t, "again.csv", exported)
	wantText(t, shop.sluice(0, "tiers", "import", "--app=shop", "-m=x", "--replace", again), "0 added, 0 changed, 0 removed, 4 unchanged")

	renamed := harness.WriteFile(t, "rules.yaml", tieredRules(shop.upstream, "header:X-User", "tiers: {plus: 5, team: 7}"))
	const orphans = `the tier "pro" (2 in all)`
	wantText(t, shop.sluice(0, "apply", "--app=shop", "-m=x", "--overwrite", "--wait=30s", renamed), orphans, "published version 2")
	wantText(t, shop.Call(http.MethodGet, "/apps/shop/lint", nil).Body, "(2 in all)")

	shop.Stop()
	gateway.Kill()
	gateway.Restart()
	gateway.WaitReady()
	wantPasses(t, gateway, 7, "X-User: dee")
	wantPasses(t, gateway, 2, "X-User: cy")
	gateway.WaitForLog("cannot follow the tier table")

	shop.Restart()
	shop.WaitUntil("the console is back", func() bool { return harness.Answers(shop.URL+"/readyz", http.StatusOK) })
	shop.sluice(0, "tiers", "set", "--app=shop", "-m=back", "cy", "team")
	shop.awaitTiers(1)
	wantPasses(t, gateway, 5, "X-User: cy")
}

func TestAGatewayBeginsItsTierFileAgainAndLosesNoChange(t *testing.T) {
	t.Parallel()
	shop, data := startTieredShop(t, "header:X-User", "tiers: {pro: 5, team: 7}"), t.TempDir()
	gateway := shop.StartGateway("shop", "--data="+data)
	var file strings.Builder
	for i := range 12_000 { // more than a page, and more bytes than may follow an empty table
		fmt.Fprintf(&file, "%0100d,pro\n", i)
	}
	shop.sluice(0, "tiers", "import", "--app=shop", "-m=x", harness.WriteFile(t, "many.csv", file.String()))
	shop.awaitTiers(1)
	changes := 0
	shop.WaitUntil("the file starts with a table that is not empty, and ends with the last change", func() bool {
		changes++
		shop.sluice(0, "tiers", "set", "--app=shop", "-m=x", fmt.Sprint("late-", changes), "team")
		shop.awaitTiers(1)
		saved, _ := os.ReadFile(filepath.Join(data, "instances", "shop.1", "tiers.jsonl"))
		return strings.Contains(string(saved), `"size":`) && strings.Contains(string(saved), fmt.Sprint("late-", changes))
	})
	shop.Stop()
	gateway.Stop()
	gateway.Restart()
	gateway.WaitReady()
	wantPasses(t, gateway, 5, fmt.Sprintf("X-User: %0100d", 11_999))
	for i := range changes {
		wantPasses(t, gateway, 7, fmt.Sprint("X-User: late-", i+1))
	}
}

func TestAServiceFollowsTheTierTable(t *testing.T) {
	t.Parallel()
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 5}")
	g, err := guard.New(guard.Config{App: "shop", Console: shop.URL, Token: harness.Token, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	shop.sluice(0, "tiers", "set", "--app=shop", "-m=paid", "ann", "pro")
	shop.awaitTiers(1)
	service := harness.StartUpstream(t, g.Handler("all", http.NotFoundHandler()).ServeHTTP)
	for call := range 7 {
		refused := harness.Send(t, http.MethodGet, service.URL, "", "X-User: ann").Status == http.StatusTooManyRequests
		if refused != (call >= 5) {
			t.Errorf("call %d: refused is %v", call, refused)
		}
	}
}

func TestInstancesFollowARestoredTierTable(t *testing.T) {
	t.Parallel()
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 5}")
	gateway := shop.StartGateway("shop")
	database, err := pgx.Connect(t.Context(), shop.Database)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = database.Close(t.Context()) }()
	shop.sluice(0, "tiers", "set", "--app=shop", "-m=lost", "ann", "pro")
	shop.awaitTiers(1)
	if _, err := database.Exec(t.Context(), `TRUNCATE tier_tables, tier_versions, tier_entries`); err != nil {
		t.Fatal(err)
	}
	shop.sluice(0, "tiers", "set", "--app=shop", "-m=paid", "bob", "pro")
	shop.awaitTiers(1)
	wantPasses(t, gateway, 2, "X-User: ann")
	wantPasses(t, gateway, 5, "X-User: bob")
}

func TestKeysThatBecomeSecretAreHashedAndCanStillBeRemoved(t *testing.T) {
	t.Parallel()
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 5}")
	shop.sluice(0, "tiers", "import", "--app=shop", "-m=x", harness.WriteFile(t, "plans.csv", "ann,pro\nbob,pro\n"))
	data := t.TempDir()
	gateway := shop.StartGateway("shop", "--data="+data)
	shop.WaitApplied("shop", shop.Publish("shop", tieredRules(shop.upstream, "header:X-Api-Key", "tiers: {pro: 5}")), 1)
	if exported := shop.sluice(0, "tiers", "export", "--app=shop"); strings.Count(exported, "sha256:") != 2 {
		t.Errorf("the export is %s", exported)
	}
	shop.WaitUntil("the gateway has saved hashes in place of the keys", func() bool {
		saved, _ := os.ReadFile(filepath.Join(data, "instances", "shop.1", "tiers.jsonl"))
		return strings.Contains(string(saved), "sha256:") && !strings.Contains(string(saved), `"bob"`)
	})
	shop.sluice(0, "tiers", "remove", "--app=shop", "-m=x", "ann")
	shop.awaitTiers(1)
	wantPasses(t, gateway, 2, "X-Api-Key: ann")
	wantPasses(t, gateway, 5, "X-Api-Key: bob")
}

func TestAChangeOfTierKeepsWhatAClusterHasSpent(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	algorithms := []string{"sliding-window", "fixed-window", "token-bucket"}
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 6}")
	file := fmt.Sprintf("routes: [{name: all, desc: d, match: {paths: ['/**']}, upstreams: [%q]}]\nlimits:", shop.upstream)
	for _, algorithm := range algorithms {
		file += fmt.Sprintf("\n- {name: %[1]s, desc: d, resource: all, key: ['header:%[1]s'], missing: skip, algorithm: %[1]s,"+
			" window: 24h, threshold: 2, tiers: {pro: 6}, scope: cluster}", algorithm)
	}
	shop.Publish("shop", file)
	shop.sluice(0, "tiers", "set", "--app=shop", "-m=x", "down", "pro")
	first, second := shop.StartGateway("shop", "--redis="+redis.URL), shop.StartGateway("shop", "--redis="+redis.URL)
	for _, algorithm := range algorithms {
		wantPasses(t, first, 2, algorithm+": up")
		first.Statuses(3, "/", algorithm+": down")
	}
	shop.sluice(0, "tiers", "import", "--app=shop", "-m=x", harness.WriteFile(t, "swap.csv", "key,tier\nup,pro\ndown,\n"))
	shop.awaitTiers(2)
	for _, algorithm := range algorithms {
		wantPasses(t, second, 4, algorithm+": up")
		wantPasses(t, first, 0, algorithm+": up")
		wantPasses(t, second, 0, algorithm+": down")
	}
}

func TestATierTokenDoesNothingElseAndWaitsUnlessExempt(t *testing.T) {
	t.Parallel()
	const secret = "sk-live-0123456789"
	shop := startTieredShop(t, "header:X-Api-Key", "tiers: {pro: 5, team: 7}")
	shop.API(http.MethodPost, "/apps", map[string]string{"name": "other"}, nil)
	issue := func(args ...string) string {
		return strings.TrimSpace(shop.sluice(0, append([]string{"tokens", "issue", "--app=shop", "--scope=tiers"}, args...)...))
	}
	admin := personalToken(t, shop.Console, "lin")
	shop.sluice(0, "users", "set", "lin", "--role=admin")
	billing, trusted := issue("billing", admin), issue("--skips-approval", "trusted")
	call := func(token, method, path, body string, status int) string {
		t.Helper()
		answer := harness.Send(t, method, shop.URL+api.Prefix+path, body, "Authorization: Bearer "+token)
		if answer.Status != status {
			t.Errorf("%s %s: got %d %s, want %d", method, path, answer.Status, answer.Body, status)
		}
		return answer.Body
	}
	for _, op := range api.Operations() {
		if op.Role != api.Public && op.Role != api.TierEditor {
			call(trusted, op.Method, strings.NewReplacer("{app}", "shop", "{id}", "1").Replace(op.Path), "{}", http.StatusForbidden)
		}
	}
	call(trusted, http.MethodPut, "/apps/other/tiers/a", `{"tier": "pro", "reason": "x"}`, http.StatusForbidden)
	call(billing, http.MethodPut, "/apps/shop/tiers/"+secret, `{"tier": "pro", "reason": "x"}`, http.StatusOK)
	wantPasses(t, shop.StartGateway("shop"), 5, "X-Api-Key: "+secret)

	editor := personalToken(t, shop.Console, "wei")
	shop.API(http.MethodPut, "/apps/shop/approval", map[string]any{"needsApproval": true, "reason": "x"}, nil)
	call(billing, http.MethodPost, "/apps/shop/tiers?reason=x", "key,tier\n"+secret+",team\nb,team\n", http.StatusAccepted)
	if keys := len(shop.tiers().Entries); keys != 1 {
		t.Errorf("the table has %d keys before approval", keys)
	}
	shown := shop.sluice(0, "plans", "show", "1")
	wantText(t, shown, "1 added, 1 changed", "token:billing")
	call(trusted, http.MethodDelete, "/apps/shop/tiers/"+secret, `{"reason": "refunded"}`, http.StatusOK)
	shop.sluice(0, "plans", "approve", "1", "--revision=1", editor)
	if entries := shop.tiers().Entries; len(entries) != 1 || entries[0].Tier != "team" {
		t.Errorf("the older request should add its other key, and not undo the refund: %v", entries)
	}
	all := shown + shop.sluice(0, "audit", "--export=json") + shop.sluice(0, "tiers", "export", "--app=shop") + shop.Log()
	if strings.Contains(all, secret) {
		t.Errorf("the secret key shows in:\n%s", all)
	}
}

func TestTheTiersPage(t *testing.T) {
	t.Parallel()
	shop := startTieredShop(t, "header:X-User", "tiers: {pro: 5}")
	b := browser.As(t, shop.Console, "wei", "admin")
	b.Open("/apps/shop/tiers")
	b.Fill("key", "<b>ann</b>")
	b.Press("Set tier")
	b.WaitFor("give a reason")
	b.Fill("reason", "paid")
	b.Press("Set tier")
	b.WaitFor("1 added")
	wantText(t, b.Text("#tier-entries"), "<b>ann</b>", "pro")

	browser.Eval[bool](b, `(() => {
		const picked = new DataTransfer();
		picked.items.add(new File(["key,tier\nbob,pro\ncy,pro\n"], "plans.csv"));
		document.querySelector("[name=file]").files = picked.files;
		return true;
	})()`)
	b.Press("Count the changes")
	b.WaitFor("The file would give: 2 added")
	b.Fill("why", "all")
	b.Press("Import")
	b.WaitUntil(`document.querySelectorAll("#tier-entries tr").length === 3`)

	b.Fill("name", "billing")
	b.Press("Issue token")
	b.WaitFor("Copy the token now")
	b.Open("/audit")
	b.WaitFor("changed the tier table (2 added, 0 changed, 0 removed)")
}

func (r tour) tourTiers() {
	r.Publish("tiered", tieredRules("http://127.0.0.1:1", "header:X-User", "tiers: {pro: 5}"))
	r.must(api.SetTier.Operation, `{"tier": "pro", "reason": "x"}`, "tiered", "ann")
	r.must(api.SetTiers.Operation, `{"entries": [{"key": "bob", "tier": "pro"}], "reason": "x"}`, "tiered")
	r.must(api.ListTiers.Operation, "", "tiered", "limit=1")
	r.must(api.DeleteTier.Operation, "", "tiered", "ann", "reason=x")
	r.served[api.ExportTiers.ID] = strings.Contains(r.Call(http.MethodGet, "/apps/tiered/tiers.csv", nil).Body, "bob,pro")
}
