package engine

import (
	"context"
	"testing"
)

func TestACallerWhoLeavesTheQueueSpendsNothingEvenIfAPlaceIsFree(t *testing.T) {
	r := newRig(t, `limits:
  - {name: capacity, resource: job, algorithm: adaptive, threshold: 1, maxWait: 100ms}
  - {name: hourly, resource: job, threshold: 2, window: 1h}`)
	first, _ := r.begin(job)
	leaver, _ := r.begin(job)
	ctx, leave := context.WithCancel(t.Context())
	leave()
	first.Finish(Success, r.now)
	if got := refuser(*leaver.Await(ctx)); got != "capacity" {
		t.Errorf("the caller who left was refused by %q", got)
	}
	if _, v := r.begin(job); v.Queued || v.Refusal != nil {
		t.Errorf("the place and the hour's last permit gave %+v", v)
	}
}
