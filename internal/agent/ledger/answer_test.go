package ledger

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// threeEngines share one cluster limit, with those further fields, on a key.
func threeEngines(t *testing.T, redis, app, fields string) (engines []*engine.Engine) {
	t.Helper()
	set, err := rules.Parse([]byte("limits: [{name: l, desc: d, resource: job, key: ['arg:0'], scope: cluster, " + fields + "}]"))
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		e := engine.New()
		stop, err := Attach(e, "redis://"+redis, app)
		if err != nil || e.Apply(set) != nil {
			t.Fatal(err)
		}
		t.Cleanup(stop)
		engines = append(engines, e)
	}
	return engines
}

func beginAs(e *engine.Engine, user string) (*engine.Call, *engine.Verdict) {
	c := new(engine.Call)
	return c, e.Enter(c, &engine.Entry{Resource: "job", Request: arguments{values: []string{user}}}, engine.Now())
}

// awaitCall waits until a call passes, as a permit that another instance gave back may still be on its way.
func awaitCall(t *testing.T, e *engine.Engine, user string) (c *engine.Call) {
	t.Helper()
	harness.WaitUntil(t, "a call passes", func() bool {
		var v *engine.Verdict
		c, v = beginAs(e, user)
		return v.Refusal == nil
	})
	return c
}

func end(c *engine.Call, answer engine.Answer) {
	c.Charge(answer, engine.Now())
	c.Finish(engine.Success, engine.Now())
}

func bansOf(engines []*engine.Engine) (bans []wire.Ban) {
	for _, e := range engines {
		bans = append(bans, e.UnsentBans(10)...)
	}
	return bans
}

func TestFailedLoginsAreCountedTogether(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	good, wrong := engine.Answer{Status: http.StatusOK}, engine.Answer{Status: http.StatusUnauthorized}
	for name, window := range map[string]string{
		"sliding": "window: 30m", "bucket": "algorithm: token-bucket, window: 30m", "fixed": "algorithm: fixed-window, window: month",
	} {
		engines := threeEngines(t, redis.Addr, name, "threshold: 5, countWhen: {status: [401]}, banFor: 1h, "+window)
		for i := range 30 {
			end(awaitCall(t, engines[i%3], "ann"), good)
		}
		// One failure beside four calls that only hold their permits is no reason for a ban.
		var running []*engine.Call
		for i := range 5 {
			running = append(running, awaitCall(t, engines[i%3], "ann"))
		}
		var guessing sync.WaitGroup
		for i := range 100 {
			guessing.Go(func() {
				if _, v := beginAs(engines[i%3], "ann"); v.Refusal == nil {
					t.Errorf("%s: a sixth call runs", name)
				}
			})
		}
		guessing.Wait()
		end(running[0], wrong)
		for _, c := range running[1:] {
			end(c, good)
		}
		for i := range 4 {
			c := awaitCall(t, engines[i%3], "ann")
			if len(bansOf(engines)) > 0 {
				t.Fatalf("%s: banned after %d failures", name, i+1)
			}
			end(c, wrong)
		}
		harness.WaitUntil(t, "the fifth failure bans", func() bool { return len(bansOf(engines)) > 0 })

		lift := bansOf(engines)[0]
		lift.Since, lift.Lifted = max(time.Now().UnixMilli(), lift.Since+1), true
		for _, e := range engines {
			e.TakeBans([]wire.Ban{lift}, engine.Now())
		}
		for i := range 4 {
			end(awaitCall(t, engines[i%3], "ann"), wrong)
		}
		awaitCall(t, engines[1], "ann")
	}
}

func TestACostIsChargedToAll(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range []string{"sliding-window", "token-bucket"} {
		engines := threeEngines(t, redis.Addr, algorithm, "threshold: 1000, window: 30m, costFrom: 'header:X', algorithm: "+algorithm)
		end(awaitCall(t, engines[0], "ann"), engine.Answer{Cost: 2000, HasCost: true})
		harness.WaitUntil(t, "another instance waits for the whole debt", func() bool {
			c, v := beginAs(engines[1], "ann")
			end(c, engine.Answer{HasCost: true})
			return v.RetryAfter > 25*time.Minute
		})
	}
}

func TestTheLedgerFollowsTheCalendar(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	engines := threeEngines(t, redis.Addr, "shop", "threshold: 3, algorithm: fixed-window, window: month, timeZone: Asia/Shanghai")
	for _, e := range engines {
		end(awaitCall(t, e, "ann"), engine.Answer{})
	}
	now := time.Now().In(time.FixedZone("", 8*60*60))
	left := time.Until(time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, now.Location()))
	if _, v := beginAs(engines[0], "ann"); (v.RetryAfter - left).Abs() > time.Minute {
		t.Errorf("the wait is %v, and the month ends in %v", v.RetryAfter, left)
	}
}

func TestABanTravelsThroughRedis(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t, documentedUser(t, "--requirepass", "admin")...)
	const fields = "threshold: 1, window: 30m, countWhen: {status: [401]}, banFor: 1h"
	engines := threeEngines(t, "sluice:own@"+redis.Addr, "shop", fields)
	end(awaitCall(t, engines[0], "ann"), engine.Answer{Status: http.StatusUnauthorized})
	newcomers := threeEngines(t, "sluice:own@"+redis.Addr, "shop", fields)
	for _, e := range append(engines, newcomers...) {
		harness.WaitUntil(t, "the ban arrives", func() bool {
			c, v := beginAs(e, "ann")
			end(c, engine.Answer{Status: http.StatusOK})
			return v.BannedUntil != 0
		})
	}
	if len(engines[0].UnsentBans(10)) != 1 {
		t.Error("the console would not hear of the ban")
	}
}
