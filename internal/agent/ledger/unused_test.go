package ledger

import (
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// The permit of a call that another rule refused is on its way back when the next call asks for it.
func TestAnUnusedPermitIsNotHeldAgainstTheNextCall(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, rate := range []string{
		"window: 1s, algorithm: fixed-window", "window: 1m, algorithm: fixed-window", "window: 1m", "window: 1m, algorithm: token-bucket",
	} {
		limits := "threshold: 1, key: ['arg:0'], " + rate +
			"}, {name: second, desc: d, resource: job, scope: cluster, threshold: 1, window: 1m, key: ['arg:1']"
		simulate(t, redis, 2, limits, func(f *fleet) {
			f.request(0, "ann", "sku-1")
			if v := f.request(1, "bob", "sku-1"); v.Refusal == nil {
				t.Errorf("%s: the item was sold twice", rate)
			}
			if v := f.request(1, "bob", "sku-2"); v.Refusal != nil {
				t.Errorf("%s: refused by %s", rate, v.Refusal.Rule)
			}
		})
	}
}
