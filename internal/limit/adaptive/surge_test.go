package adaptive_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

var (
	wide      = flag.Bool("surge.wide", false, "also simulate the large services, which takes minutes")
	largest   = flag.Bool("surge.largest", false, "simulate 20,000 calls a second of 2 s in place of the other services, which takes minutes")
	seeds     = flag.Uint64("surge.seeds", 1, "how many times to simulate each case")
	firstSeed = flag.Uint64("surge.from", 0, "the first seed")
)

const ms = time.Millisecond

var noNumber = adaptive.Terms{Ceiling: math.Inf(1), MaxWait: adaptive.FollowLatency}

type instance struct {
	*adaptive.Limiter
	sketch *limit.Sketch
}

type ticket struct {
	*instance
	place adaptive.Place
}

func (t *ticket) Enter(user uint64, wake func(), now int64) (adaptive.Standing, int64) {
	t.sketch.SetMemory(max(t.KeyMemory(), 10*time.Second))
	weight := t.sketch.Add(rand.NewPCG(user, user).Uint64(), 1, now)
	t.place = adaptive.Place{Priority: limit.Normal, Weight: weight, Wake: wake}
	standing := t.Limiter.Enter(&t.place, now)
	return standing, t.place.Deadline
}

func (t *ticket) Settle(now int64) (adaptive.Standing, int64) {
	return t.Limiter.Settle(&t.place, now), 0
}

func (t *ticket) Leave(latency int64, succeeded bool, now int64) {
	t.Limiter.Leave(&t.place, latency, succeeded, now)
}

// simulate runs w once for each seed, and has shortfall judge each stage.
func simulate(t *testing.T, name string, w surgetest.World, shortfall func(surgetest.Result) string) {
	t.Helper()
	t.Run(fmt.Sprintf("%s,%dx%v,%d", name, w.Workers, w.Latency, w.Instances), func(t *testing.T) {
		for i := range *seeds {
			w.Seed = *firstSeed + i
			for _, r := range w.Run(newInstances(w.Instances)) {
				if problem := shortfall(r); problem != "" {
					t.Errorf("seed %d: %s: %v", w.Seed, problem, r)
				} else {
					t.Logf("seed %d: %v", w.Seed, r)
				}
			}
		}
	})
}

func newInstances(count int) func(int) surgetest.Ticket {
	instances := make([]instance, count)
	for i := range instances {
		instances[i] = instance{Limiter: adaptive.New(noNumber), sketch: limit.NewSketch(time.Second)}
	}
	return func(i int) surgetest.Ticket { return &ticket{instance: &instances[i]} }
}

type service struct {
	workers, instances int
	latency            time.Duration
}

// services span 50 to 20,000 calls a second, 2 ms to 2 s, and 1 to 50 instances with two workers or more to each.
func services() []service {
	if *largest {
		return []service{{40_000, 50, 2000 * ms}}
	}
	all := []service{
		{12, 3, 60 * ms}, {12, 1, 60 * ms}, {12, 6, 60 * ms}, {3, 1, 60 * ms}, {2, 1, 2 * ms},
		{10, 5, 200 * ms}, {100, 1, 2000 * ms}, {100, 50, 2000 * ms}, {8, 3, 2 * ms},
	}
	if *wide {
		all = append(all, service{40, 1, 2 * ms}, service{40, 20, 2 * ms}, service{100, 50, 5 * ms}, service{100, 10, 60 * ms},
			service{1200, 3, 60 * ms}, service{1200, 50, 60 * ms}, service{4000, 10, 2000 * ms})
	}
	return all
}

func TestItServesBuyersThroughASale(t *testing.T) {
	for _, s := range services() {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		simulate(t, "sale", w, surgetest.Result.Shortfall)
		w.Stages = w.Stages[1:2]
		simulate(t, "from start-up", w, surgetest.Result.Shortfall)
	}
}

var unevenShapes = map[string]surgetest.Shape{"long tail": surgetest.LongTailed, "mixed endpoints": surgetest.Mixed}

