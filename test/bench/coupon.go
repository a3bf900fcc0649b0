package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("coupon", "the wait of a small quota's calls on three gateways, with no Redis and with one", func(t harness.T) {
	byRedis := timeCoupons(t, "--redis", harness.StartRedis(t).URL)
	byConsole := timeCoupons(t)
	row := func(name string, times []time.Duration) string {
		median, p99 := times[len(times)/2], times[len(times)*99/100]
		return fmt.Sprintf("%s\t%.1f ms\t%.1f ms\t%.1f×", name, 1000*median.Seconds(), 1000*p99.Seconds(),
			float64(median)/float64(byRedis[len(byRedis)/2]))
	}
	printTable("shared through\tmedian\tp99\tratio", row("Redis", byRedis), row("the console", byConsole))
})

// timeCoupons sends new keys one after another, and returns their times in order of length.
func timeCoupons(t harness.T, gatewayArgs ...string) []time.Duration {
	console := harness.StartConsole(t)
	defer console.Stop()
	version := console.Publish("shop", fmt.Sprintf(`
routes: [{name: api, desc: d, match: {paths: [/**]}, upstreams: [%q]}]
limits: [{name: coupon, desc: d, resource: api, key: ["header:X-User"], threshold: 1, window: 24h, scope: cluster}]`,
		harness.StartUpstream(t, nil).URL))
	gateways := make([]*harness.Gateway, 3)
	for i := range gateways {
		gateways[i] = console.StartGateway("shop", gatewayArgs...)
		defer gateways[i].Stop()
	}
	console.WaitApplied("shop", version, len(gateways))
	time.Sleep(2 * time.Second) // for each to hear of the others

	times := make([]time.Duration, scaled(3000))
	for i := range times {
		began := time.Now()
		status := gateways[i%len(gateways)].Get("/", fmt.Sprint("X-User: ", i)).Status
		times[i] = time.Since(began)
		if status != http.StatusOK {
			t.Fatalf("a new coupon got status %d", status)
		}
	}
	slices.Sort(times)
	return times
}
