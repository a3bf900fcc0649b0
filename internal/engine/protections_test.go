package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func oneBreaker(fields string) string { return "breakers: [{name: b, resource: job, " + fields + "}]" }

// call runs a call that takes a while, and reports whether it was let in.
func (r *rig) call(outcome Outcome, takes time.Duration) bool {
	c, v := r.begin(job)
	if v.Refusal == nil {
		r.sleep(takes)
	}
	c.Finish(outcome, r.now)
	return v.Refusal == nil
}

func (r *rig) wantStates(want ...string) {
	r.t.Helper()
	var got []string
	for _, s := range r.States(r.now) {
		got = append(got, s.Rule+" "+s.State)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("at %v the states are %q, want %q", time.Duration(r.now-epoch), got, want)
	}
}

const touchy = "strategy: error-ratio, threshold: 1, minRequests: 1, openFor: 5s, probeTimeout: 2s"

func TestBreakerWindowSlides(t *testing.T) {
	r := newRig(t, oneBreaker("strategy: error-count, threshold: 2, minRequests: 1, window: 10s"))
	for _, at := range []int{0, 9, 11, 12} { // the last three straddle a clock-aligned window
		r.wantStates()
		r.at(time.Duration(at) * time.Second)
		r.call(Failure, 0)
	}
	r.wantStates("b open")
	if v := r.enter(job); v.Refusal.Status != 503 || v.RetryAfter != 10*time.Second {
		t.Errorf("while open: %+v", v)
	}
}

func TestProbes(t *testing.T) {
	r := newRig(t, oneBreaker(touchy))
	straggler, _ := r.begin(job)
	r.call(Failure, 0)
	r.sleep(5 * time.Second)
	r.wantStates("b half-open")
	if !r.call(Ignored, time.Second) {
		t.Fatal("no probe")
	}
	stuck, v := r.begin(job)
	if v.Refusal != nil || r.call(Success, 0) {
		t.Fatal("after a probe's caller hung up, there was not exactly one more")
	}
	straggler.Finish(Success, r.now)
	r.apply(oneBreaker(touchy + ", fallback: {status: 200, body: cached}"))
	r.sleep(2 * time.Second)
	stuck.Finish(Success, r.now)
	r.wantStates("b open")
	if v := r.enter(job); string(v.Refusal.Body) != "cached" {
		t.Errorf("the fallback: %+v", v.Refusal)
	}
	r.sleep(5 * time.Second)
	stream, _ := r.begin(job)
	stream.Answered(Success, r.now)
	r.wantStates()
}

func TestAProbeThatAnotherRuleRefusesIsNotLost(t *testing.T) {
	r := newRig(t, `
limits: [{name: l, resource: job, key: ["arg:0"], missing: skip, threshold: 0}]
breakers:
- {name: a, resource: job, `+touchy+`}
- {name: b, resource: job, strategy: error-count, threshold: 0, minRequests: 1, openFor: 6s}`)
	r.call(Failure, 0)
	r.sleep(5 * time.Second)
	r.wantBurst(0, job)
	r.sleep(time.Second)
	r.wantBurst(0, withArgs("x"))
	r.call(Success, 0)
	r.wantStates()
}

func TestWhatABreakerCounts(t *testing.T) {
	r := newRig(t, oneBreaker(touchy))
	r.call(Ignored, time.Minute)
	r.wantStates()

	r = newRig(t, oneBreaker("strategy: slow-ratio, slowerThan: 50ms, threshold: 0, minRequests: 1")+"\n"+
		oneLimit("algorithm: leaky-bucket, threshold: 5"))
	r.call(Failure, time.Millisecond)
	r.enter(job) // slow only in the queue
	r.sleep(time.Second)
	r.wantStates()
	r.call(Ignored, time.Second)
	r.wantStates("b open")
	r.sleep(10 * time.Second)
	r.call(Failure, time.Millisecond)
	r.wantStates("b open")
}

