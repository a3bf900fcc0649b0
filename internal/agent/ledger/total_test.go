package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

var algorithms = []string{"sliding-window", "fixed-window", "token-bucket", "leaky-bucket"}

// excess is by how much the worst stretch of time went over the algorithm's
// bound. A request is counted by the ledger up to a round trip before it goes on.
func (f *fleet) excess(algorithm string, rate, burst float64) (worst float64) {
	worst = -rate
	lowest := 0.0
	for i, at := range f.admitted {
		switch from := time.Duration(at); algorithm {
		case "sliding-window":
			worst = max(worst, f.between(from, from+time.Second-roundTrip)-rate)
		case "fixed-window":
			from = from.Truncate(time.Second)
			worst = max(worst, f.between(from+roundTrip, from+time.Second)-rate)
		default:
			ahead := float64(i) - rate*from.Seconds()
			lowest = min(lowest, ahead)
			worst = max(worst, ahead-lowest+1-burst-rate*roundTrip.Seconds())
		}
	}
	return worst
}

func TestTheTotalHolds(t *testing.T) {
	t.Parallel()
	const rate, seconds = 3000, 4
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		burst := map[string]float64{"token-bucket": rate, "leaky-bucket": 1}[algorithm]
		for name, loads := range map[string][]float64{
			"even overload":   {2000, 2000, 2000},
			"slight overload": {1200, 1200, 1200},
			"skewed overload": {5400, 300, 300},
			"below":           {1300, 900, 300},
		} {
			t.Run(algorithm+"/"+name, func(t *testing.T) {
				simulate(t, redis, 3, fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), func(f *fleet) {
					f.load(seconds*time.Second, loads...)
					offered, admitted := len(f.admitted)+f.refused, f.between(0, seconds*time.Second)
					bound := min(seconds*rate+burst, float64(offered))
					perCall := float64(len(f.admitted)) / float64(f.calls.Load())
					t.Logf("%.1f%% of the bound, %d refused, %.0f admitted for each call", 100*admitted/bound, f.refused, perCall)
					if excess := f.excess(algorithm, rate, burst); excess > 0 {
						t.Errorf("%v over the bound", excess)
					}
					if admitted < 0.95*bound || perCall < 50 || offered < seconds*rate && f.refused > offered/200 {
						t.Error("too few were admitted")
					}
					if states := f.states(); states != nil {
						t.Errorf("states: %v", states)
					}
				})
			})
		}
	}
}

func TestTheTotalHoldsAtOtherRatesAndSizes(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, tc := range []struct {
		algorithm, fields string
		instances         int
		rate, burst       float64
	}{
		{"sliding-window", "", 3, 10, 0},
		{"sliding-window", "", 3, 100, 0},
		{"sliding-window", "", 12, 1000, 0},
		{"fixed-window", "", 12, 300, 0},
		{"token-bucket", "", 3, 10, 10},
		{"token-bucket", ", burst: 20", 3, 200, 20},
		{"token-bucket", "", 12, 1000, 1000},
		{"leaky-bucket", "", 3, 10, 1},
		{"leaky-bucket", ", maxWait: 50ms", 3, 200, 1},
		{"leaky-bucket", "", 12, 1000, 1},
	} {
		for _, load := range []float64{2, 0.4} {
			t.Run(fmt.Sprint(tc, load), func(t *testing.T) {
				simulate(t, redis, tc.instances, fmt.Sprintf("algorithm: %s, threshold: %v%s", tc.algorithm, tc.rate, tc.fields), func(f *fleet) {
					f.load(5*time.Second, slices.Repeat([]float64{load * tc.rate / float64(tc.instances)}, tc.instances)...)
					admitted, want := float64(len(f.admitted)), 0.995*float64(len(f.admitted)+f.refused)
					if load > 1 {
						want = 0.95 * 5 * tc.rate
					}
					if excess := f.excess(tc.algorithm, tc.rate, tc.burst); excess > 0 || admitted < want {
						t.Errorf("%v admitted, want %v; %v over the bound", admitted, want, excess)
					}
				})
			})
		}
	}
}

func (f *fleet) wantInTurn(want int, args ...string) {
	f.t.Helper()
	if got := f.inTurn(want+9, args...); got != want {
		f.t.Errorf("%d of %q passed, want %d", got, args, want)
	}
}

