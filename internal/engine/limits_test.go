package engine

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func oneLimit(fields string) string { return "limits: [{name: l, resource: job, " + fields + "}]" }

var counting = []string{"sliding-window", "fixed-window", "token-bucket"}

func TestStateFollowsTheName(t *testing.T) {
	for _, algorithm := range counting {
		t.Run(algorithm, func(t *testing.T) {
			with := func(fields string) string { return oneLimit("algorithm: " + algorithm + ", " + fields) }
			r := newRig(t, with("window: 1m, threshold: 10"))
			r.wantBurst(10, job)
			r.apply(with("window: 1m, threshold: 10, refusal: {body: Busy}"))
			r.wantBurst(0, job)
			r.apply(with("window: 1m, threshold: 15"))
			r.wantBurst(5, job)
			r.apply(with("window: 1m, threshold: 15, mode: off"))
			r.apply(with("window: 1h, threshold: 16"))
			r.wantBurst(1, job)
			r.apply(with("window: 1s, threshold: 2"))
			r.wantBurst(0, job)
			r.sleep(time.Second)
			r.wantBurst(2, job)
			r.apply("limits: [{name: another, resource: job, threshold: 2, window: 1m}]")
			r.wantBurst(2, job)
		})
	}
}

func TestANewAlgorithmGivesNoFreshAllowance(t *testing.T) {
	for _, before := range counting {
		for _, after := range append(counting[:3:3], "leaky-bucket") {
			r := newRig(t, oneLimit("window: 1h, threshold: 10, algorithm: "+before))
			r.burst(5, job)
			r.sleep(time.Minute)
			r.burst(20, job)
			r.apply(oneLimit("window: 1h, threshold: 10, algorithm: " + after))
			r.wantBurst(0, job)
			r.sleep(time.Hour)
			if r.burst(1, job) != 1 {
				t.Errorf("%s to %s: refused a window later", before, after)
			}
		}
	}
}

func TestCallsInFlightOutliveARelease(t *testing.T) {
	r := newRig(t, oneLimit("algorithm: concurrency, threshold: 1"))
	first, _ := r.begin(job)
	r.apply(oneLimit("algorithm: concurrency, threshold: 2"))
	second, _ := r.begin(job)
	r.wantBurst(0, job)
	first.Answered(Success, r.now)
	r.wantBurst(0, job)
	first.Finish(Success, r.now)
	first.Finish(Success, r.now)
	if _, v := r.begin(job); v.Refusal != nil || r.burst(1, job) != 0 {
		t.Error("finishing a call did not free exactly one place")
	}
	r.apply(oneLimit("threshold: 3"))
	second.Finish(Success, r.now)
	r.wantBurst(3, job)
}

func TestARefusalUsesNoOtherQuota(t *testing.T) {
	r := newRig(t, `
limits:
- {name: all, resource: job, threshold: 5, window: 1m}
- {name: user, resource: job, key: ["arg:0"], algorithm: token-bucket, threshold: 2, window: 10s}`)
	r.wantBurst(2, withArgs("ann"))
	r.wantBurst(2, withArgs("bob"))
	r.wantBurst(1, withArgs("cy"))
	v := r.enter(withArgs("ann"))
	if refuser(v) != "all" || v.RetryAfter != time.Minute || v.Limit != 5 || v.Remaining != 0 {
		t.Errorf("refused by both: %+v", v)
	}
	r.sleep(v.RetryAfter)
	v = r.enter(withArgs("ann"))
	if v.Refusal != nil || v.Limit != 2 || v.Remaining != 1 || v.Reset != 5*time.Second {
		t.Errorf("after Retry-After: %+v", v)
	}
}

