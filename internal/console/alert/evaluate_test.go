package alert

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const aRound = 2 * time.Second

func TestAWaveringConditionFiresOnceAndClearsOnce(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "Breakers", Condition: record.BreakerOpen})
	open := []record.Trouble{{App: "shop", Condition: record.BreakerOpen, Subject: "errors", Instances: 2}}
	r.expect(aRound)
	r.troubles = open
	r.expect(3*aRound, "FIRING · shop · Breakers · errors | Instances with the breaker open: 2")
	r.troubles = nil
	r.expect(calmFor - aRound)
	r.troubles = []record.Trouble{open[0], {App: "pay", Condition: record.LimitDegraded, Subject: "cap"}}
	r.expect(aRound)
	if firing := must(r.store.FiringIncidents(t.Context())); len(firing) != 1 || firing[0].Subject != "errors" {
		t.Errorf("firing: %+v", firing)
	}
	r.troubles = nil
	r.expect(2*calmFor, "RESOLVED · shop · Breakers · errors | Cleared after 26s")
}

func TestAnAlertWaitsOutItsFor(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "Lag", App: "shop", Condition: record.InstanceLagging, For: rules.Duration(3 * aRound)})
	lagging := []record.Trouble{{App: "pay", Condition: record.InstanceLagging, Subject: "elsewhere"}}
	for i := range 5 {
		lagging = append(lagging, record.Trouble{App: "shop", Condition: record.InstanceLagging, Subject: fmt.Sprint("gw-", i)})
	}
	r.troubles = lagging
	r.expect(3 * aRound)
	r.troubles = nil
	r.expect(aRound)
	r.troubles = lagging
	r.expect(3 * aRound)
	r.expect(aRound, "FIRING · shop · Lag | Instances behind the live release: 5 | gw-0, gw-1, gw-2, …")
}

func TestThoseWhoHeardOfAnIncidentHearItWithdrawn(t *testing.T) {
	r := newRig(t)
	drift, delivery := r.alert(record.Alert{Name: "Drift", Condition: record.RulesDrifted}), r.alert(record.Alert{Name: "Out", Condition: record.DeliveryFailing})
	r.troubles = []record.Trouble{
		{App: "shop", Condition: record.RulesDrifted, Subject: "shop-flow"}, {App: "pay", Condition: record.DeliveryFailing, Subject: "Nacos", Detail: "it is down"},
	}
	r.expect(aRound, "FIRING · shop · Drift | Data IDs edited in Nacos, outside Sluice: 1 | shop-flow",
		"FIRING · pay · Out | Failing deliveries of the live release: 1 | Nacos: it is down")
	must(0, r.DeleteAlert(t.Context(), record.System, drift.ID))
	delivery.Disabled, delivery.Channels = true, nil
	must(r.ChangeAlert(t.Context(), record.System, delivery.ID, delivery))
	const why = " | The alert was changed or removed, or the app archived"
	r.expect(3*aRound, "WITHDRAWN · shop · Drift"+why, "WITHDRAWN · pay · Out"+why)
}

func TestAnOutageOfTheConsolesLosesNoInstanceAndClearsNothing(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "Lost", Condition: record.InstanceLost})
	r.alert(record.Alert{Name: "Keys", Condition: record.LimitDegraded})
	r.troubles = []record.Trouble{{App: "shop", Condition: record.LimitDegraded, Subject: "cap", Instances: 1}}
	r.expect(aRound, "FIRING · shop · Keys · cap | Instances with the limit degraded: 1")
	r.now = r.now.Add(time.Minute)
	r.troubles = []record.Trouble{{App: "shop", Condition: record.InstanceLost, Subject: "gw"}}
	r.expect(reconnectGrace)
	r.expect(aRound, "FIRING · shop · Lost | Instances lost: 1 | gw")
}

