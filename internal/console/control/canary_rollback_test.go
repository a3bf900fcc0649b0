package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
)

func TestARollbackToBeforeACanaryTakesItBack(t *testing.T) {
	c, _, _ := startFleet(t)
	start := func() record.Plan { return c.file(wei, control.PutRule("a", limit("a", 0)), onCanary("1")) }
	toFirst := control.RollBack(1, "")

	p := start()
	c.wantSaid(control.RollBack(1, "a"), record.Terms{}, "the canary stays as it is; to take that back, end plan")
	c.wantSaid(toFirst, record.Terms{}, "takes back the canary of plan")
	forPreview, err := c.Propose(t.Context(), lin, control.Edit{App: "shop", Base: control.Live, Change: toFirst})
	if err != nil || len(forPreview.Changes) > 0 {
		t.Errorf("the preview of the stable rules is given %v, %v", forPreview.Changes, err)
	}
	c.MustPublish(control.Live, toFirst)
	c.await(p, record.Ended)
	c.wantCanary(0, "a=10 b=20")

	p = start()
	c.MustPublish(control.Live, control.PutRule("b", limit("b", 21)))
	c.MustPublish(control.Live, control.RollBack(p.Steps[0].Trial.Version, "")) // which had the canary
	c.wantCanary(0, "a=0 b=20")
	c.MustPublish(control.Live, control.PutRule("b", limit("b", 22)))
	c.MustPublish(control.Live, toFirst)
	if p = c.await(p, record.Ended); p.Steps[0].EndVersion != c.Newest().Version || c.Newest().Action != record.Rollback {
		t.Errorf("it ended in v%d, and the release is %+v", p.Steps[0].EndVersion, c.Newest())
	}
	c.wantCanary(0, "a=10 b=20")

	// The stable rules wait for a second person, and the canary does not.
	c.MustPublish(control.Live, control.PutRule("a", limit("a", 11)))
	start()
	c.requireApproval()
	request := c.file(wei, toFirst, record.Terms{})
	c.wantCanary(0, "a=11 b=20")
	c.ok(c.decide(lin, "approve", request))
	c.WantLive("a=10 b=20")
}

func TestACanaryDoesNotGoToAllWithoutWhatATemporaryChangeCovers(t *testing.T) {
	c, _, _ := startFleet(t)
	p := c.file(wei, only(limit("a", 1), limit("b", 2)), onCanary("1"))
	urgent := c.file(lin, control.PutRule("a", limit("a", 500)), lasting(time.Hour))
	_, err := c.decide(wei, "keep", c.ok(c.Plan(t.Context(), wei, p.ID)))
	if !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), "a temporary change has set") {
		t.Fatalf("got %v", err)
	}
	c.ok(c.decide(lin, "keep", urgent))
	c.ok(c.decide(wei, "keep", c.ok(c.Plan(t.Context(), wei, p.ID))))
	c.WantLive("a=500 b=2")
}

func TestARequestToSendACanaryToAllIsCalledThat(t *testing.T) {
	c, _, _ := startFleet(t)
	p := c.file(wei, control.PutRule("a", limit("a", 5)), onCanary("1"))
	c.requireApproval()
	request := c.ok(c.decide(wei, "keep", p))
	if request.Action != record.CanaryToAll {
		t.Errorf("it asks to %s", request.Action)
	}
	c.ok(c.decide(lin, "approve", request))
	c.WantLive("a=5 b=20")
}
