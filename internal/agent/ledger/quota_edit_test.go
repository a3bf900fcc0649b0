package ledger

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/calendar"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// zoneInMidMonth is one where the month is over two hours old, and the hour has five minutes left.
func zoneInMidMonth(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"UTC", "Asia/Kolkata", "Pacific/Kiritimati"} {
		zone, err := calendar.Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		if now := time.Now().In(zone); now.Minute() < 55 && (now.Day() > 1 || now.Hour() > 1) {
			return name
		}
	}
	t.Fatal("no zone will do")
	return ""
}

func TestRedisDropsWhatWasUsedBeforeAShorterWindow(t *testing.T) {
	t.Parallel()
	zone := zoneInMidMonth(t)
	file := func(window string) string {
		return "limits: [{name: l, desc: d, resource: job, scope: cluster, threshold: 1000, algorithm: fixed-window, " +
			"timeZone: " + zone + ", window: " + window + "}]"
	}
	e := withConsole(t, harness.StartRedis(t).Addr, "shop", file("month"))
	now := engine.Now()
	earlier := time.Unix(0, now).Add(-time.Hour).UnixMilli()
	batch := wire.UsageBatch{Rule: "l", Keep: calendar.Month.Milliseconds(), Seq: now}
	batch.Add(wire.Spent{Slot: earlier, At: earlier, Permits: 997})
	e.TakeUsage(new(e.NextUsage()), &wire.UsageDown{Clock: time.Unix(0, now).UnixMilli(), Batches: []wire.UsageBatch{batch}}, now, now)
	for range 3 {
		end(awaitCall(t, e, "ann"), engine.Answer{})
	}
	exchangeUsage(0, e)

	hourly, err := rules.Parse([]byte(file("1h")))
	if err != nil || e.Apply(hourly) != nil {
		t.Fatal(err)
	}
	harness.WaitUntil(t, "Redis holds only this hour's calls", func() bool {
		c, v := beginAs(e, "ann")
		defer end(c, engine.Answer{})
		if v.Refusal == nil && v.Remaining > 996 {
			t.Fatalf("%v are left after four calls", v.Remaining)
		}
		return v.Refusal == nil && len(e.States(engine.Now())) == 0
	})
}