func TestLowLimitsAreExact(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) {
			with := "algorithm: " + algorithm + ", "
			simulate(t, redis, 3, with+"threshold: 1, window: 30s", func(f *fleet) {
				f.wantInTurn(1)
				calls := f.calls.Load()
				if f.inTurn(500); f.calls.Load() != calls {
					t.Errorf("refused traffic made %d calls", f.calls.Load()-calls)
				}
				time.Sleep(f.request(1).RetryAfter)
				f.wantInTurn(1)
			})
			if algorithm == "leaky-bucket" {
				return
			}
			simulate(t, redis, 3, with+"threshold: 10, window: 1m", func(f *fleet) {
				f.wantInTurn(10)
				f.apply(with + "threshold: 10, window: 1m, refusal: {status: 503}")
				f.wantInTurn(0)
				f.apply(with + "threshold: 15, window: 1m")
				f.wantInTurn(5)
				f.apply(with + "threshold: 115, window: 1h")
				f.wantInTurn(100)
			})
			simulate(t, redis, 3, with+"threshold: 6, window: 1h, cost: 2, key: ['arg:0'], exceptions: {vip: 10, bot: 0}", func(f *fleet) {
				f.wantInTurn(3, "ann")
				f.wantInTurn(3, "bob")
				f.wantInTurn(5, "vip")
				f.wantInTurn(0, "bot")
				f.wantInTurn(3)
			})
		})
	}
}

func TestUnusedPermitsGoBack(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms[:2] {
		simulate(t, redis, 3, "threshold: 2000, window: 1h, algorithm: "+algorithm, func(f *fleet) {
			f.load(300*time.Millisecond, 2000, 2000, 0)
			f.load(2*time.Second, 0, 0, 2000)
			if len(f.admitted) != 2000 {
				t.Errorf("%s: %d passed", algorithm, len(f.admitted))
			}
		})
	}
}

func TestARefusalUsesNoOtherClusterQuota(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		limits := "threshold: 1, window: 1h, key: ['arg:0'], algorithm: " + algorithm +
			"}, {name: second, desc: d, resource: job, scope: cluster, threshold: 1, window: 1h, key: ['arg:1']"
		simulate(t, redis, 3, limits, func(f *fleet) {
			f.request(0, "ann", "sku-1")
			if v := f.request(1, "bob", "sku-1"); v.Refusal == nil || v.Refusal.Rule != "second" {
				t.Errorf("%s: %+v", algorithm, v)
			}
			time.Sleep(10 * time.Millisecond)
			if v := f.request(2, "bob", "sku-2"); v.Refusal != nil {
				t.Errorf("%s: %+v", algorithm, v)
			}
		})
	}
}

func TestAskSharesTheTotal(t *testing.T) {
	t.Parallel()
	simulate(t, harness.StartRedis(t), 2, "threshold: 5, window: 1h, key: ['arg:0']", func(f *fleet) {
		ask := func(name string, n int, values ...string) *engine.Verdict {
			return f.engines[1].Ask(new(engine.Call), name, n, values, engine.Now())
		}
		f.request(0, "ann")
		if v := ask("l", 1, "ann", "bob", "ann"); v.Refusal != nil || v.Remaining != 2 {
			t.Errorf("three values: %+v", v)
		}
		if ask("l", 3, "bob", "ann").Refusal == nil || ask("nothing", 1) != nil {
			t.Error("more than is left, or a limit that is not there, was granted")
		}
		time.Sleep(10 * time.Millisecond)
		f.wantInTurn(4, "bob")
		f.wantInTurn(2, "ann")
	})
}

func TestOutages(t *testing.T) {
	t.Parallel()
	const rate = 500
	redis := harness.StartRedis(t)
	empty := func(f *fleet) { f.do(func() { redis.Do("flushall") }) }
	even, skewed := []float64{350, 350, 350}, []float64{900, 50, 50}
	for name, outage := range map[string]struct {
		begin, end func(*fleet)
		loads      []float64
	}{
		"down":      {func(f *fleet) { f.down.Store(true) }, func(f *fleet) { f.down.Store(false) }, even},
		"slow":      {func(f *fleet) { f.latency.Store(int64(500 * time.Millisecond)) }, func(f *fleet) { f.latency.Store(int64(roundTrip)) }, skewed},
		"restarted": {func(f *fleet) { f.down.Store(true); empty(f) }, func(f *fleet) { f.down.Store(false) }, skewed},
		"emptied":   {empty, nil, even},
	} {
		for _, algorithm := range algorithms {
			t.Run(name+"/"+algorithm, func(t *testing.T) {
				simulate(t, redis, 3, fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), func(f *fleet) {
					go func() {
						time.Sleep(4300 * time.Millisecond)
						outage.begin(f)
						time.Sleep(1200 * time.Millisecond)
						if states := f.states(); !slices.Equal(states, slices.Repeat([]string{wire.StateDegraded}, 3)) {
							t.Errorf("states: %v", states)
						}
						if time.Sleep(1200 * time.Millisecond); outage.end != nil {
							outage.end(f)
						}
					}()
					f.load(10*time.Second, outage.loads...)
					var seconds []float64
					for s := 3 * time.Second; s < 10*time.Second; s += time.Second {
						seconds = append(seconds, f.between(s, s+time.Second))
					}
					if slices.Min(seconds) < 0.7*rate || slices.Max(seconds) > 1.1*rate || f.longestAsk > 50*time.Millisecond || f.states() != nil {
						t.Errorf("each second admitted %v; the longest wait was %v; states: %v", seconds, f.longestAsk, f.states())
					}
				})
			})
		}
	}
}

