package control_test

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func perHost() *rules.Limit {
	l := limit("per-host", 5)
	l.Key = []rules.Key{"host"}
	return l
}

func block(key string) control.Change { return control.BlockKey("per-host", wire.KeyID{Key: key}) }

func (c console) wantBlocked(want string) {
	c.t.Helper()
	var got []string
	for _, list := range c.RulesAt(control.Live).Access {
		got = append(got, list.Deny...)
	}
	if !slices.Equal(got, strings.Fields(want)) {
		c.t.Errorf("%v are blocked, want %s", got, want)
	}
}

func (c console) extend(actor record.Actor, p record.Plan, by time.Duration) (record.Plan, error) {
	return c.Decide(c.t.Context(), actor, p.ID, record.Decision{Reason: "a test", By: new(rules.Duration(by))}, control.Verbs["extend"])
}

func openStore(t *testing.T, database string) *store.Store {
	t.Helper()
	db, err := store.Open(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

// signed is the live release as instances get it.
func (c console) signed(db *store.Store) wire.Release {
	c.t.Helper()
	app, err := db.App(c.t.Context(), "shop")
	if err != nil {
		c.t.Fatal(err)
	}
	sealed, err := db.Sealed(c.t.Context(), app.ID)
	if err != nil {
		c.t.Fatal(err)
	}
	return c.OpenEnvelope(string(sealed.Envelope))
}

func TestEachBlockKeepsItsOwnTime(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("", perHost()))
	x := c.file(wei, block("x"), lasting(time.Hour))
	c.MustPublish(control.Live, block("y"))
	c.ok(c.decide(wei, "end", x))
	c.wantBlocked("y")

	short, long := c.file(wei, block("x"), lasting(time.Hour)), c.file(wei, block("x"), lasting(2*time.Hour))
	c.ok(c.decide(wei, "end", short))
	c.wantBlocked("y x")
	c.MustPublish(control.Live, block("x"))
	c.ok(c.decide(wei, "end", long))
	c.wantBlocked("y x")
}

func TestBlocksThatWaitForApprovalAllHold(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("", perHost()))
	c.requireApproval()
	approve := func(p record.Plan) record.Plan {
		return c.ok(c.decide(lin, "approve", c.ok(c.Plan(t.Context(), lin, p.ID))))
	}
	x, y := c.file(wei, block("x"), lasting(time.Hour)), c.file(wei, block("y"), record.Terms{})
	approve(x)
	approve(y)
	c.wantBlocked("x y")
	forGood := c.file(wei, block("x"), record.Terms{})
	if shown := fmt.Sprint(c.ok(c.Plan(t.Context(), lin, forGood.ID)).Steps[0].Diff); !strings.Contains(shown, "deny.x expires") {
		t.Errorf("the approver sees %s", shown)
	}
	approve(forGood)
	approve(c.ok(c.decide(wei, "end", c.ok(c.Plan(t.Context(), lin, x.ID)))))
	c.wantBlocked("x y")
}

func TestAValueThatIsSetForGoodOutlastsAnEndThatHadItToo(t *testing.T) {
	c, _ := startShop(t)
	first := c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))
	same := c.ok(c.SavePlan(t.Context(), wei, sale(time.Time{}, time.Now().Add(2*time.Hour), setting("shop", "a", 100)), true))
	c.ok(c.decide(wei, "keep", same))
	c.ok(c.decide(wei, "end", first))
	c.WantLive("a=100 b=20")
}

func TestATemporaryLimitEndsThoughItsRouteWasRenamed(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("", route("r")))
	extra := limit("extra", 1)
	extra.Resource = "r"
	p := c.file(wei, control.PutRule("", extra), lasting(time.Hour))
	c.MustPublish(control.Live, control.PutRule("r", route("s")))
	c.ok(c.decide(wei, "end", p))
	c.WantLive("s a=10 b=20")
}

func TestTheAuditHasTheEndOfAChangeHoweverItStarts(t *testing.T) {
	c, _, _ := startFleet(t)
	wantEnd := func(of string, want time.Time) {
		t.Helper()
		page, err := c.Insight.Audit(t.Context(), lin, record.AuditFilter{App: "shop", Limit: 9})
		if err != nil {
			t.Fatal(err)
		}
		release := page.Entries[slices.IndexFunc(page.Entries, func(e record.AuditEntry) bool { return e.Version > 0 })]
		if release.Ends.Unix() != want.Unix() {
			t.Errorf("the entry of %s is %+v, want an end at %v", of, release, want)
		}
	}
	terms := onCanary("1")
	terms.ExpiresIn = lasting(time.Hour).ExpiresIn
	canary := c.file(wei, control.PutRule("a", limit("a", 5)), terms)
	wantEnd("a canary", canary.Ends)
	c.ok(c.decide(wei, "keep", c.ok(c.Plan(t.Context(), wei, canary.ID))))
	wantEnd("its going to all", canary.Ends)

	c.file(wei, control.PutRule("b", limit("b", 21)), briefGuard)
	wantEnd("a guarded publish", time.Time{})

	kept := c.file(wei, control.PutRule("b", limit("b", 23)), lasting(3*time.Hour))
	c.ok(c.decide(wei, "keep", kept))
	wantEnd("the decision to keep it", time.Time{})
	page, err := c.Insight.Audit(t.Context(), lin, record.AuditFilter{App: "shop", Limit: 2})
	if err != nil || page.Entries[1].Ends.Unix() != kept.Ends.Unix() {
		t.Errorf("the start of a change that was kept is %+v (%v)", page.Entries, err)
	}

	c.requireApproval()
	asked := c.file(wei, control.PutRule("b", limit("b", 22)), lasting(2*time.Hour))
	wantEnd("an approved request", c.ok(c.decide(lin, "approve", asked)).Ends)
}

