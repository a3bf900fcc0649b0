package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func (c console) stage(change control.Change, terms record.Terms) {
	c.t.Helper()
	edit := control.Edit{App: "staging", Base: control.Live, Reason: "a test", Change: change, Terms: terms}
	if _, err := c.Publish(c.t.Context(), lin, edit); err != nil {
		c.t.Fatal(err)
	}
}

func (c console) promotion() control.Change {
	c.t.Helper()
	change, _, err := c.Promote(c.t.Context(), wei, "shop", control.Promotion{From: "staging"})
	if err != nil {
		c.t.Fatal(err)
	}
	return change
}

func TestAPromotionLeavesTemporaryChangesWhereTheyAre(t *testing.T) {
	c, _ := startShop(t)
	c.addApp("staging")
	c.stage(only(limit("a", 11), limit("b", 20)), record.Terms{})
	c.stage(control.PutRule("a", limit("a", 9999)), lasting(time.Hour))
	c.stage(control.ShadowLimits(), lasting(time.Hour))
	sale := c.file(wei, control.PutRule("b", limit("b", 200)), lasting(time.Hour))

	outcome, err := c.review(c.promotion(), record.Terms{})
	if err != nil || len(outcome.Changes) != 1 || strings.Count(outcome.Warnings.Error(), "for a time is not carried") != 2 {
		t.Errorf("the review has %+v, %v", outcome, err)
	}
	c.MustPublish(control.Live, c.promotion())
	c.WantLive("a=11 b=200")
	c.ok(c.decide(wei, "end", sale))
	c.WantLive("a=11 b=20")
}

func TestAReviewWarnsOfTiersThatNoKeyHas(t *testing.T) {
	c, _ := startShop(t)
	c.addApp("staging")
	tiered := func(name, tier string, by rules.Key) *rules.Limit {
		l := limit(name, 1)
		l.Key, l.Tiers, l.TierBy = []rules.Key{"header:X-User"}, map[string]float64{tier: 5}, by
		return l
	}
	wantWarning := func(of string, change control.Change, want bool) {
		t.Helper()
		outcome, err := c.review(change, record.Terms{})
		if said := outcome.Warnings.Error(); err != nil || strings.Contains(said, "no key in any of this limit's tiers") != want {
			t.Errorf("the review of %s says %q (%v)", of, said, err)
		}
	}
	c.stage(only(tiered("plan", "pro", "")), record.Terms{})
	wantWarning("a promotion", c.promotion(), true)
	wantWarning("an edit", only(tiered("plan", "pro", "")), true)
	wantWarning("tiers that requests name", only(tiered("plan", "pro", "header:X-Plan")), false)

	c.MustPublish(control.Live, only(tiered("plan", "pro", "header:X-Plan")))
	wantWarning("the removal of tierBy", only(tiered("plan", "pro", "")), true)

	c.MustPublish(control.Live, only(tiered("plan", "pro", "")))
	wantWarning("another rule", only(tiered("plan", "pro", ""), limit("a", 3)), false)

	c.setTier("ann", "pro")
	wantWarning("a tier that a key has", only(tiered("plan", "pro", ""), tiered("rate", "pro", "")), false)
	wantWarning("a tier that none has", only(tiered("plan", "pro", ""), tiered("rate", "Pro", "")), true)
}

func TestAPromotionNeedsTheRightToReadItsSource(t *testing.T) {
	c, _ := startShop(t)
	c.addApp("staging")
	ofShop := record.Actor{Name: "mei", UserID: 3, Rights: record.Rights{Apps: map[string]record.Role{"shop": record.Admin}}}
	if _, _, err := c.Promote(t.Context(), ofShop, "shop", control.Promotion{From: "staging"}); !fault.Is(err, fault.Forbidden) {
		t.Errorf("got %v", err)
	}
}

func TestHistorySaysWhereAPromotionCameFromByEveryPath(t *testing.T) {
	c, _, _ := startFleet(t)
	c.addApp("staging")
	wantOrigin := func(action record.Action, want string) {
		t.Helper()
		if r := c.Newest(); r.Action != action || r.PromotedFrom != want {
			t.Errorf("the release is a %s from %q, want a %s from %q", r.Action, r.PromotedFrom, action, want)
		}
	}
	c.stage(control.PutRule("a", limit("a", 11)), record.Terms{})
	p := c.file(wei, c.promotion(), onCanary("1"))
	wantOrigin(record.StartCanary, "staging v2")
	c.ok(c.decide(wei, "keep", p))
	wantOrigin(record.CanaryToAll, "staging v2")

	c.stage(control.PutRule("a", limit("a", 12)), record.Terms{})
	p = c.ok(c.CreatePlan(t.Context(), wei, sale(time.Time{}, time.Time{})))
	p = c.ok(c.AddToPlan(t.Context(), wei, p.ID, control.Edit{App: "shop", Base: control.Live, Change: c.promotion()}))
	c.ok(c.decide(wei, "submit", p))
	wantOrigin(record.StartPlan, "staging v3")

	c.requireApproval()
	c.stage(control.PutRule("a", limit("a", 13)), record.Terms{})
	p = c.file(wei, c.promotion(), record.Terms{})
	c.stage(control.PutRule("a", limit("a", 14)), record.Terms{}) // nobody has approved this
	c.ok(c.decide(lin, "approve", p))
	wantOrigin(record.Promote, "staging v4")
	c.WantLive("a=13 b=20")
}
