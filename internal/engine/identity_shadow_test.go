package engine

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/internal/token/tokentest"
)

func TestOnlyEnforcedRulesWaitForTheFirstKeys(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	r := newTokenRig(t, tokentest.Secret, `settings: {jwt: {jwks: "`+silent.URL+`", issuer: i, audience: a}}
access: [{name: tried-list, resource: job, key: [jwt:sub], allow: ["*"], mode: shadow}]
limits:
- {name: tried, resource: job, key: [jwt:sub], threshold: 1, mode: shadow}
- {name: enforced, resource: other, key: [jwt:sub], threshold: 1}`)
	defer r.authority.Close()
	entry := bearing(bearer("ann"))
	if c, _ := r.begin(entry); c.identity().waited != 0 && !r.current.Load().identity.verifier.WouldWait() {
		t.Errorf("a call under rules in shadow waited %d ns for keys", c.identity().waited)
	}
	entry.Resource = "other"
	r.enter(entry)
	if r.current.Load().identity.verifier.WouldWait() {
		t.Error("a call under an enforced rule did not wait for keys")
	}
}
