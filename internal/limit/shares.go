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
	// How many calls have come to a total of places, and the parts of it that they found taken.
	looks, taken float64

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
	newcomerPart   = 8 // a weight of 1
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
	// What a bucket keeps back it gives later. What a window keeps is lost.
	windowReserve = 0.8
	// So is a place that stands free. Their reserve rises sooner, and from the knee on only
	// enough to keep the order, so that any sender can take up the places that are beyond it.
	placesReserve     = 2
	placesKnee        = 0.8
	placesPerDoubling = 0.6
	// Every sender's first calls look light. Only a part of demand above this shows that there are light senders.
	lightFrom = 0.1
)

// In a total that instances share.
const (
	// One that has only heavy senders gives way to the others, down to this part of an even share.
	leastOfShare = 0.1
	// Standing.deference grows from the least, for a newcomer, with each part of the line.
	leastDeference   = 0.12
	deferencePerPart = 0.08
	mostDeference    = 4
	// What a lease says is left is a little stale, so a bucket, which loses nothing by it, keeps more.
	sharedBucketReserve = 3
	sharedPlacesReserve = 0.35
)

// Room is what a total has to give.
type Room struct {
	Left float64 // once the call is admitted
	Size float64 // when nothing is in use
	// Rate is the permits a second that the total gives. With Exact unset, it may give more.
	Rate  float64
	Exact bool
	// Shared says that other instances draw on the total too.
	Shared bool
	// Saves says that what is left stays to be given later, as in a bucket.
	Saves bool
	// Ends is the part of a fixed window that is still to come, and else zero.
	Ends float64
}

// Measure sets r to what q has to give after a Check. It is filled in where it lies, as a copy costs as much again.
func (r *Room) Measure(q *Quota, checked *Result) {
	r.Left, r.Size = checked.Remaining, q.capacity
	r.Rate, r.Exact = q.rate*float64(second), true
	r.Saves = q.isBucket()
	switch q.Algorithm {
	case Concurrency:
		r.Rate, r.Exact = 0, false
	case LeakyBucket:
		r.Left = float64(int64(q.MaxWait)-checked.Wait) * q.rate
		r.Size = float64(q.MaxWait)*q.rate + 1
	case FixedWindow:
		r.Ends = float64(checked.Reset) / float64(q.span)
	default:
	}
}

// Among makes r the room of one of several peers, which can count on its part and may get more.
func (r *Room) Among(peers float64) {
	r.Rate /= peers
	r.Shared = peers > 1
	r.Exact = !r.Shared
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
	point       float64 // between nothing and its weight
	ahead       float64 // permits within memory
	memory      float64 // in seconds
}

// Stand puts a call in line, and sets at to its place. Demand fades within memory.
func (s *Shares) Stand(at *Standing, p Priority, weight *Weight, memory time.Duration, now int64) {
	s.untilNextSums--
	if s.untilNextSums < 0 || now-s.summedAt > int64(memory)/sumsPerMemory {
		s.sum(memory, now)
	}
	s.draws += goldenFraction
	mixed := (s.draws ^ s.draws>>32) * goldenFraction // so that callers who take turns do not fall in step with it
	draw := float64(uint32(mixed>>32)) / (1 << 32)

	first := int(High-p) * partsPerLine
	part, within := partOf(weight.Rank(draw))
	whole, _ := partOf(weight.Calls)
	part += first
	at.part, at.whole = part, first+whole
	at.point = weight.Calls * draw
	at.ahead = s.before[part] + within*(s.before[part+1]-s.before[part])
	at.memory = float64(memory) * (1 / float64(second))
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
	s.looks = faded(s.looks, kept)
	s.taken = faded(s.taken, kept)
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
func (s *Shares) RanOut() {
	s.ranOut = true
	s.looks++
	s.taken++
}

// Yields reports whether a call that the total would admit must leave the room to those ahead of it.
func (s *Shares) Yields(at *Standing, room *Room) bool {
	supply := room.Rate * at.memory
	enough := supply
	switch {
	case room.Rate == 0 && !room.Shared:
		supply = s.supplyOfPlaces(room)
		enough = supply * (1 - 1/math.Sqrt(room.Size)) // from there on, chance alone often fills the places
	case !room.Exact:
		enough = s.served * shortFrom
	}
	if s.before[lineLength] <= enough {
		s.ranOut = false
	}
	if room.Shared && s.ranOut {
		supply *= leastOfShare
	}
	if supply < s.served {
		supply = s.served
	}
	switch {
	case supply == 0:
		return false
	case room.Ends > 0:
		yields := room.Left < s.stillToCome(at, room, supply)
		s.ranOut = s.ranOut || yields
		return yields
	case !s.ranOut:
		return false
	}
	// The reserve is the usual swing of the count for the last who fit, and falls away steeply before them.
	ahead := at.ahead / supply
	reserve := math.Sqrt(room.Size) * (ahead * ahead) * (ahead * ahead)
	switch {
	case room.Rate == 0 && !room.Shared:
		reserve = min(reserve*placesReserve, math.Sqrt(room.Size)*(placesKnee+placesPerDoubling*math.Log2(max(ahead, 1))))
	case room.Rate == 0:
		reserve *= sharedPlacesReserve
	case !room.Saves:
		reserve *= windowReserve
	case room.Shared:
		reserve *= sharedBucketReserve
	}
	if room.Shared {
		reserve *= at.deference()
	}
	return room.Left+1 <= reserve && room.Left+1 <= room.Size*largestReserve
}

// supplyOfPlaces is what the places would serve within memory if none stood free, by Little's law.
func (s *Shares) supplyOfPlaces(room *Room) float64 {
	s.looks++
	s.taken += max(1-(room.Left+1)/room.Size, 0)
	return s.served * s.looks / max(s.taken, 1)
}

// deference scales the reserve in a total that instances share. None sees the others' lines, but a
// point in line means the same on all. So the room drifts to the instance that is refusing the lightest calls.
func (at *Standing) deference() float64 {
	part, _ := partOf(at.point)
	return min(leastDeference+deferencePerPart*float64(max(part-newcomerPart, 0)), mostDeference)
}

// stillToCome is what those ahead will want of the rest of a fixed window. A window that has run out stays
// so until it ends, so what far lighter senders usually take is kept for them even before there is a shortage.
func (s *Shares) stillToCome(at *Standing, room *Room, supply float64) float64 {
	ahead := at.ahead
	if !s.ranOut {
		first := at.whole - at.whole%partsPerLine
		ahead = s.lighter[max(at.whole-farLighterBy, first)]
		if ahead < s.served*lightFrom {
			return 0
		}
	} else if room.Shared {
		ahead *= math.Sqrt(math.Sqrt(at.deference()))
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
