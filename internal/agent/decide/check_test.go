package decide

import (
	"strings"
	"testing"
	"time"
)

const jobs = `
groups: [{name: admin, desc: d, match: {paths: [/admin/**]}}]
limits:
  - {name: per-user, desc: d, resource: mail, key: ["arg:0"], threshold: 3, window: 1h}
  - {name: one-at-once, desc: d, resource: export, algorithm: concurrency, threshold: 1}
  - {name: tokens, desc: d, resource: chat, key: ["header:X-User"], threshold: 100, window: 1h, costFrom: "header:X-Used"}
  - {name: guesses, desc: d, resource: login, key: ["body:name"], threshold: 1, window: 1h, countWhen: {status: [401]}}
  - {name: no-admins, desc: d, resource: admin, threshold: 0}
  - {name: found, desc: d, resource: search, algorithm: adaptive, threshold: 1, maxWait: 1ms}
breakers:
  - {name: bank, desc: d, resource: pay, strategy: error-count, threshold: 1, minRequests: 1, window: 1h, openFor: 1h}
`

func TestCheckCountsByArgumentsAndCost(t *testing.T) {
	r := start(t, jobs, Options{})
	if d := r.decided(`{"resource":"mail","args":[42],"cost":"2"}`); d != (decision{Allowed: true}) {
		t.Errorf("a call that no rule waits for: %+v", d)
	}
	d := r.decided(`{"resource":"mail","args":["42"],"cost":2.0}`)
	if d.Allowed || d.Rule != "per-user" || d.RetryAfter == 0 || d.Status != 429 {
		t.Errorf("the same user again: %+v", d)
	}
	if !r.decided(`{"resource":"mail","args":[43],"cost":null}`).Allowed {
		t.Error("another user is refused")
	}
	if d := r.decided(`{"resource":"page","method":"get","path":"/admin/x?y"}`); d.Rule != "no-admins" {
		t.Errorf("a request in a group: %+v", d)
	}
}

func TestATicketHoldsAPlaceUntilItIsHandedBack(t *testing.T) {
	r := start(t, jobs, Options{})
	for _, call := range []string{`{"resource":"export"}`, `{"resource":"search"}`} {
		first := r.decided(call)
		if r.decided(call).Allowed {
			t.Fatalf("%s: two calls at once", call)
		}
		r.expect(r.handBack(first.Ticket, ""), 200, "")
		r.expect(r.handBack(first.Ticket, ""), 404, "no such ticket")
		if !r.decided(call).Allowed {
			t.Errorf("%s: the place was not freed", call)
		}
	}
}

func TestDoneFeedsBreakersCostsAndCountWhen(t *testing.T) {
	r := start(t, jobs, Options{})
	login := `{"resource":"login","headers":{"content-type":"application/json"},"body":"{\"name\":\"ann\"}"}`
	for call, reports := range map[string][]string{
		`{"resource":"pay"}`:                             {``, `,"status":503`, `,"status":500`},
		`{"resource":"chat","headers":{"x-user":"ann"}}`: {`,"cost":0`, `,"cost":99`, `,"cost":50`},
		login: {`,"status":200`, ``, `,"status":401`},
	} {
		for _, report := range reports {
			r.expect(r.handBack(r.decided(call).Ticket, report), 200, "")
		}
		if r.decided(call).Allowed {
			t.Errorf("%s still passes", call)
		}
	}
	if !r.decided(strings.Replace(login, "ann", "bob", 1)).Allowed {
		t.Error("another name in the body is refused")
	}
}

func TestAbandonedTicketsAreBounded(t *testing.T) {
	timed := start(t, jobs, Options{TicketTimeout: 20 * time.Millisecond})
	lost := timed.decided(`{"resource":"export"}`)
	eventually(t, "the place is free", func() bool { return timed.decided(`{"resource":"export"}`).Allowed })
	timed.expect(timed.handBack(lost.Ticket, ""), 404, "timed out")

	full := start(t, jobs, Options{MaxTickets: 1})
	only := full.decided(`{"resource":"pay"}`)
	full.expect(full.send("POST", "/check", `{"resource":"export"}`), 503, "/done")
	full.handBack(only.Ticket, "")
	if !full.decided(`{"resource":"export"}`).Allowed {
		t.Error("the call that got no ticket kept its place")
	}
}

func TestBadCallsAreToldTheCause(t *testing.T) {
	r := start(t, jobs, Options{})
	for body, cause := range map[string]string{
		``:                                  "not valid JSON",
		`{"resource":"a","resource":"b"}`:   "not valid JSON",
		`[]`:                                "JSON object",
		`{}`:                                "resource",
		`{"resource":7}`:                    "wrong type",
		`{"resource":"a","cots":5}`:         "cots",
		`{"resource":"a","cost":-1}`:        "whole number",
		`{"resource":"a","cost":1e300}`:     "whole number",
		`{"resource":"a","args":[{"a":1}]}`: "args/0",
		`{"resource":"a","ip":"nobody"}`:    "IP address",
		`{"resource":"a","path":"/x"}`:      "method",
	} {
		r.expect(r.send("POST", "/check", body), 400, cause)
	}
	r.expect(r.send("POST", "/check", strings.Repeat(" ", maxBody+1)), 413, "KiB")
	r.expect(r.send("GET", "/check", ""), 405, "POST")
	r.expect(r.send("POST", "/done", `{}`), 400, "ticket")
	r.expect(r.handBack("x", `,"status":7`), 400, "status")
	r.expect(r.send("GET", "/", ""), 404, "/auth")
}