func TestRefusalsAreCountedOverTheirWindow(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.traffic.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })

	// For five minutes, each second passes 8 requests and refuses 2, and a guarded call besides.
	start := time.Now().Unix() - 300
	boot := store.Boot{AppID: must(r.store.App(ctx, "shop")).ID, ID: "boot"}
	must(0, r.store.Greet(ctx, boot.AppID, wire.Hello{ID: "gw", Boot: boot.ID}, wire.Status{}))
	batch := traffic.Batch{Boot: boot, Instance: "gw"}
	slow := append(make([]int64, wire.LatencyBucket(500_000)), 8) // from 393 to 524 ms
	for i := range int64(300) {
		batch.Reports = append(batch.Reports, wire.Report{
			N: uint64(i + 1), Second: start + i, Total: wire.Counts{Pass: 8, Block: 2, Errors: 2, Latency: slow},
			Rules:     map[string]wire.Counts{"cap": {Pass: 8, Block: 2}, "bank": {Block: 1}, "idle": {Pass: 8}},
			Resources: map[string]wire.Counts{"order": {Pass: 2, Block: 2, Errors: 2, BlockedBy: map[string]int64{"cap": 2}}},
		})
	}
	must(r.traffic.Submit(ctx, batch))
	// A Java instance names no rule, and its outbound calls are in no total.
	batch.Boot = store.Boot{AppID: must(r.store.App(ctx, "pay")).ID, ID: "java"}
	must(0, r.store.Greet(ctx, batch.AppID, wire.Hello{ID: "java", Boot: "java"}, wire.Status{}))
	for i, report := range batch.Reports {
		batch.Reports[i] = wire.Report{N: report.N, Second: report.Second, Resources: map[string]wire.Counts{"charge": {Block: 1}}}
	}
	must(r.traffic.Submit(ctx, batch))
	must(0, r.traffic.Compact(ctx, time.Now().Add(-time.Minute)))

	window := rules.Duration(250 * time.Second) // over whole minutes, a part of one, and the inbox
	for _, a := range []record.Alert{
		{Name: "a", Condition: record.BlockCount, Threshold: 749},
		{Name: "b", Condition: record.BlockCount, Threshold: 750},
		{Name: "c", Condition: record.BlockRatio, Threshold: 0.19},
		{Name: "d", Condition: record.BlockRatio, Threshold: 0.2},
		{Name: "e", Condition: record.BlockRatio, Threshold: 0.1, MinRequests: 2501},
		{Name: "f", Condition: record.BlockCount, App: "shop", Rule: "bank"},
		{Name: "g", Condition: record.BlockRatio, App: "shop", Resource: "order", Threshold: 0.4},
		{Name: "h", Condition: record.BlockCount, App: "shop", Rule: "idle"},
		{Name: "i", Condition: record.BlockCount, App: "pay"},
		{Name: "j", Condition: record.ErrorRatio, Threshold: 0.24},
		{Name: "k", Condition: record.ErrorRatio, Threshold: 0.25},
		{Name: "l", Condition: record.Latency, Threshold: 400},
		{Name: "m", Condition: record.Latency, Threshold: 600},
		{Name: "n", Condition: record.ErrorRatio, App: "shop", Resource: "order", Threshold: 0.9},
	} {
		a.Window, a.Channels = window, []string{"hook"}
		must(r.store.SaveAlert(ctx, tidied(a), record.System.Did(record.AddAlert))) // as there is no release with these rules
	}
	r.now = time.Unix(start+290, 0)
	r.expect(aRound,
		"FIRING · shop · a | Refused in the last 4m10s: 750 (threshold 749) | cap, bank",
		"FIRING · shop · c | Refused in the last 4m10s: 20% (threshold 19%) | cap, bank",
		"FIRING · shop · j | Failed in the last 4m10s: 25% (threshold 24%) | order",
		"FIRING · shop · l | p99 latency in the last 4m10s: 523.0 ms (threshold 400 ms)",
		"FIRING · pay · i | Refused in the last 4m10s: 250 (threshold 0) | charge",
		"FIRING · shop · f · bank | Refused in the last 4m10s: 250 (threshold 0)",
		"FIRING · shop · g · order | Refused in the last 4m10s: 50% (threshold 40%) | cap",
		"FIRING · shop · n · order | Failed in the last 4m10s: 100% (threshold 90%)")

	// Once traffic has stopped, so have refusals, but nothing shows that the service is well again.
	r.now = r.now.Add(time.Duration(window) + time.Minute)
	ends := strings.Join(r.pass(reconnectGrace+calmFor+2*aRound), "\n")
	const unknown = " | No calls are being made, so nothing shows that it has recovered"
	for _, want := range []string{"RESOLVED · shop · c | Cleared", "WITHDRAWN · shop · j" + unknown, "WITHDRAWN · shop · l" + unknown} {
		if !strings.Contains(ends, want) {
			t.Errorf("no %q in\n%s", want, ends)
		}
	}
}

