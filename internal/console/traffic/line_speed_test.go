package traffic

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func encodeChunk(series string, start int64, line cells[int64]) store.Chunk {
	chunk := store.Chunk{Series: series, Start: start}
	for _, at := range slices.Sorted(maps.Keys(line)) {
		appendPoint(&chunk, at, line[at])
	}
	return chunk
}

// BenchmarkScanADayOfSeconds is the part of a day's preview that follows the database's answer.
func BenchmarkScanADayOfSeconds(b *testing.B) {
	route := record.Series{Kind: record.ResourceSeries, Name: "orders"}
	names := &Names{holders: map[record.Series][]store.Naming{route: {{Latest: route.Name}}, ruleSeries("cap"): {{Latest: "cap"}}}}
	names.neverRenamed = true
	l := line{series: route, names: names}
	busy := &cell{Counts: wire.Counts{
		Pass: 160, Block: 9, BlockedBy: map[string]int64{"cap": 9}, Latency: []int64{6: 20, 20, 20, 20, 20, 20, 20, 20}, LatencyMicros: 900_000,
	}}
	for start := int64(0); start < day; start += minute {
		seconds := cells[int64]{}
		for second := range int64(minute) {
			seconds[start+second] = busy
		}
		l.chunks = append(l.chunks, encodeChunk(seriesKey(route.Kind, route.Name), start, seconds))
	}
	for b.Loop() {
		if err := l.scan(InSteps(time.Unix(0, 0), time.Unix(day, 0), 1), func(record.Point) {}); err != nil {
			b.Fatal(err)
		}
	}
}
