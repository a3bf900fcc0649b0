package uplink_test

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/engine"
)

// failedLogins is the rule of the guide to logins. A fleet has no Redis.
const failedLogins = "threshold: 5, window: 10m, countWhen: {status: [401]}, banFor: 15m, scope: cluster"

// logIn makes one call, which is answered at once with status.
func (f *fleet) logIn(e *engine.Engine, key string, status int) engine.Verdict {
	c, v := f.begin(e, key)
	c.Charge(engine.Answer{Status: status}, f.now)
	c.Finish(engine.Success, f.now)
	return v
}

// passBans does what the instances' sockets would.
func (f *fleet) passBans() (bans int) {
	for _, e := range f.engines {
		if unsent := e.UnsentBans(10); len(unsent) > 0 {
			f.must(f.Store.PutBans(f.Context(), f.app().ID, unsent))
		}
	}
	news, _, err := f.Store.BansAfter(f.Context(), f.app().ID, 0)
	f.must(err)
	for _, e := range f.engines {
		e.TakeBans(news, f.now)
	}
	return len(news)
}

func TestWithoutRedisFailedLoginsAddUpWhereverTheyLand(t *testing.T) {
	for name, instances := range map[string][]int{"on one": {0, 0, 0, 0, 0}, "on all": {0, 1, 2, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 3, failedLogins)
			for failures, i := range instances {
				for _, status := range []int{http.StatusOK, http.StatusUnauthorized} {
					if v := f.logIn(f.engines[i], "ann", status); v.Refusal != nil {
						t.Fatalf("after %d failures, a login is refused for %v", failures, v.RetryAfter)
					}
				}
				f.seconds(4)
			}
			f.passBans()
			if v := f.logIn(f.engines[2], "ann", http.StatusOK); v.BannedUntil == 0 {
				t.Errorf("five failures began no ban: %+v", v)
			}
		})
	}
}

func TestWithoutRedisAFloodOfGuessesGetsNoMoreThanFive(t *testing.T) {
	for name, terms := range map[string]string{
		"short": failedLogins, "quota": "threshold: 5, window: 1h, countWhen: {status: [401]}, banFor: 1h, scope: cluster",
	} {
		t.Run(name, func(t *testing.T) {
			f, tries := newFleet(t, 3, terms), 0
			for range 8 {
				var running []*engine.Call
				for i := range 100 {
					if c, v := f.begin(f.engines[i%3], "ann"); v.Refusal == nil {
						running = append(running, c)
					}
				}
				tries += len(running)
				for _, c := range running {
					c.Charge(engine.Answer{Status: http.StatusUnauthorized}, f.now)
					c.Finish(engine.Success, f.now)
				}
				f.seconds(1)
				f.passBans()
			}
			if bans := f.passBans(); tries == 0 || tries > 5 || bans != 1 {
				t.Errorf("the flood had %d tries, and began %d bans", tries, bans)
			}
		})
	}
}

func TestWithoutRedisALiftEmptiesTheSharedCount(t *testing.T) {
	f := newFleet(t, 1, failedLogins)
	f.now -= int64(time.Minute) // so that the failures are before the lift, which is on the real clock
	f.seconds(1)
	for range 5 {
		f.logIn(f.engines[0], "ann", http.StatusUnauthorized)
	}
	f.seconds(1)
	f.passBans()

	f.must(f.Control.ResetUsage(f.Context(), support, "shop", record.UsageReset{Rule: "plan", Key: "ann", Reason: "she called"}))
	f.now = engine.Now() + int64(time.Second)
	f.seconds(1)
	f.passBans()
	for failures := range 5 {
		if v := f.logIn(f.engines[0], "ann", http.StatusUnauthorized); v.Refusal != nil {
			t.Fatalf("after the lift and %d failures, a login is refused for %v", failures, v.RetryAfter)
		}
	}
}

func TestRetryAfterOfABanCoversAQuotaThatIsStillSpent(t *testing.T) {
	f := newFleet(t, 2, "threshold: 2, window: 24h, banFor: 3h, scope: cluster")
	for _, e := range f.engines {
		f.now += int64(time.Hour)
		f.seconds(4)
		f.try(e, "ann", 1)
		f.seconds(2)
	}
	f.passBans()
	for _, e := range f.engines {
		if _, v := f.begin(e, "ann"); v.BannedUntil == 0 || v.RetryAfter.Round(time.Minute) != 23*time.Hour {
			t.Errorf("the first permit is back in 23h, and the verdict is %+v", v)
		}
	}
}

func TestUsageSurvivesChangesOfTierAndOfTheSigningKey(t *testing.T) {
	const monthly = "threshold: 10, algorithm: fixed-window, window: month, scope: cluster, tierBy: 'arg:0', "
	f := newFleet(t, 1, monthly+"tiers: {other: 50}")
	f.wantPassed(f.engines[0], "ann", 10)
	f.seconds(1)
	f.publish(control.PutRule("plan", planOf(t, monthly+"tiers: {ann: 25}")))
	f.wantPassed(f.engines[0], "ann", 15)
	f.seconds(1)

	_, err := f.Control.ReplaceKey(f.Context(), support, record.KeyReplacement{Reason: "yearly"})
	f.must(err)
	f.wantPassed(f.replaceAll(), "ann", 0)
	f.publish(control.RollBack(1, ""))
	f.wantPassed(f.engines[0], "ann", 0)
	f.wantUsed("ann", 25)
	f.publish(control.PutRule("plan", planOf(t, monthly+"tiers: {ann: 30}")))
	f.wantPassed(f.replaceAll(), "ann", 5)
}