func TestItServesBuyersWhateverTheLatencies(t *testing.T) {
	for name, shape := range unevenShapes {
		for _, s := range []service{{12, 3, 60 * ms}, {12, 1, 60 * ms}, {100, 10, 60 * ms}, {100, 50, 2000 * ms}, {8, 3, 2 * ms}} {
			w := surgetest.Sale(s.workers, s.instances, s.latency)
			w.Shape = shape
			w.Stages = w.Stages[:2]
			simulate(t, name, w, underNinety)
			w.Stages = w.Stages[1:]
			simulate(t, name+" from start-up", w, underNinety)
		}
	}
}

func TestItDoesNoHarm(t *testing.T) {
	for _, s := range services() {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		length := w.Stages[1].Length
		stage := func(name string, load, slowness float64) surgetest.Stage {
			return surgetest.Stage{Name: name, Length: length, Buyers: load / slowness, Slowness: slowness}
		}
		quiet := hoursOfQuiet(w, 500)
		afterSurge := stage("after a surge", 0.7, 1)
		afterSurge.Skip = w.Stages[1].Skip
		surge := w.Stages[1]
		surge.Length /= 2
		for name, stages := range map[string][]surgetest.Stage{
			"quiet":  {stage("from start-up", 0.7, 1), quiet, stage("at once", 0.7, 1)},
			"deploy": {stage("before", 0.7/3, 1), stage("three times as slow", 0.7, 3), stage("half as slow again", 0.7, 1.5)},
			"surge":  {surge, afterSurge},
		} {
			w.Stages = stages
			simulate(t, name, w, harm)
		}
		if s.workers < 8 {
			continue
		}
		for name, shape := range unevenShapes {
			w.Shape = shape
			w.Stages = []surgetest.Stage{stage("noise", 0.7, 1)}
			w.Stages[0].Length *= 2
			simulate(t, name, w, harm)
		}
	}
}

