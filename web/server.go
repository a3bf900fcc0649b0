// Package web is the console's HTTP side: pages, the API and sockets. A handler
// parses, makes one call and answers; its errors become responses in one place.
// Pages take only a session cookie, and the API only a bearer token.
package web

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/alert"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// callTimeout bounds a call, so that a frozen database gives errors and not a pile-up.
const callTimeout = 30 * time.Second

// Server serves one console.
type Server struct {
	Control *control.Service
	Insight *insight.Service
	Uplink  *uplink.Service
	Auth    *auth.Service
	Java    *poller.Poller
	Alerts  *alert.Service
	OIDC    *auth.OIDC // nil without single sign-on
	// PublicURL is the console as people open it, or "" if that is not known.
	PublicURL string
	// ClientAddr gives a request's sender, seen through any trusted proxies.
	ClientAddr func(*http.Request) netip.Addr

	bulk        bulkLane
	tokenChecks sync.Map // a *tokenCheck for the hash of each token that has opened a socket
}

// A handler answers for an actor, who is zero on routes that need no login.
type handler func(w http.ResponseWriter, r *http.Request, actor record.Actor) error

// Router returns every route.
func (s *Server) Router() chi.Router {
	r := chi.NewRouter()
	s.bulk = newBulkLane()
	metrics := s.newMetrics()
	r.Use(metrics.measure, middleware.Recoverer, middleware.GetHead, secureHeaders)
	r.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	r.Get("/readyz", s.ready)
	r.Get("/metrics", s.serve(s.bearer, metrics.scrape, 0, writeProblem))
	r.Route("/api/v1", s.apiRoutes)
	s.pageRoutes(r)
	s.sentinelRoutes(r)
	s.tuningRoutes(r)
	return r
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if err := s.databaseReady(r.Context()); err != nil {
		http.Error(w, control.Outage(err, func() error { return err }).Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ready\n")
}

func (s *Server) databaseReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return s.Control.Ready(ctx)
}

func secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// An authenticator says who sent a request.
type authenticator func(*http.Request) (record.Actor, error)

func anyone(*http.Request) (record.Actor, error) { return record.Actor{}, nil }

// serve runs h for whoever who finds, and gives any error to fail.
func (s *Server) serve(who authenticator, h handler, maxBody int64, fail func(http.ResponseWriter, *http.Request, record.Actor, failure)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
			defer cancel()
			r = r.WithContext(ctx)
			// Later than the call's own, as net/http takes this deadline for the caller leaving.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(callTimeout + time.Second))
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		actor, err := who(r)
		if err == nil {
			err = checkText(r.URL.Query(), r.URL.Path)
		}
		if err == nil {
			err = s.inTurn(w, r, maxBody, func(w http.ResponseWriter) error { return h(w, r, actor) })
		}
		if err == nil {
			return
		}
		if errors.Is(r.Context().Err(), context.Canceled) {
			w.WriteHeader(http.StatusServiceUnavailable) // or a caller who is still there would get 200
			return
		}
		f, meant := explain(err)
		if !meant {
			slog.Error("request failed", "method", r.Method, "path", loggedPath(r), "error", err)
			if outage := control.Outage(err, func() error { return s.databaseReady(r.Context()) }); outage != nil {
				f, _ = explain(outage)
			}
		}
		fail(w, r, actor, f)
	}
}

// checkText refuses what PostgreSQL could not store or compare.
func checkText(values url.Values, others ...string) error {
	for _, list := range values {
		others = append(others, list...)
	}
	for _, text := range others {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return fault.New(fault.Malformed, "the request has text that is not UTF-8, or a NUL character")
		}
	}
	return nil
}

func appOf(r *http.Request) string { return pathValue(r, "app") }

// pathValue decodes what chi leaves encoded when it has matched on the raw path.
func pathValue(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if r.URL.RawPath != "" {
		value, _ = url.PathUnescape(value)
	}
	return value
}
