package traffic

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestKeysMatchANaiveSumInEveryStep(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	random, now := rand.New(rand.NewPCG(5, 6)), time.Now()
	var reports []wire.Report
	few := map[wire.KeyID]int64{}
	for n := range 300 {
		k := wire.KeyCount{KeyID: wire.KeyID{Key: strconv.Itoa(random.IntN(9)), Missing: n%7 == 0}, Pass: random.Int64N(50), Block: 1}
		few[k.KeyID] += k.Pass
		once := wire.KeyCount{KeyID: wire.KeyID{Key: "\x00" + strconv.Itoa(n)}, Pass: 1}
		reports = append(reports, wire.Report{
			N: uint64(n + 1), Second: now.Truncate(time.Hour).Unix() - 1 - random.Int64N(300), Total: wire.Counts{Pass: 1},
			Keys: map[string]wire.RuleKeys{"few": {Top: []wire.KeyCount{k}}, "many": {Top: []wire.KeyCount{once}}},
		})
	}
	for range 2 { // sent again, and counted once
		must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: reports}))
	}
	read := func(at time.Time) []record.TopKeys {
		if err := s.RollUpKeys(t.Context(), at); err != nil {
			t.Fatal(err)
		}
		return must(s.TopKeys(t.Context(), boot.AppID, []string{"few", "many"}, now.Add(-2*time.Hour), now, 100))
	}
	for _, age := range []time.Duration{-2 * time.Hour, time.Hour, 8 * time.Hour} {
		top := read(now.Add(age))
		if len(top[0].Keys) != len(few) || top[0].Estimated || slices.ContainsFunc(top[0].Keys, func(k wire.KeyCount) bool { return k.Pass != few[k.KeyID] }) {
			t.Errorf("after %v: got %+v, want %v", age, top[0], few)
		}
		if many := top[1]; many.Requests != 300 || many.Estimated != (age > 6*time.Hour) || many.Estimated && many.Unattributed != 300-storedKeys {
			t.Errorf("after %v: %d requests, %d of them unattributed", age, many.Requests, many.Unattributed)
		}
	}
	if top := read(now.Add(8 * 24 * time.Hour)); top[0].Requests != 0 {
		t.Errorf("after eight days: %+v", top[0])
	}
}

func TestRefusalsAreBoundedAndSaySo(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	const skew = 1200
	began := time.Now().Add(-time.Minute).Truncate(time.Second)
	report := wire.Report{N: 1, Second: began.Unix() + skew, Total: wire.Counts{Block: flushRefusals + 12}, Unlisted: 7}
	for i := range flushRefusals + 5 {
		report.Refusals = append(report.Refusals, wire.Refusal{
			At: report.Second*1e6 + int64(i), Rule: "l", RequestID: strconv.Itoa(i), KeyID: wire.KeyID{Key: strconv.Itoa(i % 2)}, Path: "/\x00\xff",
		})
	}
	must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: []wire.Report{report}, ClockSkew: skew}))
	search := func(f record.RefusalFilter) record.Refusals {
		f.Limit = 5
		return must(s.Refusals(t.Context(), boot.AppID, f, "no hash"))
	}
	got := search(record.RefusalFilter{Search: "1", To: began.Add(4 * time.Microsecond)})
	if len(got.Refusals) != 2 || got.Refusals[0].RequestID != "3" || got.More || !got.Since.Equal(began) || !got.Sampled || got.Unlisted != 12 {
		t.Errorf("got %+v", got)
	}
	if got := search(record.RefusalFilter{From: began.Add(time.Second)}); got.Sampled || len(got.Refusals) > 0 {
		t.Errorf("after the storm: %+v", got)
	}
	for _, drop := range []struct {
		before time.Time
		left   int
	}{{began.Add(-time.Hour), 3}, {time.Now(), 0}} {
		if err := s.store.DropRefusals(t.Context(), drop.before, 3, began); err != nil {
			t.Fatal(err)
		}
		if got := search(record.RefusalFilter{}); len(got.Refusals) != drop.left {
			t.Errorf("%d are left, want %d", len(got.Refusals), drop.left)
		}
	}
}
