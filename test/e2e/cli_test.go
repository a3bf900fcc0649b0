package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// terminal runs the CLI against one console.
type terminal struct {
	t *testing.T
	*harness.Console
}

// ok runs a command that must succeed, and returns its standard output.
func (c terminal) ok(args ...string) string {
	c.t.Helper()
	got := c.Run(args...)
	if got.Code != 0 {
		c.t.Fatalf("sluice %q: %+v", args, got)
	}
	return got.Stdout
}

func (c terminal) prints(want string, args ...string) {
	c.t.Helper()
	if got := c.ok(args...); !strings.Contains(got, want) {
		c.t.Errorf("sluice %q printed\n%s\nwhich lacks %q", args, got, want)
	}
}

func (c terminal) fails(want string, args ...string) {
	c.t.Helper()
	if got := c.Run(args...); got.Code == 0 || !strings.Contains(got.Stderr, want) {
		c.t.Errorf("sluice %q: want a failure that says %q, got %+v", args, want, got)
	}
}

func (c terminal) decode(out any, args ...string) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.ok(append(args, "--output=json")...)), out); err != nil {
		c.t.Fatal(err)
	}
}

func twoLimitsFile(t *testing.T, pay, search int) string {
	return harness.WriteFile(t, "shop.yaml", fmt.Sprintf(`limits:
  - {name: pay, desc: The bank's limit, resource: "*", threshold: %d}
  - {name: search, desc: 搜索限流, resource: "*", threshold: %d}
`, pay, search))
}

func TestCLIKeepsRulesInARepository(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	first, raised := twoLimitsFile(t, 50, 10), twoLimitsFile(t, 80, 10)

	c.prints("+ limit pay", "diff", "--app=shop", first)
	c.fails(`no app "shop"`, "get", "--app=shop")
	c.prints("published version 1", "apply", "--app=shop", "-m", "first", first)
	c.prints("no changes; the live version is 1", "apply", "--app=shop", "-m", "again", first)
	for _, format := range []string{"yaml", "json"} {
		saved := harness.WriteFile(t, "saved", c.ok("get", "--app=shop", "-o", format))
		if got := c.ok("diff", "--app=shop", "--exit-code", saved); got != "" {
			t.Errorf("what get printed as %s differs: %s", format, got)
		}
	}

	const change = "~ limit pay threshold: 50 → 80\n"
	if got := c.Run("diff", "--app=shop", "--exit-code", raised); got.Code != 2 || got.Stdout != change {
		t.Errorf("diff --exit-code: %+v", got)
	}
	c.prints(change+"not published; the live version is 1", "apply", "--app=shop", "--dry-run", raised)
	c.prints(change+"published version 2", "apply", "--app=shop", "-m", "sale starts", raised)
	c.prints(change, "diff", "--app=shop", "--from=1", "--to=2")
	c.prints("threshold: 50", "get", "--app=shop", "--release=1")
	c.prints("bootstrap publish shop as version 2: sale starts\n  "+change, "audit", "--app=shop", "--rule=pay", "--since=1h")
	if got := c.ok("audit", "--until=1h"); got != "" {
		t.Errorf("the audit of an hour ago has %s", got)
	}

	c.fails("pay", "apply", "--app=shop", "--base=1", "-m", "a clash", twoLimitsFile(t, 60, 10))
	c.prints("search threshold: 10 → 20\npublished version 3", "apply", "--app=shop", "--base=1", "-m", "more search", twoLimitsFile(t, 50, 20))
	c.prints("pay threshold: 80 → 50\npublished version 4", "rollback", "--app=shop", "--to=1", "--rule=pay", "-m", "sale over")
	c.prints("search threshold: 20 → 10\npublished version 5", "rollback", "--app=shop", "--to=1", "-m", "all back")
	c.prints("no changes", "rollback", "--app=shop", "--to=1", "-m", "again")

	var releases []record.Release
	c.decode(&releases, "history", "--app=shop", "--rule=pay")
	var versions []int64
	for _, r := range releases {
		versions = append(versions, r.Version)
	}
	if !slices.Equal(versions, []int64{4, 2, 1}) {
		t.Errorf("pay changed in versions %v", versions)
	}
}

