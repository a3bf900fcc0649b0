// Package limit holds the algorithms: five ways to count, the table that keeps
// a count for each key, a breaker and a shedder. Time is an argument, in Unix
// nanoseconds, and nothing here does I/O.
//
// A count is kept in permits and instants, apart from the Quota that it is held
// to, so a new threshold, window or algorithm applies to what is already spent.
// The price of capped memory is that, far beyond the cap, the keys that have spent least are forgotten.
package limit

import (
	"math"
	"time"
)

// Algorithm says how a Quota counts.
type Algorithm uint8

// The algorithms.
const (
	SlidingWindow Algorithm = iota
	FixedWindow
	TokenBucket
	LeakyBucket
	Concurrency
)

const (
	second = int64(time.Second)
	// forever is a span that outlasts any process and cannot overflow an instant.
	forever = int64(1e18)
	// slack absorbs rounding in sums of fractions of a permit.
	slack = 1e-9
)

// Spec is a limit as its author states it.
type Spec struct {
	Algorithm Algorithm
	Threshold float64
	Window    time.Duration
	Burst     float64 // zero follows Threshold
	MaxWait   time.Duration
}

// Quota is a Spec worked out for deciding.
type Quota struct {
	Spec

	capacity float64 // most permits at once
	span     int64   // the window in force
	gap      float64 // nanoseconds for each permit
	rate     float64 // permits for each nanosecond
}

// Quota works s out. A window with a threshold below one is stretched until it
// holds one permit, and a bucket holds at least one: only zero refuses all.
func (s Spec) Quota() Quota {
	q := Quota{Spec: s, span: int64(s.Window)}
	if s.Threshold <= 0 {
		return q
	}
	q.gap, q.rate = float64(s.Window)/s.Threshold, s.Threshold/float64(s.Window)
	q.capacity = max(math.Floor(s.Threshold+slack), 1)
	switch {
	case s.Algorithm == TokenBucket && s.Burst > 0:
		q.capacity = max(s.Burst, 1)
	case s.Algorithm == TokenBucket:
		q.capacity = max(s.Threshold, 1)
	case s.Threshold < 1:
		q.span = nanos(q.gap)
	}
	return q
}

// Scaled returns the quota at a fraction of its rate, with room left for one
// request of n permits if it had that before.
func (q *Quota) Scaled(fraction, n float64) Quota {
	s := q.Spec
	s.Threshold *= fraction
	s.Burst *= fraction
	scaled := s.Quota()
	if room := min(n, q.capacity); scaled.capacity < room {
		scaled.capacity, scaled.span = room, nanos(room*scaled.gap)
	}
	return scaled
}

// Never reports whether no wait would get a request its n permits.
func (q *Quota) Never(n float64) bool {
	return n > q.capacity && (q.Algorithm != LeakyBucket || q.capacity == 0)
}

// Capacity is the most permits that can be had at once.
func (q *Quota) Capacity() float64 { return q.capacity }

// Span is the length of the window in force, in nanoseconds.
func (q *Quota) Span() int64 { return q.span }

// Result is what a Quota says to a request.
type Result struct {
	OK bool
	// Wait is how long an admitted request must queue, or how long until a
	// refused one could pass.
	Wait int64
	// Remaining is what is left once the request is admitted.
	Remaining float64
	// Reset is how long until nothing is counted any more.
	Reset int64
}

// nanos rounds a span up to whole nanoseconds.
func nanos(span float64) int64 { return roughly(math.Ceil(span)) }

// roughly rounds a span down, which is quicker.
func roughly(span float64) int64 {
	if span >= float64(forever) {
		return forever
	}
	return int64(span)
}
