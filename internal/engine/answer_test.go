package engine

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func loginRule(more string) string {
	return "limits: [{name: logins, resource: job, key: ['arg:0'], threshold: 5, window: 10m, countWhen: {status: [401]}, " + more + "}]"
}

// try makes one call as user, which is answered at once with status.
func (r *rig) try(user string, status int) Verdict {
	c, v := r.begin(withArgs(user))
	c.Charge(Answer{Status: status}, r.now)
	c.Finish(Success, r.now)
	return v
}

// guesses returns how many of n wrong passwords in a row get a try.
func (r *rig) guesses(user string, n int) (tries int) {
	for range n {
		if r.try(user, http.StatusUnauthorized).Refusal == nil {
			tries++
		}
	}
	return tries
}

func (r *rig) wantGuesses(user string, want int) {
	r.t.Helper()
	if got := r.guesses(user, want+20); got != want {
		r.t.Errorf("at %v, %s had %d tries, want %d", time.Duration(r.now-epoch), user, got, want)
	}
}

// ledgerModel is a naive limit that counts by the answer: a list of all that was ever charged.
type ledgerModel struct {
	fixed       bool
	charges     []*modelCharge
	bannedUntil time.Duration
}

type modelCharge struct {
	at      time.Duration
	permits int
	held    bool
}

const modelWindow, modelThreshold, modelBan = 10 * time.Minute, 5, 7 * time.Minute

func (m *ledgerModel) sum(now time.Duration, withHeld bool) (sum int) {
	for _, c := range m.charges {
		counts := c.at > now-modelWindow
		if m.fixed {
			counts = c.at >= now.Truncate(modelWindow)
		}
		if counts && (withHeld || !c.held) {
			sum += c.permits
		}
	}
	return sum
}

func TestCountingByTheAnswerAgainstAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		algorithm := rapid.SampledFrom([]string{"sliding-window", "fixed-window"}).Draw(rt, "algorithm")
		r := newRig(t, loginRule("costFrom: 'header:X-Cost', banFor: 7m, algorithm: "+algorithm))
		m := ledgerModel{fixed: algorithm == "fixed-window"}
		var now time.Duration
		var open []*Call
		var held []*modelCharge
		for range 60 {
			switch action := rapid.IntRange(0, 5).Draw(rt, "action"); {
			case action == 0:
				now += time.Duration(rapid.IntRange(1, 6).Draw(rt, "minutes")) * time.Minute
				r.at(now)
			case action < 4 || len(open) == 0:
				c, v := r.begin(withArgs("ann"))
				banned := now < m.bannedUntil
				passes := !banned && m.sum(now, true) < modelThreshold
				if (v.Refusal == nil) != passes || (v.BannedUntil != 0) != banned {
					rt.Fatalf("at %v the verdict is %+v; the model passes: %t, bans: %t", now, v, passes, banned)
				}
				if passes {
					charge := &modelCharge{now, 1, true}
					m.charges, open, held = append(m.charges, charge), append(open, c), append(held, charge)
				}
			default:
				i := rapid.IntRange(0, len(open)-1).Draw(rt, "call")
				status, cost := rapid.SampledFrom([]int{200, 401}).Draw(rt, "status"), rapid.IntRange(0, 3).Draw(rt, "cost")
				open[i].Charge(Answer{Status: status, Header: http.Header{"X-Cost": {fmt.Sprint(cost)}}}, r.now)
				open[i].Finish(Success, r.now)
				held[i].held = false
				if status == 200 || cost == 0 {
					held[i].permits = 0
				} else {
					m.charges = append(m.charges, &modelCharge{now, cost - 1, false})
					if m.sum(now, false) >= modelThreshold && now >= m.bannedUntil {
						m.bannedUntil = now + modelBan
					}
				}
				open, held = slices.Delete(open, i, i+1), slices.Delete(held, i, i+1)
			}
		}
	})
}

func TestGuessesAtOnceGetNoMoreThanInARow(t *testing.T) {
	for _, more := range []string{"algorithm: sliding-window", "algorithm: fixed-window", "algorithm: token-bucket", "scope: cluster"} {
		r := newRig(t, loginRule("banFor: 15m, "+more))
		for range 50 {
			if v := r.try("ann", http.StatusOK); v.Refusal != nil {
				t.Fatalf("%s: a good login was refused", more)
			}
		}
		var running []*Call
		for range 100 {
			if c, v := r.begin(withArgs("ann")); v.Refusal == nil {
				running = append(running, c)
			}
		}
		if len(running) != 5 || len(r.UnsentBans(1)) != 0 {
			t.Errorf("%s: %d calls run, and the bans are %v", more, len(running), r.UnsentBans(1))
		}
		for _, c := range running {
			c.Finish(Ignored, r.now) // their callers hang up
		}
		if v := r.try("ann", http.StatusOK); v.BannedUntil == 0 {
			t.Errorf("%s: hanging up earned free guesses: %+v", more, v)
		}
	}
}

