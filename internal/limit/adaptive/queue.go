package adaptive

import (
	"math/bits"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// weightClasses is how many doublings of a key's weight the queue tells apart. All its lines fit the bits of one word.
const weightClasses = 64 / int(limit.High+1)

// heaviest is where the classes end.
const heaviest = 1 << (weightClasses - 2)

// waitQueue has a line for each priority and class of weight, best first. Every operation takes constant time.
type waitQueue struct {
	lines    [64]struct{ oldest, newest *Place }
	occupied uint64 // a bit for each line that is not empty
	length   int
}

func lineOf(priority limit.Priority, weight float64) int {
	class := bits.Len64(uint64(weight + 0.5))
	return int(limit.High-priority)*weightClasses + class
}

// hasAhead reports whether someone waits who is at least p's equal.
func (q *waitQueue) hasAhead(p *Place) bool { return bits.TrailingZeros64(q.occupied) <= p.line }

// first is the oldest or the newest in the best line. The queue must not be empty.
func (q *waitQueue) first(newest bool) *Place {
	line := &q.lines[bits.TrailingZeros64(q.occupied)]
	if newest {
		return line.newest
	}
	return line.oldest
}

// last is the oldest in the worst line. The queue must not be empty.
func (q *waitQueue) last() *Place { return q.lines[bits.Len64(q.occupied)-1].oldest }

func (q *waitQueue) add(p *Place) {
	line := &q.lines[p.line]
	p.prev, p.next = line.newest, nil
	if p.prev == nil {
		line.oldest = p
	} else {
		p.prev.next = p
	}
	line.newest = p
	q.occupied |= 1 << p.line
	q.length++
}

func (q *waitQueue) remove(p *Place) {
	line := &q.lines[p.line]
	if p.prev == nil {
		line.oldest = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		line.newest = p.prev
	} else {
		p.next.prev = p.prev
	}
	p.prev, p.next = nil, nil
	if line.oldest == nil {
		q.occupied &^= 1 << p.line
	}
	q.length--
}
