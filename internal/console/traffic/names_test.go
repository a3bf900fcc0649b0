package traffic

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// In v2, at second 20, the rule a becomes b. In v3, at second 40, a new rule takes the name a.
func reusedName() *Names {
	naming := func(version int64, latest string) store.Naming {
		return store.Naming{Version: version, Seq: 100 * version, Time: time.Unix(20*(version-1), 0), Latest: latest}
	}
	return &Names{Version: 3, holders: map[record.Series][]store.Naming{
		ruleSeries("a"): {naming(1, "b"), naming(3, "a")},
		ruleSeries("b"): {naming(2, "b")},
	}}
}

func TestANameThatIsUsedAgainGivesEachRuleItsOwnPast(t *testing.T) {
	names := reusedName()
	counts := func(n int64) *cell { return &cell{Counts: wire.Counts{Block: n, BlockedBy: map[string]int64{"a": n}}} }
	// At second 21, one instance still runs v1.
	chunks := []store.Chunk{
		encodeChunk(seriesKey(record.RuleSeries, "b"), 0, cells[int64]{21: counts(2), 50: counts(4)}),
		encodeChunk(seriesKey(record.RuleSeries, "a"), 0, cells[int64]{10: counts(1), 21: counts(8), 50: counts(16)}),
	}
	for name, want := range map[string]map[int64]int64{"b": {10: 1, 21: 10, 50: 4}, "a": {50: 16}} {
		l := line{series: ruleSeries(name), names: names}
		for _, chunk := range chunks {
			if slices.Contains(names.sources(l.series), parseSeriesKey(chunk.Series).Name) {
				l.chunks = append(l.chunks, chunk)
			}
		}
		points, err := l.points(InSteps(time.Unix(0, 0), time.Unix(minute, 0), 1))
		got := map[int64]int64{}
		for _, p := range points {
			got[p.Time.Unix()] = p.Block
		}
		if err != nil || len(points) != len(want) || !maps.Equal(got, want) {
			t.Errorf("%s has %+v (%v), want %v", name, points, err, want)
		}
		if name == "b" && points[0].BlockedBy["b"] != 1 {
			t.Errorf("the refusals before the rename are by %v", points[0].BlockedBy)
		}
	}
	if then, now := names.Since(ruleSeries("a"), 2), names.Now(ruleSeries("a")); then != "b" || now != "a" {
		t.Errorf("the a of v2 is now %s, and the a of today is %s", then, now)
	}
	want := []store.Tenure{{Name: "b", EndSeq: math.MaxInt64}, {Name: "a", EndSeq: 300}}
	if got := names.tenures(ruleSeries("b")); !slices.Equal(got, want) {
		t.Errorf("b held %v, want %v", got, want)
	}
}
