package alert

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
)

const secretPath = "/hook/very-secret-path?key=very-secret-key"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A receiver stands in for a chat service or a webhook.
type receiver struct {
	url    string
	mu     sync.Mutex
	bodies []string
}

func startReceiver(t *testing.T, answer http.HandlerFunc) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		r.bodies = append(r.bodies, string(body))
		r.mu.Unlock()
		answer(w, request)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + secretPath
	return r
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func (r *receiver) take() (bodies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	bodies, r.bodies = r.bodies, nil
	return bodies
}

// A rig is two consoles on one database, with the apps shop and pay, on a given clock.
type rig struct {
	*Service
	t        *testing.T
	other    *Service
	hook     *receiver
	now      time.Time
	troubles []record.Trouble
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	db := must(store.Open(t.Context(), pgtest.URL(t)))
	t.Cleanup(db.Close)
	must(db.EnsureApp(t.Context(), "shop"))
	must(db.EnsureApp(t.Context(), "pay"))
	r := &rig{t: t, now: time.Now().UTC(), hook: startReceiver(t, answering(http.StatusNoContent, ""))}
	observe := func(context.Context, record.Actor) (record.Overview, error) {
		return record.Overview{Troubles: r.troubles}, nil
	}
	counts := traffic.New(db, traffic.Retention{Seconds: 2 * time.Hour, Minutes: 2 * time.Hour, Hours: 2 * time.Hour})
	r.Service, r.other = New(db, counts, observe, "https://sluice.example"), New(db, counts, observe, "https://sluice.example")
	r.channel("hook", record.Webhook, r.hook)
	return r
}

func (r *rig) channel(name string, kind record.ChannelKind, to *receiver) {
	must(0, r.AddChannel(r.t.Context(), record.System, record.ChannelEdit{Name: name, Kind: kind, URL: to.url}))
}

func (r *rig) alert(a record.Alert) record.Alert {
	if a.Channels == nil {
		a.Channels = []string{"hook"}
	}
	return must(r.AddAlert(r.t.Context(), record.System, a))
}

func (r *rig) onBoth(job func(*Service)) {
	var both sync.WaitGroup
	both.Go(func() { job(r.Service) })
	both.Go(func() { job(r.other) })
	both.Wait()
}

func (r *rig) send() {
	r.onBoth(func(s *Service) { must(0, s.sendDue(r.t.Context())); s.Wait() })
}

// pass moves the clock on in rounds, and returns the texts that the webhook got.
func (r *rig) pass(d time.Duration) (texts []string) {
	for end := r.now.Add(d); r.now.Before(end); {
		r.now = r.now.Add(2 * time.Second)
		r.onBoth(func(s *Service) { must(0, s.Evaluate(r.t.Context(), r.now)) })
	}
	r.send()
	for _, body := range r.hook.take() {
		var e record.Event
		must(0, json.Unmarshal([]byte(body), &e))
		texts = append(texts, strings.ReplaceAll(strings.TrimPrefix(e.Text, "[Sluice] "), "\n", " | "))
	}
	return texts
}

func (r *rig) expect(d time.Duration, want ...string) {
	r.t.Helper()
	if got := r.pass(d); !slices.Equal(got, want) {
		r.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (r *rig) sendUntil(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if r.send(); time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) state(name string) record.Channel {
	channels := must(r.Channels(r.t.Context(), record.System))
	return channels[slices.IndexFunc(channels, func(c record.Channel) bool { return c.Name == name })]
}
