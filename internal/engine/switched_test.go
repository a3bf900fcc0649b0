package engine

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const (
	fixedPlaces    = "algorithm: concurrency, threshold: 5"
	adaptivePlaces = "algorithm: adaptive, threshold: 5, maxWait: 0s"
	queuedPlaces   = "algorithm: adaptive, threshold: 5, maxWait: 10s"
)

func limitOnJob(fields string) string { return "limits: [{name: l, resource: job, " + fields + "}]" }

// fill begins calls until one does not pass, wants that many, and leaves them open.
func (r *rig) fill(want int, entry Entry) (open []*Call) {
	r.t.Helper()
	for range want + 20 {
		c, v := r.begin(entry)
		if v.Refusal != nil {
			break
		}
		open = append(open, c)
	}
	if len(open) != want {
		r.t.Fatalf("%d further calls run at once, want %d", len(open), want)
	}
	return open
}

func (r *rig) finish(calls ...*Call) {
	r.sleep(time.Millisecond)
	for _, c := range calls {
		c.Finish(Success, r.now)
	}
}

func TestCallsUnderWayCountThroughAChangeBetweenConcurrencyAndAdaptive(t *testing.T) {
	for _, more := range []string{"", ", regex: true", ", origin: other", ", fairBy: ['arg:0']"} {
		for _, order := range [][2]string{{fixedPlaces, adaptivePlaces}, {adaptivePlaces, fixedPlaces}} {
			t.Run(fmt.Sprint(order[0], more), func(t *testing.T) {
				before, after := limitOnJob(order[0]+more), limitOnJob(order[1]+more)
				entry := Entry{Resource: "job", Origin: "shop"}
				r := newRig(t, before)
				old := r.fill(5, entry)
				r.apply(after)
				r.fill(0, entry)
				r.finish(old[:2]...)
				young := r.fill(2, entry)

				r.apply(before) // a rollback, with calls of both kinds under way
				r.fill(0, entry)
				r.finish(young[0], old[2])
				youngest := r.fill(2, entry)
				r.finish(slices.Concat(old, young, youngest)...)
				r.fill(5, entry)
			})
		}
	}
}

func TestTheEndOfACallFromBeforeTheChangeAdmitsOneThatWaits(t *testing.T) {
	r := newRig(t, limitOnJob(fixedPlaces))
	old := r.fill(5, job)
	r.apply(limitOnJob(queuedPlaces))
	woken := false
	waiter := &Call{OnPlace: func() { woken = true }}
	if !r.Enter(waiter, &job, r.now).Queued {
		t.Fatal("a sixth call did not wait")
	}
	r.finish(old[0])
	if !woken || waiter.Resume(r.now).Refusal != nil {
		t.Errorf("it did not get the place; woken: %t", woken)
	}
}

func TestCallsThatWaitKeepTheirClaimThroughAChangeToConcurrency(t *testing.T) {
	r := newRig(t, limitOnJob(queuedPlaces))
	for i := range 7 {
		if _, v := r.begin(job); v.Queued != (i >= 5) {
			t.Fatalf("call %d: %+v", i, v)
		}
	}
	r.apply(limitOnJob("algorithm: concurrency, threshold: 8"))
	r.fill(1, job)
}

func TestCallsUnderWayCountAgainWhenADeletedLimitIsRestored(t *testing.T) {
	for _, deleted := range []string{fixedPlaces, adaptivePlaces} {
		for _, restored := range []string{fixedPlaces, adaptivePlaces} {
			t.Run(deleted+" as "+restored, func(t *testing.T) {
				r := newRig(t, limitOnJob(deleted))
				old := r.fill(5, job)
				r.apply("limits: []")
				r.Drain(r.now)
				r.apply(limitOnJob(restored))
				r.finish(old[0])
				r.fill(1, job)
			})
		}
	}
}

func TestCallsThatWaitGoByTheNewThreshold(t *testing.T) {
	for threshold, want := range map[int]int{100: 5, 1: 1} {
		r := newRig(t, limitOnJob(queuedPlaces))
		calls := make([]*Call, 10)
		for i := range calls {
			calls[i] = new(Call)
			r.Enter(calls[i], &job, r.now)
		}
		r.apply(limitOnJob(fmt.Sprint("algorithm: concurrency, threshold: ", threshold)))
		for range 7 {
			r.begin(job)
		}
		if young, v := r.begin(job); v.Refusal == nil {
			r.finish(young)
		}
		r.finish(calls[:5]...)
		begun := 0
		for _, c := range calls[5:] {
			if c.Resume(r.now).Refusal == nil {
				begun++
			}
		}
		if begun != want {
			t.Errorf("%d of those that waited have begun under a threshold of %d, want %d", begun, threshold, want)
		}
	}
}

func TestACallIsOneCallWhateverItCostUnderConcurrency(t *testing.T) {
	const costly = "algorithm: concurrency, threshold: 25, cost: 5"
	for _, order := range [][2]string{{costly, adaptivePlaces}, {adaptivePlaces, costly}} {
		r := newRig(t, limitOnJob(order[0]))
		r.finish(r.fill(5, job)[:2]...)
		r.apply(limitOnJob(order[1]))
		r.fill(2, job)
	}
}
