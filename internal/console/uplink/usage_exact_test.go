package uplink_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	coupon = "threshold: 1, window: 24h, scope: cluster"
	// heldBack is the wait of a key that may have some left.
	heldBack = 3250 * time.Millisecond
)

// Instances exchange at their own moments, and a key floods any of them at any time.
func TestWithoutRedisAQuotaIsReachedAndNeverPassed(t *testing.T) {
	const keys = 40
	for _, c := range []struct{ instances, threshold int }{{3, 601}, {2, 11}, {5, 43}, {3, 4}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			f := newFleet(t, c.instances, fmt.Sprintf("threshold: %d, window: 24h, scope: cluster", c.threshold))
			random := rand.New(rand.NewPCG(1, 2))
			passed := make([]int, keys)
			f.tenths(700, func(e *engine.Engine) {
				for key := range keys {
					// The first key floods one instance, and the second all. The others come in bursts, ever more rarely.
					if (key == 0 && e == f.engines[0]) || key == 1 || (key > 1 && random.IntN(key) == 0) {
						passed[key] += f.try(e, fmt.Sprint(key), 1+random.IntN(c.threshold/3))
					}
				}
			})
			if slices.Min(passed) != c.threshold || slices.Max(passed) != c.threshold {
				t.Errorf("the keys got %v", passed)
			}
		})
	}
}

func TestWithoutRedisASmallQuotaIsSpentAtOnceAndOnce(t *testing.T) {
	f := newFleet(t, 3, coupon+", exceptions: {bob: 20}")
	f.wantPassed(f.engines[0], "ann", 1)
	f.wantPassed(f.engines[0], "bob", 20)
	for _, e := range f.engines {
		f.wantPassed(e, "ann", 0)
		f.wantPassed(e, "bob", 0)
	}
	f.seconds(1)
	f.wantUsed("ann", 1)
	f.wantUsed("bob", 20)
}

func TestAKeyThatIsHeldBackIsToldToRetrySoon(t *testing.T) {
	f := newFleet(t, 3, dailyHundred)
	f.wantPassed(f.engines[0], "ann", 33)
	// A client that has none left waits for the reset, so that must not be the window's end.
	if _, v := f.begin(f.engines[0], "ann"); v.RetryAfter != heldBack || v.Reset != v.RetryAfter {
		t.Errorf("a key with permits left is told to retry in %v, and of a reset in %v", v.RetryAfter, v.Reset)
	}
}

// race begins a call on each of those instances. All their bids are in the log before any of them reads it.
func (f *fleet) race(key string, on ...*engine.Engine) (passed []bool) {
	if len(on) == 0 {
		f.storeAllThenRead()
		return nil
	}
	var others []bool
	c, v := f.beginWith(&engine.Call{OnWait: func() { others = f.race(key, on[1:]...) }}, on[0], key)
	c.Finish(engine.Success, f.now)
	return append([]bool{v.Refusal == nil}, others...)
}

func (f *fleet) storeAllThenRead() {
	ups, stored := make([]wire.UsageUp, len(f.engines)), make([]int64, len(f.engines))
	for i, e := range f.engines {
		e.CloseUsage(f.now)
		ups[i] = e.NextUsage()
		down, err := f.post(f.Console, wire.UsageUp{Report: ups[i].Report})
		f.must(err)
		stored[i] = down.Stored
	}
	for i, e := range f.engines {
		down, err := f.post(f.Console, wire.UsageUp{After: ups[i].After})
		f.must(err)
		down.Stored = stored[i]
		e.TakeUsage(&ups[i], &down, f.now, f.now)
	}
}

func TestOfCallsAtOnceTheFirstInTheLogPass(t *testing.T) {
	for name, terms := range map[string]string{
		"sliding": "window: 24h", "month": "algorithm: fixed-window, window: month", "bucket": "algorithm: token-bucket, window: 24h",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 3, "threshold: 3, scope: cluster, "+terms)
			a, b, c := f.engines[0], f.engines[1], f.engines[2]
			if got, want := f.race("ann", c, b, b, a, a), []bool{false, true, false, true, true}; !slices.Equal(got, want) {
				t.Errorf("the calls that passed are %v, want %v", got, want)
			}
			f.seconds(1)
			f.wantUsed("ann", 3)
		})
	}
}

