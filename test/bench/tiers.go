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
	file := func(tier string) string {
		var text strings.Builder
		for i := range tierEntries {
			fmt.Fprintf(&text, "customer-%015d,%s\n", i, tier)
		}
		return harness.WriteFile(t, "tiers.csv", text.String())
	}
	changes := 0
	change := func() float64 {
		changes++
		began, key := time.Now(), fmt.Sprint("new-", changes)
		console.API(http.MethodPut, "/apps/shop/tiers/"+key, map[string]string{"tier": "pro", "reason": "bench"}, nil)
		console.WaitUntil("the change is in force", func() bool { return gateway.Get("/", "X-User: "+key).Status == http.StatusOK })
		return time.Since(began).Seconds()
	}
	noteDelays := func(when string, delays []float64) {
		slowest := quantile(delays, 1)
		rows = append(rows, fmt.Sprintf("one change in force %s, slowest of %d\t%.2f s\t\t%s", when, len(delays), slowest, verdict(slowest, 1, " s")))
	}
	for _, step := range []struct{ name, tier string }{{"import", "pro"}, {"import that changes every key", "team"}} {
		path := file(step.tier)
		var delays []float64
		timed(step.name, 30, func() {
			imported := make(chan struct{})
			go func() {
				defer close(imported)
				importTiers(t, console, "shop", path)
			}()
			for {
				select {
				case <-imported:
					return
				case <-time.After(500 * time.Millisecond):
					delays = append(delays, change())
				}
			}
		})
		timed("then until it is on the gateway", 0, func() { awaitTiers(console, "shop") })
		noteDelays("meanwhile", delays)
	}
	_, fullMB := instance.usage(t)

	delays := make([]float64, 20)
	for i := range delays {
		delays[i] = change()
	}
	noteDelays("afterwards", delays)
	gateway.Stop()
	timed("restart from the saved table", 0, func() {
		gateway.Restart()
		gateway.WaitReady()
	})
	printTable(rows...)
	fmt.Printf("The gateway has grown by %.0f MB: %s\n", fullMB-emptyMB, verdict(fullMB-emptyMB, 100, " MB"))
})

func importTiers(t harness.T, console *harness.Console, app, path string) {
	output(t, harness.Binary(t), "tiers", "import", "--console", console.URL, "--token", harness.Token, "--app", app, "-m=bench", path)
}

// awaitTiers waits until the app's one instance has its whole tier table.
func awaitTiers(console *harness.Console, app string) {
	console.WaitUntil("the table is in force", func() bool {
		var page record.TierPage
		console.API(http.MethodGet, "/apps/"+app+"/tiers?limit=1", nil, &page)
		return page.Applied == 1
	})
}
