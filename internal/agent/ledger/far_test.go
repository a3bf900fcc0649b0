package ledger

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/test/harness"
)

// spread sends requests at random moments for random keys, and returns how many there were, and how many waited for the ledger.
func (f *fleet) spread(lasts time.Duration, keys int, perKey float64) (sent, waited int64) {
	var requests sync.WaitGroup
	var late atomic.Int64
	random := rand.New(rand.NewPCG(1, uint64(lasts)))
	for end := time.Now().Add(lasts); time.Now().Before(end); sent++ {
		time.Sleep(time.Duration(random.ExpFloat64() / perKey / float64(keys) * 1e9))
		key := strconv.Itoa(random.IntN(keys))
		requests.Go(func() {
			arrival := engine.Now()
			f.request(0, key)
			if engine.Now() > arrival {
				late.Add(1)
			}
		})
	}
	requests.Wait()
	return sent, late.Load()
}

func TestKeysFarBelowTheirLimitSeldomWait(t *testing.T) {
	t.Parallel()
	const keys = 10
	redis := harness.StartRedis(t)
	for _, tc := range []struct {
		algorithm                     string
		perKey, mostAsks, mostWaiting float64
	}{
		{"token-bucket", 60, 12, 0.04},
		{"sliding-window", 60, 7, 0.04},
		{"fixed-window", 60, 8, 0.04},
		{"token-bucket", 25, 13, 0.12},
		{"sliding-window", 25, 8, 0.12},
	} {
		algorithm := tc.algorithm
		simulate(t, redis, 1, "threshold: 10000, key: ['arg:0'], algorithm: "+algorithm, func(f *fleet) {
			f.spread(time.Second, keys, tc.perKey)
			f.calls.Store(0)
			sent, waited := f.spread(2*time.Second, keys, tc.perKey)
			asks := float64(f.calls.Load()) / 2 / keys
			if f.refused > 0 || float64(waited) > float64(sent)*tc.mostWaiting || asks > tc.mostAsks {
				t.Errorf("%s: of %d requests %d were refused and %d waited, with %.1f asks a second for each key",
					algorithm, sent, f.refused, waited, asks)
			}

			time.Sleep(time.Second)
			f.calls.Store(0)
			time.Sleep(time.Second)
			if calls := f.calls.Load(); calls > 0 {
				t.Errorf("%s: %d asks for keys that nobody uses", algorithm, calls)
			}
		})
	}
}

func TestAKeyThatWasFarBelowItsLimitKeepsToItInASurge(t *testing.T) {
	t.Parallel()
	const threshold = 3000
	redis := harness.StartRedis(t)
	for _, algorithm := range []string{"token-bucket", "sliding-window", "fixed-window"} {
		simulate(t, redis, 3, "threshold: 3000, algorithm: "+algorithm, func(f *fleet) {
			f.load(2*time.Second, 60, 60, 60)
			f.load(2*time.Second, 2*threshold, 60, 60)
			over, passed := f.excess(algorithm, threshold, threshold), f.between(2*time.Second, 4*time.Second)
			if over > 0 || passed < 0.95*2*threshold {
				t.Errorf("%s: %v passed in the surge, at worst %v over the bound", algorithm, passed, over)
			}
		})
	}
}

// Leases are at their longest just under a tenth of the limit.
func TestInstancesThatDieWithLongLeasesLeaveTheRestTheTotal(t *testing.T) {
	t.Parallel()
	const threshold = 3000
	redis := harness.StartRedis(t)
	for _, algorithm := range []string{"token-bucket", "sliding-window", "fixed-window"} {
		simulate(t, redis, 4, "threshold: 3000, algorithm: "+algorithm, func(f *fleet) {
			f.load(3*time.Second, 20, 85, 85, 85)
			for _, l := range f.ledgers[1:] {
				f.dead.Store(l, true)
			}
			f.load(2*time.Second, 2*threshold)
			over, passed := f.excess(algorithm, threshold, threshold), f.between(3*time.Second, 5*time.Second)
			if over > 0 || passed < 0.95*2*threshold {
				t.Errorf("%s: %v passed in the surge, at worst %v over the bound", algorithm, passed, over)
			}
		})
	}
}

// passes reports whether a call that takes that many permits does, on the first instance.
func (f *fleet) passes(cost int) bool {
	return f.engines[0].Enter(new(engine.Call), &engine.Entry{Resource: "job", Cost: cost}, engine.Now()).Refusal == nil
}

// A bucket's spare permits lie 100 ms ahead, which at the old threshold is twice the new one.
func TestALoweredBucketCountsOnlyWhatWasSpent(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for name, edit := range map[string]struct {
		before, after string
		burst         int
	}{
		"a second":    {"threshold: 10000", "scope: cluster, threshold: 500", 400},
		"a minute":    {"threshold: 600000, window: 1m", "scope: cluster, threshold: 500, window: 1m", 400},
		"to instance": {"threshold: 10000", "threshold: 200", 150},
	} {
		simulate(t, redis, 2, "algorithm: token-bucket, "+edit.before, func(f *fleet) {
			f.load(2*time.Second, 60, 60)
			f.applyFields("name: l, algorithm: token-bucket, " + edit.after)
			time.Sleep(5 * time.Millisecond)
			if !f.passes(edit.burst) {
				t.Errorf("%s: a burst of %d was refused, though next to nothing was spent", name, edit.burst)
			}
			if f.passes(edit.burst) {
				t.Errorf("%s: a second burst passed", name)
			}
		})
	}
}

func TestARenewalDoesNotStandInForWhatRedisHasLost(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	simulate(t, redis, 2, "algorithm: token-bucket, threshold: 10000, burst: 2e6", func(f *fleet) {
		if !f.passes(900_000) {
			t.Fatal("the first burst was refused")
		}
		steadily := func(seconds int) (last engine.Verdict) {
			for range 100 * seconds {
				time.Sleep(10 * time.Millisecond)
				last = f.request(1)
			}
			return last
		}
		steadily(16)
		f.do(func() { redis.Do("flushall") })
		const want = 2e6 - 900_000 + 19*10_000
		if left := steadily(3).Remaining; left > want || left < want-20_000 {
			t.Errorf("%d permits are left, want nearly %v", left, want)
		}
	})
}
