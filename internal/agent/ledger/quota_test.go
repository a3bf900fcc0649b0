package ledger

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// withConsole is an engine that has Redis, and shares its usage.
func withConsole(t *testing.T, redis, app, file string) *engine.Engine {
	t.Helper()
	set, err := rules.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New()
	e.ShareUsage()
	stop, err := Attach(e, "redis://"+redis, app)
	if err != nil || e.Apply(set) != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	exchangeUsage(0, e)
	return e
}

// exchangeUsage gives each engine the reports of all, as would a console whose clock is that far ahead.
func exchangeUsage(ahead time.Duration, engines ...*engine.Engine) {
	now := engine.Now()
	down := wire.UsageDown{Clock: time.Unix(0, now).Add(ahead).UnixMilli()}
	for _, e := range engines {
		e.CloseUsage(now)
		if report := e.NextUsage().Report; report != nil {
			for _, b := range report.Batches {
				b.Seq = now
				down.Batches = append(down.Batches, b)
			}
		}
	}
	for _, e := range engines {
		for inStep := false; !inStep; {
			inStep = e.TakeUsage(new(e.NextUsage()), &down, now, now)
		}
	}
}

func TestALongCallGetsBackWhatItDidNotCost(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for name, window := range map[string]string{"sliding": "window: 24h", "fixed": "algorithm: fixed-window, window: month"} {
		file := "limits: [{name: l, desc: d, resource: job, key: ['arg:0'], scope: cluster, threshold: 1000, cost: 400, " +
			"costFrom: 'header:X', " + window + "}]"
		here, there := withConsole(t, redis.Addr, name, file), withConsole(t, redis.Addr, name, file)
		long := awaitCall(t, here, "ann")
		exchangeUsage(time.Minute, here, there)
		end(long, engine.Answer{Cost: 10, HasCost: true})
		for _, e := range []*engine.Engine{here, there} { // which both ask Redis before the console has heard of the refund
			harness.WaitUntil(t, name+": Redis holds 10 beside the next call's 400", func() bool {
				c, v := beginAs(e, "ann")
				left := v.Remaining
				end(c, engine.Answer{HasCost: true})
				return left == 590
			})
		}
	}
}

func TestARefusalListsTheLimitsThatRedisWasNotAsked(t *testing.T) {
	t.Parallel()
	e := withConsole(t, harness.StartRedis(t).Addr, "shop", `limits:
- {name: burst, desc: d, resource: job, threshold: 1, window: 1h}
- {name: total, desc: d, resource: job, threshold: 50, window: 30m, scope: cluster}
- {name: daily, desc: d, resource: job, threshold: 100, window: 24h, scope: cluster}`)
	end(awaitCall(t, e, "ann"), engine.Answer{})
	c, _ := beginAs(e, "ann")
	got := http.Header{}
	c.Headers(got.Set)
	if policy := got.Get(engine.PolicyHeader); policy != `"burst";q=1;w=3600, "total";q=50;w=1800, "daily";q=100;w=86400` {
		t.Errorf("the policy is %s", policy)
	}
	if state := got.Get(engine.RateLimitHeader); !regexp.MustCompile(`^"burst";r=0;t=\d+, "daily";r=99;t=86400$`).MatchString(state) {
		t.Errorf("the state is %s", state)
	}
}

func TestRetryAfterOfABanCoversAWindowThatIsStillSpent(t *testing.T) {
	t.Parallel()
	engines := threeEngines(t, harness.StartRedis(t).Addr, "shop", "threshold: 1, window: 50m, countWhen: {status: [401]}, banFor: 10m")
	end(awaitCall(t, engines[0], "ann"), engine.Answer{Status: http.StatusUnauthorized})
	var v *engine.Verdict
	harness.WaitUntil(t, "the ban arrives", func() bool {
		_, v = beginAs(engines[1], "ann")
		return v.BannedUntil != 0
	})
	if v.RetryAfter < 45*time.Minute || v.RetryAfter > 50*time.Minute {
		t.Errorf("the window is spent for 50m, and the wait is %v", v.RetryAfter)
	}
}

func TestFailuresThatRedisHasLostStillLeadToABan(t *testing.T) {
	t.Parallel()
	redis, wrong := harness.StartRedis(t), engine.Answer{Status: http.StatusUnauthorized}
	engines := threeEngines(t, redis.Addr, "shop", "threshold: 2, window: 30m, countWhen: {status: [401]}, banFor: 1h")
	end(awaitCall(t, engines[0], "ann"), wrong)
	counts := func() int { return len(strings.Fields(redis.Do("KEYS", "sluice:shop:l:*"))) }
	harness.WaitUntil(t, "Redis has the permit, and that it was kept", func() bool { return counts() == 2 })
	redis.Do("FLUSHALL")
	harness.WaitUntil(t, "Redis is reminded, and the next instance knows of the loss", func() bool {
		return counts() == 1 && len(engines[1].States(engine.Now())) > 0
	})
	end(awaitCall(t, engines[1], "ann"), wrong)
	if bans := bansOf(engines); len(bans) != 1 {
		t.Errorf("two failures began the bans %v", bans)
	}
}
