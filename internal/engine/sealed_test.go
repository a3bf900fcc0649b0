package engine

import (
	"net/http"
	"testing"
)

func TestASealedEngineRefusesOnlyCallsThatWouldSpend(t *testing.T) {
	r := newRig(t, `limits:
- {name: daily, resource: pay, threshold: 5, window: 24h, refusal: {status: 200}}
- {name: spent, resource: coupon, threshold: 1, window: 24h}
- {name: at-once, resource: job, algorithm: concurrency, threshold: 5}
- {name: trial, resource: search, threshold: 5, mode: shadow}`)
	r.enter(Entry{Resource: "coupon"})
	r.Seal()
	r.wantAnswers(
		[]Entry{{Resource: "pay"}, {Resource: "coupon"}, job, {Resource: "search"}, {Resource: "free"}},
		http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusOK, http.StatusOK, http.StatusOK)
}

func TestACallThatWaitedThroughTheSealSpendsNothing(t *testing.T) {
	r := newRig(t, `limits:
- {name: capacity, resource: job, algorithm: adaptive, threshold: 1, maxWait: 10s}
- {name: daily, resource: job, threshold: 5, window: 24h}`)
	running, _ := r.begin(job)
	waiting, _ := r.begin(job)
	r.Seal()
	r.finish(running)
	if v := waiting.Resume(r.now); refuser(*v) != "daily" {
		t.Errorf("got %+v", v)
	}
}
