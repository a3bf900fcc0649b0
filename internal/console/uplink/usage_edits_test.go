package uplink_test

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestAShorterWindowCountsOnlyWhatWasUsedWithinIt(t *testing.T) {
	const terms = "algorithm: fixed-window, timeZone: Asia/Kolkata, scope: cluster, window: "
	// A key makes a call at 05:45 and at 15:45, from the 1st until Wednesday the 13th.
	for window, used := range map[string]int{"month": 26, "week": 6, "day": 2, "1h": 1} {
		t.Run(window, func(t *testing.T) {
			f := newFleet(t, 1, "threshold: 1000, "+terms+"month")
			running := f.engines[0]
			for day := 1; day <= 13; day++ {
				for _, hour := range []int{0, 10} {
					f.now = time.Date(2100, time.January, day, hour, 15, 0, 0, time.UTC).UnixNano()
					f.try(running, "alice", 1)
					f.seconds(1)
				}
			}
			f.fold()
			live, err := f.Control.Snapshot(t.Context(), f.app(), control.Live)
			f.must(err)
			seams := control.QuotaOf(live, live.Set.Limits[0]).Meter.Seams(time.Unix(0, f.now))
			f.must(f.Store.MergeUsage(t.Context(), f.app().ID, "plan", seams))
			counts, err := f.Store.UsageOfRule(t.Context(), f.app().ID, "plan", nil)
			f.must(err)
			if len(counts) != 1 || len(counts[0].Spent) != 5 {
				t.Errorf("the console holds %+v, want one count in five rows", counts)
			}

			f.publish(control.PutRule("plan", planOf(t, "threshold: 100, "+terms+window)))
			f.wantPassed(f.replaceAll(), "alice", 100-used)
			f.wantPassed(running, "alice", 100-used)
		})
	}
}

func TestAnotherQuotaOfTheSameNameStartsAfresh(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	f.try(f.engines[0], "alice", 30)
	f.seconds(1)
	other := planOf(t, dailyHundred)
	other.Resource = "search"
	f.publish(control.DeleteRule("plan"))
	f.publish(control.PutRule("", other))
	f.wantUsed("alice", 0)

	f.publish(control.RollBack(1, ""))
	f.wantUsed("alice", 30)
	f.wantPassed(f.replaceAll(), "alice", 70)
}

func TestARenamedQuotaHasItsUsageAsSoonAsATemporaryChangeEnds(t *testing.T) {
	f := newFleet(t, 1, dailyHundred)
	f.try(f.engines[0], "alice", 30)
	f.seconds(1)
	renamed := planOf(t, dailyHundred)
	renamed.Name = "daily"
	f.publish(control.PutRule("plan", renamed))
	pause := control.Edit{App: "shop", Base: f.version, Reason: "a test", Change: control.DeleteRule("daily")}
	pause.Terms = record.Terms{ExpiresIn: new(rules.Duration(time.Hour))}
	_, err := f.Control.Publish(t.Context(), support, pause)
	f.must(err)

	sealed, err := f.Store.Sealed(t.Context(), f.app().ID)
	f.must(err)
	ended, err := f.OpenEnvelope(string(sealed.Envelope)).After(1)
	f.must(err)
	e := f.replaceAll()
	e.SetIdentities(ended.Identities)
	f.must(e.Apply(ended.Rules))
	f.wantPassed(e, "alice", 70)
}
