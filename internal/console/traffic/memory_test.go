package traffic

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func liveMiB() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc >> 20)
}

// Not parallel, as it weighs the heap.
func TestALargeInboxIsNeverHeldWhole(t *testing.T) {
	const resources, mostMiB = 700, 45 // the minute has 76 MiB
	s, boot := ingesting(t, pgtest.URL(t))
	start := floor(time.Now().Unix(), minute) - 2*minute
	name := func(i int) string { return fmt.Sprintf("%01900d", i) }
	report := wire.Report{Resources: wire.CountsByName{}}
	for i := range resources {
		report.Resources[name(i)] = wire.Counts{Pass: 1}
	}
	for second := range int64(minute) {
		report.N, report.Second = report.N+1, start+second
		must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: []wire.Report{report}}))
	}
	before := liveMiB()
	weigh := func(what string) {
		if held := liveMiB() - before; held > mostMiB {
			t.Errorf("%s holds %d MiB", what, held)
		}
	}

	weighed := false
	if err := s.store.ReadTraffic(t.Context(), func(tx store.Traffic) error {
		return scanInbox(t.Context(), tx, []int64{boot.AppID}, start, start+minute, func(store.InboxRow, []byte) *cell {
			if !weighed {
				weighed = true
				weigh("a read")
			}
			return nil
		})
	}); err != nil || !weighed {
		t.Fatalf("the read found nothing: %v", err)
	}

	if err := s.Compact(t.Context(), time.Unix(start, 0)); err != nil { // only makes the partitions
		t.Fatal(err)
	}
	m := store.InboxMinute{AppID: boot.AppID, Start: start}
	if err := s.store.Compact(t.Context(), m, func(tx store.Traffic, rows []store.InboxRow) error {
		weigh("the roll-up")
		return s.pack(t.Context(), tx, m, rows, start)
	}); err != nil {
		t.Fatal(err)
	}
	if left := must(s.store.InboxMinutes(t.Context(), start+minute)); len(left) > 0 {
		t.Errorf("the inbox still has %v", left)
	}
	for _, step := range []int64{minute, hour} {
		period := InSteps(time.Unix(start, 0), time.Unix(start+minute, 0), step)
		got := must(s.Read(t.Context(), boot.AppID, period, []record.Series{{Kind: record.ResourceSeries, Name: name(0)}}))[0]
		if len(got) != 1 || got[0].Pass != minute || got[0].PeakPass != 1 {
			t.Errorf("step %d: got %+v, want one pass in each second", step, got)
		}
	}
}
