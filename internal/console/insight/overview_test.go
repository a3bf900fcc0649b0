package insight_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func overview(t *testing.T, c consoletest.Console, actor record.Actor) (lines []string) {
	t.Helper()
	o, err := c.Insight.Overview(t.Context(), actor)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range o.Refusing {
		lines = append(lines, "refusing "+r.Rule)
	}
	for _, trouble := range o.Troubles {
		lines = append(lines, fmt.Sprint(trouble.Condition, " ", trouble.Subject, " ", trouble.Instances))
	}
	return lines
}

func TestTheOverviewListsEachTroubleForThoseWhoMayViewItsApp(t *testing.T) {
	t.Parallel()
	centre := nacostest.NewFake(t)
	centre.SetDown(true)
	c := consoletest.Start(t, pgtest.URL(t), centre.Client(t))
	c.MustPublish(0, consoletest.Only())
	app, err := c.Control.App(t.Context(), consoletest.Admin, "shop")
	if err != nil {
		t.Fatal(err)
	}
	running := func(states ...wire.RuleState) wire.Status {
		return wire.Status{Version: 1, Seq: app.Seq, Rules: states}
	}
	c.Connect("silent", running(wire.RuleState{Rule: "forgotten", State: wire.StateOpen}))
	if _, err := c.Connect("left", wire.Status{}).Handle(t.Context(), wire.Up{Leaving: true}); err != nil {
		t.Fatal(err)
	}
	conns := []*uplink.Conn{
		c.Connect("a", running(wire.RuleState{Rule: "errors", State: wire.StateOpen}, wire.RuleState{Rule: "keys", State: wire.StateDegraded})),
		c.Connect("b", running(wire.RuleState{Rule: "errors", State: wire.StateHalfOpen})),
		c.Connect("behind", wire.Status{}),
		c.Connect("full", wire.Status{Error: "no space left"}),
	}
	want := []string{
		"refusing cap", "breaker-open errors 2", "degraded keys 1", "delivery-failing Nacos 0", "delivery-failing full 0",
		"instance-lagging behind 0", "instance-lost silent 0",
	}
	for n, deadline := uint64(1), time.Now().Add(time.Minute); !slices.Equal(overview(t, c, consoletest.Admin), want); n++ {
		if time.Now().After(deadline) {
			t.Fatalf("got  %q\nwant %q", overview(t, c, consoletest.Admin), want)
		}
		report := wire.Report{N: n, Second: time.Now().Unix(), Rules: map[string]wire.Counts{"cap": {Block: 1}, "roomy": {Pass: 1}}}
		for _, conn := range conns {
			if _, err := conn.Handle(t.Context(), wire.Up{Reports: []wire.Report{report}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := overview(t, c, record.Actor{Rights: record.Rights{Role: record.NoRole, Apps: map[string]record.Role{"other": record.Admin}}}); got != nil {
		t.Errorf("an admin of another app sees %q", got)
	}
	if err := c.Control.SetArchived(t.Context(), consoletest.Admin, "shop", true, "a test"); err != nil || overview(t, c, consoletest.Admin) != nil {
		t.Errorf("an archived app shows %q (%v)", overview(t, c, consoletest.Admin), err)
	}
}

// BenchmarkOverview has 200 apps, all refusing, and 1,000 instances with 50 busy resources each.
func BenchmarkOverview(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	c := consoletest.Start(b, pgtest.URL(b), nil)
	ctx, db, counts := b.Context(), c.Store, c.Traffic

	var boots []store.Boot
	for i := range 200 {
		name := fmt.Sprint("app-", i)
		_, err := c.Control.Publish(ctx, consoletest.Admin, control.Edit{App: name, Reason: "a benchmark", Change: consoletest.Only(consoletest.Limit("cap", 1))})
		check(err)
		app, err := db.App(ctx, name)
		check(err)
		for j := range 5 {
			id := fmt.Sprint("gateway-", j)
			check(db.Greet(ctx, app.ID, wire.Hello{ID: id, Boot: id}, wire.Status{Version: 1, Seq: app.Seq}))
			boots = append(boots, store.Boot{AppID: app.ID, ID: id})
		}
	}
	busy := wire.Counts{Pass: 900, Block: 100, BlockedBy: map[string]int64{"cap": 100}, Latency: []int64{0, 0, 500, 300, 100}}
	report := wire.Report{Total: busy, Rules: map[string]wire.Counts{"cap": busy}, Resources: map[string]wire.Counts{}}
	for i := range 50 {
		report.Resources[fmt.Sprint("resource-", i)] = busy
	}
	catchUp := func() {
		var reports []wire.Report
		for now := time.Now().Unix(); report.Second < now; reports = append(reports, report) {
			report.N, report.Second = report.N+1, max(report.Second+1, now-6)
		}
		var submitted sync.WaitGroup
		for _, boot := range boots {
			submitted.Go(func() { _, _ = counts.Submit(ctx, traffic.Batch{Boot: boot, Instance: boot.ID, Reports: reports}) })
		}
		submitted.Wait()
	}
	for b.Loop() {
		if b.StopTimer(); report.Second < time.Now().Unix()-1 {
			catchUp()
		}
		b.StartTimer()
		if o, err := c.Insight.Overview(ctx, consoletest.Admin); err != nil || len(o.Refusing) != 200 || o.Instances != 1000 {
			b.Fatalf("%d refusing, %d instances: %v", len(o.Refusing), o.Instances, err)
		}
	}
}
