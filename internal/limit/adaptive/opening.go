package adaptive

import "math"

// This file compares an instance's first calls with its later ones. Without a queue they are alike, whatever the service's
// latencies are. With one that grows, the first calls are among the quickest, in whatever order the service takes them.

// opening follows an instance's first calls.
type opening [32]firstCall

type firstCall struct {
	latency float64 // zero until it has ended
	quicker float64 // how many later calls were
}

// rivals is how many of the later calls, which came at that rate or less, can be ranked. The latest have not had the time to be slower.
func (f *firstCall) rivals(later, rate float64) float64 { return max(later-rate*f.latency, f.quicker) }

func (o *opening) note(call ending) {
	for i := range o {
		first := &o[i]
		if call.number == int64(i+1) {
			first.latency = call.latency
			return
		}
		if first.latency == 0 || call.latency <= first.latency {
			first.quicker++
		}
	}
}

// lead is by how many standard errors the first calls were quicker than the rest of those begun, which came at that rate or less.
// It goes by as many of them as lead most, since only those that found a free worker do.
func (o *opening) lead(begun, rate float64) float64 {
	// A call stands for a span of ranks. This far into it, the logarithm is about the span's mean.
	const withinRank = 0.4
	var surprise, most float64
	for i, first := range o {
		count := float64(i + 1)
		if first.latency > 0 {
			surprise -= math.Log((first.quicker + withinRank) / (first.rivals(begun-count, rate) + 1))
		}
		most = max(most, gammaErrors(surprise, count))
	}
	return most
}

// isLeftBehind reports whether more calls have been slower than all of the first than chance explains. That shows a queue which
// lead does not: one that many calls go round, such as hits in a cache.
func (o *opening) isLeftBehind(begun, rate float64) bool {
	const beyondChance = 1e-5
	var slowest firstCall
	for i, first := range o {
		if first.latency == 0 {
			return false
		}
		if first.latency > slowest.latency {
			slowest = first
		}
		count := float64(i + 1)
		rank := (slowest.quicker + count/2) / (slowest.rivals(begun-count, rate) + count/2)
		if math.Pow(rank, count) < beyondChance {
			return true
		}
	}
	return false
}

// gammaErrors is by how many standard errors a sum of so many exponential draws is high, after Wilson and Hilferty. Where ranks
// fall by chance, minus the logarithm of each, as a part of the whole, is such a draw.
func gammaErrors(sum, count float64) float64 {
	variance := 1 / (9 * count)
	return (math.Cbrt(sum/count) - 1 + variance) / math.Sqrt(variance)
}
