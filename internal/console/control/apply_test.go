package control_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// applying is the edit of a plain `sluice apply`.
func applying(all ...rules.Rule) control.Edit {
	return control.Edit{
		App: "shop", Base: control.Live, Reason: "a commit", Change: only(all...),
		KeepTemporary: true, Apply: control.Apply{FromFile: true},
	}
}

func (c console) apply(e control.Edit) (plan record.Plan) {
	c.t.Helper()
	outcome, err := c.Publish(c.t.Context(), wei, e)
	if err != nil {
		c.t.Fatal(err)
	}
	if outcome.Plan != nil {
		plan = *outcome.Plan
	}
	return plan
}

func (c console) approve(p record.Plan) record.Plan {
	c.t.Helper()
	approver := record.Actor{Name: "mo", UserID: 3, Rights: record.Rights{Role: record.Editor}}
	return c.ok(c.decide(approver, "approve", c.ok(c.Plan(c.t.Context(), approver, p.ID))))
}

func (c console) wantStopped(e control.Edit) {
	c.t.Helper()
	_, err := c.Publish(c.t.Context(), wei, e)
	if conflict, ok := errors.AsType[*control.ConflictError](err); !ok || !conflict.OutsideFile {
		c.t.Errorf("the apply gave %v, want it stopped", err)
	}
}

func TestAnApplyUnderApprovalDoesNotStopAtTheFilesOwnPast(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("a", limit("a", 11)))
	c.requireApproval()
	c.approve(c.apply(applying(limit("a", 11), limit("b", 21))))
	first := c.apply(applying(limit("a", 12), limit("b", 22)))
	for _, file := range []control.Edit{applying(limit("a", 12), limit("b", 22)), applying(limit("a", 13), limit("b", 23))} {
		if again := c.apply(file); again.ID != first.ID {
			t.Errorf("got request %d, want %d again", again.ID, first.ID)
		}
	}
	c.approve(first)
	c.approve(c.file(lin, control.PutRule("", limit("incident", 1)), record.Terms{}))
	c.wantStopped(applying(limit("a", 13), limit("b", 23)))
}

func TestAnApplyDuringASaleDoesNotStopAtTheFilesOwnPast(t *testing.T) {
	c, _ := startShop(t)
	c.file(lin, control.PutRule("b", limit("b", 200)), lasting(time.Hour))
	c.apply(applying(limit("a", 11), limit("b", 20)))
	guarded := applying(limit("a", 12), limit("b", 20))
	guarded.Guard = &record.Guard{Within: rules.Duration(time.Hour), MaxRefused: new(0.2)}
	c.ok(c.decide(wei, "end", c.apply(guarded)))
	c.apply(applying(limit("a", 13), limit("b", 20)))
	c.WantLive("a=13 b=200")
}

func TestAnOverwriteThatWasTakenBackDoesNotCoverTheNextApply(t *testing.T) {
	c, _ := startShop(t)
	c.MustPublish(control.Live, control.PutRule("", limit("incident", 1)))
	loadTest := applying(limit("a", 1000), limit("b", 20))
	loadTest.Overwrite, loadTest.Terms = true, lasting(time.Hour)
	c.ok(c.decide(wei, "end", c.apply(loadTest)))
	c.wantStopped(applying(limit("a", 10), limit("b", 20)))
}

func TestAnApplyStopsAtRoutesThatWereMovedStepByStep(t *testing.T) {
	c, _ := startShop(t)
	file := applying(route("r"), route("s"), route("t"))
	c.MustPublish(control.Live, file.Change)
	c.apply(file)
	for moved, positions := range map[string][]int{"r": {2, 3}, "t": {2, 1}} {
		for _, to := range positions {
			c.MustPublish(control.Live, control.MoveRoute(moved, to))
		}
		c.wantStopped(file)
		overwrite := file
		overwrite.Overwrite = true
		c.apply(overwrite)
	}
}

func TestAnApplyStopsAtABlockThatAnApprovalMadeLast(t *testing.T) {
	c, _ := startShop(t)
	file := applying(perHost())
	c.apply(file)
	c.file(lin, block("x"), lasting(time.Hour))
	c.requireApproval()
	c.approve(c.file(lin, block("x"), record.Terms{}))
	file.KeepTemporary = false
	c.wantStopped(file)
}

func TestAPlansFileStopsAtAColleaguesEditOrDecision(t *testing.T) {
	c, _ := startShop(t)
	file := sale(time.Now().Add(time.Hour), time.Time{}, setting("shop", "a", 100))
	wantStopped := func(at string) {
		t.Helper()
		if _, err := c.SavePlan(t.Context(), wei, file, true); !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), at) {
			t.Errorf("got %v, want it stopped at %q", err, at)
		}
	}
	p := c.ok(c.SavePlan(t.Context(), wei, file, true))
	p = c.ok(c.EditPlan(t.Context(), lin, p.ID, 0, func(d *record.Draft) { d.Add(setting("shop", "b", 200)) }))
	wantStopped("lin edited")
	c.ok(c.SavePlan(t.Context(), wei, p.Draft(), true))
	p = c.ok(c.SavePlan(t.Context(), wei, file, true)) // the file had the edit, so it may drop it

	c.ok(c.decide(lin, "cancel", p))
	wantStopped("lin called off")
	if again := c.ok(c.OverwritePlan(t.Context(), wei, file, true)); again.State != record.Scheduled {
		t.Errorf("with overwrite the plan is %s", again.State)
	}
}
