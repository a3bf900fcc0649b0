package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const noLimits = "limits: []"

func TestARollbackBringsBackWhatWasSpent(t *testing.T) {
	daily := oneLimit("threshold: 3, window: 24h, key: ['arg:0']")
	for name, mistake := range map[string]string{
		"deleted":          noLimits,
		"made concurrency": oneLimit("threshold: 3, algorithm: concurrency"),
		"name used again":  "limits: [{name: l, resource: other, threshold: 1, algorithm: concurrency}]",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, daily)
			r.burst(2, withArgs("ann"))
			r.apply(mistake)
			r.wait(10 * time.Minute)
			restarted := r.restart(time.Minute, mistake)
			for _, run := range []*rig{r, restarted} {
				run.apply(daily)
				run.wantBurst(1, withArgs("ann"))
				run.wantBurst(3, withArgs("bob"))
			}
		})
	}
}

func TestARollbackFindsALimitThatWasOnceRenamed(t *testing.T) {
	file := oneLimit("threshold: 3, window: 24h")
	r := &rig{New(), t, epoch}
	r.SetIdentities(rules.Identities{"l": "its first name"})
	r.apply(file)
	r.wantBurst(3, job)
	r.SetIdentities(nil)
	r.apply(noLimits)
	r.apply(file)
	r.wantBurst(0, job)
}

func TestCallsUnderWayKeepTheirPlacesThroughARollback(t *testing.T) {
	file := oneLimit("threshold: 1, algorithm: concurrency")
	r := newRig(t, file)
	call, _ := r.begin(job)
	r.apply(noLimits)
	r.wait(time.Minute)
	r.apply(file)
	r.wantBurst(0, job)
	call.Finish(Success, r.now)
	if refuser(r.enter(job)) != "" {
		t.Error("the place is still taken")
	}
}

func TestANewLimitUnderAnOldNameStartsAfresh(t *testing.T) {
	r := newRig(t, oneLimit("threshold: 3, window: 24h"))
	r.wantBurst(3, job)
	r.apply(noLimits)
	r.apply("limits: [{name: l, resource: other, threshold: 3, window: 24h}]")
	r.wantBurst(3, Entry{Resource: "other"})
}

func TestALimitRenamedInAFileWhileStoppedKeepsWhatIsSpent(t *testing.T) {
	const file = "limits: [{name: %s, resource: job, window: 24h, threshold: 3}]"
	r := newRig(t, fmt.Sprintf(file, "first"))
	r.wantBurst(3, job)
	r.restart(time.Minute, fmt.Sprintf(file, "second")).wantBurst(0, job)
}

func TestARenamedSystemRuleKeepsItsCallsInFlight(t *testing.T) {
	r := newRig(t, "system: [{name: first, maxConcurrency: 1}]")
	inbound := Entry{Resource: "job", Inbound: true}
	r.begin(inbound)
	r.SetIdentities(rules.Identities{"second": "first"})
	r.apply("system: [{name: second, maxConcurrency: 1}]")
	r.wantBurst(0, inbound)
}

func TestRetiredCountsAreLetGo(t *testing.T) {
	file := oneLimit("threshold: 3, window: 5m, key: ['arg:0']")
	r := newRig(t, file)
	r.burst(1, withArgs("ann"))
	r.apply(noLimits)
	r.wait(6 * time.Minute)
	if len(r.retired) != 0 {
		t.Error("counts outlive their window")
	}

	r.budget = limit.NewBudget(spareMemory - 1)
	r.apply(file)
	r.burst(1, withArgs("ann"))
	r.apply(noLimits)
	r.wait(time.Second)
	if len(r.retired) != 0 {
		t.Error("counts are kept while limits in force are short of memory")
	}
}
