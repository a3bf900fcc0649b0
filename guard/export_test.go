package guard

import (
	"testing"
	"time"
)

// BreakBodiesOffAtOnce is for a test that runs alone.
func BreakBodiesOffAtOnce(t *testing.T) {
	usual := bodyWithin
	bodyWithin = time.Millisecond
	t.Cleanup(func() { bodyWithin = usual })
}
