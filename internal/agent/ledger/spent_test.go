package ledger

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

var counting = algorithms[:3]

// eachCounting runs body on three instances, for each algorithm that can pass several requests at once.
func eachCounting(t *testing.T, fields string, body func(f *fleet, redis *harness.Redis, with string)) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range counting {
		t.Run(algorithm, func(t *testing.T) {
			with := "algorithm: " + algorithm + ", "
			simulate(t, redis, 3, with+fields, func(f *fleet) { body(f, redis, with) })
		})
	}
}

func TestEditingScopeKeepsWhatIsSpent(t *testing.T) {
	eachCounting(t, "threshold: 1", func(f *fleet, _ *harness.Redis, with string) {
		for name, key := range map[string]string{"total": "", "keyed": ", key: ['arg:0']"} {
			limit := with + "threshold: 9, window: 24h, name: " + name + key
			f.applyFields(limit)
			f.inTurn(6, "ann")
			time.Sleep(time.Minute)
			f.applyFields(limit + ", scope: cluster")
			if key == "" {
				f.wantInTurn(3, "ann")
				continue
			}
			// Each instance tells of a key with its next request for it.
			f.inTurn(3, "ann")
			f.wantInTurn(0, "ann")
		}
	})
}

func TestScopeThereAndBackCountsNothingTwice(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range counting {
		limit := "threshold: 10, window: 24h, key: ['arg:0'], algorithm: " + algorithm
		simulate(t, redis, 1, limit, func(f *fleet) {
			f.inTurn(3, "ann")
			f.applyFields("name: l, " + limit)
			f.inTurn(3, "ann")
			f.apply(limit)
			f.wantInTurn(4, "ann")
			f.applyFields("name: l, " + limit)
			f.wantInTurn(0, "ann")
		})
	}
}

func TestRenamesAndNewAlgorithmsKeepTheTotal(t *testing.T) {
	const fields = "threshold: 9, window: 24h, key: ['arg:0']"
	eachCounting(t, fields, func(f *fleet, _ *harness.Redis, with string) {
		f.inTurn(6, "ann")
		for _, e := range f.engines {
			e.SetIdentities(rules.Identities{"renamed": "l"})
		}
		f.applyFields(with + fields + ", name: renamed, scope: cluster, refusal: {status: 503}")
		f.wantInTurn(3, "ann")
		if with == "algorithm: sliding-window, " {
			f.applyFields("algorithm: token-bucket, " + fields + ", name: renamed, scope: cluster")
			time.Sleep(time.Second)
			f.wantInTurn(0, "ann")
		}
	})
}

func TestALongerWindowOutlivesTheOldKey(t *testing.T) {
	eachCounting(t, "threshold: 3, window: 5s, key: ['arg:0']", func(f *fleet, redis *harness.Redis, with string) {
		f.do(func() { redis.Do("flushall") }) // of the other algorithms' keys
		time.Sleep(15 * time.Second)
		for range 3 {
			f.request(0, "ann")
		}
		f.apply(with + "threshold: 3, window: 1h, key: ['arg:0']")
		time.Sleep(35 * time.Second)
		var lives string
		f.do(func() { lives = redis.Do("ttl", redis.Do("keys", "sluice:*:l:?:*")) })
		if seconds, _ := strconv.Atoi(lives); seconds < 600 || f.request(1, "ann").Refusal == nil {
			f.t.Errorf("a request passed, or the key expires in %s s", lives)
		}
	})
}

// A clock that steps forwards makes keys expire, as do a restart and eviction.
func TestInstancesRemindARedisThatHasLostItsKeys(t *testing.T) {
	eachCounting(t, "threshold: 9, window: 24h, key: ['arg:0']", func(f *fleet, redis *harness.Redis, _ string) {
		f.inTurn(6, "ann")
		for range 9 {
			f.request(0, "bob")
		}
		time.Sleep(time.Minute)
		f.do(func() { redis.Do("flushall") })
		time.Sleep(15 * time.Second)
		f.wantInTurn(3, "ann")
		f.wantInTurn(0, "bob")
	})
}

func TestAStallLetsNothingExtraPastALongWindow(t *testing.T) {
	eachCounting(t, "threshold: 1, window: 24h, key: ['arg:0']", func(f *fleet, _ *harness.Redis, _ string) {
		for _, stall := range []time.Duration{100 * time.Millisecond, 249 * time.Millisecond} {
			f.latency.Store(int64(stall))
			f.admitted = nil
			for i := range 12 {
				time.Sleep(10 * time.Millisecond)
				go f.request(i%3, stall.String())
			}
			time.Sleep(time.Second)
			f.mu.Lock()
			if len(f.admitted) != 1 {
				f.t.Errorf("%d passed in a stall of %v", len(f.admitted), stall)
			}
			f.mu.Unlock()
		}
	})
}

