package e2e

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/guardredis"
	"github.com/sluice-gateway/sluice/internal/token/tokentest"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A front is one instance, and a way to ask it other than through a gateway.
type front interface {
	// call is a user's, and ends with the status if it passes.
	call(resource, user string, status int) frontAnswer
	// replace ends the instance, and starts another. With fresh, that has an empty data folder.
	replace(fresh bool)
}

type frontAnswer struct {
	refusedBy string // empty if the call passed
	banned    bool
}

func frontAnswerIn(header http.Header) frontAnswer {
	return frontAnswer{header.Get("X-RateLimit-Reason"), header.Get("X-RateLimit-Banned-Until") != ""}
}

// frontSetup is what each kind of front starts from. Redis may be empty.
type frontSetup struct{ app, console, redis, label string }

func bearer(user string) string {
	return "Bearer " + tokentest.Shared.Sign(tokentest.Claims{"sub": user})
}

type decider struct {
	*harness.Gateway
	t *testing.T
}

func startDecider(t *testing.T, s frontSetup) decider {
	d := decider{t: t, Gateway: harness.StartDecide(t, "--app", s.app, "--console", s.console, "--token", harness.Token,
		"--redis", s.redis, "--label", s.label, "--jwt-secret", tokentest.Secret, "--shutdown-delay", "0s")}
	d.WaitReady()
	return d
}

func (d decider) replace(fresh bool) {
	d.Stop()
	if fresh {
		if err := os.RemoveAll(d.Data); err != nil {
			d.t.Fatal(err)
		}
	}
	d.Restart()
	d.WaitReady()
}

type authFront struct{ decider }

func (f authFront) call(resource, user string, _ int) frontAnswer {
	return frontAnswerIn(f.Get("/auth", "X-Forwarded-Uri: /"+resource, "Authorization: "+bearer(user)).Header)
}

type checkFront struct{ decider }

func (f checkFront) post(path string, body map[string]any) (answer harness.Response, ticket string) {
	text, _ := json.Marshal(body)
	answer = harness.Send(f.t, http.MethodPost, f.URL+path, string(text))
	var decision struct{ Ticket string }
	if err := json.Unmarshal([]byte(answer.Body), &decision); err != nil || answer.Status != http.StatusOK {
		f.t.Fatalf("%s: %+v", path, answer)
	}
	return answer, decision.Ticket
}

func (f checkFront) call(resource, user string, status int) frontAnswer {
	answer, ticket := f.post("/check", map[string]any{"resource": resource, "headers": map[string]string{"authorization": bearer(user)}})
	if ticket != "" {
		f.post("/done", map[string]any{"ticket": ticket, "status": status})
	}
	return frontAnswerIn(answer.Header)
}

type envoyFront struct {
	decider
	client rls.RateLimitServiceClient
}

func startEnvoyFront(t *testing.T, s frontSetup) envoyFront {
	d := startDecider(t, s)
	conn, err := grpc.NewClient(d.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return envoyFront{d, rls.NewRateLimitServiceClient(conn)}
}

// call knows a ban by a wait that is longer than the window of crossedRules.
func (f envoyFront) call(resource, user string, _ int) frontAnswer {
	asked := &rls.RateLimitRequest{Domain: resource, Descriptors: []*common.RateLimitDescriptor{describing("user", user)}}
	res, err := f.client.ShouldRateLimit(f.t.Context(), asked, grpc.WaitForReady(true))
	if err != nil {
		f.t.Fatal(err)
	}
	if res.GetOverallCode() == rls.RateLimitResponse_OK {
		return frontAnswer{}
	}
	status := res.GetStatuses()[0]
	return frontAnswer{status.GetCurrentLimit().GetName(), resource == "login" && status.GetDurationUntilReset().AsDuration() > loginWindow}
}

type guardFront struct {
	t     *testing.T
	setup frontSetup
	data  string
	guard *guard.Guard
}

func startGuardFront(t *testing.T, s frontSetup) *guardFront {
	f := &guardFront{t: t, setup: s, data: t.TempDir()}
	f.start()
	t.Cleanup(func() { f.guard.Close() })
	return f
}

func (f *guardFront) start() {
	s := f.setup
	g, err := guard.New(guard.Config{
		App: s.app, Console: s.console, Token: harness.Token, DataDir: f.data, Labels: wire.SplitLabels(s.label),
		JWTSecret: tokentest.Secret, Log: slog.New(slog.DiscardHandler),
	}, guardredis.Connect(s.redis))
	if err != nil {
		f.t.Fatal(err)
	}
	f.guard = g
	harness.WaitUntil(f.t, "the service is ready", func() bool { return g.Ready() == nil })
}

func (f *guardFront) replace(fresh bool) {
	f.guard.Close()
	if fresh {
		if err := os.RemoveAll(f.data); err != nil {
			f.t.Fatal(err)
		}
	}
	f.start()
}

func (f *guardFront) call(resource, user string, status int) frontAnswer {
	request, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", bearer(user))
	f.guard.Handler(resource, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })).ServeHTTP(answer, request)
	return frontAnswerIn(answer.Header())
}
