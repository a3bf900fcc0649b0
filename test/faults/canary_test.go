//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A fleet is five gateways under load. The first is in zone a.
type fleet struct {
	*rig
	five    []*harness.Gateway
	refused []atomic.Int64
}

func newFleet(t *testing.T) *fleet {
	const size, gap = 5, 20 * time.Millisecond
	f := &fleet{rig: &rig{T: t, upstream: harness.StartUpstream(t, nil).URL}, refused: make([]atomic.Int64, size)}
	f.console = harness.StartConsole(t)
	f.console.Publish(app, f.rules(100000, ""))
	for i := range size {
		g := f.console.StartGateway(app, "--label", "zone="+string(rune('a'+i)))
		f.five = append(f.five, g)
		f.keep(gap, func() {
			if !harness.Answers(g.URL+"/buy", http.StatusOK) && t.Context().Err() == nil {
				f.refused[i].Add(1)
			}
		})
	}
	return f
}

// rules have a limit, and send each request upstream under a prefix, by which a test tells what a gateway runs.
func (f *fleet) rules(threshold int, prefix string) string {
	return fmt.Sprintf(`
routes: [{name: orders, desc: d, match: {paths: [/**]}, upstreams: [%q], prefixPath: %q}]
limits: [{name: total, desc: d, resource: orders, threshold: %d}]`, f.upstream, prefix, threshold)
}

func (f *fleet) apply(rules string, args ...string) harness.Result {
	return f.console.Run(append([]string{"apply", "--app", app, harness.WriteFile(f.T, "shop.yaml", rules), "-m", "a test"}, args...)...)
}

func (f *fleet) plan(id int) (p record.Plan) {
	f.console.API(http.MethodGet, fmt.Sprint("/plans/", id), nil, &p)
	return p
}

func waitForPrefix(prefix string, gateways ...*harness.Gateway) {
	for _, g := range gateways {
		g.WaitUntil("the gateway sends requests to "+prefix+"/", func() bool { return g.Get("/probe").Body == "GET "+prefix+"/probe" })
	}
}

func TestARuinousCanaryIsUndoneAndAGoodOneReachesAll(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	// Of all five together a fifth is refused, which is within this bound.
	guard := []string{"--max-refused", "30%", "--then-all", "--wait", "60s"}

	got := f.apply(f.rules(0, ""), append(guard, "--canary", "zone=a", "--guard-for", "1m")...)
	if got.Code != 1 || !strings.Contains(got.Stderr, "rolled-back") {
		t.Fatalf("a ruinous canary gave %+v", got)
	}
	waitForPrefix("", f.five...)
	ruined := f.plan(1)
	t.Logf("taken back after %s; its gateway refused %d requests", ruined.Closed.Sub(ruined.Started), f.refused[0].Load())
	if sides := ruined.Steps[0].Sides.Rows[0]; sides.Canary.Refused == 0 || sides.Rest.Refused != 0 || sides.Rest.Requests == 0 {
		t.Errorf("the sides are %+v", sides)
	}
	if f.refused[0].Swap(0) == 0 {
		t.Error("the canary's gateway refused nothing")
	}

	got = f.apply(f.rules(100000, "/v2"), append(guard, "--canary", "20%", "--guard-for", "5s")...)
	if got.Code != 0 || !strings.Contains(got.Stderr, "applied on 5 of 5 instances") || f.plan(2).SentToAll.IsZero() {
		t.Fatalf("a good canary gave %+v", got)
	}
	waitForPrefix("/v2", f.five...)
	for i := 1; i < len(f.five); i++ {
		if n := f.refused[i].Load(); n > 0 {
			t.Errorf("gateway %d failed %d requests", i, n)
		}
	}
}

func TestACanaryHoldsThroughNacosAloneAndRestarts(t *testing.T) {
	t.Parallel()
	nacos := harness.StartNacos(t)
	f := &fleet{rig: &rig{T: t, upstream: harness.StartUpstream(t, nil).URL, console: harness.StartConsole(t, "--nacos", nacos.Addr)}}
	f.console.Publish(app, f.rules(100000, ""))
	key := strings.TrimSpace(f.console.Run("signing-key").Stdout)
	viaNacos := func(zone string) *harness.Gateway {
		return harness.StartGateway(t, "--app", app, "--nacos", nacos.Addr, "--trust", key, "--label", "zone="+zone)
	}
	connected, chosen, other := f.console.StartGateway(app, "--label", "zone=a,tier=web"), viaNacos("a"), viaNacos("b")
	if got := f.apply(f.rules(100000, "/v2"), "--canary", "zone=a", "--wait", "60s"); !strings.Contains(got.Stderr, "1 of them as a canary") {
		t.Fatalf("got %+v", got)
	}
	waitForPrefix("/v2", connected, chosen)

	f.console.Publish(app, f.rules(100000, "")+"\n"+`access: [{name: urgent, desc: d, resource: orders, key: ["header:X-User"], deny: [thief]}]`)
	for _, g := range []*harness.Gateway{connected, chosen, other} {
		g.WaitUntil("the urgent edit arrives", func() bool { return g.Get("/", "X-User: thief").Status == http.StatusForbidden })
	}

	f.console.Kill()
	newcomer := viaNacos("a")
	waitForPrefix("/v2", newcomer)
	connected.Kill()
	connected.Restart() // on its snapshot alone
	waitForPrefix("/v2", connected, chosen)
	waitForPrefix("", other)

	f.console.Restart()
	if got := f.console.Run("plans", "end", "1", "-m", "a test"); got.Code != 0 {
		t.Fatalf("got %+v", got)
	}
	waitForPrefix("", connected, chosen, newcomer, other)
}
