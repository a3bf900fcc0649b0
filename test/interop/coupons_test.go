//go:build interop

package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
	"github.com/sluice-gateway/sluice/test/interop/tokens"
)

const couponRules = `limits:
  - {name: coupon, desc: d, resource: item, scope: cluster, flowId: 4, threshold: 1, window: 24h, key: [arg:0], missing: skip}
`

func TestAClientGetsTheCouponsThatItUsesUp(t *testing.T) {
	addr := harness.FreeAddr(t)
	harness.Start(t, nil, harness.Binary(t), "token-server", "--listen", addr, "--data", t.TempDir(),
		"--rules", harness.WriteFile(t, "rules.yaml", couponRules)).WaitForPort(addr)
	// With so long a timeout no answer is late, so a coupon is lost only if the client misses its answer.
	client, lists := tokens.Build(t).Connect([]string{"java", "-Xmx64m"}, addr, time.Second), tokens.Export(t, tokenFallbacks)
	client.Ask("load", lists[0], lists[1])

	// A thread that stalls for longer than a grant is held back still misses it.
	const coupons, mostLost = 5000, 4
	lost := 0
	for i := range coupons {
		lost += 1 - client.Ask("enter", "item", 1, fmt.Sprint("string coupon-", i))[0]
		if lost > mostLost {
			t.Fatalf("%d of %d coupons were used up and refused", lost, i+1)
		}
	}
}
