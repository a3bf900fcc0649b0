package main

import (
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/agent/ledger"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("cluster", "a gateway with a hot cluster limit beside one with a local limit", func(t harness.T) {
	r, redis := newRig(t), harness.StartRedis(t)
	output(t, "taskset", "--all-tasks", "-cp", loadCore, fmt.Sprint(redis.PID()))
	shared := strings.Replace(r.rules(), "name: api-total,", "name: api-total, scope: cluster,", 1)
	leasing := r.sluice("cluster", shared, "--redis", redis.URL)
	printTable(comparisonHead, r.compare(leasing, r.sluice("local", r.rules()), proxied, 1.1, 0))
	before := redisUsageOf(redis)
	res := r.measure(leasing, proxied)
	fmt.Printf("%.0f requests for each call to Redis\n", float64(res.requests)/redisUsageOf(redis).since(before).calls)
})

// perRequestBucket is the usual way: a token bucket that takes a script call for each request.
var perRequestBucket = rueidis.NewLuaScript(`
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local due = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + ARGV[1]
if due - now > 1e6 then return 0 end
redis.call('SET', KEYS[1], string.format('%d', due), 'PX', 2000)
return 1`)

var _ = register("ledger", "what leases cost Redis, beside a script call for each request", func(t harness.T) {
	redis := harness.StartRedis(t)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redis.Addr}, DisableCache: true})
	check(t, "connect", err)
	defer client.Close()
	rows := []string{"For each request\tround trips\tcommands\tRedis CPU"}
	row := func(name string, requests, callers int, pause time.Duration, request func(i int)) {
		before := redisUsageOf(redis)
		spread(requests, callers, pause, request)
		used, n := redisUsageOf(redis).since(before), float64(requests)
		rows = append(rows, fmt.Sprintf("%s\t%.4f\t%.4f\t%.2f µs", name, used.calls/n, used.commands/n, used.cpuSeconds*1e6/n))
	}
	// Ten callers that each send 1,000 a second.
	row("a script call for each", 30_000, 10, time.Millisecond, func(int) {
		check(t, "run the script", perRequestBucket.Exec(context.Background(), client, []string{"k"}, []string{"20"}).Error())
	})
	for _, algorithm := range []string{"token-bucket", "sliding-window"} {
		instances := []func(string){}
		for range 3 {
			instances = append(instances, leasingEngine(t, redis, "threshold: 50000, algorithm: "+algorithm))
		}
		row("leases, 3 instances, "+algorithm, 30_000, 10, time.Millisecond, func(i int) { instances[i%3]("hot") })
	}
	const coldKeys = 1_000_000
	heap, cold := heapMB(), leasingEngine(t, redis, "threshold: 10, window: 1h")
	row("a million cold keys", coldKeys, 64, 0, func(i int) { cold(strconv.Itoa(i)) })
	printTable(rows...)
	defer runtime.KeepAlive(cold)
	fmt.Printf("The instance holds them in %.0f MB. Redis holds %s keys in %.0f bytes each, of which %s.\n", heapMB()-heap,
		redis.Do("dbsize"), redis.Stat("used_memory:")/redis.Stat("db0:keys="), strings.Split(redis.Do("info", "keyspace"), ",")[1])
})

type redisUsage struct{ calls, commands, cpuSeconds float64 }

func redisUsageOf(r *harness.Redis) redisUsage {
	return redisUsage{r.Stat("cmdstat_evalsha:calls="), r.Stat("total_commands_processed:"), r.Stat("used_cpu_sys:") + r.Stat("used_cpu_user:")}
}

func (u redisUsage) since(before redisUsage) redisUsage {
	return redisUsage{u.calls - before.calls, u.commands - before.commands, u.cpuSeconds - before.cpuSeconds}
}

// spread makes requests from several callers, each of which starts one every pause.
func spread(requests, callers int, pause time.Duration, request func(i int)) {
	var (
		next    atomic.Int64
		running sync.WaitGroup
	)
	for range callers {
		running.Go(func() {
			due := time.Now()
			for i := next.Add(1); i <= int64(requests); i = next.Add(1) {
				request(int(i))
				due = due.Add(pause)
				time.Sleep(time.Until(due))
			}
		})
	}
	running.Wait()
}

// leasingEngine returns a way to ask a new instance for one permit of a keyed cluster limit.
func leasingEngine(t harness.T, redis *harness.Redis, fields string) func(key string) {
	set, err := rules.Parse([]byte("limits: [{name: l, desc: d, resource: job, key: ['arg:0'], scope: cluster, " + fields + "}]"))
	check(t, "read the limit", err)
	e := engine.New()
	check(t, "apply the limit", e.Apply(set))
	stop, err := ledger.Attach(e, redis.URL, "bench")
	check(t, "attach to Redis", err)
	t.Cleanup(stop)
	return func(key string) { e.Ask(new(engine.Call), "l", 1, []string{key}, engine.Now()) }
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