func TestCLIRefusesBadInputAndKeepsTheRelease(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	good := twoLimitsFile(t, 50, 10)
	c.ok("apply", "--app=shop", "-m", "two\nlines \x1b[2J", good)

	got := c.Run("apply", "--app=shop", "-m", "oops", twoLimitsFile(t, 50, -1))
	for _, want := range []string{"shop.yaml", "line 3", "search", "threshold"} {
		if got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("want a failure that names %q, got %+v", want, got)
		}
	}
	c.fails("empty", "apply", "--app=shop", "-m", "the command before the pipe failed", "-")
	c.fails("flow.json:\nline 1", "apply", "--app=shop", "-m", "oops", "--type=flow", harness.WriteFile(t, "flow.json", "[{"))
	c.fails("--reason", "apply", "--app=shop", good)
	c.fails("no release 9", "rollback", "--app=shop", "--to=9", "-m", "oops")
	c.fails("either a rule file", "diff", "--app=shop", "--from=1", good)
	c.fails("not a time", "audit", "--since=soon")
	c.fails("unknown or revoked", "status", "--app=shop", "--token=wrong")
	c.fails("SLUICE_TOKEN", "status", "--app=shop", "--token=")
	c.fails("no answer from the console", "status", "--app=shop", "--console=http://"+harness.FreeAddr(t))
	c.fails("not as a Sluice console", "status", "--app=shop", "--console="+harness.StartUpstream(t, nil).URL)

	c.prints("version 1, by bootstrap", "status", "--app=shop")
	for _, command := range []string{"status", "history", "audit"} {
		c.prints(`"two\nlines \x1b[2J"`, command, "--app=shop")
	}
}

func TestCLIWaitsForARelease(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	c := terminal{t, harness.StartConsole(t, nacostest.Flags(fake.Config())...)}
	file := func(threshold int) string {
		return harness.WriteFile(t, "shop.yaml", `
routes: [{name: all, desc: Everything, match: {paths: [/**]}, upstreams: ["`+harness.StartUpstream(t, nil).URL+`"]}]
limits: [{name: few, desc: A few a day, resource: all, window: 24h, threshold: `+strconv.Itoa(threshold)+`}]`)
	}
	c.ok("apply", "--app=shop", "-m", "first", file(100))
	token := strings.TrimSpace(c.ok("tokens", "issue", "--app=shop", "gateways"))
	gateway := harness.StartGateway(t, "--app=shop", "--console="+c.URL, "--token="+token)
	c.WaitApplied("shop", 1, 1)

	fake.SetDown(true)
	lower := file(3)
	c.fails("version 2 is stored but not everywhere", "apply", "--app=shop", "-m", "lower", "--wait=300ms", lower)
	fake.SetDown(false)
	c.ok("apply", "--app=shop", "-m", "lower", "--wait=50s", lower)
	if got := gateway.Statuses(5, "/"); got[http.StatusOK] != 3 || got[http.StatusTooManyRequests] != 2 {
		t.Errorf("straight after the wait: %v", got)
	}
	c.prints("applied on 1 of 1 instances; in Nacos", "status", "--app=shop")
	c.WaitUntil("the traffic shows", func() bool {
		return strings.Contains(c.ok("traffic", "--app=shop", "--resource=all"), "3 passed and 2 blocked")
	})
}

func TestCLIRunsTheTeam(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.ok("apps", "create", "shop")
	c.ok("apps", "create", "shop")
	c.prints("no release yet", "apps")
	c.ok("apply", "--app=shop", "-m", "first", twoLimitsFile(t, 1, 1))
	c.ok("apps", "archive", "shop", "-m", "closed down")
	c.prints("archived", "apps")
	c.fails("archived", "apply", "--app=shop", "-m", "second", twoLimitsFile(t, 2, 1))
	c.ok("apps", "restore", "shop", "-m", "open again")
	c.prints("published version 2", "apply", "--app=shop", "-m", "second", twoLimitsFile(t, 2, 1))

	token := "--token=" + strings.TrimSpace(c.ok("tokens", "issue", "--app=shop", "gateways"))
	c.prints("threshold: 2", "get", "--app=shop", token)
	var tokens []record.Token
	c.decode(&tokens, "tokens")
	c.ok("tokens", "revoke", strconv.FormatInt(tokens[0].ID, 10))
	c.fails("revoked", "get", "--app=shop", token)

	c.prints(c.URL, "users", "add", "lin", "--app-role=shop=editor")
	c.prints(c.URL, "users", "password-link", "lin")
	for _, step := range []struct{ flag, want string }{
		{"--disabled", "lin viewer shop=editor true"},
		{"--role=none", "lin none shop=editor true"},
		{"--no-disabled", "lin none shop=editor false"},
		{"--app-role=shop=none", "lin none - false"},
	} {
		c.ok("users", "set", "lin", step.flag)
		if got := strings.Join(strings.Fields(c.ok("users")), " "); !strings.HasSuffix(got, step.want+" false") {
			t.Errorf("after %s: %s", step.flag, got)
		}
	}
	c.fails("no role", "users", "set", "lin", "--role=boss")
}
