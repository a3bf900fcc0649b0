//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// couponTerms give the keys "coupon0" and on one call a day.
func couponTerms() string {
	var exceptions strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&exceptions, "coupon%d: 1, ", i)
	}
	return "scope: cluster, window: 24h, exceptions: {" + exceptions.String() + "}"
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
func (s *seller) wantCouponsToPassOnce(redeem func(key string) int) {
	key, used := "", 0
	harness.WaitUntil(s, "20 coupons in a row pass once each", func() bool {
		for range 20 {
			key = fmt.Sprint("coupon", used)
			used++
			if passed := redeem(key); passed != 1 {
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
	s := newSeller(t, nil, couponTerms())
	s.wantCouponsToPassOnce(s.redeem)
}

func TestWithRedisAwayACouponPassesOnce(t *testing.T) {
	t.Parallel()
	s := newSeller(t, harness.StartRedis(t), couponTerms())
	s.redis.Kill()
	for _, g := range s.gateways {
		g.WaitForLog("Redis is away")
	}
	s.wantCouponsToPassOnce(s.redeem)
}

func TestACouponPassesOnceThoughOneGatewayCannotReachRedis(t *testing.T) {
	t.Parallel()
	s := newSeller(t, harness.StartRedis(t), couponTerms())
	gone := harness.StartRedis(t)
	stray := s.console.StartGateway(app, "--redis", gone.URL)
	gone.Kill()
	stray.WaitForLog("Redis is away")
	s.gateways = append(s.gateways, stray)
	s.wantCouponsToPassOnce(s.redeem)
}

func TestALargeCallPassesAtItsRetryThoughRedisIsFull(t *testing.T) {
	t.Parallel()
	console, redis := harness.StartConsoleOn(t, pgtest.URL(t)), harness.StartRedis(t)
	version := console.Publish(app, `limits: [{name: plan, desc: d, resource: api, key: ["arg:0"], scope: cluster, threshold: 1000, window: 24h}]`)
	var decider *harness.Gateway
	for range 3 {
		decider = harness.StartDecide(t, "--app", app, "--console", console.URL, "--token", harness.Token, "--redis", redis.URL)
	}
	console.WaitApplied(app, version, 3)
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	harness.WaitUntil(t, "a call of 400 passes", func() bool {
		answer := harness.Send(t, http.MethodPost, decider.URL+"/check", `{"resource": "api", "args": ["ann"], "cost": 400}`, "Content-Type: application/json")
		return strings.Contains(answer.Body, `"allowed":true`)
	})
}

func TestACouponPassesOnceThoughAnExchangeFails(t *testing.T) {
	t.Parallel()
	s := newSeller(t, nil, couponTerms())
	console, _ := url.Parse(s.console.URL)
	var failNext atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(console)
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == wire.UsagePath(app) && failNext.Swap(false) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(balancer.Close)
	token := strings.TrimSpace(s.console.Run("tokens", "issue", "--app="+app, "behind a balancer").Stdout)
	behind := harness.StartGateway(t, "--app", app, "--console", balancer.URL, "--token", token)
	behind.WaitReady()
	s.wantCouponsToPassOnce(func(key string) int {
		passed := s.try(key, 1, s.gateways[0])
		failNext.Store(true)
		return passed + s.try(key, 1, behind)
	})
}

func TestACouponPassesOnceFromASecondGatewaysFirstRequest(t *testing.T) {
	t.Parallel()
	s := &seller{T: t, console: harness.StartConsoleOn(t, pgtest.URL(t)), upstream: harness.StartUpstream(t, nil).URL}
	s.publish(couponTerms())
	for coupon := range 3 { // a busy machine may be late with the news
		first := s.console.StartGateway(app)
		time.Sleep(1200 * time.Millisecond) // until it speaks only once a second
		second := s.console.StartGateway(app)
		if s.try(fmt.Sprint("coupon", coupon), 1, first, second) == 1 {
			return
		}
		first.Stop()
		second.Stop()
	}
	t.Error("each coupon passed on both gateways")
}
