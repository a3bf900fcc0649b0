package admin

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// countsOnly collects what needs no agent.
type countsOnly struct{ *Metrics }

func (c countsOnly) Collect(out chan<- prometheus.Metric) { c.collectCounts(out) }

// scrape gives the number of a counter's series that name a resource of their own, and the sums of those and of the rest.
func scrape(t *testing.T, m *Metrics, name string) (series int, own, other float64) {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(countsOnly{m})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				switch {
				case family.GetName() != name || label.GetName() != "resource":
				case label.GetValue() == wire.OtherResources:
					other += metric.GetCounter().GetValue()
				default:
					series, own = series+1, own+metric.GetCounter().GetValue()
				}
			}
		}
	}
	return series, own, other
}

func TestSeriesPastTheBoundsAreCountedTogether(t *testing.T) {
	const resources, ruleCount, rounds = 5100, 5, 2
	m := &Metrics{resources: map[string]*wire.Counts{}, refusals: map[refusal]int64{}, kinds: map[string]rules.Kind{}}
	counts := wire.Counts{Block: ruleCount, Errors: 1, BlockedBy: map[string]int64{}}
	for i := range ruleCount {
		rule := fmt.Sprint("rule-", i)
		m.kinds[rule], counts.BlockedBy[rule] = rules.KindLimit, 1
	}
	for range rounds { // a series that has a place goes on counting once all are taken
		for i := range resources {
			m.addResource(fmt.Sprint("resource-", i), counts)
		}
	}
	for name, want := range map[string]struct {
		series int
		sum    float64
	}{
		"sluice_errors_total":   {5000, rounds * resources},
		"sluice_refusals_total": {20_000, rounds * resources * ruleCount},
	} {
		series, own, other := scrape(t, m, name)
		if series != want.series || own != float64(rounds*series) || own+other != want.sum {
			t.Errorf("%s has %d series with %v, and %v in the rest; want %d series and %v in all", name, series, own, other, want.series, want.sum)
		}
	}

	m.resources[rules.AllTraffic] = new(wire.Counts)
	m.addResource(rules.AllTraffic, counts)
	if series, _, _ := scrape(t, m, "sluice_refusals_total"); series != 20_000+ruleCount {
		t.Errorf("there are %d series: the refusals of all traffic must keep their own", series)
	}
}
