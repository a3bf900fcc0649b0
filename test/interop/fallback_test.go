//go:build interop

package interop

import (
	"crypto/rand"
	"testing"
)

const fallbackRules = `limits:
  - {name: coupon, desc: d, resource: item, scope: cluster, threshold: 1, window: 24h, key: ["arg:0"], missing: skip, exceptions: {vip: 3}}
  - {name: paced-key, desc: d, resource: pay, scope: cluster, threshold: 5, outage: closed, key: ["arg:0"], missing: skip, algorithm: leaky-bucket}
  - {name: daily, desc: d, resource: /cluster, scope: cluster, threshold: 100, window: 24h}
  - {name: paced, desc: d, resource: /authority, scope: cluster, threshold: 1000, outage: closed, algorithm: leaky-bucket}
  - {name: shared, desc: d, resource: /flow, scope: cluster, threshold: 1000}
  - {name: open, desc: d, resource: /system, scope: cluster, threshold: 1, window: 24h, outage: open}
`

func TestASpentCouponDoesNotPassAgainWithoutTheTokenServer(t *testing.T) {
	for _, l := range lines {
		t.Run(l.name, func(t *testing.T) {
			r := start(t, l, "service", nil)
			server := r.startTokenServer()
			r.awaitApplied(r.Publish(appName, fallbackRules))
			spent := r.spendCoupon()

			server.Kill()
			for target, want := range map[string]int{
				spent: 0, "/param?id=vip": 0, "/degrade?id=1": 0, "/cluster": 0, "/authority": 0, "/flow": tries, "/system": tries,
			} {
				if got := r.java.admits(tries, target); got != want {
					t.Errorf("without the token server, %s admits %d of %d, want %d", target, got, tries, want)
				}
			}

			server.Restart()
			spent = r.spendCoupon()
			r.restart()
			if r.java.admits(1, spent) > 0 {
				t.Error("a client that has just started passes a spent coupon")
			}
			r.spendCoupon()
		})
	}
}

// spendCoupon returns the target of a new coupon that has passed.
func (r *rig) spendCoupon() (target string) {
	r.await("the client is connected", func() bool { i := r.instance(); return i.Current && len(i.Rules) == 0 })
	r.await("a coupon passes", func() bool {
		target = "/param?id=" + rand.Text()
		return r.java.admits(1, target) == 1
	})
	return target
}
