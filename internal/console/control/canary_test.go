package control_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func onCanary(text string) record.Terms {
	canary, _ := record.ParseCanary(text)
	return record.Terms{Canary: &canary}
}

func inZone(zone string) wire.Status {
	return wire.Status{Version: 1, Side: wire.Side{TakesCanary: true, Labels: wire.Labels{"zone": zone}}}
}

// startFleet is startShop with gw-a and gw-b, each in its zone, and an instance that is too old for a canary.
func startFleet(t *testing.T) (_ console, a, b *uplink.Conn) {
	c, _ := startShop(t)
	c.Connect("0-old", wire.Status{Version: 1})
	return c, c.Connect("gw-a", inZone("a")), c.Connect("gw-b", inZone("b"))
}

// wantCanary compares what gw-a would enforce once that many ends are over, written as "a=10 b=20".
func (c console) wantCanary(ended int, want string) {
	c.t.Helper()
	release := c.signed(c.Store)
	runs, err := release.After(ended)
	if err == nil && release.CanaryFor("gw-a", inZone("a").Side, time.Now()) != 0 {
		runs, err = release.Canary.Over(runs, ended)
	}
	var got []string
	for _, l := range runs.Rules.Limits {
		got = append(got, fmt.Sprintf("%s=%v", l.Name, l.Threshold))
	}
	if err != nil || strings.Join(got, " ") != want {
		c.t.Errorf("after %d ends gw-a has %v (%v), want %s", ended, got, err, want)
	}
}

func (c console) review(change control.Change, terms record.Terms) (record.Outcome, error) {
	return c.Preview(c.t.Context(), lin, control.Edit{App: "shop", Base: control.Live, Change: change, Terms: terms})
}

func (c console) wantSaid(change control.Change, terms record.Terms, want string) {
	c.t.Helper()
	outcome, err := c.review(change, terms)
	if said := fmt.Sprint(err, outcome.Warnings); !strings.Contains(said, want) {
		c.t.Errorf("the review says %q, want %q", said, want)
	}
}

func TestWhatACanaryCannotBe(t *testing.T) {
	c, _, _ := startFleet(t)
	lower := control.PutRule("a", limit("a", 5))
	for choice, want := range map[string]string{
		"zone=c": "matches no instance", "3": "only 2 can take one", "100%": "in one way", "0": "in one way", "zone=": "NAME=VALUE",
		"1": "1 of 3 connected instances: gw-a", "1%": "1 of 3", "51%": "2 of 3", "zone=b": ": gw-b",
	} {
		c.wantSaid(lower, onCanary(choice), want)
	}
	c.wantSaid(lower, record.Terms{Canary: &record.Canary{Instances: 1, ThenAll: true}}, "only a guard")

	sale := c.file(wei, control.PutRule("a", limit("a", 99)), lasting(time.Hour))
	c.wantSaid(lower, onCanary("1"), "a temporary change has set")
	c.ok(c.decide(wei, "end", sale))

	first := c.file(wei, lower, onCanary("1"))
	c.wantSaid(control.PutRule("b", limit("b", 5)), onCanary("zone=b"), "already runs as a canary")
	if again := c.file(wei, lower, onCanary("1")); again.ID != first.ID || c.Newest().Version != first.Steps[0].Trial.Version {
		t.Errorf("the same canary once more gave plan %d and release %d", again.ID, c.Newest().Version)
	}
}

func TestEditsReachBothSidesOfACanary(t *testing.T) {
	c, _, _ := startFleet(t)
	p := c.file(wei, only(limit("a", 1), limit("b", 2)), onCanary("zone=a"))
	c.WantLive("a=10 b=20")
	c.wantCanary(0, "a=1 b=2")

	c.wantSaid(control.PutRule("a", limit("a", 500)), lasting(time.Hour), "your edit takes its place")
	urgent := c.file(lin, control.PutRule("a", limit("a", 500)), lasting(time.Hour))
	c.MustPublish(control.Live, control.PutRule("b", limit("c", 20)))
	c.WantLive("a=500 c=20")
	c.wantCanary(0, "a=500 c=2")
	c.wantCanary(1, "a=1 c=2") // with no console
	c.refused(fault.Conflict, wei, "keep", p)

	c.ok(c.decide(lin, "end", urgent))
	p = c.ok(c.decide(wei, "keep", c.ok(c.Plan(t.Context(), wei, p.ID))))
	c.WantLive("a=1 c=2")
	if p.State != record.Done || c.signed(c.Store).Canary != nil || c.Newest().Action != record.CanaryToAll {
		t.Errorf("once sent to all, the plan is %s and the release is %+v", p.State, c.Newest())
	}
}

