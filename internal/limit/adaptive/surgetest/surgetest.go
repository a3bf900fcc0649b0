// Package surgetest simulates buyers and scripts who call one service through several limiters, on a given clock.
// The service has a fixed number of workers, serves in order of arrival, and works on for callers who have left.
package surgetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
)

// Scripts is how many scripts there are. Their user IDs are below it, and each buyer has a new one.
const Scripts = 20

// Ticket is one call at one instance. It is used again once that call is refused or has left.
type Ticket interface {
	// Enter has wake called when a wait is decided before its deadline.
	Enter(user uint64, wake func(), now int64) (standing adaptive.Standing, deadline int64)
	// Settle gives Waiting if the call must now wait for another limit.
	Settle(now int64) (standing adaptive.Standing, deadline int64)
	Leave(latency int64, succeeded bool, now int64)
}

// Shape draws a call's work, with a mean of 1.
type Shape func(*rand.Rand) float64

// Steady is within a fifth of the mean.
func Steady(r *rand.Rand) float64 { return 0.8 + 0.4*r.Float64() }

// LongTailed is log-normal, with a 99th percentile of ten medians.
func LongTailed(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) }

// Mixed has one call in five take twenty times as long as the others.
func Mixed(r *rand.Rand) float64 {
	const quick = 1 / 4.8
	if r.IntN(5) == 0 {
		return 20 * quick * Steady(r)
	}
	return quick * Steady(r)
}

// Cached has half of the calls answered a hundred times as fast as the others, which have a long tail.
func Cached(r *rand.Rand) float64 {
	const hit = 1 / 50.5
	if r.IntN(2) == 0 {
		return hit * Steady(r)
	}
	return 100 * hit * LongTailed(r)
}

// Stage is a time of constant demand. Buyers and Scripts are in parts of the service's capacity at Slowness 1.
type Stage struct {
	Name            string
	Length, Skip    time.Duration // calls that arrive within Skip are not counted
	Buyers, Scripts float64
	Slowness        float64
	// Loopers is how many more scripts begin, each of which calls again one latency after its answer, to the end.
	Loopers int
	// NoRule lets the calls past the limiters, which learn nothing of them.
	NoRule bool
	// Hangs has the service do no work until the stage is over.
	Hangs bool
	// IsDown has every call fail at once.
	IsDown bool
}

// IsSurge reports whether any scripts call.
func (s Stage) IsSurge() bool { return s.Scripts > 0 || s.Loopers > 0 }

// World is a service, and what happens to it.
type World struct {
	Workers, Instances int
	Latency            time.Duration // the unloaded mean
	Shape              Shape
	Unordered          bool    // the service takes any call that waits, and not the oldest
	Bypass             float64 // the share of calls that need no worker and never queue, such as hits in a cache. They come on top of Buyers and Scripts
	Patience           time.Duration
	Timeout            time.Duration // if set, an instance gives up a call after that, while the service works on
	ClockError         time.Duration // each instance's clock is off by up to this
	Stages             []Stage
	Seed               uint64
}

// Result is what became of the calls of one stage.
type Result struct {
	Stage
	BuyersServed float64 // in time, of those who came
	Goodput      float64 // work for callers who were still there, of what the service could do
	Refused      float64
	P99          float64 // of served calls with their wait, in unloaded means
}

func (r Result) String() string {
	return fmt.Sprintf("%s: buyers %.1f%%, goodput %.1f%%, refused %.3f%%, p99 %.1f",
		r.Name, 100*r.BuyersServed, 100*r.Goodput, 100*r.Refused, r.P99)
}

type tally struct {
	calls, refused, buyers, buyersServed, work float64
	latencies                                  []float64
}

func (w World) result(stage Stage, t *tally) Result {
	result := Result{
		Stage:        stage,
		BuyersServed: t.buyersServed / t.buyers,
		Goodput:      t.work / (float64(w.Workers) * float64(stage.Length-stage.Skip)),
		Refused:      t.refused / t.calls,
	}
	if len(t.latencies) > 0 {
		slices.Sort(t.latencies)
		result.P99 = t.latencies[len(t.latencies)*99/100] / (float64(w.Latency) * stage.Slowness)
	}
	return result
}

// Sale is calm, a surge to four times the capacity, the service at half its speed, and its recovery. With 60 ms calls,
// callers wait 1 s, a stage lasts 20 s and its first 2 s are left out. With slower calls all that is longer in proportion.
func Sale(workers, instances int, latency time.Duration) World {
	const buyers, scripts = 0.6, 3.4
	const mostServed = 5_000_000 // in one stage, which bounds the cost of the largest services
	second := max(time.Second, latency*1000/60)
	length := min(20*second, max(2000*latency, 5*time.Second))
	length = min(length, mostServed*latency/time.Duration(workers))
	surge := func(name string, slowness float64) Stage {
		return Stage{Name: name, Length: length, Skip: 2 * second, Buyers: buyers, Scripts: scripts, Slowness: slowness}
	}
	return World{
		Workers: workers, Instances: instances, Latency: latency, Shape: Steady, Patience: second, ClockError: 2 * time.Millisecond,
		Stages: []Stage{
			{Name: "calm", Length: length / 4, Buyers: buyers, Slowness: 1},
			surge("surge", 1),
			surge("half as fast", 2),
			surge("recovered", 1),
		},
	}
}

// Shortfall says which of its promises a stage of a Sale broke, or gives "".
func (r Result) Shortfall() string {
	buyers := 0.95
	if r.Slowness > 1 {
		buyers = 0.7
	}
	switch {
	case !r.IsSurge() && r.Refused >= 0.001:
		return "refused 0.1% with room to spare"
	case !r.IsSurge():
		return ""
	case r.BuyersServed < buyers:
		return "too few buyers"
	case r.Goodput < 0.9:
		return "too little goodput"
	case r.P99 > 5:
		return "too slow"
	}
	return ""
}
