package limit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const milli = int64(time.Millisecond)

// shop is a service of a few workers, which works on for callers who have left, behind several gateways.
type shop struct {
	gateways []*Shedder
	bounds   Bounds
	random   *rand.Rand
	freeAt   []int64 // by worker
	calls    []shopCall
	now      int64

	work     func() int64
	patience int64
	cancels  bool // a call ends with its caller, as in gRPC
}

type shopCall struct {
	gateway     int
	admission   Admission
	began, ends int64
	abandoned   bool
}

type shopSecond struct {
	served, refused float64
	byGateway       []int
}

func newShop(gateways, workers int, seed uint64) *shop {
	s := &shop{bounds: unbounded(), random: rand.New(rand.NewPCG(seed, 1)), freeAt: make([]int64, workers), now: epoch, patience: second}
	s.bounds.Latency = float64(250 * milli)
	for range gateways {
		s.gateways = append(s.gateways, NewShedder())
	}
	return s
}

// run sends requests at random for so many seconds, and counts those that are answered in time.
func (s *shop) run(seconds int, perSecond float64) shopSecond {
	sum := shopSecond{byGateway: make([]int, len(s.gateways))}
	for until := s.now + int64(seconds)*second; s.now < until; {
		s.now += int64(s.random.ExpFloat64() / perSecond * float64(second))
		for len(s.calls) > 0 && s.calls[0].ends <= s.now {
			s.end(s.calls[0], &sum)
			s.calls = s.calls[1:]
		}
		if !s.offer(s.random.IntN(len(s.gateways))) {
			sum.refused++
		}
	}
	sum.served, sum.refused = sum.served/float64(seconds), sum.refused/float64(seconds)
	return sum
}

func (s *shop) drain() {
	for len(s.calls) > 0 {
		s.now = max(s.now, s.calls[0].ends)
		s.end(s.calls[0], &shopSecond{byGateway: make([]int, len(s.gateways))})
		s.calls = s.calls[1:]
	}
}

func (s *shop) offer(gateway int) bool {
	g := s.gateways[gateway]
	g.Lock(s.now)
	defer g.Unlock()
	if g.Offer(&s.bounds, Normal) > 0 {
		return false
	}
	admission := g.Admit(&s.bounds, Normal, 0)
	worker := slices.Index(s.freeAt, slices.Min(s.freeAt))
	s.freeAt[worker] = max(s.freeAt[worker], s.now) + s.work()
	call := shopCall{gateway: gateway, admission: admission, began: s.now, ends: s.freeAt[worker]}
	if s.cancels && call.ends > s.now+s.patience {
		call.ends, call.abandoned = s.now+s.patience, true
	}
	at, _ := slices.BinarySearchFunc(s.calls, call, func(a, b shopCall) int { return int(a.ends - b.ends) })
	s.calls = slices.Insert(s.calls, at, call)
	return true
}

func (s *shop) end(call shopCall, sum *shopSecond) {
	g, latency := s.gateways[call.gateway], call.ends-call.began
	g.Lock(call.ends)
	defer g.Unlock()
	defer g.Leave()
	if call.abandoned {
		g.Abandon(&s.bounds, call.admission, latency)
		return
	}
	g.Observe(&s.bounds, call.admission, latency)
	if latency <= s.patience {
		sum.served++
		sum.byGateway[call.gateway]++
	}
}

func TestLatencyAloneKeepsGoodputThroughASurge(t *testing.T) {
	const workers = 12
	for seed := range uint64(12) {
		varied, cancels := seed&1 != 0, seed&2 != 0
		t.Run(fmt.Sprint("seed ", seed, " varied ", varied, " cancels ", cancels), func(t *testing.T) {
			s := newShop(3, workers, seed)
			s.cancels = cancels
			for _, mean := range []int64{60 * milli, 120 * milli, 60 * milli} {
				s.work = func() int64 {
					if varied {
						return int64(s.random.ExpFloat64() * float64(mean))
					}
					return mean
				}
				capacity := float64(workers*second) / float64(mean)
				for _, seconds := range []int{5, 5, 30} {
					got := s.run(seconds, 800)
					if got.served < 0.8*capacity {
						t.Errorf("%.0f a second are served in time, of %.0f", got.served, capacity)
					}
					if seconds == 30 && 3*slices.Min(got.byGateway) < slices.Max(got.byGateway) {
						t.Errorf("a gateway is starved: %v", got.byGateway)
					}
				}
			}
			s.run(5, 100)
			if calm := s.run(30, 100); calm.refused > 0 {
				t.Errorf("at half load %.1f a second are refused", calm.refused)
			}
		})
	}
}

