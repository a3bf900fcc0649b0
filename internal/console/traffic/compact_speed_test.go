package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// BenchmarkCompactAMinute packs one app's minute of 90 series, PostgreSQL's part included.
func BenchmarkCompactAMinute(b *testing.B) {
	s, boot := ingesting(b, pgtest.URL(b))
	report := wire.Report{Second: floor(time.Now().Unix(), hour) - 20*hour, Resources: wire.CountsByName{}}
	for i := range 90 {
		report.Resources[fmt.Sprint("route-", i)] = wire.Counts{Pass: 160, LatencyMicros: 900_000, Latency: []int64{6: 20, 20, 20, 20, 20, 20, 20, 20}}
	}
	for b.Loop() {
		b.StopTimer()
		batch := Batch{Boot: boot, Instance: "gw"}
		for range minute {
			report.N++
			batch.Reports = append(batch.Reports, report)
			report.Second++
		}
		must(s.Submit(b.Context(), batch))
		b.StartTimer()
		if err := s.Compact(b.Context(), time.Now()); err != nil {
			b.Fatal(err)
		}
	}
}
