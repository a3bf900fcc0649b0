package traffic

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// ingesting returns a service that ingests, and compacts only when told, and one instance's boot.
func ingesting(t testing.TB, database string) (*Service, store.Boot) {
	db := must(store.Open(t.Context(), database))
	s := New(db, Retention{Seconds: day * time.Second, Minutes: 30 * day * time.Second, Hours: 400 * day * time.Second})
	ctx, cancel := context.WithCancel(t.Context())
	var flushing sync.WaitGroup
	flushing.Go(func() { s.flushLoop(ctx) })
	t.Cleanup(func() { cancel(); flushing.Wait(); db.Close() })
	app := must(db.EnsureApp(ctx, "shop"))
	if err := db.Greet(ctx, app.ID, wire.Hello{ID: "gw", Boot: "b"}, wire.Status{}); err != nil {
		t.Fatal(err)
	}
	return s, store.Boot{AppID: app.ID, ID: "b"}
}

var total = []record.Series{{Kind: record.TotalSeries}}

// Reports come late, again, and to two consoles, between compactions; each tier
// must equal a plain sum by second.
func TestEveryTierMatchesANaiveSum(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	s, boot := ingesting(t, database)
	other, _ := ingesting(t, database)
	random, now := rand.New(rand.NewPCG(3, 4)), time.Now()
	var (
		reports []wire.Report
		model   = map[int64]wire.Counts{}
	)
	for round := range 6 {
		sent := len(reports)
		for range 100 {
			counts := wire.Counts{Pass: 1 + random.Int64N(1000), Block: random.Int64N(9)}
			if counts.Block > 0 {
				counts.BlockedBy = map[string]int64{string(rune('a' + random.IntN(3))): counts.Block}
			}
			second := now.Unix() - 1 - 600*random.Int64N(8) - random.Int64N(20)
			reports = append(reports, wire.Report{N: uint64(len(reports) + 1), Second: second, Total: counts})
			sum := model[second]
			sum.Add(counts)
			model[second] = sum
		}
		var wg sync.WaitGroup
		for _, console := range []*Service{s, other, s} {
			wg.Go(func() {
				if receipt := must(console.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: reports[sent/2:]})); receipt.Acked != uint64(len(reports)) {
					t.Errorf("acknowledged %d of %d", receipt.Acked, len(reports))
				}
			})
		}
		wg.Wait()
		if round%2 == 1 {
			if err := s.Compact(t.Context(), now); err != nil {
				t.Fatal(err)
			}
		}
		for _, step := range []int64{1, minute, 5 * minute, hour, 2 * hour} {
			want := map[int64]record.Point{}
			for second, counts := range model {
				p := want[floor(second, step)]
				p.Time, p.Pass, p.Block = time.Unix(floor(second, step), 0).UTC(), p.Pass+counts.Pass, p.Block+counts.Block
				p.PeakPass, p.PeakBlock = max(p.PeakPass, counts.Pass), max(p.PeakBlock, counts.Block)
				refusals := wire.Counts{BlockedBy: p.BlockedBy}
				refusals.Add(counts)
				p.BlockedBy = refusals.BlockedBy
				want[floor(second, step)] = p
			}
			got := must(other.Read(t.Context(), boot.AppID, InSteps(now.Add(-2*time.Hour), now, step), total))[0]
			if len(got) != len(want) {
				t.Fatalf("round %d, step %d: %d points, want %d", round, step, len(got), len(want))
			}
			for _, p := range got {
				w := want[p.Time.Unix()]
				if round%2 == 0 { // a second that is partly in the inbox has its true peak only once compacted
					w.PeakPass, w.PeakBlock = p.PeakPass, p.PeakBlock
				}
				if !reflect.DeepEqual(p, w) {
					t.Fatalf("round %d, step %d: got %+v, want %+v", round, step, p, w)
				}
			}
		}
	}
}

func TestASampleSpansTheLoadsAndKeepsAShortRush(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	now := time.Now()
	var reports []wire.Report
	for i := range int64(300) {
		pass := 10 + i%3
		if i >= 100 && i < 105 {
			pass = 1000 * (i - 99)
		}
		reports = append(reports, wire.Report{N: uint64(i + 1), Second: floor(now.Unix(), minute) - (310-i)*minute, Total: wire.Counts{Pass: pass}})
	}
	must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: reports}))
	if err := s.Compact(t.Context(), now); err != nil {
		t.Fatal(err)
	}
	day := InSteps(now.Add(-23*time.Hour), now, 1)
	points, sampled, err := s.Sample(t.Context(), boot.AppID, day, total[0], 10)
	loads := map[int64]bool{}
	for _, p := range points {
		loads[p.Pass] = true
	}
	if err != nil || !sampled || len(points) != 10 || !loads[10] || !loads[1000] || !loads[3000] || !loads[5000] {
		t.Errorf("got the loads %v in %d points, %v", loads, len(points), err)
	}
	if points, sampled, err = s.Sample(t.Context(), boot.AppID, day, total[0], 300); err != nil || sampled || len(points) != 300 {
		t.Errorf("with room for all, got %d points, %v", len(points), err)
	}
}

