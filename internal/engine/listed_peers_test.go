package engine

import (
	"testing"
	"time"
)

func TestFewerListedInstancesHoldOnlyIfNacosKeepsSayingSo(t *testing.T) {
	r := newRig(t, oneLimit("threshold: 90, scope: cluster"))
	hear := func(peers, seconds int) {
		for range seconds {
			r.SetListedPeers(peers, 0, r.now)
			r.sleep(time.Second)
		}
	}
	hear(3, 20)
	hear(1, 10) // a restarted Nacos, which the others have yet to find
	r.wantBurst(30, job)
	hear(3, 20)
	hear(2, 1) // a Nacos that drops its clients as it stops
	hear(0, 60)
	r.wantBurst(30, job)
	hear(2, 17)
	r.wantBurst(45, job)
}
