package e2e

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
)

func TestAMetricLogThatJavaInstancesShareCountsOnce(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.bind()
	first, second, apart := startFakeJava(t, "1.8.9"), startFakeJava(t, "1.8.9"), startFakeJava(t, "1.8.9")
	if second.URL < first.URL {
		first, second = second, first
	}
	start := time.Now()
	for _, j := range []*fakeJava{first, second, apart} {
		j.host = "one-host"
		j.beat(s.Console, "shop")
	}
	expect := func(seconds int) {
		t.Helper()
		s.WaitUntil("the counts arrive", func() bool {
			second.beat(s.Console, "shop")
			apart.beat(s.Console, "shop")
			time.Sleep(100 * time.Millisecond)
			return chartTotal(s.Console, "shop", "").Pass >= 3*seconds
		})
		second.awaitPolls(6)
		if got := chartTotal(s.Console, "shop", "").Pass; got != 3*seconds {
			t.Fatalf("%d passes, want %d", got, 3*seconds)
		}
	}
	first.count(start.Add(-9 * time.Second))
	second.count(start.Add(-9 * time.Second))
	apart.count(start.Add(-8 * time.Second)) // it has a log of its own
	expect(2)

	first.Close()
	second.count(start.Add(-7 * time.Second))
	expect(3)
}