func TestGoodLoginsUnderWayElsewhereBanNobody(t *testing.T) {
	f := newFleet(t, 3, failedLogins)
	var good []*engine.Call
	for i := range 4 {
		c, _ := f.begin(f.engines[1+i%2], "ann")
		good = append(good, c)
	}
	f.seconds(10)
	f.logIn(f.engines[0], "ann", http.StatusUnauthorized)
	for _, c := range good {
		c.Charge(engine.Answer{Status: http.StatusOK}, f.now)
	}
	f.seconds(2)
	if bans := f.passBans(); bans != 0 {
		t.Errorf("one failure began %d bans", bans)
	}
}

func TestFailuresBeforeALiftDoNotCountTowardTheNextBan(t *testing.T) {
	f := newFleet(t, 3, failedLogins)
	fail := func(times int) {
		for i := range times {
			f.logIn(f.engines[i%3], "ann", http.StatusUnauthorized)
			f.seconds(1)
		}
	}
	f.now -= int64(time.Minute) // so that the failures are before the lift, which is on the real clock
	f.seconds(1)
	fail(5)
	f.passBans()
	f.must(f.Control.ResetUsage(f.Context(), support, "shop", record.UsageReset{Rule: "plan", Key: "ann", Reason: "she called"}))
	f.now = engine.Now() + int64(time.Second)
	f.seconds(1)
	f.passBans()
	fail(4)
	f.passBans()
	if v := f.logIn(f.engines[0], "ann", http.StatusOK); v.Refusal != nil {
		t.Fatalf("after the lift and four failures, the verdict is %+v", v)
	}
	fail(1)
	f.passBans()
	if v := f.logIn(f.engines[1], "ann", http.StatusOK); v.BannedUntil == 0 {
		t.Errorf("five more failures began no ban: %+v", v)
	}
}

func TestARestartCountsAnUnsentRefundOnce(t *testing.T) {
	f := newFleet(t, 3, "threshold: 5, window: 24h, countWhen: {status: [401]}, scope: cluster")
	e := f.engines[0]
	for range 3 {
		f.logIn(e, "ann", http.StatusUnauthorized)
	}
	good, _ := f.begin(e, "ann")
	f.seconds(4)
	good.Charge(engine.Answer{Status: http.StatusOK}, f.now)
	var saved bytes.Buffer
	f.must(e.Save(&saved, 0, time.Unix(0, f.now), f.now))

	restarted := engine.New() // with the console away
	restarted.ShareUsage()
	f.must(restarted.Restore(&saved, time.Unix(0, f.now), f.now))
	f.apply(restarted)
	if _, v := f.begin(restarted, "ann"); v.Remaining != 1 {
		t.Errorf("3 of 5 are spent and this call takes one, yet %d remain", v.Remaining)
	}
}

func TestGoodLoginsThatAreRefusedAreNoTries(t *testing.T) {
	f := newFleet(t, 3, failedLogins)
	for range 5 {
		f.begin(f.engines[0], "ann")
	}
	f.wantPassed(f.engines[1], "ann", 0)
	if bans := f.passBans(); bans != 0 {
		t.Errorf("with no failure there are %d bans", bans)
	}
}

func TestFiveFailuresAtOnceOnSeveralInstancesBeginABan(t *testing.T) {
	f := newFleet(t, 3, failedLogins)
	var guesses []*engine.Call
	for i := range 5 {
		c, _ := f.begin(f.engines[i%3], "ann")
		guesses = append(guesses, c)
	}
	for _, c := range guesses {
		c.Charge(engine.Answer{Status: http.StatusUnauthorized}, f.now)
	}
	f.seconds(1)
	if bans := f.passBans(); bans != 1 {
		t.Errorf("there are %d bans", bans)
	}
}

func TestFailuresAddUpAcrossTheEndOfAReset(t *testing.T) {
	f := newFleet(t, 3, "threshold: 5, window: 1h, countWhen: {status: [401]}, banFor: 2h, scope: cluster")
	f.logIn(f.engines[0], "ann", http.StatusUnauthorized)
	f.seconds(1)
	f.must(f.Control.ResetUsage(f.Context(), support, "shop", record.UsageReset{Rule: "plan", Key: "ann", Reason: "she called"}))
	f.now += int64(35 * time.Minute)
	for i := range 5 {
		f.seconds(2)
		f.logIn(f.engines[i%3], "ann", http.StatusUnauthorized)
		f.now += int64(10 * time.Minute)
	}
	if len(f.engines[1].UnsentBans(1)) != 1 {
		t.Error("the fifth failure began no ban")
	}
}
