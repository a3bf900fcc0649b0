package traffic_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Each instance stays within its own bound, and names other resources than the rest.
func TestResourcesPastAnAppsBoundAreCountedTogether(t *testing.T) {
	t.Parallel()
	const instances, bound = 12, 20_000
	c := consoletest.Start(t, pgtest.URL(t), nil)
	ruled := consoletest.Limit("checkout-rate", 10)
	ruled.Resource = "checkout"
	c.MustPublish(0, consoletest.Only(ruled))
	now, one := time.Now(), wire.Counts{Pass: 1}
	send := func(instance string, resources wire.CountsByName) {
		report := wire.Report{N: 1, Second: now.Unix() - 1, Total: wire.Counts{Pass: int64(len(resources))}, Resources: resources, Canary: 7}
		if _, err := c.Connect(instance, wire.Status{}).Handle(t.Context(), wire.Up{Reports: []wire.Report{report}}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range instances {
		own := wire.CountsByName{}
		for j := range engine.MaxResources {
			own[fmt.Sprintf("/orders/%d/%d", i, j)] = one
		}
		send(fmt.Sprint("service-", i), own)
	}
	send("late", wire.CountsByName{"checkout": one, "/orders/0/0": one, "new": one})

	app, err := c.Store.App(t.Context(), "shop")
	if err != nil {
		t.Fatal(err)
	}
	period := traffic.InSteps(now.Add(-time.Minute), now, 60)
	names, err := c.Traffic.Busiest(t.Context(), app.ID, period, record.ResourceSeries)
	if err != nil || len(names) != bound+2 {
		t.Errorf("%d resources are charted (%v), want %d, the rule's and the rest", len(names), err, bound)
	}
	const all = instances*engine.MaxResources + 3
	for name, want := range map[string]int64{"": all, "checkout": 1, "/orders/0/0": 2, "new": 0, wire.OtherResources: all - bound - 2} {
		series := record.Series{Kind: record.ResourceSeries, Name: name}
		if name == "" {
			series.Kind = record.TotalSeries
		}
		whole, err := c.Traffic.Read(t.Context(), app.ID, period, []record.Series{series})
		if err != nil {
			t.Fatal(err)
		}
		canary, err := c.Traffic.ReadCanary(t.Context(), app.ID, 7, period, []string{name})
		if err != nil {
			t.Fatal(err)
		}
		if passes(whole[0]) != want || passes(canary[0]) != want {
			t.Errorf("%q has %d passes, and %d in the canary; want %d", name, passes(whole[0]), passes(canary[0]), want)
		}
	}
}

func passes(points []record.Point) (sum int64) {
	for _, p := range points {
		sum += p.Pass
	}
	return sum
}
