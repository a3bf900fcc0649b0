package traffic

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestTheLimitFoundIsSummedOverInstancesAndAveragedOverTime(t *testing.T) {
	t.Parallel()
	s, boot := ingesting(t, pgtest.URL(t))
	start := floor(time.Now().Unix(), minute) - 5*minute
	var sent uint64
	submit := func(second int64, limit float64) {
		sent++
		report := wire.Report{N: sent, Second: start + second, Found: map[string]float64{"capacity": limit}}
		must(s.Submit(t.Context(), Batch{Boot: boot, Instance: "gw", Reports: []wire.Report{report}}))
	}
	period := func(step int64) record.Period { return InSteps(time.Unix(start, 0), time.Unix(start+minute, 0), step) }
	check := func(bySecond []float64, mean float64) {
		t.Helper()
		for step, want := range map[int64][]float64{1: bySecond, minute: {mean}, hour: {mean}} {
			var got []float64
			for _, p := range must(s.Read(t.Context(), boot.AppID, period(step), []record.Series{ruleSeries("capacity")}))[0] {
				got = append(got, p.Found)
			}
			if !slices.Equal(got, want) {
				t.Errorf("in steps of %d s: got %v, want %v", step, got, want)
			}
		}
	}
	compact := func() {
		if err := s.Compact(t.Context(), time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	submit(0, 4.5)
	submit(0, 5.5)
	submit(30, 20)
	check([]float64{10, 20}, 15)
	compact()
	check([]float64{10, 20}, 15)
	submit(30, 10) // an instance that was late
	compact()
	check([]float64{10, 30}, 20)

	if busy := must(s.Busiest(t.Context(), boot.AppID, period(1), record.RuleSeries)); len(busy) > 0 {
		t.Errorf("with no request, %v count as busy", busy)
	}
}

func TestOneValueUnderTwoKeysOfFairByIsKeptApart(t *testing.T) {
	want := []wire.KeyCount{
		{KeyID: wire.KeyID{Key: "7", By: "header:X-User-Id"}, Block: 9},
		{KeyID: wire.KeyID{Key: "7", By: "param:item"}, Pass: 5},
		{KeyID: wire.KeyID{Missing: true}, Pass: 1},
	}
	report := wire.Report{Keys: map[string]wire.RuleKeys{"r": {Top: want}}}
	rows := keyRowsOf(appSecond{1, 1}, []instanceReport{{"gw", &report}}, new(wire.KeySum))
	var read wire.KeySum
	err := readKeys(rows[0].Data, &read)
	if got := read.Ranked().Top; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}
