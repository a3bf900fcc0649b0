package admin

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Label values are bounded: a rule's series go when the rule does, and resources
// past these bounds are counted together as wire.OtherResources.
const (
	maxResources = 5000
	maxRefusals  = 20_000 // pairs of resource and rule
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

var (
	requestsDesc = describe("requests_total", `Requests by resource; "*" has each inbound request once.`, "resource", "result")
	errorsDesc   = describe("errors_total", "Admitted requests that failed.", "resource")
	latencyDesc  = describe("request_duration_seconds", "Latency of admitted requests.", "resource")
	refusalsDesc = describe("refusals_total", "Refusals by the rule that made them; the reason is its kind.", "resource", "rule", "reason")
	ruleDesc     = describe("rule_decisions_total", "What each rule decided; shadow is a refusal that was not enforced.", "rule", "kind", "result")
	breakerDesc  = describe("breaker_state", "0 closed, 1 half-open, 2 open; the worst over the breaker's resources.", "rule")
	stateDesc    = describe("rule_state", "1 while a rule is shedding, degraded or split.", "rule", "state")
	foundDesc    = describe("adaptive_limit", "Calls at once that an adaptive limit allows, or would in shadow; absent while unbounded.", "rule")
	versionDesc  = describe("applied_version", "The release in force; 0 with none, or with a rule file.")
	problemDesc  = describe("release_problem", "1 while a release or an edit is ignored, or cannot be saved.")
	readyDesc    = describe("ready", "1 while rules are in force and the instance is not stopping.")
	fallbackDesc = describe("fallback_rules", "1 while the fallback rules are in force.")
	linkDesc     = describe("console_connected", "1 while the link to the console is up.")
	tokenDesc    = describe("token_refused", "1 while the console refuses the instance's token, as revoked or expired.")
)

type refusal struct{ resource, rule string }

// Metrics is a Prometheus collector of one instance.
type Metrics struct {
	agent *agent.Agent

	mu        sync.Mutex
	set       *rules.Set
	kinds     map[string]rules.Kind // of set's rules
	resources map[string]*wire.Counts
	rules     map[string]wire.Counts
	refusals  map[refusal]int64
	found     map[string]float64 // as of the last report
}

// NewMetrics counts from now on.
func NewMetrics(a *agent.Agent) *Metrics {
	m := &Metrics{
		agent:     a,
		resources: map[string]*wire.Counts{rules.AllTraffic: {}},
		rules:     map[string]wire.Counts{},
		refusals:  map[refusal]int64{},
	}
	a.Observe(m.add)
	return m
}

func (m *Metrics) add(report wire.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.follow(m.agent.Rules())
	m.found = report.Found
	m.addResource(rules.AllTraffic, report.Total)
	for name, counts := range report.Resources {
		if name != rules.AllTraffic {
			m.addResource(name, counts)
		}
	}
	for name, counts := range report.Rules {
		if m.kinds[name] != "" {
			sum := m.rules[name]
			sum.Add(counts)
			m.rules[name] = sum
		}
	}
}

func (m *Metrics) addResource(name string, counts wire.Counts) {
	if m.resources[name] == nil && len(m.resources) >= maxResources {
		name = wire.OtherResources
	}
	if m.resources[name] == nil {
		m.resources[name] = new(wire.Counts)
	}
	for rule, n := range counts.BlockedBy {
		pair := refusal{name, rule}
		if m.refusals[pair] == 0 && len(m.refusals) >= maxRefusals && name != rules.AllTraffic {
			pair.resource = wire.OtherResources
		}
		if m.kinds[rule] != "" {
			m.refusals[pair] += n
		}
	}
	counts.BlockedBy = nil
	m.resources[name].Add(counts)
}

// follow forgets the rules that a new release has removed.
func (m *Metrics) follow(set *rules.Set) {
	if set == m.set {
		return
	}
	m.set, m.kinds = set, map[string]rules.Kind{}
	for _, rule := range set.All() {
		m.kinds[rule.Head().Name] = rule.Kind()
	}
	maps.DeleteFunc(m.rules, func(name string, _ wire.Counts) bool { return m.kinds[name] == "" })
	maps.DeleteFunc(m.refusals, func(pair refusal, _ int64) bool { return m.kinds[pair.rule] == "" })
}

// Describe implements prometheus.Collector.
func (*Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		requestsDesc, errorsDesc, latencyDesc, refusalsDesc, ruleDesc, breakerDesc,
		stateDesc, foundDesc, versionDesc, problemDesc, readyDesc, fallbackDesc, linkDesc, tokenDesc,
	} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.collectCounts(out)
	m.collectState(out)
}

func (m *Metrics) collectCounts(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, n int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, c := range m.resources {
		counter(requestsDesc, c.Pass, name, "pass")
		counter(requestsDesc, c.Block, name, "block")
		counter(errorsDesc, c.Errors, name)
		out <- prometheus.MustNewConstHistogram(latencyDesc, uint64(c.Finished()), float64(c.LatencyMicros)/1e6, buckets(c.Latency), name)
	}
	for pair, n := range m.refusals {
		counter(refusalsDesc, n, pair.resource, pair.rule, string(m.kinds[pair.rule]))
	}
	for name, c := range m.rules {
		kind := string(m.kinds[name])
		counter(ruleDesc, c.Pass, name, kind, "pass")
		counter(ruleDesc, c.Block, name, kind, "block")
		counter(ruleDesc, c.Shadow, name, kind, "shadow")
	}
	for name, places := range m.found {
		out <- prometheus.MustNewConstMetric(foundDesc, prometheus.GaugeValue, places, name)
	}
}

// buckets keeps one bound to each doubling, which halves the number of series.
func buckets(latency []int64) map[float64]uint64 {
	cumulative := make(map[float64]uint64, wire.LatencyBuckets/2)
	var sum int64
	for i := range wire.LatencyBuckets - 1 {
		if i < len(latency) {
			sum += latency[i]
		}
		if i%2 == 0 {
			cumulative[wire.LatencyBound(i)/1e6] = uint64(sum)
		}
	}
	return cumulative
}

func (m *Metrics) collectState(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	status := m.agent.Status()
	gauge(versionDesc, float64(m.agent.Version()))
	gauge(problemDesc, oneIf(status.Error != ""))
	gauge(readyDesc, oneIf(m.agent.Ready() == nil))
	gauge(fallbackDesc, oneIf(m.agent.OnFallback()))
	gauge(linkDesc, oneIf(m.agent.Connected()))
	gauge(tokenDesc, oneIf(m.agent.TokenRefused()))

	breakers, others := map[string]float64{}, map[[2]string]bool{}
	for _, breaker := range m.agent.Rules().Breakers {
		breakers[breaker.Name] = 0
	}
	for _, s := range status.Rules {
		switch s.State {
		case wire.StateOpen:
			breakers[s.Rule] = 2
		case wire.StateHalfOpen:
			breakers[s.Rule] = max(breakers[s.Rule], 1)
		default:
			others[[2]string{s.Rule, s.State}] = true
		}
	}
	for name, state := range breakers {
		gauge(breakerDesc, state, name)
	}
	for labels := range others {
		gauge(stateDesc, 1, labels[:]...)
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