func TestCostFrom(t *testing.T) {
	for text, want := range map[string]int64{
		"40": 40, " 0 ": 0, "2.5": 3, "": 7, "-1": 7, "many": 7, "NaN": 7, "Inf": 7, "1e18": 7, "4, 5": 7,
	} {
		r := newRig(t, "limits: [{name: tokens, resource: job, threshold: 100, window: 1h, cost: 7, costFrom: 'header:x-tokens'}]")
		c, _ := r.begin(job)
		c.Charge(Answer{Status: http.StatusOK, Header: http.Header{"X-Tokens": {text}}}, r.now)
		c.Finish(Success, r.now)
		if _, v := r.begin(job); 100-7-v.Remaining != want {
			t.Errorf("%q cost %d, want %d", text, 100-7-v.Remaining, want)
		}
	}
}

func TestACostlyAnswerPutsABucketInDebt(t *testing.T) {
	r := newRig(t, "limits: [{name: tokens, resource: job, algorithm: token-bucket, threshold: 100, costFrom: 'header:X-Tokens'}]")
	c, _ := r.begin(job)
	c.Charge(Answer{Cost: 1099, HasCost: true}, r.now)
	c.Finish(Success, r.now)
	if v := r.enter(job); v.RetryAfter.Round(time.Millisecond) != 10*time.Second {
		t.Errorf("the wait is %v, want 10s", v.RetryAfter)
	}
}

func TestABanOutlastsTheWindowAndARestartAndThenEnds(t *testing.T) {
	r := newRig(t, loginRule("banFor: 15m"))
	r.wantGuesses("ann", 5)
	var saved bytes.Buffer
	if err := r.Save(&saved, 0, time.Unix(0, r.now), r.now); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(saved.Bytes(), []byte("ann")) {
		t.Error("the saved state holds a key")
	}
	next := &rig{New(), t, epoch + int64(14*time.Minute)}
	if err := next.Restore(&saved, time.Unix(0, next.now), next.now); err != nil {
		t.Fatal(err)
	}
	next.apply(loginRule("banFor: 15m"))
	v := next.try("ann", http.StatusOK)
	if v.RetryAfter != time.Minute || !strings.Contains(v.Refusal.Message, "Banned until 2024-10-04T00:15:00Z") {
		t.Errorf("the verdict is %+v, with %+v", v, v.Refusal)
	}
	next.wantGuesses("bob", 5)
	next.at(15 * time.Minute)
	next.wantGuesses("ann", 5)
}

func TestBansAndLiftsTravel(t *testing.T) {
	a, b := newRig(t, loginRule("banFor: 15m")), newRig(t, loginRule("banFor: 15m"))
	a.wantGuesses("ann", 5)
	bans := a.UnsentBans(10)
	a.TakeBans(bans, a.now)
	b.TakeBans(bans, b.now)
	if len(bans) != 1 || bans[0].Key != "ann" || len(a.UnsentBans(10)) != 0 {
		t.Fatalf("sent %v, and then %v", bans, a.UnsentBans(10))
	}
	b.wantGuesses("ann", 0)

	lift := bans[0]
	lift.Since, lift.Lifted = lift.Since+1, true
	for _, r := range []*rig{a, b} {
		r.TakeBans([]wire.Ban{lift, bans[0]}, r.now)
		r.guesses("ann", 2)
		r.TakeBans([]wire.Ban{lift}, r.now) // as after a reconnect
		r.wantGuesses("ann", 3)
	}
}

func TestAShorterBanForShortensBans(t *testing.T) {
	r := newRig(t, loginRule("banFor: 24h"))
	r.wantGuesses("ann", 5)
	r.apply(loginRule("banFor: 15m"))
	r.at(15 * time.Minute)
	r.wantGuesses("ann", 5)
}

func TestAShadowRuleBansNobody(t *testing.T) {
	r := newRig(t, loginRule("banFor: 15m, mode: shadow"))
	r.guesses("ann", 5)
	r.at(12 * time.Minute)
	if tries := r.guesses("ann", 3); tries != 3 || r.Drain(r.now).Rules["logins"].Shadow != 3 || len(r.UnsentBans(1)) != 0 {
		t.Errorf("%d tries, and the bans are %v", tries, r.UnsentBans(1))
	}
	r.apply(loginRule("banFor: 15m"))
	r.wantGuesses("ann", 5)
}