func TestShadowCountsAndHidesNothing(t *testing.T) {
	r := newRig(t, `
access: [{name: a, resource: job, key: [origin], allow: [x], mode: shadow}]
system: [{name: s, maxQps: 2, mode: shadow}, {name: s-off, maxQps: 0, mode: off}]
limits:
- {name: trial, resource: job, algorithm: leaky-bucket, threshold: 1, maxWait: 2s, mode: shadow}
- {name: real, resource: job, threshold: 5}
- {name: unused, resource: job, threshold: 0, mode: off}`)
	inbound := Entry{Resource: "job", Inbound: true}
	r.enter(inbound)
	if v := r.enter(inbound); v.Wait != 0 || v.Limit != 5 {
		t.Errorf("a shadow rule shows: %+v", v)
	}
	r.burst(6, inbound)
	report := r.Drain(r.now)
	want := map[string]wire.Counts{
		"a": {Pass: 5, Shadow: 8}, "s": {Pass: 5, Shadow: 3}, "trial": {Pass: 5, Shadow: 5}, "real": {Pass: 5, Block: 3},
	}
	if fmt.Sprint(report.Rules) != fmt.Sprint(want) {
		t.Errorf("rules: %v, want %v", report.Rules, want)
	}
	if got := report.Total; got.Pass != 5 || got.Block != 3 || got.Shadow != 8 || got.BlockedBy["real"] != 3 {
		t.Errorf("total: %+v", got)
	}
}

func TestKeys(t *testing.T) {
	type step struct {
		entry Entry
		want  int
	}
	const unlimited = -1
	origin := func(name string) Entry { return Entry{Resource: "job", Origin: name} }
	for fields, steps := range map[string][]step{
		`key: ["arg:0"]`: {
			{from("192.0.2.1"), 2}, {from("192.0.2.2", ""), 2}, {from("192.0.2.1", "192.0.2.1"), 2}, {from("192.0.2.2"), 0},
		},
		`key: ["arg:0"], missing: skip`:   {{from("192.0.2.1"), unlimited}},
		`key: ["arg:0"], missing: shared`: {{from("192.0.2.1"), 2}, {from("192.0.2.2"), 0}},
		`key: ["arg:0"], missing: reject`: {{from("192.0.2.1"), 0}, {withArgs("a"), 2}},
		`key: [ip], missing: skip`:        {{job, unlimited}},
		`key: [ip]`: {
			{from("2001:db8::1"), 2}, {from("2001:db8::2"), 0}, {from("2001:db8:0:1::1"), 2},
			{from("192.0.2.1"), 2}, {from("::ffff:192.0.2.1"), 0},
		},
		`key: [ip], exceptions: {10.0.0.0/8: 4, 10.1.0.0/16: 0, "2001:db8::7": 3}`: {
			{from("10.0.0.1"), 4}, {from("10.0.0.2"), 4}, {from("10.1.0.1"), 0}, {from("2001:db8::1"), 2}, {from("2001:db8::7"), 3},
		},
		`key: ["arg:0", "arg:-1"], exceptions: {"t,u": 5, 'a\,b,c': 1}`: {
			{withArgs("t", "u"), 5}, {withArgs("t", "v"), 2}, {withArgs("a,b", "c"), 1}, {withArgs("a", "b,c"), 2},
		},
		`key: ["arg:0", ip], exceptions: {"t,192.0.2.1": 5}`:          {{from("192.0.2.1", "t"), 5}, {from("192.0.2.2", "t"), 2}},
		`key: ["arg:0"], exceptions: {"` + HashValue("vip") + `": 6}`: {{withArgs("vip"), 6}, {withArgs(HashValue("vip")), 2}},
		`key: ["arg:0"], keyFilter: Wow`:                              {{withArgs("Wow"), 2}, {withArgs("Wow_foo"), unlimited}},
		`key: ["arg:0"], keyFilter: {prefix: a}`: {
			{withArgs("ab"), 2}, {withArgs("ac"), 2}, {withArgs("ba"), unlimited},
		},
		`key: ["arg:0"], keyFilter: {contains: warn}`: {{withArgs("warn_foo"), 2}, {withArgs("foo"), unlimited}},
		`key: ["arg:0"], keyFilter: {regex: '\d+'}`:   {{withArgs("12"), 2}, {withArgs("12a"), unlimited}},
		`cost: 2`:     {{job, 1}},
		`cost: 1`:     {{Entry{Resource: "job", Cost: 3}, 0}, {Entry{Resource: "job", Cost: 2}, 1}},
		`origin: a`:   {{origin("a"), 2}, {origin("b"), unlimited}, {job, unlimited}},
		`chain: cart`: {{Entry{Resource: "job", Chain: "cart"}, 2}, {Entry{Resource: "job", Chain: "list"}, unlimited}},
	} {
		t.Run(fields, func(t *testing.T) {
			r := newRig(t, oneLimit("threshold: 2, "+fields))
			for i, s := range steps {
				if got := r.burst(50, s.entry); got != s.want && (s.want != unlimited || got != 50) {
					t.Errorf("step %d: %d passed, want %d", i, got, s.want)
				}
			}
		})
	}
}

