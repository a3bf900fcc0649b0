package guardprom_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/guardprom"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

func TestTheAdaptiveGaugeHasTheRulesThatBoundTheirCalls(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	g := guardtest.New(t, `limits:
  - {name: unbounded, desc: d, resource: bank, algorithm: adaptive}
  - {name: ceiling, desc: d, resource: bank, algorithm: adaptive, threshold: 7}
  - {name: each, desc: d, resource: "db.*", regex: true, algorithm: adaptive, threshold: 3}`, guardprom.Metrics(registry))
	for _, resource := range []string{"bank", "db1", "db2"} {
		_, _ = guard.Do(t.Context(), g, resource, func(context.Context) (int, error) { return 0, nil })
	}
	want := map[string]float64{"ceiling": 7, "each": 6}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		got := gaugeByRule(t, registry, "sluice_adaptive_limit")
		if maps.Equal(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the gauge has %v, want %v", got, want)
		}
	}
}

func gaugeByRule(t *testing.T, registry *prometheus.Registry, name string) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	byRule := map[string]float64{}
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		for _, series := range family.GetMetric() {
			byRule[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
		}
	}
	return byRule
}
