package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// These are about a key that is blocked after a promotion was asked for, and before it is made.

func perUser(mode rules.Mode) *rules.Limit {
	l := limit("per-user", 10)
	l.Resource, l.Key, l.Mode = "api", []rules.Key{"header:X-User"}, mode
	return l
}

var blockMallory = control.BlockKey("per-user", wire.KeyID{Key: "mallory"})

// startPromoting is a shop with the routes api and pay, and a staging that has put pay ahead of api, which matches all.
func startPromoting(t *testing.T) console {
	c, _, _ := startFleet(t)
	api := route("api")
	api.Match.Paths = []string{"/**"}
	c.MustPublish(control.Live, only(api, route("pay"), perUser("")))
	c.addApp("staging")
	c.stage(only(route("pay"), api, perUser("")), record.Terms{})
	return c
}

func (c console) override(change control.Change) {
	c.t.Helper()
	edit := control.Edit{App: "shop", Base: control.Live, Reason: "an incident", Change: change, Override: true}
	if _, err := c.Publish(c.t.Context(), lin, edit); err != nil {
		c.t.Fatal(err)
	}
}

func (c console) wantPromotionStopped(verb string, p record.Plan, why string) {
	c.t.Helper()
	_, err := c.decide(lin, verb, c.ok(c.Plan(c.t.Context(), lin, p.ID)))
	if err == nil || !strings.Contains(err.Error(), why) {
		c.t.Fatalf("to %s the promotion gave %v, want %q", verb, err, why)
	}
}

func TestAWaitingPromotionLeavesNoWayRoundANewBlock(t *testing.T) {
	c := startPromoting(t)
	c.requireApproval()
	p := c.file(wei, c.promotion(), record.Terms{})
	c.override(blockMallory)
	c.override(control.PutRule("pay", route("checkout")))
	c.wantPromotionStopped("approve", p, `let in what "per-user-blocked" blocks`)

	c.override(control.PutRule("", &rules.Access{
		Meta: rules.Meta{Name: "everywhere", Desc: "a test"}, Resource: "*", Key: perUser("").Key, Deny: []string{"mallory"},
	}))
	c.ok(c.decide(lin, "approve", c.ok(c.Plan(t.Context(), lin, p.ID))))
}

func TestAWaitingPromotionDoesNotSwitchANewBlockOff(t *testing.T) {
	c := startPromoting(t)
	c.stage(control.PutRule("per-user", perUser(rules.Shadow)), record.Terms{})
	change, _, err := c.Promote(t.Context(), wei, "shop", control.Promotion{From: "staging", Rule: "per-user"})
	if err != nil {
		t.Fatal(err)
	}
	c.requireApproval()
	reviewed := c.Newest().Version
	p := c.file(wei, change, record.Terms{})
	c.override(control.SetKeyThreshold("per-user", "mallory", 0))
	c.wantPromotionStopped("approve", p, "has come to block")

	late := control.Edit{App: "shop", Base: reviewed, Seen: c.Newest().Version, Reason: "a test", Change: change, Override: true}
	if _, err := c.Publish(t.Context(), lin, late); err == nil || !strings.Contains(err.Error(), "has come to block") {
		t.Errorf("from a page that was open before the block: %v", err)
	}
}

func TestABlockIsToldOfAScheduledPromotionThatItStops(t *testing.T) {
	c := startPromoting(t)
	p := c.ok(c.CreatePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{})))
	p = c.ok(c.AddToPlan(t.Context(), wei, p.ID, control.Edit{App: "shop", Base: control.Live, Change: c.promotion()}))
	c.ok(c.decide(wei, "submit", p))
	c.wantSaid(blockMallory, record.Terms{}, "could no longer start")
}

func TestABlockIsToldOfACanaryThatLetsItsKeyIn(t *testing.T) {
	c := startPromoting(t)
	p := c.file(wei, c.promotion(), onCanary("1"))
	c.wantSaid(blockMallory, record.Terms{}, "lets in what your edit blocks")
	c.MustPublish(control.Live, blockMallory)
	c.wantPromotionStopped("keep", p, `let in what "per-user-blocked" blocks`)
}
