package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// leave begins a login, whose caller is gone before anyone knows how it went.
func (f checkFront) leave(user string) {
	f.post("/check", map[string]any{"resource": "login", "headers": map[string]string{"authorization": bearer(user)}})
}

func (f *guardFront) leave(user string) {
	ctx, hangUp := context.WithCancel(f.t.Context())
	defer hangUp()
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	request.Header.Set("Authorization", bearer(user))
	f.guard.Handler("login", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hangUp() })).ServeHTTP(httptest.NewRecorder(), request)
}

func TestLeavingGainsNoGuessAndKeepsNoPlace(t *testing.T) {
	t.Parallel()
	console := harness.StartConsole(t)
	const file = `limits:
  - {name: tries, desc: d, resource: login, key: [jwt:sub], threshold: 3, window: 24h, countWhen: {status: [401]}, banFor: 1h, scope: cluster}
  - {name: capacity, desc: d, resource: login, algorithm: adaptive, threshold: 3}`
	console.Publish("check", file)
	console.Publish("guard", file)
	code := checkFront{startDecider(t, frontSetup{app: "check", console: console.URL})}
	service := startGuardFront(t, frontSetup{app: "guard", console: console.URL})
	for range loginTries {
		code.leave("eve")
		service.leave("eve")
	}
	code.Args = append(code.Args, "--ticket-timeout", "100ms")
	code.replace(false) // with three tickets out
	for range loginTries {
		code.leave("mallory")
		service.leave("mallory")
	}
	for app, f := range map[string]front{"check": code, "guard": service} {
		for _, user := range []string{"eve", "mallory"} {
			awaitUsed(console, app, user, loginTries)
			harness.WaitUntil(t, app+" bans "+user, func() bool { return f.call("login", user, http.StatusUnauthorized).banned })
		}
		harness.WaitUntil(t, app+" has a place", func() bool { return f.call("login", "ann", http.StatusOK).refusedBy == "" })
	}
}
