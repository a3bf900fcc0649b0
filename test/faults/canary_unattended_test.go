//go:build linux

package faults

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestACanaryWaitsForAPersonAfterACrashOrOnceItsAuthorIsNoAdmin(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	run := func(args ...string) string {
		t.Helper()
		got := f.console.Run(args...)
		if got.Code != 0 {
			t.Fatalf("%v gave %+v", args, got)
		}
		return strings.TrimSpace(got.Stdout)
	}
	run("service-accounts", "add", "ci", "--app-role", app+"=admin")
	asCI := "--token=" + run("service-accounts", "token", "ci", "builds")
	startCanary := func(rules string) {
		t.Helper()
		run("apply", "--app", app, harness.WriteFile(t, "shop.yaml", rules), "-m", "a test", asCI,
			"--canary", "zone=a", "--max-refused", "30%", "--guard-for", "15s", "--then-all")
		waitForPrefix("/v2", f.five[0])
	}
	wantUndecided := func(id int, why string) {
		t.Helper()
		var p record.Plan
		f.console.WaitUntil("the guard has judged", func() bool {
			p = f.plan(id)
			return len(p.Verdict) > 0 || !p.OnTrial()
		})
		if !p.OnTrial() || !strings.Contains(p.Verdict.English(), why) {
			t.Fatalf("the plan is %s, sent to all at %v, with the verdict %q; want %q", p.State, p.SentToAll, p.Verdict.English(), why)
		}
		waitForPrefix("/v2", f.five[0])
		waitForPrefix("", f.five[1:]...)
	}

	startCanary(f.rules(100000, "/v2"))
	f.five[0].Kill()
	f.five[0].Restart()
	wantUndecided(1, "never got all the counts")
	run("plans", "end", "1", "-m", "a test")
	waitForPrefix("", f.five[0])

	startCanary(strings.Replace(f.rules(100000, "/v2"), f.upstream, harness.StartUpstream(t, nil).URL, 1))
	run("service-accounts", "set", "ci", "--app-role", app+"=editor")
	wantUndecided(2, "only an admin")
}
