package limit

import (
	"flag"
	"math"
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const epoch = 20_000 * 24 * int64(time.Hour)

// Property tests draw the same cases on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func newTable() *Table { return &Table{Budget: NewBudget(1 << 30)} }

// keyOf spreads small numbers the way that the engine's hash would.
func keyOf(i int) uint64 {
	h := (uint64(i) + 1) * 0x9e3779b97f4a7c15
	h = (h ^ h>>31) * 0xbf58476d1ce4e5b9
	return h ^ h>>29
}

func peek(t *Table, key uint64, q *Quota, n float64, now int64) Result {
	s := t.Shard(key)
	s.Lock(now)
	defer s.Unlock()
	return s.Check(key, q, n)
}

func take(t *Table, key uint64, q *Quota, n float64, now int64) Result {
	s := t.Shard(key)
	s.Lock(now)
	defer s.Unlock()
	result := s.Check(key, q, n)
	if result.OK {
		s.Take(key, q, n)
	}
	return result
}

type admission struct{ at, n int64 }

func sumSince(log []admission, from int64) (sum int64) {
	for _, a := range log {
		if a.at >= from {
			sum += a.n
		}
	}
	return sum
}

// model says, from all that one key was ever given, whether a request must pass and whether it may.
type model func(s Spec, log []admission, now, n int64) (must, may bool)

var models = map[Algorithm]model{
	SlidingWindow: func(s Spec, log []admission, now, n int64) (must, may bool) {
		start := now - int64(s.Window) + 1
		return float64(sumSince(log, start-int64(s.Window)/slicesPerWindow-1)+n) <= s.Threshold,
			float64(sumSince(log, start)+n) <= s.Threshold
	},
	FixedWindow: func(s Spec, log []admission, now, n int64) (must, may bool) {
		fits := float64(sumSince(log, now/int64(s.Window)*int64(s.Window))+n) <= s.Threshold
		return fits, fits
	},
	TokenBucket: func(s Spec, log []admission, now, n int64) (must, may bool) {
		exact := func(f float64) *big.Rat { return new(big.Rat).SetFloat64(f) }
		rate := new(big.Rat).Quo(exact(s.Threshold), exact(float64(s.Window)))
		tokens, last := exact(s.Burst), epoch
		for _, a := range append(slices.Clone(log), admission{now, n}) {
			tokens.Add(tokens, new(big.Rat).Mul(rate, exact(float64(a.at-last))))
			if tokens.Cmp(exact(s.Burst)) > 0 {
				tokens = exact(s.Burst)
			}
			tokens.Sub(tokens, exact(float64(a.n)))
			last = a.at
		}
		left, _ := tokens.Float64()
		return left >= 0, left > -1e-6
	},
}

func TestAlgorithmsFollowTheirModels(t *testing.T) {
	for algorithm, model := range models {
		rapid.Check(t, func(t *rapid.T) {
			s := Spec{
				Algorithm: algorithm,
				Threshold: float64(rapid.IntRange(2, 40).Draw(t, "halves")) / 2,
				Window: rapid.SampledFrom([]time.Duration{
					time.Millisecond, time.Second, 7 * time.Second, 24 * time.Hour,
				}).Draw(t, "window"),
				Burst: float64(rapid.IntRange(1, 30).Draw(t, "burst")),
			}
			table, q, now, logs := newTable(), s.Quota(), epoch, map[int][]admission{}
			for range 150 {
				now += int64(s.Window) / 500 * rapid.SampledFrom([]int64{0, 0, 0, 1, 3, 10, 25, 100, 499, 500}).Draw(t, "step")
				k, n := rapid.IntRange(0, 2).Draw(t, "key"), rapid.Int64Range(1, 3).Draw(t, "n")
				if rapid.IntRange(0, 20).Draw(t, "tidy") == 0 {
					table.Tidy(now)
				}
				must, may := model(s, logs[k], now, n)
				got := take(table, keyOf(k), &q, float64(n), now)
				if got.OK && !may || !got.OK && must {
					t.Fatalf("algorithm %d: got %+v; must pass %v, may pass %v", algorithm, got, must, may)
				}
				if got.OK {
					logs[k] = append(logs[k], admission{now, n})
				} else if float64(n) <= q.Capacity() && rapid.Bool().Draw(t, "retry") {
					now += got.Wait
					if !peek(table, keyOf(k), &q, float64(n), now).OK {
						t.Fatalf("algorithm %d: still refused after the %d ns that it asked for", algorithm, got.Wait)
					}
				}
			}
		})
	}
}

func TestLeakyBucketFollowsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.SampledFrom([]float64{0.1, 1, 3, 1500, 2001, 50_000}).Draw(t, "rate")
		gap := int64(math.Ceil(1e9 / rate))
		maxWait := gap * rapid.Int64Range(0, 12).Draw(t, "queue") / 2
		q := Spec{Algorithm: LeakyBucket, Threshold: rate, Window: time.Second, MaxWait: time.Duration(maxWait)}.Quota()
		table, now, free := newTable(), epoch, epoch
		for range 100 {
			now += gap * rapid.Int64Range(0, 6).Draw(t, "step") / 4
			turn := max(free, now)
			want := Result{OK: turn-now <= maxWait, Wait: turn - now}
			if want.OK {
				free = turn + gap
			} else {
				want.Wait -= maxWait
			}
			if got := take(table, 1, &q, 1, now); got.OK != want.OK || got.Wait != want.Wait {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

func TestVacatedTurnsAreReusedAndStayApart(t *testing.T) {
	const gap = int64(100 * time.Millisecond)
	q := Spec{Algorithm: LeakyBucket, Threshold: 10, Window: time.Second, MaxWait: time.Second}.Quota()
	rapid.Check(t, func(t *rapid.T) {
		table, now := newTable(), epoch
		var turns []int64
		for range 100 {
			now += rapid.SampledFrom([]int64{0, 0, gap / 3, gap}).Draw(t, "step")
			if i := rapid.IntRange(0, 3*len(turns)).Draw(t, "leaver"); i < len(turns) && turns[i] > now {
				s := table.Shard(1)
				s.Lock(now)
				s.Vacate(1, &q, 1, turns[i])
				s.Unlock()
				turns = slices.Delete(turns, i, i+1)
				if !peek(table, 1, &q, 1, now).OK {
					t.Fatal("a caller left, and there is still no place")
				}
			}
			if got := take(table, 1, &q, 1, now); got.OK {
				turns = append(turns, now+got.Wait)
			}
		}
		slices.Sort(turns)
		for i := 1; i < len(turns); i++ {
			if turns[i]-turns[i-1] < gap {
				t.Fatalf("two turns are %d ns apart", turns[i]-turns[i-1])
			}
		}
	})
}

func TestConcurrencyFollowsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		threshold := rapid.IntRange(0, 5).Draw(t, "threshold")
		q := Spec{Algorithm: Concurrency, Threshold: float64(threshold), Window: time.Second}.Quota()
		table, now, inFlight := &Table{Budget: NewBudget(0)}, epoch, map[int]int{}
		for range 300 {
			now += tidyEvery
			table.Tidy(now)
			k := rapid.IntRange(0, 40).Draw(t, "key")
			if inFlight[k] > 0 && rapid.Bool().Draw(t, "leave") {
				s := table.Shard(keyOf(k))
				s.Lock(now)
				s.Release(keyOf(k), 1)
				s.Unlock()
				inFlight[k]--
			} else if got := take(table, keyOf(k), &q, 1, now); got.OK != (inFlight[k] < threshold) {
				t.Fatalf("with %d in flight: %+v", inFlight[k], got)
			} else if got.OK {
				inFlight[k]++
			}
		}
	})
}

