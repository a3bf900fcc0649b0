package engine

import (
	"slices"
	"testing"
	"time"
)

// busyTotal is one total on the resource of shop, with those fields.
func busyTotal(fields string) string { return "limits:\n- {name: l, resource: order, " + fields + "}" }

// BenchmarkFairBy decides a million calls a second under one total, without fairBy and with it.
// Half the calls come from 20 scripts, and the rest from 100,000 others.
func BenchmarkFairBy(b *testing.B) {
	const batch = 1024 // the median batch is not slowed by a busy machine
	requests := busyRequests(200_000)
	for i := 0; i < len(requests); i += 2 {
		requests[i] = requests[i%40]
	}
	for _, total := range [][2]string{{"room", "threshold: 2e6"}, {"short", "threshold: 7e5"}} {
		for _, keys := range [][2]string{{"none", ""}, {"one-key", ", fairBy: [ip]"}, {"two-keys", ", fairBy: ['header:X-User-Id', ip]"}} {
			b.Run(total[0]+"/"+keys[0], func(b *testing.B) {
				r, c := newRig(b, busyTotal("algorithm: token-bucket, burst: 1000, "+total[1]+keys[1])), new(Call)
				b.ReportAllocs()
				var batches []time.Duration
				began := time.Now()
				for i := 1; b.Loop(); i++ {
					r.Enter(c, &Entry{Resource: "order", Request: &requests[i%len(requests)]}, epoch+int64(i)*1000)
					if i%batch == 0 {
						batches = append(batches, time.Since(began))
						began = time.Now()
					}
				}
				if len(batches) > 0 {
					slices.Sort(batches)
					b.ReportMetric(float64(batches[len(batches)/2])/batch, "median-ns/op")
				}
			})
		}
	}
}

func TestFairByAllocatesNothing(t *testing.T) {
	const keys = "fairBy: ['header:X-User-Id', ip, 'cookie:absent']"
	r := newRig(t, busyTotal("algorithm: token-bucket, threshold: 50, "+keys)+"\nsystem: [{name: s, maxQps: 40, "+keys+"}]")
	requests, c := busyRequests(10), new(Call)
	decideMany := func() {
		for i := range 2000 {
			r.now += 1e6
			r.Enter(c, &Entry{Resource: "order", Inbound: true, Request: &requests[i%len(requests)]}, r.now)
			c.Finish(Success, r.now)
		}
	}
	decideMany() // fills the refusal log
	if allocs := testing.AllocsPerRun(3, decideMany); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
