package control_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// startShop is a console whose app has the limits a=10 and b=20.
func startShop(t *testing.T) (_ console, database string) {
	t.Parallel()
	database = pgtest.URL(t)
	c := startConsole(t, database, nil)
	c.MustPublish(0, only(limit("a", 10), limit("b", 20)))
	return c, database
}

func lasting(d time.Duration) record.Terms { return record.Terms{ExpiresIn: new(rules.Duration(d))} }

func setting(app, rule string, threshold int) record.Intent {
	return record.Intent{App: app, Changes: []rules.Amendment{{Rule: rule, Set: map[string]json.RawMessage{"threshold": fmt.Append(nil, threshold)}}}}
}

func sale(start, end time.Time, apps ...record.Intent) record.Draft {
	return record.Draft{Heading: record.Heading{Name: "sale", Reason: "a test", Start: start, End: end}, Apps: apps}
}

func (c console) ok(p record.Plan, err error) record.Plan {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
	return p
}

// file makes an edit that must give a plan.
func (c console) file(actor record.Actor, change control.Change, terms record.Terms) record.Plan {
	c.t.Helper()
	outcome, err := c.Publish(c.t.Context(), actor, control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: change, Terms: terms})
	if err != nil || outcome.Plan == nil {
		c.t.Fatalf("got %+v, %v", outcome, err)
	}
	return *outcome.Plan
}

func (c console) decide(actor record.Actor, verb string, p record.Plan) (record.Plan, error) {
	return c.Decide(c.t.Context(), actor, p.ID, record.Decision{Revision: p.Revision, Reason: "a test"}, control.Verbs[verb])
}

func (c console) await(p record.Plan, state record.PlanState) record.Plan {
	c.t.Helper()
	consoletest.Eventually(c.t, "the plan to be "+string(state), func() bool {
		p = c.ok(c.Plan(c.t.Context(), lin, p.ID))
		return p.State == state || !p.State.Open()
	})
	if p.State != state {
		c.t.Fatalf("the plan is %s, want %s: %s", p.State, state, p.Note)
	}
	return p
}

// deeds counts an app's audit entries of an action.
func (c console) deeds(app string, action record.Action) int {
	c.t.Helper()
	page, err := c.Insight.Audit(c.t.Context(), lin, record.AuditFilter{App: app, Limit: control.MaxPage})
	if err != nil {
		c.t.Fatal(err)
	}
	return len(slices.DeleteFunc(page.Entries, func(e record.AuditEntry) bool { return e.Action != action }))
}

func (c console) addApp(name string) {
	c.t.Helper()
	if _, err := c.Publish(c.t.Context(), lin, control.Edit{App: name, Reason: "a test", Change: only(limit("a", 10))}); err != nil {
		c.t.Fatal(err)
	}
}

func TestAnEndKeepsEditsAndFollowsRenames(t *testing.T) {
	c, _ := startShop(t)
	p := c.file(wei, only(limit("a", 100), limit("b", 200), limit("extra", 1)), lasting(time.Hour))
	c.MustPublish(control.Live, control.PutRule("a", limit("renamed", 100)))
	outcome, err := c.Publish(t.Context(), wei, control.Edit{App: "shop", Base: control.Live, Reason: "fire", Change: control.PutRule("b", limit("b", 50))})
	if err != nil || !strings.Contains(outcome.Warnings.Error(), "your edit will stay") {
		t.Errorf("got the warnings %v, %v", outcome.Warnings, err)
	}
	p = c.ok(c.decide(wei, "end", p))
	c.WantLive("renamed=10 b=50")
	if left := fmt.Sprint(p.Steps[0].Left); left != "[{b threshold}]" || p.State != record.Ended {
		t.Errorf("it is %s, and left %s", p.State, left)
	}
}

func TestOverlappingChangesLeaveNothingBehind(t *testing.T) {
	c, _ := startShop(t)
	first := c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))
	second := c.file(wei, control.PutRule("a", limit("a", 200)), lasting(time.Hour))
	third := c.ok(c.SavePlan(t.Context(), wei, sale(time.Time{}, time.Now().Add(time.Hour), setting("shop", "a", 200)), true))
	for _, p := range []record.Plan{first, second} {
		c.ok(c.decide(wei, "end", p))
		c.WantLive("a=200 b=20")
	}
	c.ok(c.decide(wei, "end", third))
	c.WantLive("a=10 b=20")
}

