package tuning

import (
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func shopWithLimit(t *testing.T, fields string) *rules.Set {
	t.Helper()
	set, err := rules.Parse([]byte(`
routes: [{name: orders, desc: d, match: {paths: [/orders/**]}, upstreams: ["http://order"]}]
groups: [{name: site, desc: d, match: {paths: [/**]}}]
limits: [{name: n, desc: d, ` + fields + `}]`))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestAnAdaptiveLimitIsProposedOnlyWhereThereIsNoTotal(t *testing.T) {
	for fields, want := range map[string]string{
		`resource: orders, threshold: 2, key: "header:X-User-Id"`: "header:X-User-Id, ip",
		`resource: orders, threshold: 2, key: ip`:                 "ip",
		`resource: orders, threshold: 2, mode: "off"`:             "ip",
		`resource: orders, threshold: 2, origin: batch`:           "ip",
		`resource: search, threshold: 2`:                          "ip",
		`resource: orders, algorithm: adaptive, mode: shadow`:     "",
		`resource: site, threshold: 2`:                            "",
		`resource: "*", threshold: 2`:                             "",
		`resource: "ord.*", regex: true, threshold: 2`:            "",
	} {
		got := ""
		if p := proposeAdaptive("orders", shopWithLimit(t, fields)); p != nil {
			got = rules.JoinKeys(p.FairBy)
		}
		if got != want {
			t.Errorf("%s: proposed fairBy %q, want %q", fields, got, want)
		}
	}
}

func TestAnAdaptiveLimitIsGivenNoRate(t *testing.T) {
	before, after := shopWithLimit(t, "resource: orders, threshold: 50"), shopWithLimit(t, "resource: orders, algorithm: adaptive")
	forecast, err := Forecast(Edit{Before: before, After: after, Changes: rules.Diff(before, after, nil)}, History{})
	if err != nil || forecast.Rules[0].Certainty != record.Unknown || forecast.Rules[0].PerSecond != nil {
		t.Errorf("the forecast is %+v, %v", forecast, err)
	}
	service := Fleet{App: "order", Set: before}
	funnels, findings, err := Funnels(Fleet{App: "shop", Set: after}, map[string][]string{"orders": {"order"}}, []Fleet{service})
	if err != nil || len(findings) > 0 || len(funnels[0].Front) > 0 || !slices.Equal(funnels[0].Adaptive, []string{"n"}) {
		t.Errorf("the funnels are %+v, with %v, %v", funnels, findings, err)
	}
}
