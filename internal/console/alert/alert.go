// Package alert watches apps and tells chats and webhooks. An incident's change
// of state and its messages are committed together by one console at a time, so
// each is queued once however many consoles run. Sending is then retried until it
// works: a message repeats only if its receiver took it and the answer was lost.
package alert

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
)

// Observer says what is wrong now, in the apps that an actor may view.
type Observer func(context.Context, record.Actor) (record.Overview, error)

// Service manages alerts and channels. They fire only while Run runs.
type Service struct {
	store      *store.Store
	traffic    *traffic.Service
	observe    Observer
	consoleURL string
	http       *http.Client
	sending    sync.WaitGroup
	// Attempts counts this console's tries at sending.
	Attempts *prometheus.CounterVec
}

// New returns a Service. Messages link to consoleURL, unless that is "".
func New(s *store.Store, t *traffic.Service, observe Observer, consoleURL string) *Service {
	return &Service{
		store: s, traffic: t, observe: observe, consoleURL: consoleURL,
		http: &http.Client{
			Timeout: sendTimeout,
			// A redirect would take the message, and the URL's secret as its referrer, elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		Attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_console_alert_attempts_total", Help: "This console's tries at sending alerts.",
		}, []string{"kind", "outcome"}),
	}
}

// Run ticks once a second until ctx ends, and then waits for what is being sent.
func (s *Service) Run(ctx context.Context) {
	loop.Repeat(ctx, "evaluate and send alerts", time.Second, nil, s.Tick)
	s.Wait()
}

// Tick evaluates the alerts and starts to send what is due.
func (s *Service) Tick(ctx context.Context) error {
	now, err := s.store.Now(ctx)
	if err != nil {
		return err
	}
	return errors.Join(s.Evaluate(ctx, now.UTC()), s.sendDue(ctx))
}

// Wait returns once what Tick started has ended, so that a console that stops sends nothing twice.
func (s *Service) Wait() { s.sending.Wait() }