func TestAKeptChangeStaysAndAnArchivedAppStillGetsItsEnd(t *testing.T) {
	c, _ := startShop(t)
	c.ok(c.decide(wei, "keep", c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))))
	p := c.file(wei, control.PutRule("b", limit("b", 200)), lasting(time.Second))
	if err := c.SetArchived(t.Context(), lin, "shop", true, "a test"); err != nil {
		t.Fatal(err)
	}
	c.await(p, record.Ended)
	c.WantLive("a=100 b=20")
}

// A start or an end that changes no rule makes no release, and must still notice one made meanwhile.
func TestRacingStartsAndEndsLeaveTheRightThreshold(t *testing.T) {
	c, database := startShop(t)
	other := startConsole(t, database, nil)
	raise := func(on console, name string, threshold int) record.Plan {
		d := sale(time.Time{}, time.Time{}, setting("shop", "a", threshold))
		d.Name, d.Terms = name, lasting(time.Hour)
		return on.ok(on.SavePlan(t.Context(), wei, d, true))
	}
	random := rand.New(rand.NewPCG(1, 2))
	race := func(first, second func()) {
		var racers sync.WaitGroup
		racers.Go(first)
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		second()
		racers.Wait()
	}
	for range 40 {
		under, over := raise(c, "under", 100), raise(c, "over", 200)
		race(func() { c.ok(c.decide(wei, "end", over)) }, func() { other.ok(other.decide(wei, "end", under)) })
		c.WantLive("a=10 b=20")

		first, same := raise(c, "first", 100), record.Plan{}
		race(func() { c.ok(c.decide(wei, "end", first)) }, func() { same = raise(other, "same", 100) })
		c.WantLive("a=100 b=20")
		c.ok(c.decide(wei, "end", same))
		if c.WantLive("a=10 b=20"); t.Failed() {
			return
		}
	}
}

func TestPlansFireOnceWithSeveralConsoles(t *testing.T) {
	c, database := startShop(t)
	consoles := []console{c, startConsole(t, database, nil), startConsole(t, database, nil)}
	c.addApp("pay")
	const n = 8
	var plans []record.Plan
	for i := range n {
		d := sale(time.Now().Add(2*time.Second), time.Time{}, setting("shop", "a", 100+i), setting("pay", "a", 100+i))
		d.Name, d.Terms = fmt.Sprint("sale ", i), lasting(time.Hour)
		plans = append(plans, c.ok(c.SavePlan(t.Context(), wei, d, true)))
	}
	for _, p := range plans {
		c.await(p, record.Running)
	}
	// Timers seldom meet, so the ends are raced by hand.
	var racers sync.WaitGroup
	for _, p := range plans {
		for _, other := range consoles {
			racers.Go(func() {
				if _, err := other.decide(wei, "end", p); err != nil && !fault.Is(err, fault.Conflict) {
					t.Error(err)
				}
			})
		}
	}
	racers.Wait()
	c.await(c.file(wei, control.ShadowLimits(), lasting(time.Second)), record.Ended)
	c.WantLive("a=10 b=20")
	got, want := fmt.Sprint(c.deeds("pay", record.StartPlan), c.deeds("pay", record.EndPlan), c.deeds("shop", record.EndPlan)), fmt.Sprint(n, n, n+1)
	if got != want {
		t.Errorf("the audit has %s starts and ends, want %s", got, want)
	}
}

func TestPlansCatchUpAfterDowntime(t *testing.T) {
	c, database := startShop(t)
	c.addApp("pay")
	// A console that is not running still takes calls, and moves nothing on.
	idle := idleConsole(t, database)
	c.Stop()
	expired := idle.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Second))
	soon := time.Now().Add(3 * time.Second)
	d := sale(soon, soon.Add(time.Millisecond), setting("pay", "a", 300))
	d.Name = "over"
	over := idle.ok(idle.SavePlan(t.Context(), wei, d, true))
	late := idle.ok(idle.SavePlan(t.Context(), wei, sale(soon, soon.Add(time.Hour), setting("shop", "b", 200)), true))
	time.Sleep(time.Until(over.End))
	idle.WantLive("a=100 b=20")

	c = startConsole(t, database, nil)
	c.await(expired, record.Ended)
	c.await(over, record.Missed)
	if late = c.await(late, record.Running); !late.Ends.Equal(late.End) {
		t.Errorf("it ends at %v, want %v", late.Ends, late.End)
	}
	c.WantLive("a=10 b=200")
	if starts := c.deeds("pay", record.StartPlan); starts != 0 {
		t.Errorf("a plan that was over started %d times", starts)
	}
}

