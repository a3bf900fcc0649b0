package ledger

import (
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

// BenchmarkNewKeys is for profiles: 64 callers a core, each call under three limits whose keys it is the first to use.
func BenchmarkNewKeys(b *testing.B) {
	const terms = "desc: d, resource: job, key: ['arg:0'], scope: cluster, threshold: 1000000, algorithm: fixed-window"
	const file = "limits: [{name: a, " + terms + "}, {name: b, window: 1m, " + terms + "}, {name: c, window: 1m, " + terms + "}]"
	set, err := rules.Parse([]byte(file))
	if err != nil {
		b.Fatal(err)
	}
	redis, e := harness.StartRedis(b), engine.New()
	stop, err := Attach(e, redis.URL, "shop")
	if err != nil || e.Apply(set) != nil {
		b.Fatal(err)
	}
	defer stop()
	var keys atomic.Int64
	b.SetParallelism(64)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(more *testing.PB) {
		var call engine.Call
		for more.Next() {
			key := arguments{values: []string{strconv.FormatInt(keys.Add(1), 10)}}
			e.Enter(&call, &engine.Entry{Resource: "job", Request: key}, engine.Now())
			call.Finish(engine.Success, engine.Now())
		}
	})
	b.ReportMetric((redis.Stat("used_cpu_sys:")+redis.Stat("used_cpu_user:"))*1e6/float64(b.N), "Redis-µs/op")
	b.ReportMetric(redis.Stat("cmdstat_evalsha:calls=")/float64(b.N), "scripts/op")
}
