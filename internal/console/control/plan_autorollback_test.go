package control_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var briefGuard = record.Terms{Guard: &record.Guard{Within: rules.Duration(5 * time.Second), MaxRefused: new(0.2)}}

// secondsOf returns a calm report for each second that a plan's guard judges.
func secondsOf(p record.Plan) (reports []wire.Report) {
	for second := p.Started.Unix() + 1; second <= p.GuardUntil.Unix(); second++ {
		reports = append(reports, wire.Report{N: uint64(len(reports) + 1), Second: second, Total: wire.Counts{Pass: 100}})
	}
	return reports
}

func (c console) awaitLateCounts(p record.Plan) {
	c.t.Helper()
	consoletest.Eventually(c.t, "the guard to wait for counts", func() bool { return len(c.ok(c.Plan(c.t.Context(), lin, p.ID)).Awaited) > 0 })
}

// verdictAfter has an instance speak only once the guard waits for it, and returns the plan when that is over.
func (c console) verdictAfter(conn *uplink.Conn, p record.Plan, reports []wire.Report) record.Plan {
	c.t.Helper()
	c.awaitLateCounts(p)
	consoletest.Eventually(c.t, "a verdict", func() bool {
		_, err := conn.Handle(c.t.Context(), wire.Up{Status: &wire.Status{Version: p.Steps[0].StartVersion}, Reports: reports})
		if err != nil {
			c.t.Fatal(err)
		}
		reports = nil
		p = c.ok(c.Plan(c.t.Context(), lin, p.ID))
		return !p.State.Open()
	})
	return p
}

func TestAGuardSaysNoMoreThanItJudged(t *testing.T) {
	t.Parallel()
	onPay := limit("a", 0)
	onPay.Resource = "pay"
	refused := func(n int64) wire.Counts { return wire.Counts{Block: n, BlockedBy: map[string]int64{"a": n}} }
	for name, test := range map[string]struct {
		change  *rules.Limit
		runs    int64 // the instance's version while the guard watches
		traffic func([]wire.Report) []wire.Report
		want    string
	}{
		"calm":         {limit("a", 5), 2, func(calm []wire.Report) []wire.Report { return calm }, "stayed within"},
		"applied late": {limit("a", 5), 1, func(calm []wire.Report) []wire.Report { return calm }, "not seen in force on gw"},
		"a thin resource": {onPay, 2, func(calm []wire.Report) []wire.Report {
			calm[0].Resources = wire.CountsByName{"pay": refused(19)}
			return calm
		}, "too few requests to pay"},
		"ruin, and then nobody comes": {onPay, 2, func(calm []wire.Report) []wire.Report {
			calm[0].Resources = wire.CountsByName{"pay": refused(50)}
			return calm
		}, "50 of 50 requests to pay were refused"},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := startShop(t)
			conn := c.Connect("gw", wire.Status{Version: test.runs})
			p := c.file(wei, control.PutRule("a", test.change), briefGuard)
			if p = c.verdictAfter(conn, p, test.traffic(secondsOf(p))); !strings.Contains(p.Note, test.want) {
				t.Errorf("the plan is %s: %s", p.State, p.Note)
			}
		})
	}
}

func TestAGuardNamesAnAppOfItsPlanThatItCouldNotJudge(t *testing.T) {
	c, _ := startShop(t)
	c.addApp("pay")
	conn := c.Connect("gw", wire.Status{Version: 2})
	pay, err := c.Uplink.Attach(t.Context(), record.Actor{InstanceOf: "pay"}, "pay", false)
	if err != nil {
		t.Fatal(err)
	}
	defer pay.Close()
	d := sale(time.Time{}, time.Time{}, setting("shop", "a", 5), setting("pay", "a", 0))
	d.Terms = briefGuard
	p := c.ok(c.SavePlan(t.Context(), wei, d, true))
	c.awaitLateCounts(p)
	one := wire.Report{N: 1, Second: p.GuardUntil.Unix(), Total: wire.Counts{Pass: 1}}
	_, err = pay.Greet(t.Context(), wire.Up{
		Hello: &wire.Hello{ID: "pay-1", Boot: "1"}, Status: &wire.Status{Version: 2}, Reports: []wire.Report{one}, Leaving: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	if p = c.verdictAfter(conn, p, secondsOf(p)); !strings.Contains(p.Note, "too few requests to pay") {
		t.Errorf("the plan is %s: %s", p.State, p.Note)
	}
}