func TestLatencyInBoundsShedsNothingOfASuddenCrowd(t *testing.T) {
	s := newShop(1, 2000, 1)
	s.work = func() int64 { return int64(s.random.ExpFloat64() * float64(150*milli)) }
	if got := s.run(5, 3000); got.refused > 0 {
		t.Errorf("%.1f a second are refused", got.refused)
	}
}

func TestAServiceThatHangsIsNotBuried(t *testing.T) {
	s := newShop(3, 12, 1)
	s.work = func() int64 { return 60 * milli }
	s.run(5, 150)
	for i := range s.freeAt {
		s.freeAt[i] = s.now + 20*second
	}
	s.run(20, 150)
	if len(s.calls) > 250 {
		t.Errorf("%d calls wait for it, of 3,000 sent", len(s.calls))
	}
	s.run(3, 150)
	if after := s.run(2, 150); after.served < 0.8*150 {
		t.Errorf("three seconds after its return %.0f a second are served", after.served)
	}
}

func TestOpenStreamsTakeNoPlaceUnderALatencyBound(t *testing.T) {
	s := newShop(1, 12, 1)
	s.work = func() int64 { return 60 * milli }
	g := s.gateways[0]
	g.Lock(s.now)
	for range 1000 {
		g.Observe(&s.bounds, g.Admit(&s.bounds, Normal, 0), milli)
	}
	g.Unlock()
	s.run(5, 800)
	if got := s.run(10, 800); got.served < 190 {
		t.Errorf("%.0f a second are served, of 200", got.served)
	}
}

func TestPlacesComeBackWithinASecondOfARecovery(t *testing.T) {
	s := newShop(3, 12, 1)
	s.work = func() int64 { return 900 * milli }
	s.run(30, 800)
	for i := range s.freeAt {
		s.freeAt[i] = s.now
	}
	s.work = func() int64 { return 40 * milli }
	s.drain()
	if got := s.run(1, 800); got.served < 0.85*300 {
		t.Errorf("%.0f are served in the first second, of 300", got.served)
	}
}

// halfHung has every other call hang until the timeout, and the rest take 20 ms.
func halfHung(timeout int64) func() int64 {
	hangs := false
	return func() int64 {
		hangs = !hangs
		if hangs {
			return timeout
		}
		return 20 * milli
	}
}

func TestCallsLeftFromAnOutageThatIsOverShedNothing(t *testing.T) {
	for _, perSecond := range []float64{10, 100, 1000} {
		for _, cancels := range []bool{false, true} {
			s := newShop(1, 1500, 1)
			s.cancels, s.patience = cancels, 25*second
			s.work = halfHung(30 * second)
			s.run(2, perSecond)
			s.work = func() int64 { return int64(s.random.ExpFloat64() * float64(60*milli)) }
			if got := s.run(35, perSecond); got.refused > 0 {
				t.Errorf("at %v a second, with cancels %v, %.0f are refused", perSecond, cancels, 35*got.refused)
			}
			s.drain()
			if p := s.gateways[0].places; p.taken != 0 || len(p.batches.closed) > 0 {
				t.Errorf("with no call left, %v places are taken and %d batches kept", p.taken, len(p.batches.closed))
			}
		}
	}
}

func TestCallsLeftFromAnOutageTakeNoPlaceInTheNextSurge(t *testing.T) {
	s := newShop(1, 1000, 1)
	s.work = halfHung(30 * second)
	s.run(2, 100)
	s.freeAt = make([]int64, 12)
	s.work = func() int64 { return 60 * milli }
	s.run(3, 100)
	if got := s.run(10, 800); got.served < 0.8*200 {
		t.Errorf("%.0f a second are served, of 200", got.served)
	}
}

func TestAFewSlowCallsThatKeepComingStillCount(t *testing.T) {
	s := newShop(1, 1000, 1)
	s.work = func() int64 {
		if s.random.IntN(10) == 0 {
			return 5 * second
		}
		return 20 * milli
	}
	s.run(10, 200)
	if got := s.run(20, 200); got.refused < 50 {
		t.Errorf("at twice the mean that is allowed, only %.0f a second are refused", got.refused)
	}
}

func TestPlacesAreScarceBeforeALatencyBoundSheds(t *testing.T) {
	s := newShop(1, 1000, 1)
	placesLeft := func() float64 {
		g := s.gateways[0]
		g.Lock(s.now)
		defer g.Unlock()
		return g.Admit(&s.bounds, Normal, 0).PlacesLeft
	}
	s.work = func() int64 { return 20 * milli }
	s.run(5, 100)
	if left := placesLeft(); !math.IsInf(left, 1) {
		t.Errorf("with latency far under the bound, only %v places are left", left)
	}
	s.work = halfHung(30 * second)
	s.run(1, 100)
	if left := placesLeft(); left > 0 {
		t.Errorf("with %d calls waiting, %v places are left", len(s.calls), left)
	}
}
