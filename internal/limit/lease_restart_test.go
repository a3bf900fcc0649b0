package limit

import (
	"testing"
	"time"
)

func TestAGrantFromBeforeARestartDoesNotDrainTheNewCount(t *testing.T) {
	var l Lease
	l.Follow(new(Spec{Algorithm: TokenBucket, Threshold: 5, Window: time.Hour}.Quota()))
	late := l.Settle(second)
	l.Restart(2 * second)
	l.Accept(&late, &Grant{Born: 1, At: second, Reset: int64(time.Hour)}, true, 3*second)
	if next := l.Ask(1, 1, 3*second); len(next.Seen) > 0 {
		t.Errorf("the next ask reports %v of the old count", next.Seen)
	}
}