func TestOrigins(t *testing.T) {
	r := newRig(t, `
settings: {originHeader: s-user}
limits:
- {name: everyone, resource: job, threshold: 12}
- {name: named, resource: job, origin: a, threshold: 5}
- {name: rest, resource: job, origin: other, threshold: 2}`)
	r.wantBurst(5, Entry{Resource: "job", Inbound: true, Request: &fakeRequest{header: http.Header{"S-User": {"a"}}}})
	r.wantBurst(2, Entry{Resource: "job", Origin: "b"})
	r.wantBurst(2, Entry{Resource: "job", Origin: "c"})
	r.wantBurst(3, job)
}

func TestRelatedResource(t *testing.T) {
	write := Entry{Resource: "write"}
	for _, algorithm := range append(counting[:3:3], "leaky-bucket") {
		r := newRig(t, oneLimit("related: write, threshold: 3, algorithm: "+algorithm))
		r.burst(2, write)
		if r.burst(50, job) != 50 || r.burst(50, write) != 50 {
			t.Errorf("%s: a resource's own traffic counted against it", algorithm)
		}
		r.wantBurst(0, job)
		r.sleep(r.enter(job).RetryAfter)
		if r.burst(1, job) != 1 {
			t.Errorf("%s: refused after Retry-After", algorithm)
		}
	}
	r := newRig(t, oneLimit("related: write, threshold: 1, algorithm: concurrency"))
	writing, _ := r.begin(write)
	r.wantBurst(0, job)
	writing.Finish(Success, r.now)
	if r.burst(5, job) != 5 {
		t.Error("refused once the related call had ended")
	}
}

func TestRegexRulesApplyPastTheCapOnNames(t *testing.T) {
	r := newRig(t, `limits: [{name: l, resource: 'job-\d+', regex: true, threshold: 1}, {name: exact, resource: late, threshold: 2}]`)
	const names = MaxResources + 50
	for i := range names {
		if got := r.burst(2, Entry{Resource: "job-" + strconv.Itoa(i)}); got != 1 {
			t.Fatalf("name %d: %d passed", i, got)
		}
	}
	r.wantBurst(2, Entry{Resource: "late"})
	if r.burst(5, Entry{Resource: "job-1x"}) != 5 {
		t.Error("the pattern matched part of a name")
	}
	got := r.Drain(r.now).Resources
	if other := got[wire.OtherResources]; len(got) != MaxResources+2 || other.Pass != 55 || other.Block != 50 || got["late"].Pass != 2 {
		t.Errorf("%d resources; the others: %+v", len(got), other)
	}
}

func TestALeaverFreesItsPlace(t *testing.T) {
	r := newRig(t, oneLimit("algorithm: leaky-bucket, threshold: 10, maxWait: 300ms"))
	r.begin(job)
	leaver, _ := r.begin(job)
	r.wantBurst(2, job)
	r.sleep(10 * time.Millisecond)
	leaver.Finish(Ignored, r.now)
	if v := r.enter(job); v.Refusal != nil || v.Wait != 90*time.Millisecond {
		t.Errorf("the next caller: %+v", v)
	}
}

func TestCustomRefusals(t *testing.T) {
	for refusal, want := range map[string]string{
		`{}`:                             `429 application/json  {"code":429,"message":"Too many requests. Try again later."}`,
		`{status: 503}`:                  `503 application/json  {"code":503,"message":"Too many requests. Try again later."}`,
		`{status: 200, body: '{"a":1}'}`: `200 application/json  {"a":1}`,
		`{body: Busy}`:                   `429 text/plain; charset=utf-8  Busy`,
		`{status: 204}`:                  `204   `,
		`{redirect: /queue, body: Wait, contentType: text/html}`: `302 text/html /queue Wait`,
	} {
		v, h := newRig(t, oneLimit("threshold: 0, refusal: "+refusal)).enter(job), http.Header{}
		v.SetHeaders(h)
		got := fmt.Sprintf("%d %s %s %s", v.Refusal.Status, h.Get("Content-Type"), h.Get("Location"), v.Refusal.Body)
		if got != want || h.Get("X-RateLimit-Reason") != "l" || h.Get("Retry-After") != "1" {
			t.Errorf("%s: got %s with %v, want %s", refusal, got, h, want)
		}
	}
}

