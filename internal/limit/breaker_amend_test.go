package limit

import (
	"testing"
	"time"
)

func TestAProbeThatFailsAfterAllOpensTheBreakerAgain(t *testing.T) {
	trip := &Trip{Ratio: true, Threshold: 0.5, MinCalls: 2, Window: time.Minute, OpenFor: time.Second, ProbeTimeout: time.Second}
	var b Breaker
	failLate := func(now int64) BreakerState {
		ticket, _ := b.Allow(trip, now)
		b.Record(trip, ticket, false, now)
		b.Amend(trip, ticket, now)
		return b.State(trip, now)
	}
	if state := failLate(0); state != Closed {
		t.Fatalf("one call of the two that it needs left it in state %d", state)
	}
	if state := failLate(1); state != Open {
		t.Fatalf("two failures left it in state %d", state)
	}
	if state := failLate(2 * second); state != Open {
		t.Errorf("a failed probe left it in state %d", state)
	}
}
