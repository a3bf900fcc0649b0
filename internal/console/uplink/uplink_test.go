package uplink_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestAReleaseReachesAnInstanceOfAnotherConsole(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	here, there := consoletest.Start(t, database, nil), consoletest.Start(t, database, nil)
	here.MustPublish(0, consoletest.Only())
	conn := there.Connect("good", wire.Status{})
	next := func() wire.Release {
		envelope, err := conn.NextEnvelope(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return here.OpenEnvelope(string(envelope))
	}
	first := next()
	here.MustPublish(1, consoletest.Only(consoletest.Limit("a", 1)))
	second := next()
	if first.Version != 1 || second.Version != 2 || second.Seq <= first.Seq {
		t.Fatalf("got %+v, then %+v", first, second)
	}

	there.Connect("full", wire.Status{
		Version: 1, Seq: first.Seq, Error: "no space left", Rules: []wire.RuleState{{Rule: "b", Resource: "/\x00", State: wire.StateOpen}},
	})
	down, err := conn.Handle(t.Context(), wire.Up{Status: &wire.Status{Version: 2, Seq: second.Seq}})
	if d := here.Newest().Delivery; err != nil || down.Peers != 2 || d.Applied != 1 || d.Instances != 2 ||
		!slices.Equal(d.Failures, []string{"full: no space left"}) {
		t.Errorf("delivery %+v, answer %+v, %v", d, down, err)
	}
}

func TestAWrongClockStillChartsAndIsFlagged(t *testing.T) {
	t.Parallel()
	shop := consoletest.Start(t, pgtest.URL(t), nil)
	now := time.Now()
	wrong := now.Add(20 * time.Minute)
	up := wire.Up{Clock: wrong.UnixMilli(), Reports: []wire.Report{{N: 1, Second: wrong.Unix() - 1, Total: wire.Counts{Pass: 7}}}}
	if _, err := shop.Connect("fast", wire.Status{}).Handle(t.Context(), up); err != nil {
		t.Fatal(err)
	}
	got, err := shop.Insight.Traffic(t.Context(), consoletest.Admin, "shop", record.Series{Kind: record.TotalSeries},
		now.Add(-time.Minute), now.Add(time.Minute), 1)
	if err != nil || len(got.Points) != 1 || got.Points[0].Pass != 7 {
		t.Errorf("the last minute has %+v, %v", got.Points, err)
	}
	if instances, _ := shop.Insight.Instances(t.Context(), consoletest.Admin, "shop"); instances[0].ClockSkew < 1140 || instances[0].ClockSkew > 1200 {
		t.Errorf("the skew shows as %d s", instances[0].ClockSkew)
	}
}

func TestWhoMayBeAnInstance(t *testing.T) {
	t.Parallel()
	shop := consoletest.Start(t, pgtest.URL(t), nil)
	for name, actor := range map[string]record.Actor{
		"another app's token":           {InstanceOf: "other"},
		"a person's token":              consoletest.Admin,
		"the bootstrap token from afar": {Bootstrap: true, Rights: consoletest.Admin.Rights},
	} {
		if _, err := shop.Uplink.Attach(t.Context(), actor, "shop", !actor.Bootstrap); !fault.Is(err, fault.Forbidden) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