func TestItDoesNotTakeTheFirstAnswersOfACacheForTheUsualLatency(t *testing.T) {
	for _, s := range []service{{12, 1, 60 * ms}, {100, 1, 200 * ms}, {600, 10, 200 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Shape = surgetest.Cached
		w.Stages = []surgetest.Stage{{Name: "from start-up", Length: 100 * s.latency, Buyers: 0.7, Slowness: 1}}
		simulate(t, "cache", w, harm)
	}
}

func TestItDoesNoHarmWhileTrafficIsMovedToIt(t *testing.T) {
	for name, shape := range unevenShapes {
		for _, s := range []service{{100, 1, 2000 * ms}, {400, 1, 2000 * ms}} {
			w := surgetest.Sale(s.workers, s.instances, s.latency)
			w.Shape = shape
			w.Stages = nil
			for load := 7.0; load <= 70; load += 7 {
				w.Stages = append(w.Stages, surgetest.Stage{Name: fmt.Sprint(load, "%"), Length: s.latency, Buyers: load / 100, Slowness: 1})
			}
			w.Stages[len(w.Stages)-1].Length *= 6
			simulate(t, name, w, harm)
		}
	}
}

func harm(r surgetest.Result) string {
	if r.Scripts > 0 {
		return ""
	}
	return r.Shortfall()
}

func TestItServesBuyersBesideScriptsThatWaitForTheirAnswers(t *testing.T) {
	for _, s := range []service{{3, 1, 80 * ms}, {12, 3, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Stages = w.Stages[:2]
		w.Stages[1].Scripts = 0
		w.Stages[1].Loopers = 10 * s.workers
		simulate(t, "after calm", w, surgetest.Result.Shortfall)
		w.Stages = w.Stages[1:]
		simulate(t, "from start-up", w, surgetest.Result.Shortfall)
	}
}

func mildOverload() surgetest.World {
	w := surgetest.Sale(12, 3, 60*ms)
	w.Stages = w.Stages[:2]
	w.Stages[1].Scripts = 0.6
	w.Stages[1].Skip *= 2 // the queue takes longer to show
	return w
}

func TestItHoldsLatencyInAMildOverload(t *testing.T) {
	simulate(t, "mild", mildOverload(), surgetest.Result.Shortfall)
}

// coldStart is as the drill begins, with nothing left out.
func coldStart() surgetest.World {
	w := surgetest.Sale(10, 3, 40*ms)
	w.Stages = []surgetest.Stage{{Name: "surge", Length: 8 * time.Second, Buyers: 0.7, Scripts: 4.3, Slowness: 1}}
	return w
}

func tooFewBuyers(r surgetest.Result) string {
	if r.BuyersServed < 0.95 {
		return "too few buyers"
	}
	return ""
}

func TestItLosesFewBuyersInTheFirstMomentsOfASurge(t *testing.T) {
	simulate(t, "nothing left out", coldStart(), tooFewBuyers)
}

func TestItFindsAQueueThatWasThereBeforeIt(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {12, 1, 60 * ms}, {100, 10, 60 * ms}, {100, 1, 2000 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		before := w.Stages[0]
		before.Loopers, before.NoRule = 5*s.workers, true
		before.Length *= 2
		after := w.Stages[1]
		after.Scripts, after.Loopers = 0, 1
		after.Skip = 600 * s.latency
		after.Length += after.Skip
		w.Stages = []surgetest.Stage{before, after}
		simulate(t, "full queue", w, inStage(after.Name))
	}
}

// As in the drill, whose database is slow, then hangs, and then recovers.
func TestItRecoversFromAHang(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {10, 3, 40 * ms}, {100, 10, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		for i := range w.Stages {
			w.Stages[i].Length = 8 * time.Second
		}
		hang := w.Stages[1]
		hang.Name, hang.Hangs = "hang", true
		w.Stages = slices.Insert(w.Stages, 3, hang)
		simulate(t, "hang", w, inStage("recovered"))
	}
}

func TestItHoldsAServiceThatSlowsUnderTheSameCalls(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {100, 10, 20 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Patience *= 4
		w.Stages = []surgetest.Stage{
			{Name: "calm", Length: 200 * s.latency, Buyers: 0.1, Scripts: 0.5, Slowness: 1},
			{Name: "slow", Length: 1200 * s.latency, Skip: 400 * s.latency, Buyers: 0.1, Scripts: 0.5, Slowness: 4},
		}
		simulate(t, "slows", w, inStage("slow"))
	}
}

func TestItServesBuyersOfAServiceThatKeepsNoOrder(t *testing.T) {
	for _, s := range []service{{12, 3, 60 * ms}, {100, 3, 60 * ms}} {
		w := surgetest.Sale(s.workers, s.instances, s.latency)
		w.Unordered = true
		w.Stages = w.Stages[:2]
		simulate(t, "no order", w, underNinety)
		if s.workers > 12 { // an instance with few workers may take long to see it
			w.Stages = w.Stages[1:]
			simulate(t, "no order from start-up", w, underNinety)
		}
	}
}

func TestItServesBuyersWhenSomeCallsNeedNoWorker(t *testing.T) {
	w := surgetest.Sale(60, 3, 60*ms)
	w.Bypass = 0.5
	w.Stages = w.Stages[:2]
	w.Stages[1].Length /= 3
	simulate(t, "half", w, underNinety)
	w = surgetest.Sale(12, 3, 60*ms)
	w.Bypass = 0.2
	w.Stages = w.Stages[1:2]
	simulate(t, "a fifth from start-up", w, underNinety)
}

func underNinety(r surgetest.Result) string {
	if r.Scripts > 0 && min(r.BuyersServed, r.Goodput) < 0.9 {
		return "under 90%"
	}
	return ""
}

func inStage(name string) func(surgetest.Result) string {
	return func(r surgetest.Result) string {
		if r.Name != name {
			return ""
		}
		return r.Shortfall()
	}
}
