package adaptive_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

// hoursOfQuiet has so many calls in all.
func hoursOfQuiet(w surgetest.World, calls float64) surgetest.Stage {
	const length = 6 * time.Hour
	return surgetest.Stage{Name: "hours of quiet", Length: length, Buyers: calls * float64(w.Latency) / float64(length) / float64(w.Workers), Slowness: 1}
}

func TestItMeetsASurgeThatEndsALull(t *testing.T) {
	for _, s := range []service{{12, 1, 60 * ms}, {100, 1, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		calm, surge := w.Stages[0], w.Stages[1]
		surge.Length /= 2
		for name, before := range map[string][]surgetest.Stage{
			"hours":       {calm, hoursOfQuiet(w, 500)},
			"still young": {hoursOfQuiet(w, 10)},
			"seconds":     {calm, {Name: "lull", Length: 2 * time.Second, Buyers: 1e-6, Slowness: 1}},
		} {
			w.Stages = slices.Concat(before, []surgetest.Stage{surge})
			simulate(t, name, w, inStage(surge.Name))
		}
	}
}

func TestASlowerDeploySoonAfterHoursOfQuietIsNoSurge(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {100, 1, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Stages = []surgetest.Stage{
			w.Stages[0], hoursOfQuiet(w, 500),
			{Name: "morning", Length: 20 * time.Second, Buyers: 0.7 / 3, Slowness: 1},
			{Name: "three times as slow", Length: 10 * time.Second, Buyers: 0.7 / 3, Slowness: 3},
		}
		simulate(t, "deploy", w, harm)
	}
}
