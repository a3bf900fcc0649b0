package engine

import (
	"context"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive"
	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

const noNumber = `limits: [{name: capacity, resource: job, algorithm: adaptive, fairBy: ["header:X-User-Id", ip]}]`

// engineTicket is a simulated call through the engine. Each user has an address of their own.
type engineTicket struct {
	rig  *rig
	call Call
}

func byUser(user uint64) *Entry {
	return &Entry{Resource: "job", Request: &fakeRequest{
		header: http.Header{"X-User-Id": {strconv.FormatUint(user, 10)}},
		client: netip.AddrFrom4([4]byte{10, byte(user >> 16), byte(user >> 8), byte(user)}),
	}}
}

func (t *engineTicket) Enter(user uint64, wake func(), now int64) (adaptive.Standing, int64) {
	t.rig.now = now
	t.call.OnPlace = wake
	v := t.rig.Enter(&t.call, byUser(user), now)
	return t.standing(v), now + int64(v.Wait)
}

func (t *engineTicket) Settle(now int64) (adaptive.Standing, int64) {
	v := t.call.Resume(now)
	return t.standing(v), now + int64(v.Wait)
}

func (t *engineTicket) Leave(_ int64, succeeded bool, now int64) {
	outcome := Failure
	if succeeded {
		outcome = Success
	}
	t.call.Finish(outcome, now)
}

func (t *engineTicket) standing(v *Verdict) adaptive.Standing {
	switch {
	case v.Queued:
		return adaptive.Waiting
	case v.Refusal != nil:
		return adaptive.Refused
	case len(t.call.objectors) > 0:
		return adaptive.Objected
	}
	return adaptive.Admitted
}

func simulate(t *testing.T, w surgetest.World, file string) ([]surgetest.Result, []*rig) {
	t.Helper()
	rigs := make([]*rig, w.Instances)
	for i := range rigs {
		rigs[i] = newRig(t, file)
	}
	return w.Run(func(i int) surgetest.Ticket { return &engineTicket{rig: rigs[i]} }), rigs
}

func TestOneRuleWithNoNumberServesBuyers(t *testing.T) {
	results, rigs := simulate(t, surgetest.Sale(12, 3, 60*time.Millisecond), noNumber)
	for _, result := range results {
		t.Log(result)
		if problem := result.Shortfall(); problem != "" {
			t.Errorf("%s: %v", problem, result)
		}
	}
	found := 0.0
	for _, r := range rigs {
		found += r.Drain(r.now).Found["capacity"]
	}
	if found < 12 || found > 30 {
		t.Errorf("found %v places in all for 12 workers", found)
	}

	r := rigs[0]
	before := r.Drain(r.now).Found["capacity"]
	r.apply(noNumber + "\nsystem: [{name: other, maxQPS: 9000}]")
	r.apply(strings.Replace(noNumber, "capacity", "renamed", 1))
	if after := r.Drain(r.now).Found; after["renamed"] != before || len(after) != 1 {
		t.Errorf("after a release and a rename it has found %v, want %v", after, before)
	}
}

func TestTwoAdaptiveLimitsOnOneCallServeBuyers(t *testing.T) {
	w := surgetest.Sale(12, 3, 60*time.Millisecond)
	w.Stages = w.Stages[:2]
	results, _ := simulate(t, w, `limits:
  - {name: all, resource: "jo.", regex: true, algorithm: adaptive, fairBy: [ip]}
  - {name: capacity, resource: job, algorithm: adaptive, fairBy: [ip]}`)
	if problem := results[1].Shortfall(); problem != "" {
		t.Errorf("%s: %v", problem, results[1])
	}
}

func TestAdaptiveShadowObjectsToWhatItWouldRefuse(t *testing.T) {
	w := surgetest.Sale(12, 3, 60*time.Millisecond)
	w.Stages = w.Stages[:2]
	w.Stages[1].Length = 8 * time.Second
	enforced, _ := simulate(t, w, noNumber)
	shadow, rigs := simulate(t, w, strings.Replace(noNumber, "algorithm", "mode: shadow, algorithm", 1))
	for i := range enforced {
		if gap := shadow[i].Refused - enforced[i].Refused; gap < -0.05 || gap > 0.05 {
			t.Errorf("in shadow %v; enforced %v", shadow[i], enforced[i])
		}
	}
	report := rigs[0].Drain(rigs[0].now)
	if counts := report.Rules["capacity"]; counts.Block != 0 || counts.Shadow == 0 {
		t.Errorf("in shadow it counted %+v", counts)
	}
}

func TestAdaptiveCeilingQueuesAndSpendsNothingInVain(t *testing.T) {
	r := newRig(t, `limits:
  - {name: capacity, resource: job, algorithm: adaptive, threshold: 1, maxWait: 100ms}
  - {name: hourly, resource: job, threshold: 3, window: 1h}`)
	first, _ := r.begin(job)
	if first.Stake() != HoldsPlace {
		t.Error("a call whose caller leaves would not run on")
	}
	inVain, v := r.begin(job)
	if !v.Queued || v.Wait != 100*time.Millisecond {
		t.Fatalf("the second call got %+v", v)
	}
	r.sleep(v.Wait)
	if got := refuser(*inVain.Resume(r.now)); got != "capacity" {
		t.Fatalf("at the end of its wait it was refused by %q", got)
	}

	lucky, _ := r.begin(job)
	woken := false
	lucky.OnPlace = func() { woken = true }
	first.Answered(Success, r.now) // as a stream does
	if v := lucky.Resume(r.now); !woken || v.Queued || v.Refusal != nil {
		t.Fatalf("once the place was free, woken is %t and the call got %+v", woken, v)
	}
	lucky.Finish(Success, r.now)
	first.Finish(Success, r.now)

	if _, v := r.begin(job); v.Queued || v.Refusal != nil {
		t.Fatalf("the hour's last permit gave %+v", v)
	}
	if _, v := r.begin(job); v.Queued || refuser(v) != "hourly" {
		t.Errorf("a call that another rule refuses got %+v", v)
	}
	report := r.Drain(r.now)
	if counts := report.Resources["job"]; counts.Pass != 3 || counts.Block != 2 || report.Found["capacity"] != 1 {
		t.Errorf("counted %+v, and found %v", counts, report.Found)
	}
}

func TestAdaptiveQueueIsByPriorityThenWeight(t *testing.T) {
	r := newRig(t, `groups: [{name: checkout, priority: high, match: {paths: [/checkout]}}]
limits: [{name: capacity, resource: job, algorithm: adaptive, threshold: 1, fairBy: ["header:X-User-Id"]}]`)
	const script, buyer = 1, 2
	for range 50 {
		r.enter(*byUser(script))
	}
	holder, _ := r.begin(*byUser(script))
	var order []string
	calls := map[string]*Call{}
	for _, name := range []string{"script", "buyer", "script at checkout"} {
		entry := byUser(script)
		if name == "buyer" {
			entry = byUser(buyer)
		}
		if name == "script at checkout" {
			entry.HTTP = true
			entry.Request.(*fakeRequest).path = "/checkout"
		}
		calls[name], _ = r.begin(*entry)
		calls[name].OnPlace = func() { order = append(order, name) }
	}
	for i := range len(calls) {
		holder.Finish(Success, r.now)
		holder = calls[order[i]]
		holder.Resume(r.now)
	}
	if got := strings.Join(order, ", "); got != "script at checkout, buyer, script" {
		t.Errorf("served in the order %s", got)
	}
}

func TestAwaitKeepsToTheCeilingAndLosesNoPlace(t *testing.T) {
	r := newRig(t, `limits:
  - {name: inner, resource: job, algorithm: adaptive, threshold: 2, maxWait: 2ms}
  - {name: outer, resource: "*", algorithm: adaptive, threshold: 3, maxWait: 2ms}`)
	entry := Entry{Resource: "job", Inbound: true}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	var running atomic.Int64
	var callers sync.WaitGroup
	for _, ctx := range []context.Context{gone, gone, t.Context(), t.Context(), t.Context(), t.Context()} {
		callers.Go(func() {
			var c Call
			for range 100 {
				if r.Enter(&c, &entry, Now()).Queued {
					c.Await(ctx)
				}
				if !c.open {
					continue
				}
				if running.Add(1) > 2 {
					t.Error("more calls at once than the ceiling")
				}
				time.Sleep(100 * time.Microsecond)
				running.Add(-1)
				c.Finish(Ignored, Now())
			}
		})
	}
	callers.Wait()
	r.now = Now()
	for range 2 {
		if _, v := r.begin(entry); v.Queued || v.Refusal != nil {
			t.Errorf("with nothing in flight a call got %+v", v)
		}
	}
}

func TestAdaptiveAllocatesNothing(t *testing.T) {
	r := newRig(t, noNumber)
	var c Call
	entry := from("10.0.0.1")
	allocations := testing.AllocsPerRun(100, func() {
		r.Enter(&c, &entry, r.now)
		r.sleep(time.Millisecond)
		c.Finish(Success, r.now)
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each call", allocations)
	}
}
