package limit

import (
	"slices"
	"sort"
)

// A batch is so large that a service whose calls are often slow has a slow one in it.
// With little traffic, fewestAnswers calls make one after longestBatch.
const (
	batchCalls   = 100
	longestBatch = 2 * second
)

// batches finds stragglers: calls that still wait when a whole batch of later ones has been answered in time.
// Whatever keeps them, such as a server that hung and is now passed over, does not keep the calls of the present.
type batches struct {
	begun   int64   // calls so far, which numbers them
	closed  []batch // the oldest first; none that has ended, and none of stragglers
	filling batch
}

// batch is calls that began one after another.
type batch struct {
	first, began     int64 // the number of its first call, and when that began
	calls, waiting   float64
	answers, latency float64
}

// begin returns the number of a new call.
func (bs *batches) begin(now int64) (call int64) {
	b := &bs.filling
	if b.calls == 0 {
		b.began = now
	}
	b.calls++
	b.waiting++
	bs.begun++
	if b.calls >= batchCalls || (b.calls >= fewestAnswers && now-b.began >= longestBatch) {
		bs.closed = append(bs.closed, *b)
		*b = batch{first: bs.begun}
	}
	return bs.begun - 1
}

// of gives the batch of a call that still waits, or nil if it is a straggler.
func (bs *batches) of(call int64) *batch {
	if call >= bs.filling.first {
		return &bs.filling
	}
	if i := bs.closedBy(call); i > 0 {
		return &bs.closed[i-1]
	}
	return nil
}

// closedBy is how many of the closed batches begin with that call or before it.
func (bs *batches) closedBy(call int64) int {
	return sort.Search(len(bs.closed), func(i int) bool { return bs.closed[i].first > call })
}

// end notes that a call of b waits no longer, and returns how many others that shows to be stragglers.
func (bs *batches) end(b *batch, maxLatency float64) (stragglers float64) {
	b.waiting--
	if b.waiting > 0 || b == &bs.filling {
		return 0
	}
	at := bs.closedBy(b.first) - 1
	wasInTime := b.answers > b.calls/2 && b.latency/b.answers <= maxLatency
	if !wasInTime {
		bs.closed = slices.Delete(bs.closed, at, at+1)
		return 0
	}
	for _, earlier := range bs.closed[:at] {
		stragglers += earlier.waiting
	}
	bs.closed = slices.Delete(bs.closed, 0, at+1)
	return stragglers
}
