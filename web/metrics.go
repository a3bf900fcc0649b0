package web

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
)

// metrics is the console's own /metrics. No label holds a name that a user or an
// instance chose, so the number of series is fixed.
type metrics struct {
	*Server
	requests *prometheus.HistogramVec
}

func (s *Server) newMetrics() metrics {
	return metrics{s, prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_console_request_duration_seconds", Help: "Time that this console took over pages and API calls.",
		Buckets: []float64{.005, .025, .05, .1, .5, 2.5, 10},
	}, []string{"route", "status"})}
}

func (m metrics) measure(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			next.ServeHTTP(w, r)
			return
		}
		started, answer := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(answer, r)
		route := cmp.Or(chi.RouteContext(r.Context()).RoutePattern(), "other")
		m.requests.WithLabelValues(route, strconv.Itoa(cmp.Or(answer.Status(), http.StatusOK)/100)+"xx").Observe(time.Since(started).Seconds())
	})
}

func (m metrics) scrape(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	if err := auth.Require(actor, record.Viewer, ""); err != nil {
		return err
	}
	overview, err := m.Insight.Overview(r.Context(), record.System)
	if err != nil {
		return err
	}
	channels, err := m.Alerts.Channels(r.Context(), record.System)
	if err != nil {
		return err
	}
	toRenew, err := m.Insight.TokensToRenew(r.Context())
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.Alerts.Attempts, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "sluice_console_" + name, Help: help, ConstLabels: labels}).Set(float64(value))
	}
	gauge("apps", "Apps that are not archived.", overview.Apps, nil)
	gauge("instances", "Instances that are reporting to any console.", overview.Instances, nil)
	gauge("refusing", "Rules, and resources of Java apps, that refused a request in the last five seconds.", len(overview.Refusing), nil)
	gauge("failing", "Resources of whose calls in the last 30 seconds 5% or more have failed.", len(overview.Failing), nil)
	for _, condition := range record.TroubleConditions {
		gauge("troubles", "Things that are not as they should be.", len(overview.With(condition)), prometheus.Labels{"condition": string(condition)})
	}
	gauge("tokens_expiring", "Tokens of any kind that are in use and expire soon.", len(toRenew), nil)
	gauge("alerts_firing", "Incidents that have fired and not cleared.", len(overview.Firing), nil)
	gauge("alert_channels_failing", "Channels whose last message was not taken.", len(overview.FailingChannels), nil)
	waiting := 0
	for _, channel := range channels {
		waiting += channel.Waiting
	}
	gauge("alert_messages_waiting", "Messages that are not yet sent.", waiting, nil)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
