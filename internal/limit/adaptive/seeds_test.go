package adaptive_test

import (
	"fmt"
	"testing"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

// These tests play runs in which chance misleads the estimate. Each is too rare for the first seed to bring it.

func replay(t *testing.T, w surgetest.World, shortfall func(surgetest.Result) string, seeds ...uint64) {
	t.Helper()
	for _, seed := range seeds {
		w.Seed = seed
		for _, r := range w.Run(newInstances(w.Instances)) {
			if problem := shortfall(r); problem != "" {
				t.Errorf("seed %d: %s: %v", seed, problem, r)
			}
		}
	}
}

func TestAMildOverloadIsNotLearntAsTheUsualLoad(t *testing.T) {
	replay(t, mildOverload(), surgetest.Result.Shortfall, 136, 191, 2008, 2011, 2015)
}

func TestABurstThatMeetsASlowerDeployIsNoSurge(t *testing.T) {
	w := surgetest.Sale(12, 1, 60*ms)
	length := w.Stages[1].Length
	w.Stages = []surgetest.Stage{
		{Name: "before", Length: length, Buyers: 0.7 / 3, Slowness: 1},
		{Name: "three times as slow", Length: length, Buyers: 0.7 / 3, Slowness: 3},
	}
	replay(t, w, harm, 2015, 2043)
}

func TestADipOfQuickCallsDoesNotLockTheLimitLow(t *testing.T) {
	w := surgetest.Sale(12, 1, 60*ms)
	w.Shape = surgetest.Mixed
	w.Stages = w.Stages[:2]
	replay(t, w, underNinety, 2009, 2018)
	w.Stages = w.Stages[1:]
	replay(t, w, underNinety, 2037, 2047)
}

func TestTheFirstSlowCallsAreNoPause(t *testing.T) {
	w := surgetest.Sale(12, 3, 60*ms)
	w.Shape = surgetest.Mixed
	w.Stages = w.Stages[1:2]
	replay(t, w, underNinety, 2024, 2053, 2054)
}

func TestAnInstanceSeesAQueueWithNoOrderThatTheOthersLeaveToIt(t *testing.T) {
	w := surgetest.Sale(12, 3, 60*ms)
	w.Unordered = true
	w.Stages = w.Stages[1:2]
	w.Stages[0].Skip = w.Stages[0].Length / 2
	replay(t, w, underNinety, 2005, 2006, 2016)
}

func TestTheFirstSlowCallsOfAMixAreNoQueue(t *testing.T) {
	w := surgetest.Sale(12, 1, 60*ms)
	w.Shape = surgetest.Mixed
	w.Stages = []surgetest.Stage{{Name: "noise", Length: 10_000 * ms, Buyers: 0.7, Slowness: 1}}
	replay(t, w, harm, 7001, 7002)
}

func TestAPipeThatIsFillingIsNoSurge(t *testing.T) {
	for _, c := range []struct {
		service
		shape surgetest.Shape
		load  float64
		seeds []uint64
	}{
		{service{1200, 3, 60 * ms}, surgetest.LongTailed, 0.7, []uint64{108, 7001, 7004}},
		{service{4000, 10, 2000 * ms}, surgetest.LongTailed, 0.7, []uint64{107, 7001, 7004}},
		{service{1200, 50, 60 * ms}, surgetest.Steady, 0.6, []uint64{11002}},
		{service{100, 1, 2000 * ms}, surgetest.Cached, 0.7, []uint64{143}},
		{service{12, 1, 60 * ms}, surgetest.LongTailed, 0.7, []uint64{113}},
	} {
		w := surgetest.Sale(c.workers, c.instances, c.latency)
		w.Shape = c.shape
		w.Stages = []surgetest.Stage{{Name: fmt.Sprint(c.workers, " workers"), Length: 20 * c.latency, Buyers: c.load, Slowness: 1}}
		replay(t, w, harm, c.seeds...)
	}
}

func TestAQueueThatChanceBuildsOnlyWaits(t *testing.T) {
	w := surgetest.Sale(3, 1, 60*ms)
	length := w.Stages[1].Length
	w.Stages = []surgetest.Stage{
		{Name: "before", Length: length, Buyers: 0.7 / 3, Slowness: 1},
		{Name: "three times as slow", Length: length, Buyers: 0.7 / 3, Slowness: 3},
		{Name: "half as slow again", Length: length, Buyers: 0.7 / 1.5, Slowness: 1.5},
	}
	replay(t, w, harm, 110, 135, 231, 382, 566)
}

func TestAYoungInstanceDoesNotLearnAMildOverloadAsItsLatency(t *testing.T) {
	w := mildOverload()
	w.Stages = w.Stages[1:]
	replay(t, w, surgetest.Result.Shortfall, 3, 8)
}

func TestAQuickServiceHasTimeToDrainALargeFirstBacklog(t *testing.T) {
	replay(t, coldStart(), tooFewBuyers, 103, 104, 118)
}

func TestTheCacheHitsThatEndFirstAfterADipAreNoQuickerService(t *testing.T) {
	w := surgetest.Sale(100, 1, 60*ms)
	w.Bypass = 0.2
	w.Stages = w.Stages[:2]
	replay(t, w, underNinety, 2, 5)
}
