package tuning

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	// headroom is the part of the bend that is proposed.
	headroom = 0.8

	leastHealthy = 8 // steps below a bend
	leastBad     = 5 // and above it
	// A step is slow only by this many milliseconds too, so that jitter of a quick service is not.
	leastSlowdown = 5
	// errorRise is the share of requests, above that at low load, whose failure makes a step bad.
	errorRise = 0.05
	bandCount = 16
	// episodeGap separates two times that a resource was overloaded.
	episodeGap = 5 * time.Minute
)

// slowdowns are the multiples of its usual latency at which a resource counts as slow.
// A queue doubles latency well short of capacity, so that is tried second.
var slowdowns = []float64{3, 2}

// Advise looks for the load from which a resource's latency or errors bend, and
// proposes a limit short of it.
func Advise(resource string, set *rules.Set, h History) (record.Advice, error) {
	points, sampled, err := h.Sample(SeriesOfResource(resource))
	byLoad := slices.DeleteFunc(slices.Clone(points), func(p record.Point) bool { return p.Pass == 0 || p.Finished == 0 })
	slices.SortStableFunc(byLoad, func(a, b record.Point) int { return cmp.Compare(a.Pass, b.Pass) })
	step := float64(h.Step)
	a := advice{record.Advice{Period: h.Period, Resource: resource, Bands: bands(byLoad, step), Sampled: sampled}}
	if !h.Java {
		a.Adaptive = proposeAdaptive(resource, set)
	}
	if len(byLoad) > 0 {
		a.Highest = round(float64(byLoad[len(byLoad)-1].Pass) / step)
	}
	if len(byLoad) < leastHealthy+leastBad {
		a.remark("Too little traffic was recorded in this period to look for a bend.")
		return a.Advice, err
	}
	found, ok := findBend(byLoad)
	if !ok {
		a.remark("No bend: up to the %v requests a second that were recorded, neither latency nor errors rise with load. "+
			"Capacity is not known; a load test would show it.", a.Highest)
		if slices.ContainsFunc(points, func(p record.Point) bool { return p.Block > 0 }) {
			a.remark("Rules refused some requests, so the resource never saw the whole demand.")
		}
		return a.Advice, nil
	}
	healthy, bad := byLoad[:found.at], slices.DeleteFunc(slices.Clone(byLoad[found.at:]), func(p record.Point) bool { return !found.bad(p) })
	// Load may jump past the bend. What the overloaded resource still got done then places it.
	// A queue hides the first seconds of overload, so a healthy step too counts only what it got done.
	done := quantile(bad, 0.5, served)
	for _, p := range healthy {
		done = max(done, min(served(p), float64(p.Pass)))
	}
	a.Bend, a.Symptom = round(min(done, float64(bad[0].Pass))/step), found.symptom
	if found.symptom == record.Slowness {
		a.remark("Median latency bends at %v requests a second: it is %v ms below that, and %v ms above.",
			a.Bend, round(quantile(healthy, 0.5, p50)), round(quantile(bad, 0.5, p50)))
	} else {
		a.remark("Errors bend at %v requests a second: %v%% of requests fail below that, and %v%% above.", a.Bend, errorPercent(healthy), errorPercent(bad))
	}
	if last := slices.MaxFunc(bad, byTime); last.Time.Sub(slices.MinFunc(bad, byTime).Time) < episodeGap+time.Duration(int64(len(bad))*h.Step)*time.Second {
		a.remark("This was seen only once. Check that load caused it, and not an incident at the same time.")
	}
	if h.Step > 1 {
		a.remark("This period is kept only as sums, so a load is a mean, and short peaks are hidden.")
	}
	a.Proposal = propose(resource, set, h.Instances, a.Bend*headroom)
	return a.Advice, nil
}

type advice struct{ record.Advice }

func (a *advice) remark(format string, args ...any) {
	a.Notes.Add(rules.Problem{}.Saying(format, args...))
}

func byTime(a, b record.Point) int { return a.Time.Compare(b.Time) }

func p50(p record.Point) float64 { return p.P50 }

func served(p record.Point) float64 { return float64(p.Finished - p.Errors) }

func errorShare(p record.Point) float64 { return float64(p.Errors) / float64(p.Finished) }