func TestANoticeReachesTheChannelsOfItsAppOnce(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "One", App: "shop", Condition: record.RulesDrifted})
	r.alert(record.Alert{Name: "Two", App: "shop", Condition: record.BreakerOpen})
	r.alert(record.Alert{Name: "Off", Condition: record.BreakerOpen, Disabled: true})
	notice := record.Notice{App: "shop", Text: "lin used\nan override", Chinese: "lin 使用了紧急发布"}
	must(0, r.store.Notify(t.Context(), notice))
	must(0, r.store.Notify(t.Context(), record.Notice{App: "pay", Text: "nobody watches this"}))
	r.expect(0, "NOTICE · shop | lin used an override")
	must(0, r.ChangeChannel(t.Context(), record.System, "hook", record.ChannelEdit{Language: "ZH"}))
	must(0, r.store.Notify(t.Context(), notice))
	r.expect(0, "通知 · shop | lin 使用了紧急发布")
}

func TestALostInstanceThatLeavesTheListHasNotRecovered(t *testing.T) {
	r := newRig(t)
	r.alert(record.Alert{Name: "Lost", Condition: record.InstanceLost})
	r.alert(record.Alert{Name: "None", Condition: record.NoInstance})
	heard, unserved := r.now.Add(-lostListed), record.Trouble{App: "shop", Condition: record.NoInstance}
	r.troubles = []record.Trouble{
		unserved,
		{App: "shop", Condition: record.InstanceLost, Subject: "only", Since: heard},
		{App: "pay", Condition: record.InstanceLost, Subject: "one-of-two", Since: heard},
	}
	r.expect(aRound, "FIRING · pay · Lost | Instances lost: 1 | one-of-two", "FIRING · shop · Lost | Instances lost: 1 | only",
		"FIRING · shop · None | No instance is connected")
	r.troubles = []record.Trouble{unserved}
	r.expect(3*calmFor, "WITHDRAWN · pay · Lost | The lost instances have not come back, and are no longer watched")
	r.troubles = nil
	r.expect(2*calmFor, "RESOLVED · shop · Lost | Cleared after 42s", "RESOLVED · shop · None | Cleared after 42s")
}

func TestAChannelHearsOfAFiringAlertOnceItIsAddedOrASilenceEnds(t *testing.T) {
	r := newRig(t)
	a := r.alert(record.Alert{Name: "Drift", Condition: record.RulesDrifted, Channels: []string{}})
	r.troubles = []record.Trouble{{App: "shop", Condition: record.RulesDrifted, Subject: "flow"}}
	r.expect(aRound)
	silence := must(r.Silence(t.Context(), record.System, a.ID, record.SilenceRequest{For: rules.Duration(time.Hour)}))
	a.Channels = []string{"hook"}
	must(r.ChangeAlert(t.Context(), record.System, a.ID, a))
	r.expect(3 * aRound)
	if firing := must(r.store.FiringIncidents(t.Context())); len(firing) != 1 || !firing[0].SilencedUntil.Equal(silence.Until) {
		t.Errorf("firing: %+v", firing)
	}
	r.now = silence.Until
	r.expect(3*aRound, "FIRING · shop · Drift | Data IDs edited in Nacos, outside Sluice: 1 | flow")
}
