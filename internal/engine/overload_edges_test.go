package engine

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

// routedRequest has a path variable that only the service's own router knows.
type routedRequest struct{ fakeRequest }

func (*routedRequest) Param(name string) (string, bool) { return "hunter2", name == "token" }

func TestARoutersSecretVariableOfFairByIsMaskedInThePath(t *testing.T) {
	for _, file := range []string{
		`limits: [{name: l, resource: job, threshold: 1, fairBy: ["param:token"]}]`,
		`system: [{name: l, maxQps: 1, fairBy: ["param:token"]}]`,
	} {
		r := newRig(t, file)
		req := &routedRequest{fakeRequest{method: "GET", path: "/reset/hunter2", client: netip.MustParseAddr("10.0.0.1")}}
		r.burst(5, Entry{Resource: "job", Inbound: true, HTTP: true, Request: req})
		report := fmt.Sprintf("%+v", r.Drain(r.now))
		if strings.Contains(report, "hunter2") || !strings.Contains(report, "/reset/*") {
			t.Errorf("%s: %s", file, report)
		}
	}
}

func TestTheLimitFoundLeavesOutCountsThatTheRuleNoLongerHas(t *testing.T) {
	const whole = `limits: [{name: capacity, resource: job, algorithm: adaptive, threshold: 10}]`
	for _, split := range []string{"origin: other", "regex: true"} {
		r := newRig(t, strings.Replace(whole, "algorithm", split+", algorithm", 1))
		r.enter(Entry{Resource: "job", Origin: "shop"})
		r.apply(whole)
		r.enter(job)
		if found := r.Drain(r.now).Found["capacity"]; found != 10 {
			t.Errorf("after %s, a ceiling of 10 is reported as %v", split, found)
		}
	}
}

// inboundTicket is an engineTicket that system rules apply to.
type inboundTicket struct{ engineTicket }

func (t *inboundTicket) Enter(user uint64, _ func(), now int64) (adaptive.Standing, int64) {
	entry := byUser(user)
	entry.Inbound = true
	return t.standing(t.rig.Enter(&t.call, entry, now)), now
}

func TestFairByUnderMaxLatencyServesBuyersFirst(t *testing.T) {
	surge := func(fairBy string) surgetest.Result {
		w := surgetest.Sale(12, 1, 60*time.Millisecond)
		w.Stages = w.Stages[:2]
		r := newRig(t, "system: [{name: s, maxLatency: 120ms"+fairBy+"}]")
		results := w.Run(func(int) surgetest.Ticket { return &inboundTicket{engineTicket{rig: r}} })
		return results[1]
	}
	plain, fair := surge(""), surge(", fairBy: ['header:X-User-Id']")
	t.Log(plain, fair)
	if fair.BuyersServed < 2*plain.BuyersServed || fair.Goodput < 0.9*plain.Goodput {
		t.Errorf("with fairBy %v; without %v", fair, plain)
	}
}
