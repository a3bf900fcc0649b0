package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/test/harness"
)

func firstErrand(key string, spec limit.Spec) *engine.Errand {
	var lease limit.Lease
	lease.Follow(new(spec.Quota()))
	return &engine.Errand{Rule: "l", Key: key, Ask: lease.Ask(1, 1, engine.Now())}
}

func deliver(l *ledger, errands ...*engine.Errand) []*engine.Errand {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	l.Deliver(ctx, errands)
	return errands
}

// askTogether asks for the one permit a day that each key has.
func askTogether(l *ledger, keys ...string) []*engine.Errand {
	var errands []*engine.Errand
	for _, key := range keys {
		errands = append(errands, firstErrand(key, limit.Spec{Threshold: 1, Window: 24 * time.Hour}))
	}
	return deliver(l, errands...)
}

func expectOutcomes(t *testing.T, errands []*engine.Errand, want string) {
	t.Helper()
	var got []string
	for _, errand := range errands {
		switch {
		case errors.Is(errand.Err, engine.ErrPartlyAway):
			got = append(got, "away")
		case errand.Err != nil:
			got = append(got, errand.Err.Error())
		case len(errand.Grant.Runs) > 0:
			got = append(got, "granted")
		default:
			got = append(got, "spent")
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestErrandsTogetherFareAsTheyDoApart(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	together, apart := openLedger(t, redis.URL+"/1"), openLedger(t, redis.URL+"/2")
	now := engine.Now() / microsecond
	together.clock.server = func() int64 { return now }
	apart.clock.server = together.clock.server
	for round := range 4 { // each has new keys among known ones, and one key twice
		var errands []*engine.Errand
		for _, algorithm := range []limit.Algorithm{limit.SlidingWindow, limit.FixedWindow, limit.TokenBucket, limit.LeakyBucket} {
			for _, key := range []int{round + 10, 0, round + 20, round + 20, 1, round + 30} {
				spec := limit.Spec{Algorithm: algorithm, Threshold: float64(2 + key%2), Burst: 2, Window: time.Hour}
				errands = append(errands, firstErrand(fmt.Sprint(key), spec))
			}
		}
		for _, errand := range deliver(together, errands...) {
			alone := deliver(apart, &engine.Errand{Rule: errand.Rule, Key: errand.Key, Ask: errand.Ask})[0]
			if errand.Err != nil || fmt.Sprint(errand.Grant) != fmt.Sprint(alone.Grant) {
				t.Errorf("round %d, key %s: %v (%v), but alone %v", round, errand.Key, errand.Grant, errand.Err, alone.Grant)
			}
		}
	}
}

func TestNoNewKeyGetsIntoAFullRedisBesideAKnownOne(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	l := openLedger(t, redis.URL)
	expectOutcomes(t, askTogether(l, "ann", "bob"), "granted granted")
	redis.Do("config", "set", "maxmemory", "1")
	expectOutcomes(t, askTogether(l, "ann", "new", "bob", "newer"), "spent away spent away")
	if keys := redis.Do("dbsize"); keys != "2" {
		t.Errorf("Redis has %s keys", keys)
	}
}

// Some managed services look like one server, and have slots all the same.
func TestErrandsGoApartToShardsBehindOneAddress(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", portOf(harness.FreeAddr(t)))
	redis.Do("cluster", "addslotsrange", "0", "16383")
	redis.WaitUntil("it serves", func() bool { return strings.Contains(redis.Do("cluster", "info"), "cluster_state:ok") })
	options, err := parseURL(redis.URL)
	if err != nil {
		t.Fatal(err)
	}
	options.ForceSingleClient = true
	l := &ledger{connection: connect(options), clock: newClock()}
	defer l.close()
	expectOutcomes(t, askTogether(l, "ann", "bob"), "granted granted")
	expectOutcomes(t, askTogether(l, "ann", "cat"), "spent granted")
	if atOnce := l.ErrandsAtOnce(); atOnce != 1 {
		t.Errorf("it still takes %d at once", atOnce)
	}
}
