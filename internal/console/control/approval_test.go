package control_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
)

var (
	bootstrap = record.Actor{Name: record.BootstrapName, Rights: record.Rights{Role: record.Admin}, Bootstrap: true}
	because   = record.Decision{Reason: "a test"}
)

func idleConsole(t *testing.T, database string) console {
	t.Helper()
	c := consoletest.Open(t, database, nil)
	return console{c.Control, c, t}
}

func (c console) requireApproval() {
	c.t.Helper()
	if _, err := c.SetApproval(c.t.Context(), lin, "shop", true, because); err != nil {
		c.t.Fatal(err)
	}
}

func (c console) refused(kind fault.Kind, actor record.Actor, verb string, p record.Plan) {
	c.t.Helper()
	if _, err := c.decide(actor, verb, p); !fault.Is(err, kind) {
		c.t.Errorf("%s by %s: got %v", verb, actor.Name, err)
	}
}

func TestEveryKindOfChangeWaitsForASecondPerson(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("a", limit("a", 11)))
	c.requireApproval()
	imported, _, err := c.Import(t.Context(), lin, "shop", foreign.File{Type: "flow", Data: []byte(`[{"resource": "x", "count": 1}]`)}, convert.Options{Desc: "d"})
	if err != nil {
		t.Fatal(err)
	}
	byToken := lin
	byToken.Via = "ci"
	viewer := record.Actor{Name: "bo", UserID: 4, Rights: record.Rights{Role: record.Viewer}}
	for _, change := range []control.Change{control.RollBack(1, ""), imported, control.ShadowLimits(), control.DeleteRule("b"), only()} {
		before := c.Newest().Version
		if _, err := c.TryPublish(bootstrap, control.Live, change); !fault.Is(err, fault.Forbidden) {
			t.Errorf("the bootstrap token got %v", err)
		}
		p := c.file(byToken, change, record.Terms{})
		for _, actor := range []record.Actor{lin, byToken, bootstrap, viewer} {
			c.refused(fault.Forbidden, actor, "approve", p)
		}
		if c.Newest().Version != before {
			t.Fatal("it was published unapproved")
		}
		c.ok(c.decide(wei, "approve", p))
		c.refused(fault.Conflict, wei, "approve", p)
		if r := c.Newest(); r.Version != before+1 || r.Actor != "lin" {
			t.Errorf("the live release is %+v", r)
		}
	}
	c.WantLive("")
}

func TestAskingTwiceFilesOneRequest(t *testing.T) {
	c, database := startShop(t)
	c.requireApproval()
	var askers sync.WaitGroup
	for _, through := range []console{c, idleConsole(t, database), idleConsole(t, database)} {
		askers.Go(func() {
			if _, err := through.TryPublish(wei, control.Live, control.PutRule("a", limit("a", 100))); err != nil {
				t.Error(err)
			}
		})
	}
	askers.Wait()
	plans, err := c.Plans(t.Context(), lin, "shop", 10)
	if err != nil || len(plans) != 1 {
		t.Fatalf("got %+v, %v", plans, err)
	}
	if second := c.file(wei, control.PutRule("a", limit("a", 101)), record.Terms{}); second.ID == plans[0].ID {
		t.Error("the author's second request has replaced the first")
	}
	c.ok(c.decide(lin, "approve", plans[0]))
	c.WantLive("a=100 b=20")
}

func TestALaterRuleFileRevisesTheRequestAndSaysSo(t *testing.T) {
	c, _ := startShop(t)
	c.requireApproval()
	apply := func(change control.Change) record.Outcome {
		edit := control.Edit{App: "shop", Base: control.Live, Reason: "a test", Change: change, Apply: control.Apply{FromFile: true}}
		outcome, err := c.Publish(t.Context(), wei, edit)
		if err != nil {
			t.Fatal(err)
		}
		return outcome
	}
	first, revised := apply(only(limit("a", 100), limit("b", 20))), apply(only(limit("a", 101), limit("b", 200)))
	if revised.Plan.ID != first.Plan.ID || !strings.Contains(revised.Warnings.Error(), "replaces the one that waited as request #") {
		t.Errorf("the newer request is plan %d, beside %d, and warns %q", revised.Plan.ID, first.Plan.ID, revised.Warnings)
	}
	c.refused(fault.Conflict, lin, "approve", *first.Plan)
	c.ok(c.decide(lin, "approve", *revised.Plan))
	c.WantLive("a=101 b=200")
	apply(only(limit("a", 102), limit("b", 200))) // what was approved is no change outside the file
}