func TestACanarysGuardFollowsARenamedRoute(t *testing.T) {
	c, _, _ := startFleet(t)
	onRoute := func(threshold float64) *rules.Limit {
		l := limit("a", threshold)
		l.Resource = "orders"
		return l
	}
	c.MustPublish(control.Live, only(route("orders"), onRoute(10)))
	p := c.file(wei, control.PutRule("a", onRoute(1)), onCanary("1"))
	c.MustPublish(control.Live, control.PutRule("orders", route("checkout")))
	if watched := c.ok(c.Plan(t.Context(), wei, p.ID)).Steps[0].Watched; fmt.Sprint(watched) != "[checkout]" {
		t.Errorf("it watches %v", watched)
	}
}

func TestATemporaryCanaryKeepsItsEnd(t *testing.T) {
	c, _, _ := startFleet(t)
	terms := onCanary("1")
	terms.ExpiresIn = lasting(time.Hour).ExpiresIn
	p := c.file(wei, control.PutRule("a", limit("a", 5)), terms)
	p = c.ok(c.extend(wei, p, time.Hour))
	if until := c.signed(c.Store).Canary.Until; !until.Equal(p.Ends) {
		t.Errorf("instances end it at %v, and the console at %v", until, p.Ends)
	}
	p = c.ok(c.decide(wei, "keep", p))
	c.WantLive("a=5 b=20")
	c.wantCanary(1, "a=10 b=20")
	c.ok(c.decide(wei, "end", p))
	c.WantLive("a=10 b=20")

	p = c.file(wei, control.PutRule("a", limit("a", 6)), terms)
	if err := c.ExpireNow(t.Context(), p.ID); err != nil {
		t.Fatal(err)
	}
	c.await(p, record.Ended)
	c.wantCanary(0, "a=10 b=20")
}

func TestACanaryWaitsForApprovalAndForItsStart(t *testing.T) {
	c, _, _ := startFleet(t)
	c.requireApproval()
	d := sale(time.Now().Add(time.Hour), time.Time{}, setting("shop", "a", 5))
	d.Terms = onCanary("zone=c")
	if _, err := c.SavePlan(t.Context(), wei, d, true); err == nil {
		t.Error("a canary for no instance was scheduled")
	}
	d.Start, d.Terms = time.Now().Add(time.Second), onCanary("zone=a")
	p := c.ok(c.SavePlan(t.Context(), wei, d, true))
	if !strings.Contains(p.Steps[0].Warnings.Error(), "gw-a") {
		t.Errorf("the approver reads %v", p.Steps[0].Warnings)
	}
	p = c.await(c.ok(c.decide(lin, "approve", p)), record.Running)
	c.wantCanary(0, "a=5 b=20")

	request := c.ok(c.decide(wei, "keep", p))
	c.WantLive("a=10 b=20")
	c.ok(c.decide(wei, "end", p)) // it takes no second person to go back
	c.wantCanary(0, "a=10 b=20")
	c.await(request, record.Missed)
}

func TestACanaryLeavesSharedCountsAlone(t *testing.T) {
	c, _, _ := startFleet(t)
	total := func(threshold float64) *rules.Limit {
		l := limit("total", threshold)
		l.Scope = rules.Cluster
		return l
	}
	c.MustPublish(control.Live, only(limit("a", 10), total(100)))
	c.wantSaid(control.PutRule("total", total(900)), onCanary("1"), "publish it to all, with a guard")
	c.wantSaid(control.PutRule("total", total(50)), onCanary("1"), "on the count of all instances")

	// Whoever has read the diff without the canary has not read what that leaves out.
	both := only(limit("a", 5), total(900))
	plain, _ := c.review(both, record.Terms{})
	edit := control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: both, Terms: onCanary("1"), Shown: plain.Digest}
	if _, err := c.Publish(t.Context(), lin, edit); err == nil {
		t.Error("it was published unread")
	}
	p := c.file(wei, both, onCanary("1"))
	c.wantCanary(0, "a=5 total=100")
	c.ok(c.decide(wei, "keep", p))
	c.WantLive("a=5 total=900")
}

func TestAReviewSaysThatJavaAppsWait(t *testing.T) {
	c, _, _ := startFleet(t)
	app, err := c.Store.App(t.Context(), "shop")
	if err == nil {
		err = c.Store.Greet(t.Context(), app.ID, wire.Hello{ID: "java", Boot: "java", Kind: record.SentinelKind}, wire.Status{})
	}
	if err != nil {
		t.Fatal(err)
	}
	c.wantSaid(control.PutRule("a", limit("a", 5)), onCanary("1"), "Java apps and token servers keep the stable rules")
}

