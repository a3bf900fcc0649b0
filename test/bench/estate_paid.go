package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// paidRules are those of the app "paid", which sells its API. They have the names that sampleReport counts under.
const paidRules = `
settings: {jwt: {issuer: "https://id.example", audience: shop}}
routes: [{name: route-0, desc: d, match: {paths: ["/**"]}, upstreams: ["http://127.0.0.1:9001"]}]
limits:
  - {name: limit-0, desc: A quota, resource: route-0, key: ["header:X-User"], threshold: 1000, tiers: {pro: 100000, team: 1000000},
     algorithm: fixed-window, window: month, scope: cluster}
  - {name: limit-5, desc: Bans, resource: route-0, key: ["header:X-User"], threshold: 5, window: 1m, countWhen: {status: [401]}, banFor: 24h}
  - {name: limit-10, desc: Fair shares, resource: route-0, threshold: 5000, fairBy: ["header:X-User"]}
  - {name: limit-15, desc: Adaptive, resource: route-0, algorithm: adaptive}`

func paidReport() wire.Report {
	r := sampleReport(20, 1)
	r.Found = map[string]float64{"limit-15": 40}
	return r
}

// fillPaid gives that app a tier table, usage and bans, and each other app a token.
func (e *estate) fillPaid() {
	e.Publish("paid", paidRules)
	var tiers strings.Builder
	for i := range scaled(100_000) {
		fmt.Fprintf(&tiers, "customer-%07d,%s\n", i, []string{"team", "pro"}[i%2])
	}
	importTiers(e.t, e.Console, "paid", harness.WriteFile(e.t, "tiers.csv", tiers.String()))

	const senders = 3
	for i := range senders {
		batch := everyKey(i, senders, scaled(10_000), time.Now())
		batch.Rule = "limit-0"
		report := wire.UsageReport{Sender: fmt.Sprint(i), N: 1, Batches: []wire.UsageBatch{batch}}
		e.API(http.MethodPost, "/apps/paid/usage/exchange", wire.UsageUp{Report: &report}, nil)
	}

	bans, now := make([]wire.Ban, scaled(10_000)), time.Now()
	for i := range bans {
		bans[i] = wire.Ban{Rule: "limit-5", Count: fmt.Sprint(i), Key: fmt.Sprintf("customer-%07d", i), Since: now.UnixMilli()}
		bans[i].Until = now.Add(24 * time.Hour).UnixMilli()
	}
	banner := connectStandIn(e.t, e.Console, "paid", "banner")
	for some := range slices.Chunk(bans, wire.BansPerMessage) {
		check(e.t, "send bans", wsjson.Write(context.Background(), banner.conn, wire.Up{Bans: some}))
	}
	banner.report(e.t, e.Console, 1, 1, []int64{now.Unix()}) // its receipt comes after theirs

	for i := range e.apps - 1 {
		e.API(http.MethodPost, "/tokens", map[string]string{"app": fmt.Sprint("app-", i), "name": "gateways", "expiresIn": "90d"}, nil)
	}
	e.exec(`VACUUM ANALYZE tier_entries, bans, tokens`)
}

func (e *estate) timePaid(times *timings, session string) {
	for _, path := range []string{
		"/apps/paid/tiers", "/apps/paid/tiers?tier=pro", "/apps/paid/tiers?key=customer-0000007", "/api/v1/apps/paid/tiers",
		"/apps/paid/usage", "/apps/paid/usage?key=customer-0000007", "/apps/paid/usage?key=nobody", "/api/v1/apps/paid/usage?key=customer-0000007",
		"/apps/paid/rules", "/apps/paid/rule?name=limit-0", "/apps/paid/rule-settings", "/apps/paid/keys", "/apps/paid/lint", "/apps/paid/advice",
		"/apps/paid/live?by=rule&name=limit-15", "/api/v1/apps/paid/top-keys?rule=limit-10",
	} {
		e.timeRead(times, path, session, path, 50)
	}
	for _, path := range []string{"/api/v1/apps/paid/tiers.csv", "/api/v1/apps/paid/usage.csv"} {
		e.timeRead(times, path, session, path, 500)
	}
	e.timeCall(times, http.MethodPut, "/apps/paid/tiers/customer-0000009", 50, func(n int) any {
		return map[string]string{"tier": []string{"team", "pro"}[n%2], "reason": "a new contract"}
	})
	e.timeCall(times, http.MethodPost, "/apps/paid/usage/lookup", 50, func(int) any { return map[string]string{"key": "customer-0000007"} })
	e.timeCall(times, http.MethodPost, "/apps/paid/usage/reset", 50, func(n int) any {
		return map[string]string{"rule": "limit-5", "key": fmt.Sprintf("customer-%07d", 100+n), "reason": "a mistake"}
	})
	e.timeCall(times, http.MethodPost, "/apps/paid/explain", 50, func(int) any {
		return map[string]any{"url": "/item", "headers": map[string]string{"X-User": "customer-0000007"}}
	})
}

// envoyLimits is a file of Envoy's rate limit service.
func envoyLimits() string {
	var file strings.Builder
	file.WriteString("domain: edge\ndescriptors:\n")
	for i := range scaled(100) {
		fmt.Fprintf(&file, "  - {key: path, value: /service-%d, descriptors: [{key: user, rate_limit: {unit: second, requests_per_unit: 50}}]}\n", i)
	}
	return file.String()
}
