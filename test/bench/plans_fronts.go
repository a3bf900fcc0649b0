package main

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/test/harness"
)

var otherCustomers = flag.Int("idle-customers", 0, "keys in the tier table of the scenario plans-fronts, beside those that call")

var _ = register("plans-fronts", "the rules of the scenario plans, through sluice decide and guard", func(t harness.T) {
	r := newRig(t)
	tokens := make([]string, users)
	var tiers strings.Builder
	for i := range users + *otherCustomers {
		user := fmt.Sprint("u", i+1)
		fmt.Fprintf(&tiers, "%s,pro\n", user)
		if i < users {
			tokens[i] = tokentest.Shared.Sign(tokentest.Claims{"sub": user, "exp": time.Now().Add(24 * time.Hour).Unix()})
		}
	}
	plans := r.decide("plans", r.render("plans.yaml", site{}), "--jwt-secret", tokentest.Secret)
	plans.Args = append(plans.Args, "--ticket-timeout", "1s") // those that a run leaves behind hold places until then
	plans.Restart()
	importTiers(t, r.console, plans.name, harness.WriteFile(t, "tiers.csv", tiers.String()))
	awaitTiers(r.console, plans.name)
	buckets := r.decide("buckets", r.rules())

	tokenFile := harness.WriteFile(t, "tokens", strings.Join(tokens, "\n")+"\n")
	rows := []string{comparisonHead}
	for _, row := range []struct{ name, path string }{{"/auth", "/auth"}, {"/check or /done", "/check"}} {
		rows = append(rows, inTurn(row.name, 0, 0, r.asking(plans, row.path, tokenFile), r.asking(buckets, row.path, tokenFile)))
	}
	plans.Stop() // so that the service has the quota to itself, as it had
	printTable(append(rows, inTurn("guard's handler", 0, 0, r.guarding(plans.name, tokens), r.guarding(buckets.name, tokens)))...)
})

// asking warms up a decider, and times its calls.
func (r *rig) asking(s *subject, path, tokenFile string) timed {
	wrk := pinned(loadCore, program(r.t, "wrk"), "-t", "1", "-c", fmt.Sprint(connections), "-d", fmt.Sprint(int(runTime.Seconds())),
		"--timeout", "10", "-s", r.file("customers.lua", site{}), "http://"+s.addr+path, "--", tokenFile)
	output(r.t, wrk...)
	return timed{s.name, func() float64 {
		before, _ := s.usage(r.t)
		res := parseResult(r.t, output(r.t, wrk...))
		after, _ := s.usage(r.t)
		if res.refusals > 0 || res.broken > 0 || res.requests == 0 {
			r.t.Fatalf("%s, %s: of %d calls %d were refused and %d broke", s.name, path, res.requests, res.refusals, res.broken)
		}
		return (after - before) * 1e6 / float64(res.requests)
	}}
}

// guarding warms up a service in this process, and times a handler that does nothing.
func (r *rig) guarding(app string, tokens []string) timed {
	g, err := guard.New(guard.Config{
		App: app, Console: r.console.URL, Token: harness.Token, DataDir: r.t.TempDir(), JWTSecret: tokentest.Secret, Log: slog.New(slog.DiscardHandler),
	})
	check(r.t, "start a service", err)
	r.t.Cleanup(g.Close)
	harness.WaitUntil(r.t, "the service is ready", func() bool { return g.Ready() == nil })
	passed := 0
	handler := g.Handler("api", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { passed++ }))
	requests := make([]*http.Request, len(tokens))
	for i, token := range tokens {
		requests[i] = httptest.NewRequest(http.MethodGet, "/api/item", nil)
		requests[i].RemoteAddr = fmt.Sprintf("198.18.%d.%d:1024", i/250, i%250)
		requests[i].Header = http.Header{"Authorization": {"Bearer " + token}, "X-User-Id": {fmt.Sprint("u", i+1)}}
	}
	run := func() float64 {
		answer, began, sent := httptest.NewRecorder(), time.Now(), 0
		for passed = 0; sent < guardedCalls; sent += len(requests) {
			for _, request := range requests {
				clear(answer.Header())
				handler.ServeHTTP(answer, request)
			}
		}
		if passed != sent {
			r.t.Fatalf("%s: %d of %d calls passed", app, passed, sent)
		}
		return time.Since(began).Seconds() * 1e6 / float64(sent)
	}
	run()
	return timed{app, run}
}

// guardedCalls make one run. The buckets would refuse a million in a second.
const guardedCalls = 300_000