func TestAGuardJudgesTheCanaryAlone(t *testing.T) {
	t.Parallel()
	calm, ruin := wire.Counts{Pass: 100}, wire.Counts{Block: 100}
	for name, test := range map[string]struct {
		canary, rest wire.Counts
		leaves       bool
		gated        bool // approval is switched on meanwhile
		want, live   string
	}{
		"ruin that the total hides":  {ruin, wire.Counts{Pass: 10_000}, false, false, "rolled-back 300 of 300", "a=10 b=20"},
		"ruin that is not its fault": {calm, wire.Counts{Block: 10_000}, false, false, "stayed within", "a=5 b=20"},
		"no traffic of its own":      {wire.Counts{Pass: 1}, calm, false, false, "too few requests to judge. It stays a canary", "a=10 b=20"},
		"good, but not approved":     {calm, calm, false, true, "has come to need approval. It stays a canary", "a=10 b=20"},
		"its instances have gone":    {calm, calm, true, false, "rolled-back No instance of shop runs the canary", "a=10 b=20"},
	} {
		t.Run(name, func(t *testing.T) {
			c, a, b := startFleet(t)
			terms := record.Terms{Guard: briefGuard.Guard, Canary: &record.Canary{Instances: 1, ThenAll: true}}
			p := c.file(wei, control.PutRule("a", limit("a", 5)), terms)
			if test.gated {
				c.requireApproval()
			}
			status := inZone("a")
			status.Version, status.Canary = 2, p.ID
			ofCanary, ofRest := secondsOf(p), secondsOf(p)
			for i := range ofCanary {
				ofCanary[i].Total, ofCanary[i].Canary, ofRest[i].Total = test.canary, p.ID, test.rest
			}
			if test.leaves {
				c.speak(a, wire.Up{Status: &status, Reports: ofCanary[:1], Leaving: true})
			} else {
				consoletest.Eventually(t, "the guard's time to pass", func() bool { return time.Now().After(p.GuardUntil) })
				c.speak(b, wire.Up{Reports: ofRest})
			}
			consoletest.Eventually(t, "a verdict", func() bool {
				if !test.leaves {
					c.speak(a, wire.Up{Status: &status, Reports: ofCanary})
				}
				p = c.ok(c.Plan(t.Context(), lin, p.ID))
				return !p.State.Open() || len(p.Verdict) > 0
			})
			if said := fmt.Sprint(p.State, " ", p.Note, p.Verdict.English()); !strings.Contains(said, test.want) {
				t.Errorf("the plan says %q, want %q", said, test.want)
			}
			c.WantLive(test.live)
			if row := p.Steps[0].Sides.Rows[0]; !test.leaves && (row.Canary.Refused > 0) != (test.canary.Block > 0) {
				t.Errorf("the sides are %+v", row)
			}
		})
	}
}

func (c console) speak(conn *uplink.Conn, up wire.Up) {
	c.t.Helper()
	if _, err := conn.Handle(c.t.Context(), up); err != nil {
		c.t.Fatal(err)
	}
}

func TestARestoredDatabaseDoesNotReviveACanary(t *testing.T) {
	t.Parallel()
	c := idleConsole(t, pgtest.URL(t))
	c.MustPublish(0, only(limit("a", 10)))
	app, err := c.Store.App(t.Context(), "shop")
	if err == nil {
		err = c.Store.Greet(t.Context(), app.ID, wire.Hello{ID: "gw-a", Boot: "1"}, inZone("a"))
	}
	if err != nil {
		t.Fatal(err)
	}
	p := c.file(wei, control.PutRule("a", limit("a", 0)), onCanary("1"))
	recoverLost := func(canary *wire.Canary) wire.Release {
		lost := c.signed(c.Store)
		lost.Version, lost.Seq, lost.Canary = lost.Version+1, lost.Seq+1000, canary
		if _, err := c.Recover(t.Context(), app, lost, control.HeldBy(record.HeldByNacos)); err != nil {
			t.Fatal(err)
		}
		return lost
	}
	recoverLost(nil)
	c.await(p, record.Ended)
	c.wantCanary(0, "a=10")

	// Instances must also drop one whose plan is lost, so they need a newer release than the one that they hold.
	lost := recoverLost(&wire.Canary{Plan: 99})
	if now := c.signed(c.Store); now.Canary != nil || now.Seq <= lost.Seq {
		t.Errorf("recovered %d with the canary %+v, from %d", now.Seq, now.Canary, lost.Seq)
	}
}
