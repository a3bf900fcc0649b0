package adaptive

import "math"

// This file compares an instance's first calls with its later ones. Without a queue they are alike, whatever the service's
// latencies are. With one that grows, the first calls are among the quickest, in whatever order the service takes them.

// opening follows an instance's first calls.
type opening [32]struct {
	latency float64 // zero until it has ended
	quicker float64 // how many later calls were
}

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
			// The latest calls have not had the time to be slower.
			rivals := max(begun-count-rate*first.latency, first.quicker)
			surprise -= math.Log((first.quicker + withinRank) / (rivals + 1))
		}
		most = max(most, gammaErrors(surprise, count))
	}
	return most
}

// gammaErrors is by how many standard errors a sum of so many exponential draws is high, after Wilson and Hilferty. Where ranks
// fall by chance, minus the logarithm of each, as a part of the whole, is such a draw.
func gammaErrors(sum, count float64) float64 {
	variance := 1 / (9 * count)
	return (math.Cbrt(sum/count) - 1 + variance) / math.Sqrt(variance)
}
