package limit

import (
	"math"
	"time"
)

// Shares turns the refusals of one total on those who send most. It never admits what the total would
// not: it only refuses some calls a little sooner, which keeps the last of the room for the others.
//
// A call stands in line by its priority, and then at a random point between nothing and its weight. To
// cut that line anywhere gives every key the same rate, or all that it asks for: max-min fairness.
// The more demand there is ahead of a call, the more room it must leave.
//
// The zero value is ready. Callers lock.
type Shares struct {
	// Permits, which fade.
	asked    [lineLength]float64 // at each part of the line
	byWeight [lineLength]float64 // the same by whole weights, for a fixed window
	admitted float64

	// As of the last summing.
	before        [lineLength + 1]float64 // the running total of asked
	lighter       [lineLength + 1]float64 // and of byWeight
	served        float64
	summedAt      int64
	untilNextSums int

	ranOut bool // the total has refused a call, and demand has been beyond it since
	draws  uint64
}

// The line has two parts for each doubling of weight, which are the top bits of a float32.
const (
	fractionBits   = 22
	lightestPart   = (127 - 4) * 2 // a weight of 1/16
	partsPerLine   = 80
	lineLength     = partsPerLine * int(priorities)
	farLighterBy   = 8 // parts, so 16 times
	sumsPerMemory  = 64
	callsPerSums   = 1024
	goldenFraction = 0x9e3779b97f4a7c15
)

const (
	// Demand is measured over at least this long, and at least as long as this many permits take.
	shortestMemory = time.Second
	fewestPermits  = 16
	// A total of unknown rate is short while demand is this many times what it serves.
	shortFrom = 1.1
	// The last in line leave at most this part of the room, so a total can never stand unused.
	largestReserve = 0.75
	// Calls at once that are kept free go unused, as a window's permits do not. So fewer are kept.
	placesReserve = 0.4
	// Every sender's first calls look light. Only a part of demand above this shows that there are light senders.
	lightFrom = 0.1
)

// Room is what a total has to give.
type Room struct {
	Left float64 // once the call is admitted
	Size float64 // when nothing is in use
	// Rate is the permits a second that the total gives. With Exact unset, it may give more.
	Rate  float64
	Exact bool
	// Ends is the part of a fixed window that is still to come, and else zero.
	Ends float64
}

// Room is what q has to give after a Check. One of several peers that share q can count on its part.
func (q *Quota) Room(checked *Result, peers float64) Room {
	room := Room{Left: checked.Remaining, Size: q.capacity, Rate: q.rate * float64(second) / peers, Exact: peers == 1}
	switch q.Algorithm {
	case Concurrency:
		room.Rate, room.Exact = 0, false
	case LeakyBucket:
		room.Left = float64(int64(q.MaxWait)-checked.Wait) * q.rate
		room.Size = float64(q.MaxWait)*q.rate + 1
	case FixedWindow:
		room.Ends = float64(checked.Reset) / float64(q.span)
	default:
	}
	return room
}

// Memory is over how long the demand for q is measured.
func (q *Quota) Memory() time.Duration {
	permits := q.capacity
	switch q.Algorithm {
	case Concurrency:
		return shortestMemory
	case LeakyBucket:
		permits = float64(q.MaxWait) * q.rate
	default:
	}
	return max(shortestMemory, time.Duration(roughly(max(permits, fewestPermits)*q.gap)))
}

// YieldFor is how long a call that had to leave the room to others should stay away.
func (q *Quota) YieldFor() int64 {
	if q.Algorithm == Concurrency {
		return second
	}
	return max(second, nanos(q.gap))
}

// Standing is a call's place in the line of a Shares.
type Standing struct {
	part, whole int
	ahead       float64 // permits within memory
	memory      float64 // in seconds
}

