package adaptive

import (
	"testing"
	"time"
)

func TestATimerThatFiresLateDoesNotLoseAFreePlace(t *testing.T) {
	for _, late := range []time.Duration{0, time.Millisecond} {
		a := New(Terms{Ceiling: 1, MaxWait: int64(100 * time.Millisecond)})
		now := int64(time.Hour)
		a.Enter(new(Place), now)
		waiter := Place{Wake: func() {}}
		a.Enter(&waiter, now)
		a.terms.Ceiling = 2 // room that comes with no event, as at the end of a dip
		if got := a.Settle(&waiter, waiter.Deadline+int64(late)); got != Admitted {
			t.Errorf("%v late, its standing is %v", late, got)
		}
	}
}