func TestOneSlipWithinASmallShareBansNobody(t *testing.T) {
	r := newRig(t, loginRule("banFor: 15m, scope: cluster"))
	r.SetPeers(3)
	r.now = Now()
	if tries := r.guesses("ann", 4); tries != 1 || len(r.UnsentBans(1)) != 0 {
		t.Errorf("%d tries, and the bans are %v", tries, r.UnsentBans(1))
	}
	r.guesses("ann", 1)
	if len(r.UnsentBans(1)) != 1 {
		t.Error("five tries began no ban")
	}
}

func TestAFullTableKeepsItsBans(t *testing.T) {
	r := newRig(t, "limits: [{name: once, resource: job, key: ['arg:0'], threshold: 1, banFor: 1m}]")
	for i := range wire.MaxBans + 1 {
		r.try(fmt.Sprint(i), http.StatusOK)
	}
	r.at(2 * time.Second)
	if len(r.States(r.now)) != 1 || r.try("0", 200).BannedUntil == 0 || r.try(fmt.Sprint(wire.MaxBans), 200).Refusal != nil {
		t.Errorf("the states are %v", r.States(r.now))
	}
	r.at(time.Minute)
	r.tidy(r.now)
	if size := r.bans.size.Load(); size != 0 {
		t.Errorf("%d bans are kept after their end", size)
	}
}

func TestAMonthInAZoneKeepsItsCountThroughEditsAndARestart(t *testing.T) {
	const file = "limits: [{name: m, resource: job, algorithm: fixed-window, threshold: %d, window: %s, timeZone: Europe/Berlin}]"
	r := &rig{New(), t, time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC).UnixNano()}
	r.apply(fmt.Sprintf(file, 10, "day"))
	r.wantBurst(10, job)
	r.apply(fmt.Sprintf(file, 13, "month"))
	var saved bytes.Buffer
	if err := r.Save(&saved, 0, time.Unix(0, r.now), r.now); err != nil {
		t.Fatal(err)
	}
	r = &rig{New(), t, time.Date(2027, 3, 31, 21, 59, 0, 0, time.UTC).UnixNano()} // summer time has begun
	if err := r.Restore(&saved, time.Unix(0, r.now), r.now); err != nil {
		t.Fatal(err)
	}
	r.apply(fmt.Sprintf(file, 13, "month"))
	r.tidy(r.now)
	r.wantBurst(3, job)
	if v := r.enter(job); v.RetryAfter != time.Minute {
		t.Errorf("the month ends in %v", v.RetryAfter)
	}
	r.sleep(time.Minute)
	r.wantBurst(13, job)
}

func TestRateLimitFields(t *testing.T) {
	r := newRig(t, `limits:
- {name: 每秒, resource: job, threshold: 1}
- {name: monthly, resource: job, algorithm: fixed-window, window: month, threshold: 1000, key: ['arg:0'], exceptions: {vip: 5000}}
- {name: busy, resource: job, algorithm: concurrency, threshold: 8}
- {name: trial, resource: job, threshold: 1, mode: shadow}`)
	const policy = `"%E6%AF%8F%E7%A7%92";q=1;w=1, "monthly";q=5000;w=2678400, "busy";q=8;qu="concurrent-requests"`
	const state = `"%E6%AF%8F%E7%A7%92";r=0;t=1, "monthly";r=4999;t=2419200, "busy";r=7`
	for _, call := range []string{"passes", "is refused"} {
		c, _ := r.begin(withArgs("vip"))
		got := http.Header{}
		c.Headers(got.Set)
		if got.Get(PolicyHeader) != policy || got.Get(RateLimitHeader) != state || got.Get(LimitHeader) != "1" {
			t.Errorf("a call that %s has %v", call, got)
		}
	}
}

func TestCountingAndItsHeadersAllocateNothing(t *testing.T) {
	r := newRig(t, loginRule("banFor: 15m, costFrom: 'header:X-Cost'"))
	r.guesses("bob", 5)
	c, entry := new(Call), withArgs("ann")
	allocations := testing.AllocsPerRun(100, func() {
		r.Enter(c, &entry, r.now)
		c.Headers(func(string, string) {})
		c.Charge(Answer{Status: http.StatusOK}, r.now)
		c.Finish(Success, r.now)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
