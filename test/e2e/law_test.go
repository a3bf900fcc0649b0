package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

const incidentBlock = `access: [{name: bots, desc: An incident, resource: "*", key: [ip], deny: [10.0.0.7]}]`

func TestApplyStopsAtChangesMadeOutsideTheFile(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	wei := personalToken(t, c.Console, "wei")
	apply := func(file string, more ...string) []string {
		return append([]string{"apply", "--app=shop", "-m", "a commit", file}, more...)
	}
	block := func() {
		c.ok("apply", "--app=shop", "--merge", "-m", "bots at the till", wei, harness.WriteFile(t, "block.yaml", incidentBlock))
	}
	c.ok(apply(twoLimitsFile(t, 100, 200))...)
	c.ok(apply(twoLimitsFile(t, 101, 200))...)
	block()

	next := twoLimitsFile(t, 102, 200)
	for _, want := range []string{`rule "bots"`, "wei", "bots at the till", "10.0.0.7", "--overwrite"} {
		c.exits(1, want, apply(next)...)
	}
	c.exits(1, "bots at the till", apply(next, "--dry-run")...)
	c.exits(2, "overwrites what wei changed", "diff", "--app=shop", "--exit-code", next)

	// An apply that keeps the block does not settle it.
	c.ok(apply(next, "--base=2")...)
	c.exits(1, "bots at the till", apply(next)...)

	// Once a file has had it, a later one may take it out.
	c.prints("no changes", apply(harness.WriteFile(t, "all.yaml", c.ok("get", "--app=shop")))...)
	c.prints("- access bots", apply(next)...)

	block()
	c.exits(0, "overwrites what wei changed", apply(next, "--overwrite")...)
	if live := c.ok("get", "--app=shop"); strings.Contains(live, "bots") {
		t.Errorf("the block is still there:\n%s", live)
	}
}

func TestWaitCountsLostInstances(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.ok("apply", "--app=shop", "-m", "first", twoLimitsFile(t, 100, 200))
	c.StartGateway("shop")
	frozen := c.StartGateway("shop")
	c.WaitApplied("shop", 1, 2)
	frozen.Freeze()
	defer frozen.Thaw()
	c.WaitUntil("it is lost", func() bool { return strings.Contains(c.ok("status", "--app=shop"), "(1 lost)") })

	next := twoLimitsFile(t, 101, 200)
	c.exits(1, "stored but not everywhere", "apply", "--app=shop", "-m", "second", "--wait=1s", next)
	c.exits(0, "applied on 1 of 2", "apply", "--app=shop", "-m", "second", "--wait=1m", "--allow-lost", next)
}

func TestChecksRefuseWhatApplyRefuses(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.Publish("shop", "{}")
	var huge strings.Builder
	huge.WriteString("limits:\n")
	for i := 0; huge.Len() <= wire.MaxEnvelope+wire.MaxEnvelope/100; i++ {
		fmt.Fprintf(&huge, "  - {name: r%d, desc: %s, resource: r%d, threshold: 1}\n", i, strings.Repeat("x", 1000), i)
	}
	file := harness.WriteFile(t, "huge.yaml", huge.String())
	for _, args := range [][]string{{"check"}, {"diff", "--app=shop"}, {"apply", "--app=shop", "--dry-run"}, {"apply", "--app=shop", "-m", "x"}} {
		c.exits(1, "split the app", append(args, file)...)
	}

	wei, routed := personalToken(t, c.Console, "wei"), harness.WriteFile(t, "routed.yaml", consoleRules("http://127.0.0.1:9001"))
	c.exits(1, "only an admin", "apply", "--app=shop", "--dry-run", wei, routed)
	c.exits(0, "only an admin", "diff", "--app=shop", wei, routed)
}

func TestAnApprovalIsOfTheDiffThatWasRead(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	wei, lin := personalToken(t, c.Console, "wei"), personalToken(t, c.Console, "lin")
	c.ok("apply", "--app=shop", "-m", "first", twoLimitsFile(t, 2000, 200))
	c.ok("approval", "on", "--app=shop", "-m", "the sale is near")
	c.exits(3, "approve 1 --revision 1", "apply", "--app=shop", "--merge", "-m", "lower", wei, twoLimitsFile(t, 300, 200))
	c.exits(3, "approve 2 --revision 1", "apply", "--app=shop", "--merge", "-m", "or less low", wei, twoLimitsFile(t, 400, 200))
	c.prints("2000 → 300", "plans", "show", "1")

	c.ok("apply", "--app=shop", "-m", "an emergency", "--override", twoLimitsFile(t, 5000, 200))
	c.exits(1, "read its new diff first", "plans", "approve", "1", "--revision=1", lin)
	c.prints("5000 → 300", "plans", "show", "1")
	c.ok("plans", "approve", "1", "--revision=2", lin)
	if first, second := c.plan(1).State, c.plan(2).State; first != record.Done || second != record.Waiting {
		t.Errorf("the requests are %s and %s", first, second)
	}
}

func TestTheAPIPublishesOnlyTheDiffOfADryRun(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	c.ok("apply", "--app=shop", "-m", "first", twoLimitsFile(t, 100, 200))
	c.ok("apply", "--app=shop", "-m", "second", twoLimitsFile(t, 101, 200))
	var shown record.Outcome
	c.API(http.MethodPost, "/apps/shop/rollback", map[string]any{"to": 1, "dryRun": true}, &shown)
	c.ok("apply", "--app=shop", "-m", "third", twoLimitsFile(t, 101, 201))
	got := c.Call(http.MethodPost, "/apps/shop/rollback", map[string]any{"to": 1, "reason": "back", "digest": shown.Digest})
	if got.Status != http.StatusConflict {
		t.Errorf("got %+v, want a conflict", got)
	}
}
