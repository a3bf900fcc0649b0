package adaptive

import (
	"math"
	"math/bits"

	"github.com/sluice-gateway/sluice/internal/limit"
)

const (
	// lineCount lets each line have a bit of one word.
	lineCount     = 64
	weightClasses = lineCount / int(limit.High+1)
	// The first classes of weight are a doubling each. The rest are two, to reach the weights behind a shared address.
	fineClasses = 10
)

// waitQueue has a line for each priority and class of weight, best first. Every operation takes constant time.
type waitQueue struct {
	lines    [lineCount]struct{ oldest, newest *Place }
	occupied uint64 // a bit for each line that is not empty
	length   int
}

func lineOf(priority limit.Priority, weight float64) int {
	doublings := bits.Len64(uint64(min(weight+0.5, math.MaxUint32)))
	class := min(doublings, (doublings+fineClasses)/2, weightClasses-1)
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

// demand tells which lines to favour: the best, as far as there is room for all of their calls.
type demand struct {
	arrived      [lineCount]float64 // of late
	served       float64
	calls        int
	lastFavoured int
	lastFitting  int // of the lines that there is room for
}

func (d *demand) add(line int) {
	const (
		reviewEvery = 16
		kept        = 0.9
		// A line with this little ahead of it is favoured even if it does not fit, as nobody has a better claim.
		trickle = 0.1
		// The counts are rough, so lines surely fit only within this part of what is served.
		roomy = 0.9
	)
	d.arrived[line]++
	d.calls++
	if d.calls%reviewEvery != 1 {
		return
	}
	ahead := 0.0
	d.lastFitting = -1
	for i, calls := range d.arrived {
		if ahead+calls <= roomy*d.served {
			d.lastFitting = i
		}
		if ahead+calls <= d.served || ahead <= trickle*d.served {
			d.lastFavoured = i
		}
		ahead += calls
		d.arrived[i] = calls * kept
		if calls < trickle { // or it would fade into numbers that are slow to multiply
			d.arrived[i] = 0
		}
	}
	d.served *= kept
}
