package limit

import (
	"slices"
	"time"
)

// History is what all instances have spent under one key, oldest first. Unlike a Table's
// count it takes spendings late and in any order, and needs no Quota until it is read.
type History []Slotted

// Slotted is all that was spent in the stretch of time that starts at Slot. Its At is the latest of that.
type Slotted struct {
	Slot int64
	Spending
}

// bucketRefills is how far back a bucket's History reaches, in the times that it needs to refill.
// A bucket that was kept short of full for longer than that reads as fuller than it is.
const bucketRefills = 4

// Refill is how long the whole capacity takes to come back.
func (q *Quota) Refill() int64 { return q.remembers(q.capacity) }

// Keep is how long a spending can matter to a History.
func (q *Quota) Keep() int64 {
	if q.isBucket() {
		return min(max(bucketRefills*q.Refill(), q.span), forever)
	}
	return q.span
}

// Slot is the start of the stretch of time, in whole milliseconds, whose spendings need not be told from one at that instant.
func (q *Quota) Slot(at int64) int64 {
	if q.Algorithm == FixedWindow {
		start, _ := q.Bounds(at)
		return at - (at-start)%fixedSlot
	}
	const millisecond = int64(time.Millisecond)
	width := max(q.Refill()/slicesPerWindow/millisecond, 1) * millisecond
	return at - at%width
}

// Slotted puts a spending in its Slot.
func (q *Quota) Slotted(s Spending) Slotted { return Slotted{Slot: q.Slot(s.At), Spending: s} }

// Add returns the history with s in it.
func (h History) Add(s Slotted) History {
	i := len(h)
	for i > 0 && h[i-1].Slot > s.Slot {
		i--
	}
	if i == 0 || h[i-1].Slot != s.Slot {
		return slices.Insert(h, i, s)
	}
	h[i-1].Permits += s.Permits
	h[i-1].At = max(h[i-1].At, s.At)
	return h
}

// After drops what was spent until then.
func (h History) After(then int64) History {
	return slices.DeleteFunc(h, func(s Slotted) bool { return s.At <= then })
}

// Counts is the instant up to which nothing in a History counts at now.
func (q *Quota) Counts(now int64) int64 {
	if q.isBucket() {
		return now - q.Keep()
	}
	return q.Horizon(now)
}

// Used returns how many permits count at now, and how long it is until none does.
func (h History) Used(q *Quota, now int64) (used float64, reset int64) {
	if q.isBucket() {
		used = h.unrefilled(q, now)
		return used, roughly(used * q.gap)
	}
	horizon := q.Horizon(now)
	for _, s := range h {
		if s.At > horizon {
			used += s.Permits
			reset = max(reset, s.At-horizon)
		}
	}
	if q.Algorithm == FixedWindow {
		_, end := q.Bounds(now)
		reset = end - now
	}
	return max(used, 0), reset
}

func (h History) unrefilled(q *Quota, now int64) float64 {
	var debt float64
	var last int64
	for _, s := range h {
		debt = max(debt-float64(max(s.At-last, 0))*q.rate, 0)
		debt = max(debt+s.Permits, 0)
		if !q.Amended {
			debt = min(debt, q.capacity)
		}
		last = max(last, s.At)
	}
	return max(debt-float64(max(now-last, 0))*q.rate, 0)
}

// Check says whether there is room for n permits in a window or a token bucket.
func (h History) Check(q *Quota, n float64, now int64) Result {
	used, reset := h.Used(q, now)
	left := q.capacity - used - n + slack
	switch {
	case q.Algorithm == FixedWindow && left >= 0:
		return Result{OK: true, Remaining: left, Reset: reset}
	case q.Algorithm == FixedWindow:
		return Result{Wait: reset, Reset: reset}
	case q.isBucket() && left >= 0:
		return Result{OK: true, Remaining: left, Reset: roughly((used + n) * q.gap)}
	case q.isBucket():
		return Result{Wait: nanos((slack - left) * q.gap), Reset: reset}
	case left >= 0:
		return Result{OK: true, Remaining: left, Reset: q.span}
	}
	horizon := q.Horizon(now)
	for _, s := range h {
		if s.At <= horizon {
			continue
		}
		left += s.Permits
		if left >= 0 {
			return Result{Wait: s.At - horizon, Reset: reset}
		}
	}
	return Result{Wait: q.span, Reset: reset}
}

// Floor is the least that a ledger should hold for this history, on a clock that is behind by shift. Its
// times are early, so that a ledger whose clock or slices differ a little is never raised by what it has let go.
func (h History) Floor(q *Quota, shift, now int64) (floor []Spending) {
	used, _ := h.Used(q, now)
	switch {
	case used == 0:
		return nil
	case q.isBucket():
		return []Spending{{now - shift, used}}
	case q.Algorithm == FixedWindow:
		start, _ := q.Bounds(now)
		return []Spending{{start + (now-start)/2 - shift, used}}
	}
	for _, s := range h {
		if s.Slot > q.Horizon(now) && s.Permits > 0 {
			floor = append(floor, Spending{s.Slot - shift, s.Permits})
		}
	}
	return floor
}

// Latest cuts spendings, which are oldest first, down to the newest that add up to that many permits. Refunds all stay.
func Latest(spendings []Spending, permits float64) []Spending {
	for i := len(spendings) - 1; i >= 0; i-- {
		s := &spendings[i]
		if s.Permits > 0 {
			s.Permits = clamp(permits, 0, s.Permits)
			permits -= s.Permits
		}
	}
	return slices.DeleteFunc(spendings, func(s Spending) bool { return s.Permits == 0 })
}

// Sum adds up what was spent after then.
func Sum(spendings []Spending, then int64) (permits float64) {
	for _, s := range spendings {
		if s.At > then {
			permits += s.Permits
		}
	}
	return permits
}

// Spendings lists all that the count holds, oldest first.
func (c *Count) Spendings() []Spending {
	return append(slices.Clone(c.Log), Spending{c.Stamp, c.Used - Sum(c.Log, 0)})
}

// Began is the start of the oldest slot that counts at now, or else now.
func (h History) Began(q *Quota, now int64) int64 {
	then := q.Counts(now)
	for _, s := range h {
		if s.At > then {
			return s.Slot
		}
	}
	return now
}