func TestABidIsTakenBackWhenAnotherRuleRefusesItsCall(t *testing.T) {
	f := newFleet(t, 3, coupon)
	own := planOf(t, "threshold: 1, window: 1m")
	own.Name, own.Key = "own", nil
	f.publish(control.PutRule("", own))
	e := f.engines[0]
	// While ann waits, bob takes the instance's one permit.
	_, v := f.beginWith(&engine.Call{OnWait: func() { f.wantPassed(e, "bob", 1) }}, e, "ann")
	if v.Refusal == nil || v.Refusal.Rule != "own" {
		t.Fatalf("the verdict is %+v", v)
	}
	f.seconds(2)
	f.wantPassed(f.engines[1], "ann", 1)
}

func TestGoodLoginsInARowAreNotRefusedOrBanned(t *testing.T) {
	f := newFleet(t, 3, failedLogins)
	for i := range 30 {
		e := f.engines[i%3]
		c, v := f.begin(e, "ann")
		if v.Refusal != nil {
			t.Fatalf("login %d is refused: %+v", i, v)
		}
		isUrgent(e)
		c.Charge(engine.Answer{Status: http.StatusOK}, f.now)
		if !isUrgent(e) {
			t.Fatal("the permit's return waits for the next exchange")
		}
		f.exchange(e)
	}
}

func TestWithTheConsoleAwayEachInstanceKeepsToItsPart(t *testing.T) {
	const failures = coupon + ", countWhen: {status: [401]}"
	for terms, want := range map[string]int{
		coupon: 0, coupon + ", countWhen: {status: [200]}": 0, "threshold: 8, window: 24h, scope: cluster": 2, dailyHundred: 33,
		failures: 1, failures + ", outage: closed": 0, coupon + ", outage: open": 1,
	} {
		t.Run(terms, func(t *testing.T) {
			f := newFleet(t, 3, terms)
			f.now += int64(time.Minute)
			for _, e := range f.engines {
				passed := 0
				for range 50 {
					if _, v := f.begin(e, "ann"); v.Refusal == nil {
						passed++
					}
				}
				if passed != want {
					t.Errorf("%d calls passed on one instance, want %d", passed, want)
				}
			}
			if states := f.engines[0].States(f.now); states[0].State != wire.StateDegraded {
				t.Errorf("the states are %+v", states)
			}
		})
	}
}

func TestACallWaitsOnceForAConsoleThatHasStopped(t *testing.T) {
	f := newFleet(t, 3, "threshold: 3, window: 24h, scope: cluster")
	e, waits := f.engines[0], 0
	for _, key := range []string{"ann", "bob"} {
		if _, v := f.beginWith(&engine.Call{OnWait: func() { waits++ }}, e, key); v.Refusal != nil {
			t.Errorf("%s is refused: %+v", key, v)
		}
	}
	f.seconds(1)
	f.wantUsed("ann", 1)
	f.wantUsed("bob", 1)
	if waits != 1 {
		t.Errorf("calls waited %d times", waits)
	}
}

func TestACallThatCannotWaitForItsBidIsRefusedAndCostsNothing(t *testing.T) {
	f := newFleet(t, 3, coupon)
	e := f.engines[0]
	if _, v := f.beginWith(&engine.Call{Patience: time.Millisecond}, e, "ann"); v.Refusal == nil {
		t.Error("the call passed with no word from the console")
	}
	f.wantPassed(e, "ann", 1)
}

func TestAPartIsNotRenewedBeforeTheOthersHaveReportedTheirs(t *testing.T) {
	f := newFleet(t, 3, "threshold: 900, window: 24h, scope: cluster")
	first := f.engines[0]
	passed := f.try(first, "ann", 900)
	f.exchange(first)
	f.now += int64(990 * time.Millisecond)
	for _, e := range f.engines[1:] { // each spends while its exchange is out, and so reports that a second later
		e.CloseUsage(f.now)
		up := e.NextUsage()
		passed += f.try(e, "ann", 900)
		down, err := f.post(f.Console, up)
		f.must(err)
		e.TakeUsage(&up, &down, f.now, f.now)
	}
	f.now += int64(990 * time.Millisecond)
	f.exchange(first)
	f.wantPassed(first, "ann", 900-passed)
}

func TestARefusalForAPermitThatMayComeBackSaysToRetrySoon(t *testing.T) {
	f := newFleet(t, 3, coupon+", countWhen: {status: [200]}")
	a, b := f.engines[0], f.engines[1]
	held, _ := f.begin(a, "ann")
	for _, cause := range []string{"its bid", "what it has read"} {
		if _, v := f.begin(b, "ann"); v.RetryAfter != heldBack {
			t.Errorf("a call that is refused by %s is told to retry in %v", cause, v.RetryAfter)
		}
	}
	held.Charge(engine.Answer{Status: http.StatusOK}, f.now)
	f.seconds(4)
	if _, v := f.begin(b, "ann"); v.RetryAfter < 23*time.Hour {
		t.Errorf("a spent coupon is told to retry in %v", v.RetryAfter)
	}
}

