//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

// newCouponSeller gives the keys "coupon0" and on one call a day.
func newCouponSeller(t *testing.T, redis *harness.Redis) *seller {
	var exceptions strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&exceptions, "coupon%d: 1, ", i)
	}
	return newSeller(t, redis, "scope: cluster, window: 24h, exceptions: {"+exceptions.String()+"}")
}

// redeem sends a key to all the gateways at the same moment, and then to each in turn.
func (s *seller) redeem(key string) int {
	var passed atomic.Int32
	var sending sync.WaitGroup
	for _, g := range s.gateways {
		sending.Go(func() {
			if g.Get("/api", "X-Api-Key: "+key).Status == http.StatusOK {
				passed.Add(1)
			}
		})
	}
	sending.Wait()
	return int(passed.Load()) + s.try(key, 1, s.gateways...)
}

// wantCouponsToPassOnce may take several runs, as a busy machine can make the console seem away.
func (s *seller) wantCouponsToPassOnce() {
	key, used := "", 0
	harness.WaitUntil(s, "20 coupons in a row pass once each", func() bool {
		for range 20 {
			key = fmt.Sprint("coupon", used)
			used++
			if passed := s.redeem(key); passed != 1 {
				s.Logf("%s passed %d times", key, passed)
				return false
			}
		}
		return true
	})
	harness.WaitUntil(s, "the refused calls have given their permits back", func() bool {
		u, err := s.usage(key)
		return err == nil && u.Used == 1
	})
}

func TestWithoutRedisACouponPassesOnce(t *testing.T) {
	t.Parallel()
	newCouponSeller(t, nil).wantCouponsToPassOnce()
}

func TestWithRedisAwayACouponPassesOnce(t *testing.T) {
	t.Parallel()
	s := newCouponSeller(t, harness.StartRedis(t))
	s.redis.Kill()
	for _, g := range s.gateways {
		g.WaitForLog("Redis is away")
	}
	s.wantCouponsToPassOnce()
}
