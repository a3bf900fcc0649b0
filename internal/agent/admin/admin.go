// Package admin serves an instance's probes and Prometheus metrics. The metrics
// are sums of the reports that the console gets, so they add nothing to the cost
// of a request, and lag by up to a second.
package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-gateway/sluice/internal/agent"
)

// Handler serves /healthz, /readyz and /metrics. With several agents it is
// ready once all are, and labels the metrics by app.
func Handler(agents ...*agent.Agent) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, a := range agents {
		labels := prometheus.Labels{}
		if len(agents) > 1 {
			labels["app"] = a.App()
		}
		prometheus.WrapRegistererWith(labels, registry).MustRegister(NewMetrics(a))
	}
	mux := http.NewServeMux()
	// With the most series that there can be, each scrape by itself would take tens of megabytes.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{CoalesceGather: true}))
	mux.Handle("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }))
	mux.Handle("GET /readyz", readiness(agents))
	return mux
}

func readiness(agents []*agent.Agent) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var err error
		answer := "ok"
		for _, a := range agents {
			err = errors.Join(err, a.Ready())
			if a.OnFallback() {
				answer = "ok, on fallback rules"
			}
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, answer)
	}
}
