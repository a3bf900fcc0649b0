package wire

import (
	"math"
	"math/bits"
)

// Report is what an instance counted in one second. Anything with no traffic
// is left out.
type Report struct {
	N         uint64       `json:"n"`
	Second    int64        `json:"second"`              // Unix time
	Total     Counts       `json:"total"`               // each inbound request once
	Resources CountsByName `json:"resources,omitempty"` // routes, groups and names used in code
	Rules     CountsByName `json:"rules,omitempty"`     // only Pass, Block and Shadow

	// Canary is the plan whose canary the instance ran in any part of the second.
	Canary int64 `json:"canary,omitempty"`

	// Found is the calls at once that each adaptive limit has found room for, on this instance.
	Found map[string]float64 `json:"found,omitempty"`

	Keys     map[string]RuleKeys `json:"keys,omitempty"` // by limit
	Refusals []Refusal           `json:"refusals,omitempty"`
	Unlisted int64               `json:"unlisted,omitempty"` // refusals that sampling left out

	// DecodeUp fills these in place of Resources and Rules.
	packedResources, packedRules packedByName
}

// OtherResources is the name of the resources that are too many to count apart, or unfit to show.
const OtherResources = "(other)"

// Counts describe the traffic of one resource or rule. A request is in Pass or
// in Block; one that a shadow rule would have refused is in Shadow as well.
type Counts struct {
	Pass      int64            `json:"pass,omitempty"`
	Block     int64            `json:"block,omitempty"`
	Shadow    int64            `json:"shadow,omitempty"`
	Errors    int64            `json:"errors,omitempty"`
	BlockedBy map[string]int64 `json:"blockedBy,omitempty"` // by rule; sums to Block
	// Latency counts finished calls by LatencyBucket, without trailing zeros.
	Latency       []int64 `json:"latency,omitempty"`
	LatencyMicros int64   `json:"latencyMicros,omitempty"` // their sum
}

// LatencyBuckets is the number of latency buckets. There are two to each
// doubling: the first ends at 128 µs, and the last, from 67 s, has no end.
const LatencyBuckets = 40

// LatencyBound is where bucket i ends, in microseconds.
func LatencyBound(i int) float64 { return math.Ldexp(128+64*float64(i%2), i/2) }

// LatencyBucket is the bucket of a call that took that many microseconds.
func LatencyBucket(micros int64) int {
	if micros < 128 {
		return 0
	}
	top := bits.Len64(uint64(micros)) - 1
	return min(2*(top-7)+1+int(micros>>(top-1)&1), LatencyBuckets-1)
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Pass += other.Pass
	c.Block += other.Block
	c.Shadow += other.Shadow
	c.Errors += other.Errors
	c.LatencyMicros += other.LatencyMicros
	for rule, n := range other.BlockedBy {
		if c.BlockedBy == nil {
			c.BlockedBy = make(map[string]int64, len(other.BlockedBy))
		}
		c.BlockedBy[rule] += n
	}
	c.widen(len(other.Latency))
	for i, n := range other.Latency {
		c.Latency[i] += n
	}
}

// Reset empties c, and keeps its memory for the next use.
func (c *Counts) Reset() {
	clear(c.BlockedBy)
	*c = Counts{BlockedBy: c.BlockedBy, Latency: c.Latency[:0]}
}

// Quantile estimates the latency in microseconds that a fraction q of finished
// calls stayed under, or returns 0 if none finished.
func (c *Counts) Quantile(q float64) float64 {
	rank := q * float64(c.Finished())
	for i, n := range c.Latency {
		if n > 0 && rank <= float64(n) {
			lower := 0.0
			if i > 0 {
				lower = LatencyBound(i - 1)
			}
			return lower + (LatencyBound(i)-lower)*rank/float64(n)
		}
		rank -= float64(n)
	}
	return 0
}

// Finished is the number of calls whose latency is counted.
func (c *Counts) Finished() (n int64) {
	for _, in := range c.Latency {
		n += in
	}
	return n
}
