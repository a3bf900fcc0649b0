package limit

import (
	"math"
	"time"
)

// MaxWeighedKeys is how many keys one call can be weighed by.
const MaxWeighedKeys = 8

const (
	sketchRows = 4096
	rowWidth   = 5 // as many tallies as fit in a cache line

	// Fading is worked out this many times within a memory, and not for each call.
	fadeSteps = 256
	// When a call counts as e to this power, all counts are scaled back, long before a float32 overflows.
	largestExponent = 32

	// A key is heavy once it has sent more than this many calls.
	heavyFrom = 2
	// A shared key is the reason for the weight of those who send its average, within this factor.
	typicalWithin = 2

	// A person sends at most about personalCalls within a memory. Beyond that, one who is heavy by every key is surely
	// a script, while a heavy key with many light senders may be an office. So that may send crowdFactor times as much.
	personalCalls = 16
	crowdFactor   = 64
)

// Sketch says how much each key has sent of late, in 256 KiB however many keys there are.
// A new key takes the place of a light one and starts from nothing, so a flood of keys can
// make a light key look lighter, but never heavier. Keys are well-mixed hashes. Callers lock.
type Sketch struct {
	rows *[sketchRows]sketchRow // made on first use

	// Counts fade because each call counts for more than those before it.
	memory              float64 // in nanoseconds
	unit                float32 // what a call counts now
	perUnit             float32
	unitFrom            int64 // when that was 1
	steppedAt, nextStep int64
}

type sketchRow struct {
	tallies [rowWidth]tally
	_       uint32
}

type tally struct {
	mark  uint32 // the part of the key that does not pick the row
	sent  float32
	crowd float32 // how many senders share the key, as users share an address
}

// NewSketch returns a Sketch in which a count fades to 1/e within memory. So a key
// that sends steadily weighs what it sends in that time.
func NewSketch(memory time.Duration) *Sketch { return &Sketch{memory: float64(memory)} }

// SetMemory changes how fast counts fade from now on.
func (s *Sketch) SetMemory(memory time.Duration) {
	if s.rows != nil && s.memory != float64(memory) {
		s.rescale(s.steppedAt)
	}
	s.memory = float64(memory)
}

// Add counts n against key, and returns the key's weight.
func (s *Sketch) Add(key uint64, n float64, now int64) float64 {
	s.fade(now)
	t := s.find(key)
	t.sent += float32(n) * s.unit
	return float64(t.sent * s.perUnit)
}

// Weight is how much the sender of a call has sent of late.
type Weight struct {
	// Calls orders senders. It counts the call itself, so it is least for a newcomer.
	Calls float64
	// Own is the same by the lightest key, which is the nearest thing to the sender itself.
	Own float64
	// Key is the place among the call's keys of the one that says most about it.
	Key int
	// Heavy says that this key has sent enough to be named as a reason.
	Heavy bool
}

// Rank orders calls, lightest first. With part below 1 it is the rank of one call among its sender's, so that
// to cut the order anywhere gives senders alike the same rate.
func (w *Weight) Rank(part float64) float64 {
	own := w.Own * part
	if own > personalCalls {
		own *= crowdFactor
	}
	return max(own, w.Calls*part)
}

// Weigh counts n against each of a call's keys, and returns the call's weight.
//
// The heaviest key decides, so to change another does not make a sender light. But those who share a key
// are told apart: to each it weighs what it would if they all sent as much as that one does.
func (s *Sketch) Weigh(keys []uint64, n float64, now int64) Weight {
	s.fade(now)
	var tallies [MaxWeighedKeys]*tally
	added := float32(n) * s.unit
	own, named := float32(math.MaxFloat32), 0
	for i, key := range keys {
		t := s.find(key)
		t.sent += added
		tallies[i] = t
		if t.sent < own {
			own, named = t.sent, i
		}
	}
	presence := added / own // adds up to about one for each sender, however much it sends
	weight := own
	for i, t := range tallies[:len(keys)] {
		t.crowd += presence * s.unit
		if t.sent <= own {
			continue
		}
		senders := t.crowd * s.perUnit
		if most := 1 + (t.sent-own)*s.perUnit; senders > most {
			senders = most
		}
		ifAllAlike := own * senders
		if ifAllAlike <= weight {
			continue
		}
		weight = ifAllAlike
		isTypical := ifAllAlike*typicalWithin > t.sent && ifAllAlike < t.sent*typicalWithin
		if isTypical && t.sent > own*heavyFrom {
			named = i
		}
	}
	return Weight{Calls: float64(weight * s.perUnit), Own: float64(own * s.perUnit), Key: named, Heavy: tallies[named].sent > added*heavyFrom}
}

// Heaviest picks one of several values that a call gives for one key, for Weigh. It counts n against the others.
func (s *Sketch) Heaviest(values []uint64, n float64, now int64) (heaviest int) {
	most := 0.0
	for i, value := range values {
		weight := s.Add(value, n, now)
		if weight > most {
			most = weight
			heaviest = i
		}
	}
	t := s.find(values[heaviest])
	t.sent = max(t.sent-float32(n)*s.unit, 0)
	return heaviest
}

// find returns key's tally, which may be a new one in place of the lightest in its row.
func (s *Sketch) find(key uint64) *tally {
	row := &s.rows[key%sketchRows].tallies
	mark := uint32(key >> 32)
	for i := range row {
		if row[i].mark == mark {
			return &row[i]
		}
	}
	// Counts are never negative, so their bits have their order, and integers are compared without a branch.
	lightest := uint64(math.MaxUint64)
	for i := range row {
		lightest = min(lightest, uint64(math.Float32bits(row[i].sent))<<8|uint64(i))
	}
	t := &row[uint8(lightest)]
	*t = tally{mark: mark}
	return t
}

func (s *Sketch) fade(now int64) {
	if now >= s.nextStep || s.rows == nil {
		s.step(now)
	}
}

func (s *Sketch) step(now int64) {
	if s.rows == nil {
		s.rows = new([sketchRows]sketchRow)
		s.unitFrom = now
	}
	s.steppedAt = now
	s.nextStep = now + int64(s.memory/fadeSteps)
	exponent := float64(now-s.unitFrom) / s.memory
	if exponent > largestExponent {
		s.rescale(now)
		return
	}
	s.unit = float32(math.Exp(exponent))
	s.perUnit = 1 / s.unit
}

// rescale makes a call count as 1 again.
func (s *Sketch) rescale(now int64) {
	faded := float32(math.Exp(-float64(now-s.unitFrom) / s.memory))
	for i := range s.rows {
		for j := range rowWidth {
			t := &s.rows[i].tallies[j]
			t.sent *= faded
			t.crowd *= faded
		}
	}
	s.unit, s.perUnit = 1, 1
	s.unitFrom = now
	s.nextStep = now
}
