package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

func TestAnApproverReadsWhatARequestDoesAfterTheEarlierOnes(t *testing.T) {
	c, _ := openTiered(t)
	c.setTier("bob", "team")
	c.requireApproval()
	upgrade := *c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: "ann", Tier: "pro"}}}).Plan
	unrelated := *c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: "bob", Tier: "pro"}}}).Plan
	replacement := *c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: "bob", Tier: "pro"}}, Replace: true}).Plan
	c.ok(c.decide(wei, "approve", upgrade))
	c.ok(c.decide(wei, "approve", unrelated))

	c.refused(fault.Conflict, wei, "approve", replacement)
	replacement = c.ok(c.Plan(t.Context(), wei, replacement.ID))
	if got := fmt.Sprint(replacement.Tiers.Sample); got != "[{tier ann tier pro <nil>}]" {
		t.Errorf("the approver reads %s", got)
	}
	c.ok(c.decide(wei, "approve", replacement))
	if got := c.tiers("ann", "bob"); got != "pro=1 team=0 [none pro]" {
		t.Error(got)
	}
}

func TestAnApproverReadsWhatARequestDoesAfterAnImport(t *testing.T) {
	c, _ := openTiered(t)
	rows := customers(6000, "pro")
	last := rows[len(rows)-1].Key
	c.requireApproval()
	imported := *c.setTiers(control.TierEdit{Rows: rows}).Plan
	removal := *c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: last}}}).Plan
	c.ok(c.decide(wei, "approve", imported))
	c.refused(fault.Conflict, wei, "approve", removal)
	if removal = c.ok(c.Plan(t.Context(), wei, removal.ID)); removal.Tiers.Removed != 1 {
		t.Errorf("the approver reads %+v", removal.Tiers)
	}
}

func TestAnApproverIsToldOfALostTierHoweverBusyBillingIs(t *testing.T) {
	c, _ := openTiered(t)
	c.requireApproval()
	renamed := limit("plan", 1)
	renamed.Key, renamed.Tiers = []rules.Key{"header:X-User"}, map[string]float64{"plus": 5, "team": 7}
	p := c.file(lin, only(renamed), record.Terms{})

	c.setTier("ann", "pro")
	c.refused(fault.Conflict, wei, "approve", p)
	p = c.ok(c.Plan(t.Context(), wei, p.ID))
	if said := p.Steps[0].Warnings.Error(); !strings.Contains(said, `"pro" (1 in all)`) {
		t.Errorf("the approver reads %q", said)
	}
	c.setTier("bob", "pro")
	c.ok(c.decide(wei, "approve", p))
}