func TestAPlanStartsInAllItsAppsOrInNone(t *testing.T) {
	c, database := startShop(t)
	c.addApp("pay")
	idle := idleConsole(t, database)
	c.Stop()
	p := idle.ok(idle.SavePlan(t.Context(), wei, sale(time.Now().Add(3*time.Second), time.Time{}, setting("pay", "a", 1), setting("shop", "b", 1)), true))
	idle.MustPublish(control.Live, control.DeleteRule("b"))
	if p = idle.ok(idle.Plan(t.Context(), wei, p.ID)); len(p.Steps[1].Problems) != 1 {
		t.Errorf("the plan does not say that it cannot start: %+v", p.Steps)
	}
	c = startConsole(t, database, nil)
	c.await(p, record.Failed)
	if pay, err := c.App(t.Context(), lin, "pay"); err != nil || pay.Version != 1 {
		t.Errorf("pay is at version %d, %v", pay.Version, err)
	}
}

func TestAPlanCanBeUsedAgainAndSavedTwice(t *testing.T) {
	c, _ := startShop(t)
	d := sale(time.Now().Add(-time.Minute), time.Now().Add(59*time.Minute), setting("shop", "a", 100))
	p := c.ok(c.SavePlan(t.Context(), wei, d, true))
	for _, state := range []record.PlanState{record.Running, record.Ended} {
		if again := c.ok(c.SavePlan(t.Context(), wei, d, true)); again.ID != p.ID || again.State != state {
			t.Errorf("saving it again gave plan %d, %s", again.ID, again.State)
		}
		_, _ = c.decide(wei, "end", p)
	}
	c.MustPublish(control.Live, control.PutRule("a", limit("renamed", 15)))
	next := c.ok(c.decide(wei, "submit", c.ok(c.decide(wei, "copy", p))))
	c.WantLive("renamed=100 b=20")
	if next.Name != "sale" || next.Ends.Sub(next.Started) != time.Hour {
		t.Errorf("the copy is %+v", next)
	}
	c.ok(c.decide(wei, "end", next))
	c.WantLive("renamed=15 b=20")
}

func TestPlansKeepToPeoplesRights(t *testing.T) {
	c, _ := startShop(t)
	c.addApp("pay")
	c.MustPublish(control.Live, control.PutRule("", route("r")))
	shopOnly := record.Actor{Name: "mo", UserID: 3, Rights: record.Rights{Role: record.NoRole, Apps: map[string]record.Role{"shop": record.Editor}}}
	p := c.ok(c.SavePlan(t.Context(), wei, sale(time.Time{}, time.Time{}, setting("shop", "a", 1), setting("pay", "a", 777)), false))
	for _, verb := range []string{"submit", "cancel", "copy", "end", "keep"} {
		if _, err := c.decide(shopOnly, verb, p); !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s by an editor of one of its apps: %v", verb, err)
		}
	}
	if seen := c.ok(c.Plan(t.Context(), shopOnly, p.ID)); len(seen.Steps[0].Diff) != 1 || len(seen.Steps[1].Diff)+len(seen.Steps[1].Changes) > 0 {
		t.Errorf("they see %+v", seen.Steps)
	}
	if _, err := c.Plan(t.Context(), record.Actor{Name: "bo", UserID: 4}, p.ID); !fault.Is(err, fault.NotFound) {
		t.Errorf("a stranger got %v", err)
	}
	retarget := record.Intent{App: "shop", Changes: []rules.Amendment{{Rule: "r", Set: map[string]json.RawMessage{"Upstreams": []byte(`"http://127.0.0.1:8"`)}}}}
	if _, err := c.SavePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{}, retarget), true); !fault.Is(err, fault.Forbidden) {
		t.Errorf("an editor scheduled other upstreams: %v", err)
	}
}
