package uplink_test

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/console/control"
)

func TestUsageReturnsWithARenamedQuotaThatWasDeleted(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	f.try(f.engines[0], "alice", 30)
	f.seconds(1)
	renamed := planOf(t, dailyHundred)
	renamed.Name = "daily"
	f.publish(control.PutRule("plan", renamed))
	withNewName := f.version

	f.publish(control.DeleteRule("daily"))
	f.engines = nil
	f.publish(control.RollBack(withNewName, ""))
	f.wantUsed("alice", 30)
	f.wantPassed(f.replaceAll(), "alice", 70)
	f.seconds(1)

	f.publish(control.DeleteRule("daily"))
	f.publish(control.PutRule("", renamed))
	f.wantPassed(f.replaceAll(), "alice", 0)
}
