package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

const tierEntries = 1_000_000

var _ = register("tiers", "a tier table of a million keys: its import, its memory on a gateway, and how soon a change is in force", func(t harness.T) {
	upstream := harness.StartUpstream(t, func(http.ResponseWriter, *http.Request) {})
	console := harness.StartConsole(t)
	console.Publish("shop", fmt.Sprintf(`
routes: [{name: all, desc: d, match: {paths: ["/**"]}, upstreams: [%q]}]
limits: [{name: plan, desc: d, resource: all, key: ["header:X-User"], threshold: 0, tiers: {pro: 1000000, team: 1000000}}]`, upstream.URL))
	gateway := console.StartGateway("shop")
	server, instance := &subject{Process: console.Process}, &subject{Process: gateway.Process}
	_, emptyMB := instance.usage(t)

	rows := []string{"step\ttime\tconsole's CPU\tbound"}
	timed := func(step string, bound float64, do func()) {
		cpuBefore, _ := server.usage(t)
		began := time.Now()
		do()
		took := time.Since(began).Seconds()
		cpu, _ := server.usage(t)
		rows = append(rows, fmt.Sprintf("%s\t%.2f s\t%.1f s\t%s", step, took, cpu-cpuBefore, verdict(took, bound, " s")))
	}
	applied := func() bool {
		var page record.TierPage
		console.API(http.MethodGet, "/apps/shop/tiers?limit=1", nil, &page)
		return page.Applied == 1
	}
	for _, step := range []struct{ name, tier string }{{"import", "pro"}, {"import that changes every key", "team"}} {
		var file strings.Builder
		for i := range tierEntries {
			fmt.Fprintf(&file, "customer-%015d,%s\n", i, step.tier)
		}
		path := harness.WriteFile(t, "tiers.csv", file.String())
		timed(step.name, 30, func() {
			output(t, harness.Binary(t), "tiers", "import", "--console", console.URL, "--token", harness.Token, "--app=shop", "-m=bench", path)
		})
		timed("then until it is on the gateway", 0, func() { console.WaitUntil("the table is in force", applied) })
	}
	_, fullMB := instance.usage(t)

	var delays []float64
	for i := range 20 {
		began := time.Now()
		console.API(http.MethodPut, fmt.Sprint("/apps/shop/tiers/new-", i), map[string]string{"tier": "pro", "reason": "bench"}, nil)
		console.WaitUntil("the change is in force", func() bool { return gateway.Get("/", fmt.Sprint("X-User: new-", i)).Status == http.StatusOK })
		delays = append(delays, time.Since(began).Seconds())
	}
	slowest := quantile(delays, 1)
	rows = append(rows, fmt.Sprintf("one change in force, slowest of 20\t%.2f s\t\t%s", slowest, verdict(slowest, 1, " s")))
	gateway.Stop()
	timed("restart from the saved table", 0, func() {
		gateway.Restart()
		gateway.WaitReady()
	})
	printTable(rows...)
	fmt.Printf("The gateway has grown by %.0f MB: %s\n", fullMB-emptyMB, verdict(fullMB-emptyMB, 100, " MB"))
})
