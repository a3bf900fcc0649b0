package adaptive

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// chaos sends one limiter calls whose rate, latency and outcome change wildly, as do its terms.
type chaos struct {
	*Limiter
	random       *rand.Rand
	clock        int64
	gap, latency float64
	failing      float64
	calls        [200]struct {
		Place
		ends int64
	}
}

func pick[T any](c *chaos, among ...T) T { return among[c.random.IntN(len(among))] }

func (c *chaos) change() {
	const ms = float64(time.Millisecond)
	c.gap = pick(c, 0, ms/100, ms, 10*ms, 1000*ms, 1e7*ms)
	c.latency = pick(c, 0, ms/1000, ms, 60*ms, 2000*ms)
	c.failing = pick(c, 0, 0, 0.5, 1)
	c.SetTerms(Terms{
		Ceiling: pick(c, 1, 20, math.Inf(1), math.Inf(1)),
		MaxWait: pick(c, 0, int64(100*ms), FollowLatency),
		Shadow:  pick(c, false, false, true),
	})
}

func (c *chaos) step() {
	c.clock += int64(c.gap * c.random.ExpFloat64())
	hasArrived := false
	for i := range c.calls {
		call := &c.calls[i]
		switch {
		case call.standing == Waiting && (c.clock >= call.Deadline || c.random.IntN(1000) == 0):
			c.Settle(&call.Place, c.clock)
		case (call.standing == Admitted || call.standing == Objected) && c.clock >= call.since+call.ends:
			c.Leave(&call.Place, call.ends, c.random.Float64() >= c.failing, c.clock)
		case (call.standing == Absent || call.standing == Refused) && !hasArrived:
			hasArrived = true
			call.Place = Place{Weight: pick(c, 1.0, 300), Wake: func() {}}
			call.ends = int64(c.latency * c.random.ExpFloat64())
			c.Enter(&call.Place, c.clock-pick(c, 0, 0, int64(time.Millisecond)))
		}
	}
}

func TestNoTrafficLosesAPlaceOrSpoilsAFigure(t *testing.T) {
	for seed := range uint64(50) {
		c := &chaos{Limiter: unbounded(), random: rand.New(rand.NewPCG(seed, 0)), clock: int64(time.Hour)}
		for range 10 {
			c.change()
			for range 500 {
				c.step()
				for _, figure := range []float64{c.unloaded, c.recent, c.pace, c.spread, c.throughput, c.used, c.limits[ordinary], c.limits[favoured]} {
					if !(figure >= 0 && figure < 1e18) {
						t.Fatalf("seed %d: %v in %+v", seed, figure, c.estimate)
					}
				}
			}
		}
		for i := range c.calls {
			c.Leave(&c.calls[i].Place, 0, false, c.clock)
		}
		if !c.IsIdle() || c.objected != 0 || c.inFlight != 0 {
			t.Fatalf("seed %d: with all calls gone, %d hold a place, %d wait and %d are objected to", seed, c.holding(), c.queue.length, c.objected)
		}
	}
}