// Whatever came before, instances that end the changes alone must go through the rules that a console would publish.
func TestAnEnvelopeForetellsWhatTheEndsDo(t *testing.T) {
	c, database := startShop(t)
	db := openStore(t, database)
	running := func() []record.Plan {
		plans, err := c.Plans(t.Context(), lin, "shop", 0)
		if err != nil {
			t.Fatal(err)
		}
		slices.SortFunc(plans, func(x, y record.Plan) int { return x.Ends.Compare(y.Ends) })
		return plans
	}
	for seed := range 8 {
		c.MustPublish(control.Live, only(limit("a", 10), perHost()))
		for _, n := range rapid.SliceOfN(rapid.Uint32(), 14, 14).Example(seed) {
			n *= 2654435761 // rapid favours small numbers
			pick := func(of int) (i int) {
				i, n = int(n%uint32(of)), n/uint32(of)
				return i
			}
			first, plans := *c.RulesAt(control.Live).Limits[0], running()
			old := first.Name
			first.Name, first.Threshold = []string{old, old, "a", "b"}[pick(4)], float64(1+pick(3))
			change := []control.Change{
				control.PutRule(old, &first), block([]string{"x", "y"}[pick(2)]), control.ShadowLimits(),
				control.SetKeyThreshold("per-host", "x", first.Threshold),
			}[pick(4)]
			edit := control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: change}
			switch op := pick(9); {
			case op < 2 && len(plans) > 0:
				c.ok(c.decide(wei, []string{"end", "keep"}[op], plans[pick(len(plans))]))
			case op == 2 && len(plans) > 0:
				c.ok(c.extend(wei, plans[pick(len(plans))], 3*time.Hour))
			default:
				if op > 3 {
					edit.Terms = lasting(time.Duration(1+pick(5)) * time.Hour)
				}
				if _, err := c.Publish(t.Context(), wei, edit); err != nil {
					t.Fatal(err)
				}
			}
		}
		signed := c.signed(db)
		for _, p := range running() {
			c.ok(c.decide(wei, "end", p))
			alone, err := signed.After(signed.Due(p.Ends))
			if off := rules.Diff(c.RulesAt(control.Live), alone.Rules, nil); err != nil || len(off) > 0 {
				t.Fatalf("seed %d: at the end of plan %d an instance is off by %v, %v", seed, p.ID, off, err)
			}
		}
		if left := c.signed(db).Ends; len(left) > 0 {
			t.Fatalf("seed %d: with no plan left the release has the ends %v", seed, left)
		}
	}
}

func TestExtendingAndKeepingReachInstancesAndNeedApproval(t *testing.T) {
	c, database := startShop(t)
	db := openStore(t, database)
	p := c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))
	if _, err := c.extend(wei, p, -time.Minute); !fault.Is(err, fault.Invalid) {
		t.Errorf("an earlier end gave %v", err)
	}
	c.requireApproval()
	longer, moot := c.ok(c.extend(wei, p, time.Hour)), c.ok(c.decide(wei, "end", p))
	if ends := c.signed(db).Ends; !longer.Waits() || !ends[0].At.Equal(p.Ends) {
		t.Errorf("before its approval the request is %s, and the ends are %v", longer.State, ends)
	}
	c.ok(c.decide(lin, "approve", longer))
	if ends := c.signed(db).Ends; !ends[0].At.Equal(p.Ends.Add(time.Hour)) {
		t.Errorf("the ends are %v, want one an hour after %v", ends, p.Ends)
	}
	c.ok(c.decide(lin, "approve", c.ok(c.decide(wei, "keep", c.ok(c.Plan(t.Context(), wei, p.ID))))))
	if ends := c.signed(db).Ends; len(ends) > 0 {
		t.Errorf("a kept change has the ends %v", ends)
	}
	c.await(moot, record.Missed)
}

func TestATemporaryChangeThatABackupLacksGetsItsPlanBack(t *testing.T) {
	c, database := startShop(t)
	db := openStore(t, database)
	seed, err := db.SigningSeed(t.Context(), make([]byte, ed25519.SeedSize))
	if err != nil {
		t.Fatal(err)
	}
	lost := c.signed(db)
	lost.Version, lost.Seq = 3, lost.Seq+2
	lost.Rules = rules.NewSet(rules.Settings{}, []rules.Rule{limit("a", 300), limit("b", 20)})
	for i, threshold := range []int{200, 10} {
		at := time.Now().Add(time.Duration(i+1) * time.Hour)
		lost.Ends = append(lost.Ends, wire.End{At: at, Plan: int64(70 + i), Changes: setting("shop", "a", threshold).Changes})
	}
	sealed, err := wire.Seal(lost, ed25519.NewKeyFromSeed(seed))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Connect("survivor", wire.Status{}).Handle(t.Context(), wire.Up{Envelope: sealed}); err != nil {
		t.Fatal(err)
	}
	c.WantLive("a=300 b=20")
	ends := c.signed(db).Ends
	if len(ends) != 2 || !ends[0].At.Equal(lost.Ends[0].At) {
		t.Fatalf("the recovered release has the ends %v", ends)
	}
	for i, want := range []string{"a=200 b=20", "a=10 b=20"} {
		c.ok(c.decide(wei, "end", record.Plan{ID: ends[i].Plan}))
		c.WantLive(want)
	}
}