func TestABadSetLeavesTheRules(t *testing.T) {
	r, bad := newRig(t, oneLimit("threshold: 1")), parse(t, oneLimit("threshold: 5"))
	bad.Limits[0].Threshold = -1
	if r.Apply(bad) == nil {
		t.Error("applied")
	}
	r.wantBurst(1, job)
}

// Callers, releases that reorder the rules, and drains all run at once.
func TestConcurrentCallersNeverPassALimit(t *testing.T) {
	const callers, each, users = 8, 2000, 40
	limits := []string{
		"\n- {name: total, resource: '*', threshold: 3000, window: 1h}",
		"\n- {name: user, resource: job, key: ['arg:0'], algorithm: token-bucket, threshold: 100, window: 24h}",
		"\n- {name: busy, resource: job, algorithm: concurrency, threshold: 3}",
	}
	const rest = "system: [{name: s, maxQps: 1e9}]\nbreakers: [{name: b, resource: job, strategy: error-count, threshold: 1}]\nlimits:"
	r := newRig(t, rest+limits[0]+limits[1]+limits[2])
	var (
		wg       sync.WaitGroup
		passed   [users]atomic.Int64
		inFlight atomic.Int64
		running  atomic.Int64
		total    wire.Counts
	)
	running.Store(callers)
	for g := range callers {
		wg.Go(func() {
			defer running.Add(-1)
			c := new(Call)
			for i := range each {
				user := (g + i*i) % users
				entry := withArgs(strconv.Itoa(user))
				entry.Inbound = true
				if r.Enter(c, &entry, epoch+int64(i)).Refusal == nil {
					passed[user].Add(1)
					if inFlight.Add(1) > 3 {
						t.Error("more than 3 calls at once")
					}
					inFlight.Add(-1)
					c.Finish(Success, epoch+int64(i))
				}
			}
		})
	}
	for i := 0; running.Load() > 0; i++ {
		r.apply(rest + limits[i%3] + limits[(i+2)%3] + limits[(i+1)%3])
		total.Add(r.Drain(epoch).Total)
		r.States(epoch)
	}
	wg.Wait()
	total.Add(r.Drain(epoch).Total)
	sum := int64(0)
	for user := range passed {
		sum += passed[user].Load()
	}
	if total.Pass != sum || total.Finished() != sum || total.Pass+total.Block != callers*each {
		t.Errorf("%d passed, but the counts are %+v", sum, total)
	}
	// What is left shows that no refused call was charged.
	for user := range passed {
		entry := withArgs(strconv.Itoa(user))
		entry.Inbound = true
		want := min(100-passed[user].Load(), 3000-sum)
		if got := int64(r.burst(120, entry)); got != want {
			t.Errorf("user %d has %d left, want %d", user, got, want)
		}
		sum += want
	}
}

func TestADecisionAllocatesNothing(t *testing.T) {
	r := newRig(t, shop(3, "algorithm: token-bucket, threshold: 50, exceptions: {192.0.2.1: 5}")+`
- {name: combined, resource: 'ord.*', regex: true, key: [ip, path], threshold: 1e6, warmUp: 1s}
breakers: [{name: b, resource: order, strategy: error-ratio, threshold: 0.5}]
system: [{name: s, maxQps: 1e6, maxLatency: 1s}]`)
	req, c := &busyRequests(1)[0], new(Call)
	req.path = "/api//%6Frder/x/../1"
	if allocs := testing.AllocsPerRun(200, func() {
		r.Route(c, req, r.now)
		c.Finish(Success, r.now)
		r.Enter(c, &job, r.now)
		c.Finish(Failure, r.now)
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