func TestShadowBreakerOpensAndRefusesNothing(t *testing.T) {
	r := newRig(t, oneBreaker(touchy+", mode: shadow"))
	r.call(Failure, 0)
	if r.burst(3, job) != 3 || r.Drain(r.now).Rules["b"].Shadow != 3 {
		t.Error("the three calls did not pass as would-be refusals")
	}
	r.wantStates("b open")
}

func TestRegexBreakersAreApart(t *testing.T) {
	r := newRig(t, "breakers: [{name: b, resource: 'jo.', regex: true, "+touchy+"}]")
	r.call(Failure, 0)
	want := []wire.RuleState{{Rule: "b", Resource: "job", State: wire.StateOpen}}
	if r.burst(1, Entry{Resource: "joy"}) != 1 || !slices.Equal(r.States(r.now), want) {
		t.Errorf("states: %v", r.States(r.now))
	}
}

func TestAccess(t *testing.T) {
	path := func(path string) Entry { return Entry{Resource: "job", Request: &fakeRequest{path: path}} }
	for fields, tc := range map[string]struct{ in, out []Entry }{
		`key: [ip], allow: [192.0.2.0/24, "2001:db8::/32", 10.0.0.1]`: {
			[]Entry{from("192.0.2.9"), from("::ffff:10.0.0.1"), from("2001:db8:1::1")}, []Entry{from("10.0.0.2"), job},
		},
		`key: [ip], deny: ["::ffff:192.0.2.0/120"]`: {[]Entry{from("192.0.3.1"), job}, []Entry{from("192.0.2.1")}},
		`key: ["arg:0"], deny: [bot, 10.0.0.0/8]`: {
			[]Entry{withArgs("Bot"), job},
			[]Entry{withArgs("bot"), withArgs("10.2.3.4")},
		},
		`key: ["arg:0"], allow: ["` + HashValue("s3cret") + `"]`: {
			[]Entry{withArgs("s3cret")},
			[]Entry{withArgs(HashValue("s3cret")), job},
		},
		`key: [path], allow: [/open]`: {
			[]Entry{path("/open/"), path("//%6Fpen")},
			[]Entry{path("/x/../open"), path("/admin%2F..%2Fopen"), path("/%zz"), job},
		},
	} {
		r := newRig(t, "access: [{name: a, resource: job, "+fields+"}]")
		for i, entry := range slices.Concat(tc.in, tc.out) {
			v := r.enter(entry)
			if (v.Refusal == nil) != (i < len(tc.in)) || v.Refusal != nil && (v.Refusal.Status != 403 || v.RetryAfter != 0) {
				t.Errorf("%s, call %d: %+v", fields, i, v)
			}
		}
	}
}

func TestSystemShedsLowPriorityFirstAndOnlyInbound(t *testing.T) {
	r := newRig(t, `
groups:
- {name: browse, match: {paths: [/**]}, priority: low}
- {name: pay, match: {paths: [/pay]}, priority: high}
system: [{name: s, maxCpu: 0.5}]`)
	passed := map[string]int{}
	for range 15 {
		clear(passed)
		for i := range 200 {
			r.sleep(5 * time.Millisecond)
			path := []string{"/pay", "/a", "/a", "/a"}[i%4]
			if _, v := r.route(&fakeRequest{path: path}); v.Refusal == nil {
				passed[path]++
			}
		}
		r.Sample(float64(passed["/pay"]+passed["/a"])/200, 0)
	}
	if passed["/pay"] != 50 || passed["/a"] < 45 || passed["/a"] > 55 {
		t.Errorf("the last second passed %v", passed)
	}
	r.wantStates("s shedding")
	if r.burst(500, job) != 500 {
		t.Error("an outbound call was shed")
	}
}

func TestTooManyKeysShowAsDegraded(t *testing.T) {
	r := &rig{New(), t, epoch}
	r.budget = limit.NewBudget(0)
	r.apply(oneLimit("key: [ip], threshold: 2, window: 1m"))
	r.wantBurst(2, from("192.0.2.1"))
	flood(r, 50_000)
	r.wantBurst(0, from("192.0.2.1"))
	r.wantStates("l degraded")
	r.sleep(2 * time.Minute)
	r.Drain(r.now)
	r.wantStates()
}
