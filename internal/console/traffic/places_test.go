package traffic

import (
	"fmt"
	"testing"
)

func TestOnlyAnIdleResourceLosesItsPlace(t *testing.T) {
	const start = 100 * day
	p := newPlaces()
	want := func(appID int64, name string, after int64, placed, warn bool) {
		t.Helper()
		if gotPlaced, gotWarn := p.take(appID, []byte(name), start+after); gotPlaced != placed || gotWarn != warn {
			t.Fatalf("%s after %d s: placed %v, warned %v", name, after, gotPlaced, gotWarn)
		}
	}
	for i := range maxCharted {
		want(1, fmt.Sprint(i), 0, true, false)
	}
	want(1, "new", 0, false, true)
	want(2, "new", 0, true, false)
	want(1, "0", 9*minute, true, false)
	want(1, "new", 9*minute, false, false)
	for i := range maxCharted - 1 {
		want(1, fmt.Sprint("new-", i), 10*minute, true, false)
	}
	want(1, "1", 10*minute, false, false)
	want(1, "0", 10*minute, true, false)
}
