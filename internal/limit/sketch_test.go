package limit

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

const sketchEpoch = 1_800_000_000 * second

func TestASketchFollowsAFadingCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	keys := make([]uint64, 300)
	for i := range keys {
		keys[i] = random.Uint64()
	}
	memory, now := 10*time.Second, sketchEpoch
	s, counts := NewSketch(memory), make([]float64, len(keys))
	for step := range 20_000 { // many times as long as a float32 could last without rescaling
		pause := int64(random.ExpFloat64() * float64(second) / 10)
		if step%5000 == 4999 {
			pause = int64(24 * time.Hour)
		}
		now += pause
		kept := math.Exp(-float64(pause) / float64(memory))
		for i := range counts {
			counts[i] *= kept
		}
		i, n := random.IntN(1+random.IntN(len(keys))), float64(1+random.IntN(3))
		counts[i] += n
		if got := s.Add(keys[i], n, now); math.Abs(got/counts[i]-1) > 0.02 {
			t.Fatalf("step %d: the key weighs %v, want %v", step, got, counts[i])
		}
		if step == 7000 {
			memory /= 2
			s.SetMemory(memory)
		}
	}
}

func TestAMillionKeysMakeNobodyHeavyAndHideNoScript(t *testing.T) {
	const keys, scripts, scriptEvery = 1_000_000, 20, 200
	random := rand.New(rand.NewPCG(2, 2))
	var scriptKeys [scripts]uint64
	for i := range scriptKeys {
		scriptKeys[i] = random.Uint64()
	}
	s, now := NewSketch(10*time.Second), sketchEpoch
	flood := func() {
		for i := range keys / 2 {
			now += 5 * microsecond
			if w := s.Weigh([]uint64{random.Uint64(), random.Uint64()}, 1, now); w.Calls > 1.001 || w.Heavy {
				t.Fatalf("a newcomer weighs %+v", w)
			}
			if i%scriptEvery == 0 {
				s.Add(scriptKeys[i/scriptEvery%scripts], 1, now)
			}
		}
	}
	if allocs := testing.AllocsPerRun(1, flood); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
	for _, key := range scriptKeys { // 50 a second for five seconds, faded
		if got := s.Add(key, 1, now); got < 180 || got > 200 {
			t.Errorf("a script weighs %v, want about 197", got)
		}
	}
}