func TestABidThatIsSentTwiceMayLoseButIsToldToRetrySoon(t *testing.T) {
	f := newFleet(t, 3, coupon)
	a, b := f.engines[0], f.engines[1]
	_, v := f.beginWith(&engine.Call{OnWait: func() {
		a.CloseUsage(f.now)
		_, err := f.post(f.Console, a.NextUsage()) // and the answer is lost
		f.must(err)
		f.wantPassed(b, "ann", 0)
		f.exchange(a)
	}}, a, "ann")
	if v.RetryAfter != heldBack {
		t.Errorf("the verdict is %+v", v)
	}
	f.seconds(3)
	f.wantPassed(a, "ann", 1)
}

func TestAnInstanceThatHasJustLostItsOnlyPeerStillBids(t *testing.T) {
	f := newFleet(t, 2, coupon)
	f.engines[0].SetPeers(1) // the other restarts, and serves before this one hears of it
	f.seconds(30)
	f.wantPassed(f.engines[1], "ann", 1)
	f.wantPassed(f.engines[0], "ann", 0)
}

func TestARefusalForABidThatAnotherRuleMayTakeBackSaysToRetrySoon(t *testing.T) {
	f := newFleet(t, 3, coupon)
	stock := planOf(t, "threshold: 2, window: 24h, scope: cluster")
	stock.Name, stock.Key = "stock", nil
	f.publish(control.PutRule("", stock))
	f.wantPassed(f.engines[0], "ann", 1)
	f.wantPassed(f.engines[1], "ann", 0) // whose bid for the stock is in the log, and its return is not
	if _, v := f.begin(f.engines[2], "bob"); v.RetryAfter != heldBack {
		t.Errorf("bob is told to retry in %v", v.RetryAfter)
	}
	f.seconds(4)
	f.wantPassed(f.engines[2], "bob", 1)
}

func TestACanaryWithASmallQuotaLeavesRoomForTheRest(t *testing.T) {
	f := newFleet(t, 3, "threshold: 30, window: 24h, scope: cluster")
	canary := f.engines[2]
	canary.SetSource(engine.Source{Canary: 1})
	f.must(canary.Apply(&rules.Set{Limits: []*rules.Limit{planOf(t, "threshold: 20, window: 24h, scope: cluster")}}))
	passed := 0
	for _, e := range f.engines {
		passed += f.try(e, "ann", 30)
	}
	if passed != 10+10+6 {
		t.Errorf("%d calls passed, want a third of each instance's threshold", passed)
	}
}

func TestASmallQuotaInShadowCountsWhatItWouldAdmit(t *testing.T) {
	f := newFleet(t, 3, "threshold: 10, window: 24h, scope: cluster, mode: shadow")
	f.try(f.engines[0], "ann", 12)
	f.seconds(1)
	f.wantUsed("ann", 10)
}

// isUrgent also takes the instance's wish for an exchange away.
func isUrgent(e *engine.Engine) bool {
	select {
	case <-e.UsageUrgent():
		return true
	default:
		return false
	}
}

func TestNothingIsUrgentWhileTheConsoleIsAway(t *testing.T) {
	f := newFleet(t, 3, dailyHundred)
	e := f.engines[0]
	for _, key := range []string{"with the console", "without"} {
		isUrgent(e)
		f.wantPassed(e, key, 33)
		if got := isUrgent(e); got != (key != "without") {
			t.Errorf("%s, a key that is held back is urgent: %v", key, got)
		}
		f.now += int64(time.Minute)
	}
}

func TestALimitTooLowToSplitPassesNoMoreAtOnceThanItsThreshold(t *testing.T) {
	for _, algorithm := range []string{"sliding-window", "token-bucket"} {
		t.Run(algorithm, func(t *testing.T) {
			f, passed := newFleet(t, 3, "threshold: 2, window: 1m, scope: cluster, algorithm: "+algorithm), 0
			for _, e := range f.engines {
				passed += f.try(e, "ann", 5)
			}
			if passed != 2 {
				t.Errorf("%d calls passed", passed)
			}
		})
	}
}
