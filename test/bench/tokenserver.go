package main

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
	"github.com/sluice-gateway/sluice/test/interop/tokens"
)

const tokenRules = `limits:
  - {name: flow, desc: Never reached, resource: order, scope: cluster, flowId: 1, threshold: 10000000}
  - {name: param, desc: Never reached, resource: item, scope: cluster, flowId: 2, threshold: 10000000, key: [arg:0], missing: skip, algorithm: token-bucket}
`

// tokenLoad is a number of threads in Sentinel's client, each asking for one token after another.
type tokenLoad struct {
	name                  string
	flowID, keys, threads int
	inBatches             bool // from a lighter client than Sentinel's
}

var tokenLoads = []tokenLoad{
	{"flow, 1 thread", 1, 0, 1, false},
	{"flow, 32 threads", 1, 0, 32, false},
	{"param, 1,000 keys", 2, 1000, 32, false},
	{"batches of 32, 1,000 keys", 2, 1000, 32, true},
}

var onlyTokenLoad = flag.String("token-load", "", "in token-server, run only the loads whose names begin with this, such as param")

var _ = register("token-server", "Sentinel's Java client on sluice token-server, with and without Redis, and on Sentinel's own", func(t harness.T) {
	r, java := &rig{t: t}, tokens.Build(t)
	redisOn := func(core string) string {
		redis := harness.StartRedis(t)
		output(t, "taskset", "--all-tasks", "-cp", core, fmt.Sprint(redis.PID()))
		return redis.URL
	}
	sluice := func(name string, more ...string) *subject {
		addr := harness.FreeAddr(t)
		s := r.start(subjectCore, addr, harness.Binary(t),
			append([]string{"token-server", "--listen", addr, "--rules", harness.WriteFile(t, "rules.yaml", tokenRules)}, more...)...)
		s.name = name
		return s
	}
	addr := harness.FreeAddr(t)
	theirs := r.start(subjectCore, addr, "java", append([]string{"-Xms256m", "-Xmx256m", "-Dio.netty.leakDetection.level=disabled"},
		java.Args("Server", addr, tokens.Export(t, tokenRules)...)...)...)
	theirs.name = "sentinel"
	// The client is the slowest part, so a Redis on its core slows the load, whatever the server could do.
	servers := []*subject{
		theirs, sluice("sluice"),
		sluice("sluice, Redis on its core", "--redis", redisOn(subjectCore)),
		sluice("sluice, Redis on the client's", "--redis", redisOn(loadCore)),
	}

	clients := make([]*tokens.Client, len(servers))
	for i, s := range servers {
		clients[i] = java.Connect(pinned(loadCore, "java", "-Xmx256m"), s.addr, 20*time.Millisecond)
	}
	rows := []string{"load\tserver\ta second\tmedian\tp99\tno token\tCPU per request\tratio\tresident"}
	for _, load := range tokenLoads {
		if !strings.HasPrefix(load.name, *onlyTokenLoad) {
			continue
		}
		runs := make([][][5]float64, len(servers))
		for round := -2; round < *rounds; round++ { // the first two warm the JVMs up
			for i, s := range servers {
				if run := timeTokens(t, s, clients[i], load); round >= 0 {
					runs[i] = append(runs[i], run)
				}
			}
		}
		for i, s := range servers {
			m := medians(runs[i])
			_, resident := s.usage(t)
			rows = append(rows, fmt.Sprintf("%s\t%s\t%.0f\t%.0f µs\t%.0f µs\t%.2f%%\t%.1f µs\t%.2f×\t%.0f MB",
				load.name, s.name, m[0], m[1], m[2], m[3], m[4], m[4]/medians(runs[0])[4], resident))
		}
	}
	printTable(rows...)
})

// timeTokens returns the figures of one run, in the order of the table.
func timeTokens(t harness.T, s *subject, client *tokens.Client, load tokenLoad) [5]float64 {
	before, _ := s.usage(t)
	var got []int
	if load.inBatches {
		got = askInBatches(t, s.addr, load)
	} else {
		got = client.Ask("time", load.flowID, load.keys, load.threads, runTime.Milliseconds())
	}
	after, _ := s.usage(t)
	requests, failed := float64(got[0]), float64(got[1])
	if failed == requests {
		t.Fatalf("%s, %s: no request got a token", s.name, load.name)
	}
	return [...]float64{requests / runTime.Seconds(), float64(got[2]), float64(got[3]), 100 * failed / requests, (after - before) * 1e6 / requests}
}

func medians(runs [][5]float64) (of [5]float64) {
	for i := range of {
		var column []float64
		for _, run := range runs {
			column = append(column, run[i])
		}
		of[i] = median(column)
	}
	return of
}