func TestSeriesRankAndExpire(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	now := time.Now()
	latency := make([]int64, wire.LatencyBucket(20_000)+1)
	latency[wire.LatencyBucket(1_000)], latency[len(latency)-1] = 90, 10
	must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: []wire.Report{{
		N: 1, Second: now.Unix() - 200, Total: wire.Counts{Pass: 100, Block: 2, Errors: 3, Shadow: 4, BlockedBy: map[string]int64{"每用户": 2}, Latency: latency},
		Resources: map[string]wire.Counts{"quiet": {Pass: 1}, "busy": {Pass: 98}, "refusing": {Pass: 1, Block: 2}, "odd\x00": {}},
	}}}))
	if err := s.Compact(t.Context(), now); err != nil {
		t.Fatal(err)
	}
	period := func(step int64) record.Period { return must(s.Period(now.Add(-time.Hour), now, step, MaxPoints)) }
	got, want := must(s.Busiest(t.Context(), boot.AppID, period(1), record.ResourceSeries)), []string{"refusing", "busy", "quiet", "odd\uFFFD"}
	if !slices.Equal(got, want) {
		t.Errorf("ranked %q, want %q", got, want)
	}
	p := must(s.Read(t.Context(), boot.AppID, period(hour), total))[0][0]
	if p.Errors != 3 || p.Shadow != 4 || p.BlockedBy["每用户"] != 2 || p.P50 < 0.7 || p.P50 > 1.1 || p.P99 < 16 || p.P99 > 25 {
		t.Errorf("the hour has %+v", p)
	}

	for _, c := range []struct {
		days int64
		kept []int
	}{{2, []int{0, 1, 1}}, {34, []int{0, 0, 1}}, {431, []int{0, 0, 0}}} {
		if err := s.Compact(t.Context(), now.Add(time.Duration(c.days*day)*time.Second)); err != nil {
			t.Fatal(err)
		}
		for i, step := range []int64{1, minute, hour} {
			if got := len(must(s.Read(t.Context(), boot.AppID, period(step), total))[0]); got != c.kept[i] {
				t.Errorf("after %d days, step %d has %d points", c.days, step, got)
			}
		}
	}
}

func TestPeriodTakesTheFinestStepKept(t *testing.T) {
	t.Parallel()
	s, now := New(nil, Retention{Seconds: 24 * time.Hour, Minutes: 720 * time.Hour, Hours: 9000 * time.Hour}), time.Now()
	for _, c := range []struct {
		ago, length time.Duration
		step        int64
	}{
		{time.Hour, time.Hour, 1}, {6 * time.Hour, 6 * time.Hour, minute}, {25 * time.Hour, time.Minute, minute},
		{800 * time.Hour, time.Minute, hour}, {400_000 * time.Hour, 400_000 * time.Hour, hour},
	} {
		p := must(s.Period(now.Add(-c.ago), now.Add(c.length-c.ago), 1, MaxPoints))
		if points := (p.To.Unix() - p.From.Unix()) / p.Step; p.Step != c.step || points < 1 || points > MaxPoints+2 {
			t.Errorf("%v from %v ago: %d steps of %d s, want steps of %d s", c.length, c.ago, points, p.Step, c.step)
		}
	}
}

func FuzzChunk(f *testing.F) {
	f.Add(encodeChunk("", 0, cells[int64]{5: {Counts: wire.Counts{Pass: 1, Latency: []int64{0, 2}, BlockedBy: map[string]int64{"a": 1}}, peakPass: 9}}).Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		first, second := cells[int64]{}, cells[int64]{}
		if readChunk(store.Chunk{Data: data}, 0, minute, first.at) != nil {
			return
		}
		if err := readChunk(encodeChunk("", 0, first), 0, minute, second.at); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%v came back as %v, %v", first, second, err)
		}
	})
}

// A backup that is restored years later still has its last minute in the inbox.
func TestAnInboxOlderThanATierIsPackedIntoTheOthers(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	now := time.Now()
	must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: []wire.Report{{N: 1, Second: now.Unix() - 200, Total: wire.Counts{Pass: 7}}}}))
	s.tiers[2].keep = 4000 * day
	if err := s.Compact(t.Context(), now.AddDate(10, 0, 0)); err != nil {
		t.Fatal(err)
	}
	for step, want := range map[int64]int{1: 0, minute: 0, hour: 1} {
		if got := must(s.Read(t.Context(), boot.AppID, must(s.Period(now.Add(-time.Hour), now, step, MaxPoints)), total))[0]; len(got) != want {
			t.Errorf("step %d has %+v, want %d points", step, got, want)
		}
	}
}
