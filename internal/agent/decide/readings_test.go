package decide

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// The proxy forwards a request as it was sent, and also when it has no route here.
func TestARoutesRulesHoldForEachReadingOfARequest(t *testing.T) {
	r := start(t, `
routes:
  - {name: admin, desc: d, match: {paths: [/admin/**], methods: [GET, DELETE]}}
  - {name: public, desc: d, match: {paths: [/public/**]}}
limits: [{name: closed, desc: d, resource: admin, threshold: 0}]`, Options{})
	for about, status := range map[string]int{
		"GET /admin/x":                 429,
		"GET /ADMIN/x":                 429,
		"GET /admin%2Fx":               429,
		"GET /admin/../public/x":       429,
		"GET /admin/%2e%2e/other":      429,
		"GET /other/..%2Fadmin/x":      429,
		"HEAD /admin/x":                429,
		"POST /admin/x?_method=DELETE": 429,
		"POST /admin/x":                200,
		"GET /public/./x":              200,
		"GET /other/../public/admin/x": 200,
	} {
		if got := r.ask("/auth", about); got.status != status {
			t.Errorf("%s: got %d, want %d", about, got.status, status)
		}
	}
}

func TestChecksAtOnceEachGetTheirOwnHeaders(t *testing.T) {
	r := start(t, `
limits:
  - {name: a, desc: d, resource: a, threshold: 1111111, window: 1h}
  - {name: b, desc: d, resource: b, threshold: 2222222, window: 1h}`, Options{})
	var callers sync.WaitGroup
	for resource, want := range map[string]string{"a": "1111111", "b": "2222222"} {
		for range 4 {
			callers.Go(func() {
				for range 100 {
					got := r.send(http.MethodPost, "/check", fmt.Sprintf(`{"resource":%q}`, resource))
					if limit := got.header.Get("X-RateLimit-Limit"); limit != want {
						t.Errorf("%s was told a limit of %s", resource, limit)
					}
				}
			})
		}
	}
	callers.Wait()
}

func TestATicketAtAnotherInstanceIsToldApart(t *testing.T) {
	const oneAtOnce = `limits: [{name: one, desc: d, resource: job, algorithm: concurrency, threshold: 1}]`
	issuer, other := start(t, oneAtOnce, Options{}), start(t, oneAtOnce, Options{})
	ticket := issuer.decided(`{"resource":"job"}`).Ticket
	other.expect(other.handBack(ticket, ""), http.StatusNotFound, "a load balancer")
	issuer.expect(issuer.handBack(ticket, ""), http.StatusOK, "{}")
	again := issuer.handBack(ticket, "")
	if again.status != http.StatusNotFound || strings.Contains(again.body, "instance") {
		t.Errorf("a second time, got %d %s", again.status, again.body)
	}
}

func TestACallThatGetsNoTicketIsNoFailedLogin(t *testing.T) {
	r := start(t, `limits: [{name: fails, desc: d, resource: login, key: ["arg:0"], threshold: 1, window: 1h, countWhen: {status: [401]}}]`,
		Options{MaxTickets: 1})
	const bob = `{"resource":"login","args":["bob"]}`
	ticket := r.decided(`{"resource":"login","args":["ann"]}`).Ticket
	r.expect(r.send(http.MethodPost, "/check", bob), http.StatusServiceUnavailable, "tickets are out")
	r.handBack(ticket, "")
	if got := r.decided(bob); !got.Allowed {
		t.Errorf("bob has not tried yet, and gets %+v", got)
	}
}
