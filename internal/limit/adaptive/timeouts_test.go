package adaptive_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

func TestItRevivesAServiceWhoseCallsAllTimeOut(t *testing.T) {
	for _, timeout := range []time.Duration{300 * ms, 900 * ms} {
		w := surgetest.Sale(12, 3, 60*ms)
		w.Timeout = timeout
		calm, surge, recovered := w.Stages[0], w.Stages[1], w.Stages[3]
		hang := surge
		hang.Name, hang.Hangs = "hang", true
		noRule := surge
		noRule.NoRule, noRule.Length = true, 2*time.Second
		for name, stages := range map[string][]surgetest.Stage{
			"hang in a surge":  {calm, surge, hang, surge, recovered},
			"surge in a hang":  {calm, hang, surge, recovered},
			"rule added later": {noRule, surge, recovered},
		} {
			w.Stages = stages
			for _, w.Bypass = range []float64{0, 0.1} {
				simulate(t, fmt.Sprint(name, " ", timeout, " ", w.Bypass), w, inStage(recovered.Name))
			}
		}
	}
}

func TestItLetsGoOnceCallsNoLongerTimeOut(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {100, 1, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Timeout = 900 * ms
		w.Stages = []surgetest.Stage{
			w.Stages[0],
			{Name: "hang", Length: 20 * time.Second, Buyers: 0.7, Slowness: 1, Hangs: true},
			{Name: "recovered", Length: 20 * time.Second, Skip: 10 * time.Second, Buyers: 0.7, Slowness: 1},
		}
		simulate(t, "hang", w, inStage("recovered"))
	}
}
