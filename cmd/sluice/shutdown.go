package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-chi/chi/v5/middleware"
)

const (
	// balancerLag covers a balancer that takes 5 s to act, and ends before the 10 s after which Docker kills.
	balancerLag = 7 * time.Second
	// A script that waits for the start stops asking once it is told "ready". A balancer goes on.
	probesOfABalancer = 3
	// longestProbeGap is twice the 30 s that the slowest balancers leave between probes by default.
	longestProbeGap = time.Minute
)

// The causes of a context that a signal has ended.
var (
	errTerminated  = fmt.Errorf("SIGTERM: %w", context.Canceled)
	errInterrupted = fmt.Errorf("interrupted: %w", context.Canceled)
)

// ShutdownFlags say how a server leaves its load balancer.
type ShutdownFlags struct {
	ShutdownDelay *time.Duration `placeholder:"DURATION" help:"Time to serve on, unready, after SIGTERM (default: 7s if /readyz is polled)."`
}

// Validate is called by the parser of the command line.
func (f ShutdownFlags) Validate() error {
	if f.ShutdownDelay != nil && *f.ShutdownDelay < 0 {
		return errors.New("--shutdown-delay cannot be negative")
	}
	return nil
}

// departure keeps a server's port open until its load balancer has seen that it is unready.
type departure struct {
	begun     atomic.Bool
	probes    atomic.Int64
	lastProbe atomic.Pointer[time.Time]
}

// watch notes who probes next. Once the departure has begun it fails the
// probe, and asks each client to take its next request elsewhere.
func (d *departure) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		begun := d.begun.Load()
		if begun {
			w.Header().Set("Connection", "close")
		}
		switch {
		case r.URL.Path != "/readyz":
			next.ServeHTTP(w, r)
		case begun:
			http.Error(w, "this server is stopping", http.StatusServiceUnavailable)
		default:
			d.answerProbe(next, w, r)
		}
	})
}

func (d *departure) answerProbe(next http.Handler, w http.ResponseWriter, r *http.Request) {
	answer := middleware.NewWrapResponseWriter(w, r.ProtoMajor)
	next.ServeHTTP(answer, r)
	if answer.Status() == http.StatusOK {
		d.lastProbe.Store(new(time.Now()))
		d.probes.Add(1)
	}
}

// begin turns the server unready, and returns when its port may close. ctx has ended, and says why.
func (d *departure) begin(ctx context.Context, f ShutdownFlags) (closeAt time.Time) {
	d.begun.Store(true)
	now := time.Now()
	delay := d.delay(context.Cause(ctx), f, now)
	if delay > 0 {
		slog.Info("unready, and serving on until load balancers have noticed; a second signal ends this at once", "for", delay)
	}
	return now.Add(delay)
}

func (d *departure) delay(cause error, f ShutdownFlags, now time.Time) time.Duration {
	switch {
	case !errors.Is(cause, errTerminated): // Ctrl-C, or a failure
		return 0
	case f.ShutdownDelay != nil:
		return *f.ShutdownDelay
	case d.probes.Load() >= probesOfABalancer && now.Sub(*d.lastProbe.Load()) < longestProbeGap:
		return balancerLag
	default:
		return 0
	}
}

// untilSignal returns a context that the first signal ends, which asks for a clean stop. A second one ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		signal.Stop(signals)
		if first == syscall.SIGTERM {
			cancel(errTerminated)
		} else {
			cancel(errInterrupted)
		}
	}()
	return ctx
}
