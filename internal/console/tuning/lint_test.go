package tuning

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestServicesBehindAreFoundByNameOrAddress(t *testing.T) {
	var routes []string
	for i, upstream := range []string{"lb://order", "http://pay.shop.svc:80", "http://10.0.0.7:9001", "http://10.0.0.8:9001", "http://shop:80"} {
		routes = append(routes, fmt.Sprintf("{name: r%d, desc: d, match: {paths: [/%[1]d]}, upstreams: [%q]}", i, upstream))
	}
	own := Fleet{App: "shop", Set: parse(t, "routes: ["+strings.Join(routes, ", ")+"]")}
	live, lost := record.Instance{App: "cart", Presence: record.Live}, record.Instance{App: "cart"}
	live.Address, lost.Address = "10.0.0.7:9001", "10.0.0.8:9001"
	got := ServicesBehind(own, []string{"shop", "order", "pay", "cart"}, []record.Instance{live, lost})
	if want := map[string][]string{"r0": {"order"}, "r1": {"pay"}, "r2": {"cart"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFunnelSetsTheFleetAgainstTheServiceBehindIt(t *testing.T) {
	const ways = `
routes:
  - {name: web, desc: d, match: {paths: [/web/**]}, upstreams: [lb://order], stripPrefix: 1}
  - {name: app, desc: d, match: {paths: [/app/list]}, upstreams: [lb://order], stripPrefix: 1}
groups: [{name: create, desc: d, match: {paths: [/web/create], methods: [POST]}}]
`
	limits := func(all string) string {
		var written []string
		for i, l := range strings.Split(all, "; ") {
			written = append(written, fmt.Sprintf("{name: l%d, desc: d, resource: %s}", i, l))
		}
		return "limits: [" + strings.Join(written, ", ") + "]"
	}
	// Three gateways are in front of two instances of the service.
	for name, c := range map[string]struct{ front, behind, want string }{
		"routes add up":     {"web, threshold: 100; app, threshold: 50", `"*", threshold: 200`, "450 > 400"},
		"they fit":          {"web, threshold: 100; app, threshold: 50", `"*", threshold: 225`, "450 fits 450"},
		"cluster limits":    {"web, threshold: 100, scope: cluster; app, threshold: 50", `"*", threshold: 200, scope: cluster`, "250 > 200"},
		"an overall cap":    {`web, threshold: 100; "*", threshold: 120`, `"*", threshold: 200`, "360 fits 400"},
		"an open route":     {"web, threshold: 100", `"*", threshold: 200`, "0 fits 400"},
		"a key is no cap":   {"web, threshold: 100; app, threshold: 50, key: [ip]", `"*", threshold: 200`, "0 fits 400"},
		"an endpoint":       {"web, threshold: 100; create, threshold: 30", "POST /create, threshold: 40", "90 > 80"},
		"not in the group":  {"web, threshold: 100; create, threshold: 30", "GET /create, threshold: 40", "300 > 80"},
		"windows and costs": {`"*", threshold: 6000, window: 1m`, `"*", threshold: 200, cost: 2`, "300 > 200"},
	} {
		own, order := Fleet{"shop", parse(t, ways+limits(c.front)), 3}, Fleet{"order", parse(t, limits(c.behind)), 2}
		funnels, findings, err := Funnels(own, ServicesBehind(own, []string{"order"}, nil), []Fleet{order})
		if err != nil || funnels[0].Behind == nil {
			t.Fatalf("%s: %+v, %v", name, funnels, err)
		}
		f := funnels[0]
		got := fmt.Sprint(f.PerSecond, map[bool]string{true: " > ", false: " fits "}[f.Overflows], f.Behind.PerSecond)
		if got != c.want || f.Overflows != (len(findings) == 1) {
			t.Errorf("%s: got %s and %v, want %s", name, got, findings, c.want)
		}
	}
}

func TestIdleRulesAreThoseInForceForAWeek(t *testing.T) {
	then := shop(t, "busy: threshold: 1", "idle: threshold: 1", "was-off: threshold: 1, mode: off", "is-off: threshold: 1")
	now := shop(t, "busy: threshold: 1", "idle: threshold: 2", "was-off: threshold: 1", "is-off: threshold: 1, mode: off", "new: threshold: 1")
	busy := map[record.Series]bool{SeriesOfResource("shop"): true, {Kind: record.RuleSeries, Name: "busy"}: true}
	if got := Idle(now, then, busy, false); len(got) != 1 || got[0].Rule != "idle" {
		t.Errorf("got %v", got)
	}
	if got := Idle(now, then, busy, true); len(got) != 0 {
		t.Errorf("by their resource, which is busy: %v", got)
	}
	if got := Idle(now, then, nil, false); len(got) != 1 || got[0].Rule != "" {
		t.Errorf("with no traffic at all: %v", got)
	}
}
