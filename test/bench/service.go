package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("latency", "p99 and memory at half of nginx's full load", func(t harness.T) {
	r := newRig(t)
	sluice, nginx := r.sluice("sluice", r.rules()), r.nginx(site{})
	r.warm(nginx, proxied)
	full := r.measure(nginx, proxied).perSecond
	half := proxied
	half.pauseMs = max(1, int(math.Round(connections*1000/(full/2))))
	var rates []float64
	ours, theirs, ratio := r.alternate(sluice, nginx, half, func(res result) float64 {
		rates = append(rates, res.perSecond)
		return res.p99Micros
	})
	_, resident := sluice.usage(t)
	printTable(fmt.Sprintf("load\t%.0f a second\tof %.0f", median(rates), full),
		fmt.Sprintf("p99\tsluice %.0f µs\tnginx %.0f µs\t%.2f×\t%s", ours, theirs, ratio, verdict(ratio, 2, "×")),
		fmt.Sprintf("resident\t%.0f MB\t\t\t%s", resident, verdict(resident, 60, " MB")))
})

var _ = register("idle", "memory with 10,000 connections, each idle after one request", func(t harness.T) {
	r := newRig(t)
	sluice := r.sluice("sluice", r.rules(), "--max-connections", "11000")
	for range 10_000 {
		conn, err := net.Dial("tcp", sluice.addr)
		check(t, "connect (the limit on open files must be above 10,000)", err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "GET "+proxied.path+" HTTP/1.1\r\nHost: shop.test\r\n\r\n")
		check(t, "send a request", err)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		check(t, "read an answer", err)
		if res.Body.Close() != nil || res.StatusCode != http.StatusOK {
			t.Fatalf("got %s", res.Status)
		}
	}
	_, quiet := sluice.usage(t)
	r.warm(sluice, proxied)
	r.measure(sluice, proxied)
	_, busy := sluice.usage(t)
	printTable(fmt.Sprintf("resident\t%.0f MB\t%s", quiet, verdict(quiet, 150, " MB")),
		fmt.Sprintf("with full load beside them\t%.0f MB\t%s", busy, verdict(busy, 150, " MB")))
})

var _ = register("releases", "100 releases swapped in under full load", func(t harness.T) {
	r := newRig(t)
	sluice := r.sluice("sluice", r.rules())
	command := r.command(proxied, sluice.addr, 10*time.Minute)
	load := harness.Start(t, nil, command[0], command[1:]...)
	for i := range 100 {
		edited := strings.ReplaceAll(r.rules(), "threshold: 1000000", fmt.Sprint("threshold: ", 1_000_001+i))
		r.console.WaitApplied("sluice", r.console.Publish("sluice", edited), 1)
	}
	load.Signal(os.Interrupt)
	load.Wait()
	res := parseResult(t, load.Log())
	printTable(fmt.Sprintf("requests\t%d\nfailed\t%d", res.requests, res.refusals+res.broken))
	if res.refusals+res.broken > 0 || res.requests == 0 {
		t.Fatalf("a release must fail no request")
	}
})

var _ = register("publish", "from the API call that publishes to the first request under the new rule, by WebSocket", func(t harness.T) {
	r := newRig(t)
	url := "http://" + r.sluice("sluice", r.rules()).addr + proxied.path
	var times []float64
	for version := 1; version <= 200; version++ {
		ruleFile, want := r.rules(), http.StatusOK
		if version%2 == 1 {
			ruleFile, want = ruleFile+"  - {name: shut, desc: Refuses all, resource: api, threshold: 0}\n", http.StatusTooManyRequests
		}
		var document any
		check(t, "read the rules", yaml.Unmarshal([]byte(ruleFile), &document))
		began := time.Now()
		r.console.API(http.MethodPut, "/apps/sluice/rules", map[string]any{"baseVersion": version, "reason": "timing", "rules": document}, nil)
		for !harness.Answers(url, want) {
			if time.Since(began) > harness.Patience {
				t.Fatalf("release %d was never enforced", version+1)
			}
		}
		times = append(times, time.Since(began).Seconds()*1000)
		time.Sleep(20 * time.Millisecond)
	}
	p99 := quantile(times, 0.99)
	printTable(fmt.Sprintf("median\t%.1f ms\t\np99 of %d\t%.1f ms\t%s", median(times), len(times), p99, verdict(p99, 100, " ms")))
})
