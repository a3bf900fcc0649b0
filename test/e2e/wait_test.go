package e2e

import (
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestWaitNeedsAnInstance(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	file := twoLimitsFile(t, 50, 10)
	c.exits(1, "no instance of the app is connected", "apply", "--app=shop", "-m", "first", "--wait=300ms", file)
	c.exits(0, "none has the release", "apply", "--app=shop", "-m", "first", "--wait=1m", "--allow-lost", file)
	c.StartGateway("shop")
	c.exits(0, "applied on 1 of 1", "apply", "--app=shop", "-m", "first", "--wait=1m", file)
}