func TestSteadyOverloadGetsNearlyAll(t *testing.T) {
	const windows = 50
	for _, algorithm := range []Algorithm{SlidingWindow, FixedWindow, TokenBucket, LeakyBucket} {
		for _, threshold := range []float64{0.1, 0.5, 1, 7, 100, 5000} {
			q := Spec{Algorithm: algorithm, Threshold: threshold, Window: time.Second}.Quota()
			table, passed := newTable(), 0.0
			q.MaxWait = time.Duration(q.gap)
			span := max(q.gap, float64(second))
			for now := epoch; now < epoch+int64(windows*span); now += int64(min(q.gap/3, span/200)) {
				if take(table, 1, &q, 1, now).OK {
					passed++
				}
			}
			if want := windows * max(threshold, 1); passed < 0.97*want || passed > want+q.capacity {
				t.Errorf("algorithm %d at %v a second: %v passed, want about %v", algorithm, threshold, passed, want)
			}
			if logged := len(table.Shard(1).log); logged > slicesPerWindow+2 {
				t.Errorf("algorithm %d at %v a second keeps %d entries", algorithm, threshold, logged)
			}
		}
	}
}

func TestZeroRefusesAllWhateverTheBurst(t *testing.T) {
	for algorithm := range Concurrency + 1 {
		q := Spec{Algorithm: algorithm, Window: time.Second, Burst: 5, MaxWait: time.Hour}.Quota()
		if got := take(newTable(), 1, &q, 1, epoch); got.OK {
			t.Errorf("algorithm %d: %+v", algorithm, got)
		}
	}
}

func TestTinyRatesDoNotOverflow(t *testing.T) {
	for algorithm := range Concurrency {
		q := Spec{Algorithm: algorithm, Threshold: 1e-12, Window: 24 * time.Hour}.Quota()
		table := newTable()
		if first, second := take(table, 1, &q, 1, epoch), take(table, 1, &q, 1, epoch+1); !first.OK || second.OK || second.Wait <= 0 {
			t.Errorf("algorithm %d: %+v, then %+v", algorithm, first, second)
		}
	}
}
