package autorollback

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestAGuardJudgesStretchesAndNotBlips(t *testing.T) {
	type second struct{ pass, block, errors int64 }
	calm := second{pass: 100}
	for name, c := range map[string]struct {
		seconds []second
		want    string
	}{
		"ruin":            {[]second{{1, 99, 0}, {1, 99, 0}, {1, 99, 0}, calm}, "297/300 at 2"},
		"too short":       {[]second{{1, 99, 0}, {1, 99, 0}}, ""},
		"a blip":          {[]second{calm, calm, {50, 50, 0}, calm, calm}, ""},
		"at the bound":    {[]second{{80, 20, 0}, {80, 20, 0}, {80, 20, 0}}, ""},
		"ruin after calm": {[]second{calm, calm, calm, calm, calm, calm, {0, 100, 0}}, "100/300 at 6"},
		"thin traffic":    {[]second{{0, 5, 0}, {0, 5, 0}, {0, 5, 0}, {0, 4, 0}, {0, 5, 0}}, "24/24 at 4"},
		"errors":          {[]second{calm, calm, {100, 0, 16}}, "errors 16/300 at 2"},
	} {
		var points []record.Point
		for i, s := range c.seconds {
			points = append(points, record.Point{Time: time.Unix(int64(i), 0), Pass: s.pass, Block: s.block, Errors: s.errors})
		}
		got := ""
		if b := firstBreach(record.Guard{MaxRefused: new(0.2), MaxErrors: new(0.05)}, time.Unix(0, 0), points); b != nil {
			got = map[bool]string{true: "errors "}[b.Errors] + fmt.Sprintf("%d/%d at %d", b.Bad, b.Requests, b.Time.Unix())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
