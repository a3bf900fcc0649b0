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

	"github.com/sluice-gateway/sluice/internal/calendar"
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
	second      = int64(time.Second)
	microsecond = int64(time.Microsecond)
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
	// Linger keeps a token bucket's count this long after it is full again, for a key that may yet be held to a slower quota.
	Linger time.Duration
	// Amended says that answers change the charges: permits may come back at any moment, and a token bucket can be in debt.
	Amended  bool
	Calendar *calendar.Calendar // of a fixed window that is not aligned to the Unix epoch; Window is then its usual length
}

// Quota is a Spec worked out for deciding.
type Quota struct {
	Spec

	capacity float64 // most permits at once
	span     int64   // the window in force, or a calendar's longest
	gap      float64 // nanoseconds for each permit
	rate     float64 // permits for each nanosecond
}

// Quota works s out. A window with a threshold below one is stretched until it
// holds one permit, and a bucket holds at least one: only zero refuses all.
func (s Spec) Quota() Quota {
	q := Quota{Spec: s, span: int64(s.Window)}
	if s.Calendar != nil {
		q.span = int64(s.Calendar.Longest())
	}
	if s.Threshold <= 0 {
		return q
	}
	q.gap = float64(s.Window) / s.Threshold
	q.rate = s.Threshold / float64(s.Window)
	q.capacity = max(math.Floor(s.Threshold+slack), 1)
	switch {
	case s.Algorithm == TokenBucket && s.Burst > 0:
		q.capacity = max(s.Burst, 1)
	case s.Algorithm == TokenBucket:
		q.capacity = max(s.Threshold, 1)
	case s.Threshold < 1 && s.Calendar == nil:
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
		scaled.capacity = room
		if s.Calendar == nil {
			scaled.span = nanos(room * scaled.gap)
		}
	}
	return scaled
}

// wholeBelow is the size of a share from which a part of a permit no longer matters.
const wholeBelow = 100

// Shared returns q for an instance whose share of it is known, or else that is one of peers.
func (q *Quota) Shared(share, peers, n float64) Quota {
	round := math.Round
	if share == 0 {
		share = 1 / peers
		round = math.Ceil
	}
	// A low limit is shared in whole permits; the rate of a high one is kept as it is.
	part := q.Threshold * share
	isLow := part < wholeBelow
	if q.isBucket() { // which can count parts of a permit
		isLow = part < 1
	}
	if isLow && q.Threshold >= 1 {
		permits := max(round(part-slack), 1)
		share = min(permits/q.Threshold, 1)
	}
	return q.Scaled(share, n)
}

// Never reports whether no wait would get a request its n permits.
func (q *Quota) Never(n float64) bool {
	return n > q.capacity && (q.Algorithm != LeakyBucket || q.capacity == 0)
}

// Capacity is the most permits that can be had at once.
func (q *Quota) Capacity() float64 { return q.capacity }

// Span is the length of the window in force, in nanoseconds.
func (q *Quota) Span() int64 { return q.span }

// Long reports whether the window is over a second, so that a permit too many is not soon made up for.
func (q *Quota) Long() bool { return q.span > second }

func (q *Quota) isBucket() bool { return q.Algorithm == TokenBucket || q.Algorithm == LeakyBucket }

// Bounds returns when the fixed window that holds now begins and ends.
func (q *Quota) Bounds(now int64) (start, end int64) {
	if q.Calendar != nil {
		return q.Calendar.Bounds(now)
	}
	start = now - now%q.span
	return start, start + q.span
}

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

func clamp(x, low, high float64) float64 { return min(max(x, low), high) }

// nanos rounds a span up to whole nanoseconds.
func nanos(span float64) int64 { return roughly(math.Ceil(span)) }

// roughly rounds a span down, which is quicker.
func roughly(span float64) int64 {
	if span >= float64(forever) {
		return forever
	}
	return int64(span)
}
