package engine

import (
	"slices"
	"testing"
	"time"
)

// These are the cases of Sentinel's own unit tests, as Sluice rules. Where the
// answer differs, docs/guides/sentinel.md says why.

func TestSentinelRejectAndConcurrency(t *testing.T) {
	newRig(t, oneLimit("threshold: 10")).wantBurst(10, job)
	r := newRig(t, oneLimit("algorithm: concurrency, threshold: 8"))
	for inFlight := range 9 {
		if _, v := r.begin(job); (v.Refusal == nil) != (inFlight < 8) {
			t.Errorf("with %d in flight: %+v", inFlight, v)
		}
	}
}

func TestSentinelWarmUp(t *testing.T) {
	r := newRig(t, oneLimit("threshold: 10, warmUp: 10s"))
	var got []int
	for range 13 {
		got = append(got, r.burst(50, job))
		r.sleep(time.Second)
	}
	if got[0] != 3 || got[5] != 6 || got[11] != 10 || !slices.IsSorted(got) {
		t.Errorf("passes each second: %v", got)
	}
	r.apply(oneLimit("threshold: 12, warmUp: 10s"))
	r.wantBurst(12, job)
	r.sleep(10 * time.Second)
	r.wantBurst(4, job)

	r = newRig(t, oneLimit("threshold: 2, warmUp: 10s")) // never passes in Sentinel
	r.wantBurst(1, job)

	r = newRig(t, oneLimit("threshold: 100, warmUp: 10s"))
	for range 60 { // a trickle warms nothing
		r.burst(5, job)
		r.sleep(time.Second)
	}
	r.wantBurst(33, job)
}

func TestSentinelPacing(t *testing.T) {
	r := newRig(t, oneLimit("algorithm: leaky-bucket, threshold: 10, maxWait: 500ms"))
	for range 6 {
		v := r.enter(job)
		r.sleep(v.Wait)
		if v.Refusal != nil {
			t.Errorf("refused: %+v", v)
		}
	}
	if took := time.Duration(r.now - epoch); took != 500*time.Millisecond {
		t.Errorf("six calls took %v", took)
	}
	newRig(t, oneLimit("algorithm: leaky-bucket, threshold: 0")).wantBurst(0, job)
	newRig(t, oneLimit("algorithm: leaky-bucket, threshold: 10, maxWait: 10ms, warmUp: 10s")).wantBurst(1, job)

	r = newRig(t, oneLimit(`algorithm: leaky-bucket, key: ["arg:0"], threshold: 5, maxWait: 0s`))
	passed := 0
	for range 990 {
		passed += r.burst(1, withArgs("hot"))
		r.sleep(time.Millisecond)
	}
	if passed != 5 {
		t.Errorf("%d passed in 990 ms", passed)
	}
}

func TestSentinelHotParameters(t *testing.T) {
	for fields, bursts := range map[string][][2]int{
		"burst: 8": {{0, 8}, {1002, 5}, {2004, 5}, {4004, 8}, {5006, 5}},
		// Sentinel refills only once a whole window is over, and so passes 5, 0, 0, 0, 5.
		"window: 1m": {{0, 5}, {1000, 0}, {11_000, 0}, {41_000, 3}, {71_000, 2}},
	} {
		r := newRig(t, oneLimit(`key: ["arg:0"], algorithm: token-bucket, threshold: 5, `+fields))
		for _, b := range bursts {
			r.at(time.Duration(b[0]) * time.Millisecond)
			r.wantBurst(b[1], withArgs("hot"))
		}
	}
	r := newRig(t, oneLimit(`key: ["arg:0"], threshold: 5, window: 1m`))
	for _, b := range [][2]int{{0, 5}, {1, 0}, {11, 0}, {41, 0}, {71, 5}} {
		r.at(time.Duration(b[0]) * time.Second)
		r.wantBurst(b[1], withArgs("hot"))
	}
	r = newRig(t, `limits:
- {name: last, resource: job, key: ["arg:-1"], missing: skip, threshold: 1, exceptions: {"11.11": 3}}
- {name: absent, resource: job, key: ["arg:-100"], missing: skip, threshold: 0}`)
	r.wantBurst(3, withArgs("a", "b", "11.11"))
}

func TestSentinelBreakers(t *testing.T) {
	const slow, fast = 60 * time.Millisecond, time.Millisecond
	type step struct {
		after, takes time.Duration
		outcome      Outcome
		passes       bool
	}
	times := func(n int, s step) []step { return slices.Repeat([]step{s}, n) }
	for fields, steps := range map[string][]step{
		"strategy: slow-ratio, slowerThan: 10ms, threshold: 1, minRequests: 3, window: 5s, openFor: 5s": append(
			times(3, step{takes: slow, passes: true}), step{}, step{after: time.Second}, step{after: 4 * time.Second, passes: true}),
		"strategy: slow-ratio, slowerThan: 50ms, threshold: 0.8, minRequests: 10, window: 20s": slices.Concat(
			times(7, step{takes: slow, passes: true}), times(3, step{takes: fast, passes: true}),
			times(6, step{takes: slow, passes: true}), []step{{}}),
		"strategy: error-ratio, threshold: 0.2, minRequests: 1, window: 20s, openFor: 10s": {
			{passes: true}, {outcome: Failure, passes: true}, {after: 5 * time.Second},
			{after: 5 * time.Second, outcome: Failure, passes: true}, {}, {after: 10 * time.Second, passes: true}, {passes: true},
		},
	} {
		r := newRig(t, oneBreaker(fields))
		for i, s := range steps {
			r.sleep(s.after)
			if r.call(s.outcome, s.takes) != s.passes {
				t.Errorf("%s: call %d, want passed = %v", fields, i, s.passes)
			}
		}
	}
}

func TestSentinelAuthority(t *testing.T) {
	for list, passes := range map[string]bool{
		"allow: [appA, appB]": true, "allow: [appB]": false, "deny: [appA]": false, "deny: [appC]": true,
	} {
		r := newRig(t, "access: [{name: a, resource: job, key: [origin], "+list+"}]")
		if v := r.enter(Entry{Resource: "job", Origin: "appA"}); (v.Refusal == nil) != passes {
			t.Errorf("%s: %+v", list, v)
		}
	}
}

func TestSentinelLowestSystemBoundWins(t *testing.T) {
	r := newRig(t, "system: [{name: a, maxLoad: 3.4}, {name: b, maxLoad: 1.2}, {name: c, maxLoad: 2.3}]")
	inbound := Entry{Resource: "job", Inbound: true}
	r.burst(100, inbound)
	r.Sample(0, 2)
	r.burst(100, inbound)
	r.wantStates("b shedding")
}

func TestSentinelGroups(t *testing.T) {
	r := newRig(t, "groups: [{name: A, match: {paths: [/product/**]}}, {name: B, match: {paths: [/something, /other/**]}}]")
	for path, want := range map[string]string{"/product/123": "A", "/products": "", "/something": "B", "/other/foo/3": "B"} {
		if got := r.resourcesOf(&fakeRequest{path: path}); got != want {
			t.Errorf("%s is in %q, want %q", path, got, want)
		}
	}
}
