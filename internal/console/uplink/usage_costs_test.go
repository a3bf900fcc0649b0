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
)

// spend makes one call of that cost, and returns what it was given.
func (f *fleet) spend(e *engine.Engine, key string, cost int) int {
	c := &engine.Call{OnWait: func() { f.exchange(e) }}
	if e.Enter(c, &engine.Entry{Resource: "api", Cost: cost, Request: withKey{key: key}}, f.now).Refusal != nil {
		return 0
	}
	c.Finish(engine.Success, f.now)
	return cost
}

// tenths moves the clock in tenths of a second, in which each instance has its own moment to exchange, and then acts.
func (f *fleet) tenths(n int, act func(e *engine.Engine)) {
	for tick := range n {
		f.now += int64(time.Second) / 10
		for i, e := range f.engines {
			if tick%10 == 3*i%10 {
				f.exchange(e)
			}
			act(e)
		}
	}
}

func TestALargeCallDoesNotTakeWhatOthersHaveJustSpent(t *testing.T) {
	f := newFleet(t, 3, dailyNineHundred)
	spent := f.try(f.engines[1], "ann", 100) + f.spend(f.engines[0], "ann", 850)
	if spent != 100 {
		t.Errorf("%d of 900 were spent", spent)
	}
	f.seconds(4)
	if f.spend(f.engines[0], "ann", 800) == 0 {
		t.Error("a call of all that is left is refused at its retry")
	}
	f.wantPassed(f.engines[1], "ann", 0)
}

func TestCallsOfAnyCostsStayWithinAQuota(t *testing.T) {
	const keys, busyKeys, threshold = 60, 10, 1000
	for _, terms := range []string{"window: 24h", "algorithm: fixed-window, window: month"} {
		t.Run(terms, func(t *testing.T) {
			f := newFleet(t, 3, fmt.Sprintf("threshold: %d, scope: cluster, %s", threshold, terms))
			random := rand.New(rand.NewPCG(3, 4))
			spent := make([]int, keys)
			f.tenths(300, func(e *engine.Engine) {
				for key := range keys {
					if random.IntN(5+key) == 0 {
						spent[key] += f.spend(e, fmt.Sprint(key), 1+random.IntN(threshold)>>random.IntN(8))
					}
				}
			})
			if slices.Max(spent) > threshold || slices.Min(spent[:busyKeys]) < 0.99*threshold {
				t.Errorf("the keys spent %v", spent)
			}
		})
	}
}

func TestASteadyKeyIsNotRefusedBeforeItsQuotaIsSpent(t *testing.T) {
	for name, busy := range map[string]int{"on all instances": 3, "on one": 1} {
		t.Run(name, func(t *testing.T) {
			const threshold = 450
			f, calls, passed := newFleet(t, 3, fmt.Sprintf("threshold: %d, window: 24h, scope: cluster", threshold)), 0, 0
			f.tenths(threshold/busy, func(e *engine.Engine) {
				if slices.Index(f.engines, e) < busy {
					calls++
					passed += f.try(e, "ann", 1)
				}
			})
			if passed != threshold {
				t.Errorf("%d of the first %d calls passed", passed, calls)
			}
			f.wantPassed(f.engines[2], "ann", 0)
		})
	}
}

func TestAKeyThatIsGivenMoreWaitsForTheConsoleForAnHourAtMost(t *testing.T) {
	f := newFleet(t, 3, dailyHundred)
	e := f.engines[0]
	waits := func() (waited bool) {
		f.beginWith(&engine.Call{OnWait: func() { waited = true; f.exchange(e) }}, e, "ann")
		return waited
	}
	f.try(e, "ann", 100)
	f.seconds(4)
	if !waits() {
		t.Fatal("a key that has run short does not wait")
	}
	f.publish(control.PutRule("plan", planOf(t, "threshold: 100000, window: 24h, scope: cluster")))
	f.now += int64(time.Hour)
	f.seconds(4)
	if waits() {
		t.Error("a key with nearly all of its quota left waits")
	}
}

