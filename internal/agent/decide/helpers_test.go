package decide

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// rig is a server on loopback.
type rig struct {
	*Server
	t      *testing.T
	addr   string
	client *http.Client
	stop   func()
}

// start applies no rules if there are none.
func start(t *testing.T, ruleFile string, opts Options) *rig {
	t.Helper()
	opts.Engine = engine.New()
	opts.Log = slog.New(slog.DiscardHandler)
	server, err := New(opts)
	must(t, err)
	listener, err := gateway.Listen("127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	}()
	r := &rig{Server: server, t: t, addr: listener.Addr().String(), client: &http.Client{
		Transport:     new(http.Transport),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	r.stop = func() {
		r.client.CloseIdleConnections()
		cancel()
		<-served
	}
	t.Cleanup(r.stop)
	if ruleFile != "" {
		r.apply(ruleFile)
	}
	return r
}

func (r *rig) apply(ruleFile string) {
	r.t.Helper()
	set, err := rules.Parse([]byte(ruleFile))
	must(r.t, err)
	must(r.t, r.Apply(set))
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes headers as "Name: value".
func (r *rig) send(method, target, body string, headers ...string) reply {
	r.t.Helper()
	req, err := http.NewRequest(method, "http://"+r.addr+target, strings.NewReader(body))
	must(r.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	res, err := r.client.Do(req)
	must(r.t, err)
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	must(r.t, err)
	return reply{res.StatusCode, res.Header, string(content)}
}

// ask describes a request such as "POST /login" to target.
func (r *rig) ask(target, about string, headers ...string) reply {
	r.t.Helper()
	method, uri, _ := strings.Cut(about, " ")
	return r.send(http.MethodGet, target, "", append(headers, methodHeader+": "+method, uriHeader+": "+uri, hostHeader+": shop.example")...)
}

func (r *rig) decided(body string) (d decision) {
	r.t.Helper()
	got := r.send(http.MethodPost, "/check", body)
	r.expect(got, http.StatusOK, "allowed")
	must(r.t, json.Unmarshal([]byte(got.body), &d))
	return d
}

func (r *rig) handBack(ticket, more string) reply {
	r.t.Helper()
	return r.send(http.MethodPost, "/done", `{"ticket":"`+ticket+`"`+more+`}`)
}

func (r *rig) expect(got reply, status int, inBody string) {
	r.t.Helper()
	if got.status != status || !strings.Contains(got.body, inBody) {
		r.t.Errorf("got %d %s, want %d with %q", got.status, got.body, status, inBody)
	}
}

func refusalBy(report wire.Report, rule string) wire.Refusal {
	for _, refusal := range report.Refusals {
		if refusal.Rule == rule {
			return refusal
		}
	}
	return wire.Refusal{}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
