package engine

import (
	"strings"
	"testing"
)

func TestASmallQuotaWithoutRedisSaysToUseIt(t *testing.T) {
	r := &rig{New(), t, epoch}
	r.ShareUsage()
	r.SetPeers(3)
	r.apply(`limits:
- {name: coupon, resource: job, key: ["arg:0"], threshold: 1, window: 24h, scope: cluster}
- {name: plan, resource: job, key: ["arg:0"], threshold: 1000, window: 24h, scope: cluster}`)
	states := r.States(Now())
	if len(states) != 2 || !strings.Contains(states[0].Detail, "use Redis") || strings.Contains(states[1].Detail, "use Redis") {
		t.Errorf("the states are %+v", states)
	}
}