func TestAnEditVoidsTheApproval(t *testing.T) {
	c, _ := startShop(t)
	d := sale(time.Now().Add(time.Hour), time.Now().Add(2*time.Hour), setting("shop", "a", 100))
	p := c.ok(c.SavePlan(t.Context(), wei, d, true))
	c.requireApproval()
	for name, edit := range map[string]func(*record.Draft){
		"value": func(d *record.Draft) { d.Add(setting("shop", "a", 101)) },
		"end":   func(d *record.Draft) { d.End = time.Time{} },
		"start": func(d *record.Draft) { d.Start = d.Start.Add(-time.Minute) },
	} {
		if p = c.ok(c.decide(lin, "approve", p)); p.State != record.Scheduled {
			t.Fatalf("once approved, it is %s", p.State)
		}
		if p = c.ok(c.EditPlan(t.Context(), wei, p.ID, p.Revision, edit)); p.State != record.Waiting || p.Steps[0].ApprovedBy != "" {
			t.Errorf("with another %s, it is %s", name, p.State)
		}
	}
	p = c.ok(c.EditPlan(t.Context(), lin, p.ID, 0, func(d *record.Draft) { d.Reason = "mine too" }))
	c.refused(fault.Forbidden, lin, "approve", p)
	c.refused(fault.Forbidden, wei, "approve", p)
	if _, err := c.EditPlan(t.Context(), bootstrap, p.ID, 0, func(d *record.Draft) { d.Reason = "whose?" }); !fault.Is(err, fault.Forbidden) {
		t.Errorf("the bootstrap token got %v", err)
	}
}

func TestWhatTheBootstrapTokenWroteCannotBeApproved(t *testing.T) {
	c, _ := startShop(t)
	p := c.ok(c.SavePlan(t.Context(), bootstrap, sale(time.Now().Add(time.Hour), time.Time{}, setting("shop", "a", 100)), true))
	c.requireApproval()
	c.refused(fault.Forbidden, lin, "approve", p)
}

func TestKeepingEndingAndLiftingApprovalNeedApprovalToo(t *testing.T) {
	c, _ := startShop(t)
	c.requireApproval()
	p := c.ok(c.decide(lin, "approve", c.file(wei, control.PutRule("a", limit("a", 100)), lasting(time.Hour))))
	keep, end := c.ok(c.decide(lin, "keep", p)), c.ok(c.decide(lin, "end", p))
	c.refused(fault.Forbidden, lin, "approve", keep)
	c.WantLive("a=100 b=20")
	c.ok(c.decide(wei, "approve", end))
	c.WantLive("a=10 b=20")
	c.refused(fault.Conflict, wei, "approve", keep)

	lift, err := c.SetApproval(t.Context(), lin, "shop", false, because)
	if err != nil || lift == nil {
		t.Fatalf("got %v, %v", lift, err)
	}
	waiting := c.file(lin, control.DeleteRule("a"), record.Terms{})
	c.ok(c.decide(wei, "approve", *lift))
	c.MustPublish(control.Live, control.PutRule("b", limit("b", 21)))
	c.WantLive("a=10 b=21")
	c.await(waiting, record.Waiting)
}

func TestAnOverrideNeedsAnAdminAndAReason(t *testing.T) {
	c, _ := startShop(t)
	c.requireApproval()
	edit := control.Edit{App: "shop", Base: control.Live, Change: control.DeleteRule("a"), Override: true}
	if _, err := c.Publish(t.Context(), lin, edit); err == nil || !strings.Contains(err.Error(), "reason") {
		t.Errorf("with no reason: %v", err)
	}
	edit.Reason = "fire"
	if _, err := c.Publish(t.Context(), wei, edit); !fault.Is(err, fault.Forbidden) {
		t.Errorf("by an editor: %v", err)
	}
	if outcome, err := c.Publish(t.Context(), lin, edit); err != nil || !outcome.Published || c.deeds("shop", record.Override) != 1 {
		t.Errorf("got %+v, %v", outcome, err)
	}
}