func TestOutageChoices(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for fields, want := range map[string]int{"outage: share": 12, "outageThreshold: 5": 6, "outage: open": 40, "outage: closed": 0} {
		simulate(t, redis, 3, "threshold: 10, window: 1h, "+fields, func(f *fleet) {
			f.down.Store(true)
			if got := f.inTurn(40); got != want {
				t.Errorf("%s: %d passed, want %d", fields, got, want)
			}
		})
	}
}

func TestAHiccupTakesNoLimitFarOverItsBound(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for algorithm, burst := range map[string]float64{"sliding-window": 0, "token-bucket": 300} {
		simulate(t, redis, 3, "threshold: 300, algorithm: "+algorithm, func(f *fleet) {
			go func() {
				time.Sleep(2500 * time.Millisecond)
				f.latency.Store(int64(150 * time.Millisecond))
				time.Sleep(time.Second)
				f.latency.Store(int64(roundTrip))
			}()
			f.load(5*time.Second, 200, 200, 200)
			if excess := f.excess(algorithm, 300, burst); excess > 30 || len(f.admitted) < 1300 || f.longestAsk > 50*time.Millisecond {
				t.Errorf("%s: %d admitted, %v over the bound; the longest wait was %v", algorithm, len(f.admitted), excess, f.longestAsk)
			}
		})
	}
}

// Redis answers too late for a request or a lease, but never so late that it is taken to be away.
func TestASluggishRedisKeepsTheTotal(t *testing.T) {
	t.Parallel()
	const rate = 300
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		for _, latency := range []time.Duration{60 * time.Millisecond, 200 * time.Millisecond} {
			for _, loads := range [][]float64{{110, 110, 110}, {700, 100, 100}} {
				simulate(t, redis, 3, fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), func(f *fleet) {
					f.load(3*time.Second, loads...)
					f.latency.Store(int64(latency))
					f.load(5*time.Second, loads...)
					if share := f.between(4*time.Second, 8*time.Second) / 4 / rate; share < 0.85 || share > 1.1 {
						t.Errorf("%s, %v late, under %v: %.0f%% of the limit", algorithm, latency, loads, 100*share)
					}
				})
			}
		}
	}
}

func TestAColdKeyThatGaveUpWaitingIsStillCounted(t *testing.T) {
	t.Parallel()
	simulate(t, harness.StartRedis(t), 2, "threshold: 1", func(f *fleet) {
		f.latency.Store(int64(100 * time.Millisecond))
		if v := f.request(0); v.Refusal != nil || f.longestAsk > 50*time.Millisecond || len(f.states()) != 1 {
			t.Errorf("%+v after %v; states: %v", v, f.longestAsk, f.states())
		}
		f.latency.Store(int64(roundTrip))
		time.Sleep(300 * time.Millisecond)
		f.wantInTurn(0)
	})
}

func TestALeaverFreesItsTurn(t *testing.T) {
	t.Parallel()
	simulate(t, harness.StartRedis(t), 1, "algorithm: leaky-bucket, threshold: 1, maxWait: 1s", func(f *fleet) {
		f.request(0)
		leaver := new(engine.Call)
		wait := f.engines[0].Enter(leaver, &engine.Entry{Resource: "job"}, engine.Now()).Wait
		f.wantInTurn(0)
		leaver.Finish(engine.Ignored, engine.Now())
		if v := f.request(0); v.Refusal != nil || v.Wait != wait-9*time.Millisecond {
			t.Errorf("after a caller left a wait of %v: %+v", wait, v)
		}
	})
}