type bend struct {
	at      int // the first step above it, by load
	symptom record.Symptom
	bad     func(record.Point) bool
}

// findBend returns the lower of the bends in latency and in errors.
func findBend(byLoad []record.Point) (lowest bend, found bool) {
	try := func(symptom record.Symptom, bad func(record.Point) bool) bool {
		at, ok := split(byLoad, bad)
		if ok && (!found || at < lowest.at) {
			lowest, found = bend{at, symptom, bad}, true
		}
		return ok
	}
	// Low load is slow too while a backlog drains, so the usual is taken from its quicker steps.
	quiet := byLoad[:max(len(byLoad)/4, leastHealthy)]
	usual, usualErrors := quantile(quiet, 0.25, p50), errorPercent(quiet)/100
	for _, times := range slowdowns {
		if try(record.Slowness, func(p record.Point) bool { return p.P50 >= max(usual*times, usual+leastSlowdown) }) {
			break
		}
	}
	try(record.Failures, func(p record.Point) bool { return p.Errors > 1 && errorShare(p) >= 2*usualErrors+errorRise })
	return lowest, found
}

// split finds the load that best parts bad steps from healthy ones. There is none
// if trouble came at any load, as it does when something else has failed.
func split(byLoad []record.Point, bad func(record.Point) bool) (at int, ok bool) {
	var allBad, badAbove, best int
	for i := len(byLoad) - 1; i >= 0; i-- {
		if bad(byLoad[i]) {
			allBad++
		}
		if lead := 2*allBad - (len(byLoad) - i); lead > best && i >= leastHealthy && byLoad[i-1].Pass < byLoad[i].Pass {
			at, best, badAbove = i, lead, allBad
		}
	}
	return at, badAbove >= leastBad && 3*badAbove >= 2*(len(byLoad)-at) && 3*(allBad-badAbove) <= at
}

// propose changes the tightest limit on the whole resource, unless that is a quota over a long window.
func propose(resource string, set *rules.Set, instances int, perSecond float64) *record.Proposal {
	chosen, tightest := rules.Limit{}.WithDefaults(), math.Inf(1)
	for _, written := range set.Limits {
		l := written.WithDefaults()
		rate, ok := l.FleetRate(instances)
		if ok && rate < tightest && l.Resource == resource && l.Mode == rules.Enforce && !l.Selective() && time.Duration(l.Window) <= 10*time.Second {
			chosen, tightest = l, rate
		}
	}
	chosen.Threshold = 1
	unit, _ := chosen.FleetRate(instances)
	threshold := round(perSecond / unit)
	if threshold >= 1 {
		threshold = math.Round(threshold)
	}
	return &record.Proposal{PerSecond: round(perSecond), Rule: chosen.Name, Threshold: threshold, Instances: int(chosen.Counts(instances))}
}

func bands(byLoad []record.Point, step float64) []record.Band {
	all := []record.Band{}
	for rest := byLoad; len(rest) > 0; {
		width := byLoad[len(byLoad)-1].Pass/bandCount + 1
		n, load := 0, int64(0)
		for ; n < len(rest) && rest[n].Pass/width == rest[0].Pass/width; n++ {
			load += rest[n].Pass
		}
		all = append(all, record.Band{
			Load: round(float64(load) / float64(n) / step), Steps: n, ErrorPct: errorPercent(rest[:n]),
			P50: round(quantile(rest[:n], 0.5, p50)), P99: round(quantile(rest[:n], 0.5, func(p record.Point) float64 { return p.P99 })),
		})
		rest = rest[n:]
	}
	return all
}

func errorPercent(points []record.Point) float64 {
	var errors, finished int64
	for _, p := range points {
		errors, finished = errors+p.Errors, finished+p.Finished
	}
	return round(100 * float64(errors) / float64(finished))
}

func quantile(points []record.Point, q float64, of func(record.Point) float64) float64 {
	values := make([]float64, len(points))
	for i, p := range points {
		values[i] = of(p)
	}
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// round keeps whole numbers, and below 100 three digits.
func round(x float64) float64 {
	if x <= 0 {
		return 0
	}
	scale := math.Pow(10, max(2-math.Floor(math.Log10(x)), 0))
	return math.Round(x*scale) / scale
}