func TestTheTotalHoldsThroughStepsOfRedisClock(t *testing.T) {
	t.Parallel()
	const rate = 300
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		burst := map[string]float64{"token-bucket": rate, "leaky-bucket": 1}[algorithm]
		for _, load := range []float64{0.5, 2} {
			t.Run(fmt.Sprint(algorithm, "/", load), func(t *testing.T) {
				simulate(t, redis, 3, fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), func(f *fleet) {
					for _, step := range []time.Duration{0, -time.Minute, 2*time.Minute + 500*time.Millisecond, -700 * time.Millisecond} {
						f.redisAhead.Add(int64(step))
						f.load(1500*time.Millisecond, slices.Repeat([]float64{load * rate / 3}, 3)...)
					}
					enough := f.refused <= len(f.admitted)/200 || len(f.admitted) >= 0.95*6*rate
					// As the offset fades, the ledger's clock moves by a few milliseconds.
					if excess := f.excess(algorithm, rate, burst); excess > 0.02*rate || !enough {
						t.Errorf("%d admitted and %d refused; %v over the bound", len(f.admitted), f.refused, excess)
					}
				})
			})
		}
	}
}

func TestAStepForwardsFreesNoLongWindow(t *testing.T) {
	eachCounting(t, "threshold: 3, window: 1h", func(f *fleet, _ *harness.Redis, with string) {
		f.wantInTurn(3)
		f.redisAhead.Store(int64(2 * time.Hour))
		time.Sleep(3 * time.Second)
		f.apply(with + "threshold: 4, window: 1h") // so that all ask again
		f.wantInTurn(1)
	})
}

// Redis expires its keys by its own clock, which redisAhead does not move.
func TestCountsThatExpireInAStepForwardsAreNotSpentAgain(t *testing.T) {
	eachCounting(t, "threshold: 3, window: 1h, key: ['arg:0']", func(f *fleet, redis *harness.Redis, _ string) {
		time.Sleep(300 * time.Millisecond) // so that requests come before the next beat
		for range 3 {
			f.request(0, "ann")
		}
		f.redisAhead.Store(int64(2 * time.Hour))
		f.do(func() { redis.Do("FLUSHALL") })
		for range 30 {
			f.wantInTurn(0, "ann")
			time.Sleep(100 * time.Millisecond)
		}
		f.wantInTurn(3, "bob")
	})
}

func TestAShardWhoseClockIsAheadHasNotStepped(t *testing.T) {
	t.Parallel()
	l := openLedger(t, harness.StartRedis(t).URL)
	if _, _, err := l.Beat(t.Context()); err != nil {
		t.Fatal(err)
	}
	l.attempt.Load().isSharded.Store(true)
	l.clock.server = func() int64 { return time.Now().Add(time.Minute).UnixMicro() }
	var lease limit.Lease
	lease.Follow(new(limit.Spec{Threshold: 5, Window: time.Minute}.Quota()))
	errand := &engine.Errand{Rule: "l", Key: "ann", Ask: lease.Ask(1, 1, engine.Now())}
	if l.Deliver(t.Context(), []*engine.Errand{errand}); errand.Err != nil || len(errand.Grant.Runs) == 0 {
		t.Errorf("a new key gets %+v (%v)", errand.Grant, errand.Err)
	}
}

func TestAStepForwardsBansNobody(t *testing.T) {
	eachCounting(t, "threshold: 30, window: 1h, key: ['arg:0'], banFor: 1h", func(f *fleet, redis *harness.Redis, _ string) {
		f.inTurn(3, "ann")
		f.redisAhead.Store(int64(2 * time.Hour))
		f.do(func() { redis.Do("FLUSHALL") })
		f.inTurn(3, "ann")
		time.Sleep(15 * time.Second)
		if f.inTurn(3, "ann") != 3 {
			f.t.Errorf("ann is refused: %+v", f.request(0, "ann"))
		}
	})
}

func TestAnInstanceThatWasSuspendedDoesNotSetTheClockBack(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	server := time.Now().UnixMicro()
	beat := func(l *ledger, own int64) (ledgerTime int64) {
		l.clock.own, l.clock.server = func() int64 { return own }, func() int64 { return server }
		if _, _, err := l.Beat(t.Context()); err != nil {
			t.Fatal(err)
		}
		return own + l.clock.reading.Load().lead
	}
	awake, suspended := openLedger(t, redis.URL), openLedger(t, redis.URL)
	beat(awake, 0)
	beat(suspended, 0)
	hour := time.Hour.Microseconds()
	server += hour
	if a, b := beat(awake, hour), beat(suspended, 1); a != server || b != server {
		t.Errorf("they are %d and %d µs behind", server-a, server-b)
	}
}

func openLedger(t *testing.T, rawURL string) *ledger {
	t.Helper()
	l, err := newLedger(rawURL, "shop")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	return l
}