func TestWhatAnAnswerCostIsKnownToTheNextCallOnAnyInstance(t *testing.T) {
	f := newFleet(t, 3, "threshold: 100000, window: 24h, scope: cluster, costFrom: 'header:X-Cost'")
	first := f.engines[0]
	c, _ := f.begin(first, "ann")
	isUrgent(first)
	c.Charge(engine.Answer{Status: http.StatusOK, Cost: 100000, HasCost: true}, f.now)
	if isUrgent(first) {
		f.exchange(first)
	}
	f.wantPassed(f.engines[1], "ann", 0)
}

func TestAConsoleThatIsBackLetsTheOthersReportBeforeAPartIsPassed(t *testing.T) {
	f := newFleet(t, 3, "threshold: 12, window: 24h, scope: cluster")
	f.now += int64(time.Minute)
	passed := f.try(f.engines[1], "ann", 12) + f.try(f.engines[2], "ann", 12)
	first := f.engines[0]
	f.exchange(first)
	passed += f.try(first, "ann", 12)
	f.seconds(4)
	if passed += f.try(first, "ann", 12); passed != 12 {
		t.Errorf("%d calls passed", passed)
	}
}

const dailyNineHundred = "threshold: 900, window: 24h, scope: cluster"

// announce has a large call of ann's held back, and waits for as long as it is told to.
func (f *fleet) announce(on *engine.Engine, cost int) {
	f.Helper()
	if f.spend(on, "ann", cost) != 0 {
		f.Fatal("a large call passed unannounced")
	}
	f.seconds(4)
}

func TestALargeCallIsExactBesideACanaryAndOnIt(t *testing.T) {
	f := newFleet(t, 3, dailyNineHundred)
	stable, canary := f.engines[0], f.engines[2]
	canary.SetSource(engine.Source{Canary: 1})
	f.must(canary.Apply(&rules.Set{Limits: []*rules.Limit{planOf(t, "threshold: 600, window: 24h, scope: cluster")}}))
	f.announce(stable, 850)
	if spent := f.spend(canary, "ann", 90) + f.spend(stable, "ann", 850); spent != 90 {
		t.Errorf("%d of 900 were spent", spent)
	}
	f.seconds(1)
	if f.spend(canary, "ann", 510) == 0 {
		t.Error("the canary refuses the rest of its quota")
	}
}

func TestALargeCallIsExactJustAfterARollback(t *testing.T) {
	f := newFleet(t, 3, dailyNineHundred)
	f.announce(f.engines[0], 850)
	f.publish(control.PutRule("plan", planOf(t, "threshold: 2000, window: 24h, scope: cluster")))
	spent := f.spend(f.engines[1], "ann", 200)
	f.publish(control.RollBack(1, ""))
	if spent += f.spend(f.engines[0], "ann", 850); spent != 200 {
		t.Errorf("%d of 900 were spent", spent)
	}
}

func TestARefusalForALargeBidThatHasLostSaysToRetrySoon(t *testing.T) {
	f := newFleet(t, 3, dailyNineHundred)
	f.announce(f.engines[0], 500)
	f.spend(f.engines[0], "ann", 500)
	f.spend(f.engines[1], "ann", 500)
	for _, cause := range []string{"its bid", "what it has read"} {
		if _, v := f.begin(f.engines[2], "ann"); v.RetryAfter != heldBack {
			t.Errorf("with 400 left, a call that is refused by %s is told to retry in %v", cause, v.RetryAfter)
		}
	}
}

func TestAnOpenQuotaGivesItsLastPermitsWithTheConsoleAway(t *testing.T) {
	f := newFleet(t, 3, dailyHundred+", outage: open")
	f.announce(f.engines[0], 98)
	f.spend(f.engines[0], "ann", 98)
	f.seconds(4)
	f.now += int64(time.Minute)
	f.wantPassed(f.engines[1], "ann", 1)
}

func TestACallWithinItsPartPassesThoughItCannotWaitForItsBid(t *testing.T) {
	f := newFleet(t, 3, dailyNineHundred)
	f.announce(f.engines[0], 850)
	if _, v := f.beginWith(&engine.Call{Patience: time.Millisecond}, f.engines[1], "ann"); v.Refusal != nil {
		t.Errorf("with all of its quota left, the call is refused: %+v", v)
	}
	f.seconds(1)
	f.wantUsed("ann", 1)
}