// Stand puts a call in line. Demand fades within memory.
func (s *Shares) Stand(p Priority, weight float64, memory time.Duration, now int64) Standing {
	s.untilNextSums--
	if s.untilNextSums < 0 || now-s.summedAt > int64(memory)/sumsPerMemory {
		s.sum(memory, now)
	}
	s.draws += goldenFraction
	mixed := (s.draws ^ s.draws>>32) * goldenFraction // so that callers who take turns do not fall in step with it
	draw := float64(uint32(mixed>>32)) / (1 << 32)

	first := int(High-p) * partsPerLine
	part, within := partOf(weight * draw)
	whole, _ := partOf(weight)
	part += first
	ahead := s.before[part] + within*(s.before[part+1]-s.before[part])
	return Standing{part: part, whole: first + whole, ahead: ahead, memory: float64(memory) * (1 / float64(second))}
}

// partOf returns the part of one priority's line in which a weight lies, and how far into it.
func partOf(weight float64) (part int, within float64) {
	bits := math.Float32bits(float32(weight))
	part = int(bits>>fractionBits) - lightestPart
	return min(max(part, 0), partsPerLine-1), float64(bits%(1<<fractionBits)) / (1 << fractionBits)
}

func (s *Shares) sum(memory time.Duration, now int64) {
	kept := math.Exp(-float64(max(now-s.summedAt, 0)) / float64(memory))
	for i := range lineLength {
		s.asked[i] = faded(s.asked[i], kept)
		s.byWeight[i] = faded(s.byWeight[i], kept)
		s.before[i+1] = s.before[i] + s.asked[i]
		s.lighter[i+1] = s.lighter[i] + s.byWeight[i]
	}
	s.admitted = faded(s.admitted, kept)
	s.served = s.admitted
	s.summedAt = max(s.summedAt, now)
	s.untilNextSums = callsPerSums
}

// faded goes to zero in the end, as arithmetic on the tiniest numbers is slow.
func faded(permits, kept float64) float64 {
	if permits < slack {
		return 0
	}
	return permits * kept
}

// RanOut notes that the total itself has refused a call.
func (s *Shares) RanOut() { s.ranOut = true }

// Yields reports whether a call that the total would admit must leave the room to those ahead of it.
func (s *Shares) Yields(at *Standing, room *Room) bool {
	supply := room.Rate * at.memory
	enough := supply
	if !room.Exact {
		enough = s.served * shortFrom
	}
	if s.before[lineLength] <= enough {
		s.ranOut = false
	}
	if supply < s.served {
		supply = s.served
	}
	switch {
	case supply == 0:
		return false
	case room.Ends > 0:
		return room.Left < s.stillToCome(at, room, supply)
	case !s.ranOut:
		return false
	}
	// The reserve is the usual swing of the count for the last who fit, and falls away steeply before them.
	ahead := at.ahead / supply
	reserve := math.Sqrt(room.Size) * ahead * ahead * ahead * ahead
	if room.Rate == 0 {
		reserve *= placesReserve
	}
	return room.Left+1 <= reserve && room.Left+1 <= room.Size*largestReserve
}

// stillToCome is what those ahead will want of the rest of a fixed window. A window that has run out stays
// so until it ends, so what far lighter senders usually take is kept for them even before there is a shortage.
func (s *Shares) stillToCome(at *Standing, room *Room, supply float64) float64 {
	ahead := at.ahead
	if !s.ranOut {
		first := at.whole - at.whole%partsPerLine
		ahead = s.lighter[max(at.whole-farLighterBy, first)]
		if ahead < s.lighter[lineLength]*lightFrom {
			return 0
		}
	}
	part := ahead / supply
	expected := part * room.Size * room.Ends
	return expected + part*math.Sqrt(expected) - 1
}

// Count notes a call of n permits that was up to the total to admit or refuse.
func (s *Shares) Count(at *Standing, n float64, admitted bool) {
	s.asked[at.part] += n
	s.byWeight[at.whole] += n
	if admitted {
		s.admitted += n
	}
}
