package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAClusterLimitServesBuyersBeforeScripts(t *testing.T) {
	t.Parallel()
	const rate, buyers, all, scripts = 200, 120, 800, 20
	const settled, lasts = 3 * time.Second, 9 * time.Second
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		// Each list has the instances that get those calls, in equal parts.
		for name, spread := range map[string]struct{ buyers, scripts []int }{
			"even":           {[]int{0, 1, 2}, []int{0, 1, 2}},
			"one instance":   {[]int{0}, []int{0}},
			"scripts on one": {[]int{0, 1, 2}, []int{0}},
			"apart":          {[]int{0}, []int{1, 2}},
		} {
			t.Run(algorithm+"/"+name, func(t *testing.T) {
				simulate(t, redis, 3, fmt.Sprintf(`algorithm: %s, threshold: %d, fairBy: ["arg:0"]`, algorithm, rate), func(f *fleet) {
					var requests sync.WaitGroup
					var asked, served atomic.Int64
					random, began := rand.New(rand.NewPCG(1, 1)), time.Now()
					for n := 0; time.Since(began) < lasts; n++ {
						time.Sleep(time.Duration(random.ExpFloat64() / all * 1e9))
						user, to := fmt.Sprint("script", random.IntN(scripts)), spread.scripts
						isBuyer := random.IntN(all) < buyers
						if isBuyer {
							user, to = fmt.Sprint(n), spread.buyers
						}
						instance, counts := to[random.IntN(len(to))], isBuyer && time.Since(began) > settled
						requests.Go(func() {
							passed := f.request(instance, user).Refusal == nil
							if counts {
								asked.Add(1)
							}
							if counts && passed {
								served.Add(1)
							}
						})
					}
					requests.Wait()
					slices.Sort(f.admitted)
					part := float64(served.Load()) / float64(asked.Load())
					used := f.between(settled, lasts) / (lasts - settled).Seconds() / rate
					t.Logf("%.3f of buyers were served, and %.3f of the total was used", part, used)
					if part < 0.9 || used < 0.8 {
						t.Fail()
					}
					burst := map[string]float64{"token-bucket": rate, "leaky-bucket": 1}[algorithm]
					if excess := f.excess(algorithm, rate, burst); excess > 0 {
						t.Errorf("%v over the bound", excess)
					}
				})
			})
		}
	}
}
