//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	quota       = 30
	monthlyPlan = `scope: cluster, algorithm: fixed-window, window: month, timeZone: Asia/Shanghai`
)

// A seller is three gateways in front of an API that gives each key a quota.
type seller struct {
	*testing.T
	console  *harness.Console
	redis    *harness.Redis // nil without one
	gateways []*harness.Gateway
	upstream string
}

func newSeller(t *testing.T, redis *harness.Redis, terms string) *seller {
	s := &seller{T: t, console: harness.StartConsoleOn(t, pgtest.URL(t)), redis: redis, upstream: harness.StartUpstream(t, nil).URL}
	s.publish(terms)
	for range 3 {
		s.join()
	}
	s.waitForPeers()
	return s
}

func (s *seller) publish(terms string) {
	version := s.console.Publish(app, fmt.Sprintf(`
routes: [{name: api, desc: d, match: {paths: [/api]}, upstreams: [%q]}]
limits: [{name: plan, desc: d, resource: api, key: ["header:X-Api-Key"], threshold: %d, %s}]`, s.upstream, quota, terms))
	if len(s.gateways) > 0 {
		s.console.WaitApplied(app, version, len(s.gateways))
	}
}

func (s *seller) join() *harness.Gateway {
	var args []string
	if s.redis != nil {
		args = []string{"--redis", s.redis.URL}
	}
	g := s.console.StartGateway(app, args...)
	s.gateways = append(s.gateways, g)
	return g
}

// waitForPeers returns when each gateway, without Redis, keeps back the others' parts of a new key's quota.
func (s *seller) waitForPeers() {
	if s.redis != nil {
		return
	}
	probes := 0
	for _, g := range s.gateways {
		harness.WaitUntil(s, "each gateway knows of the others", func() bool {
			probes++
			return s.try(fmt.Sprint("probe", probes), quota/2, g) == quota/3
		})
	}
}

// try sends n requests to each of the gateways in turn, and returns how many passed.
func (s *seller) try(key string, n int, through ...*harness.Gateway) (passed int) {
	s.Helper()
	for range n {
		for _, g := range through {
			switch status := g.Get("/api", "X-Api-Key: "+key).Status; status {
			case http.StatusOK:
				passed++
			case http.StatusTooManyRequests:
			default:
				s.Fatalf("a request got status %d", status)
			}
		}
	}
	return passed
}

// spend goes on until exactly n requests have passed.
func (s *seller) spend(key string, n int, through ...*harness.Gateway) {
	s.Helper()
	turn := 0
	harness.WaitUntil(s, fmt.Sprintf("%s gets %d more requests", key, n), func() bool {
		for range n {
			turn++
			n -= s.try(key, 1, through[turn%len(through)])
		}
		return n == 0
	})
}

func (s *seller) usage(key string) (record.LimitUsage, error) {
	usage, err := ask[record.Usage](s.console, "/apps/"+app+"/usage?key="+url.QueryEscape(key))
	if err != nil || len(usage.Limits) != 1 {
		return record.LimitUsage{}, fmt.Errorf("the usage is %+v: %w", usage, err)
	}
	return usage.Limits[0], nil
}

func (s *seller) waitForUsage(key string, want int64) {
	s.Helper()
	harness.WaitUntil(s, fmt.Sprintf("the console has %d for %s", want, key), func() bool {
		u, err := s.usage(key)
		if u.Used > want {
			s.Fatalf("the console has %d for %s, which has spent %d", u.Used, key, want)
		}
		return err == nil && u.Used == want
	})
}

// catchUp returns when every gateway has read all that the console holds now. An exchange that sends also
// reads, and one is over when the next has arrived.
func (s *seller) catchUp() {
	s.Helper()
	marker := fmt.Sprint("marker", time.Now().UnixNano())
	for round := range 2 {
		for _, g := range s.gateways {
			s.spend(marker, 1, g)
		}
		s.waitForUsage(marker, int64((round+1)*len(s.gateways)))
	}
}

// wantLeft spends the rest of a key's quota, which must be exactly that much.
func (s *seller) wantLeft(key string, left int) {
	s.Helper()
	s.spend(key, left, s.gateways...) // without Redis, one alone would wait 3 s for each third
	s.waitForUsage(key, quota)
	s.catchUp()
	if extra := s.try(key, 3, s.gateways...); extra != 0 {
		s.Errorf("%d requests of %s passed beyond its quota", extra, key)
	}
}

func (s *seller) killAll(wipe bool) {
	s.console.Kill()
	for _, g := range s.gateways {
		g.Kill()
		if wipe {
			if err := os.RemoveAll(g.Data); err != nil {
				s.Fatal(err)
			}
		}
	}
	if s.redis != nil {
		s.redis.Kill()
		s.redis.Restart()
		s.redis.Do("FLUSHALL")
	}
	s.console.Restart()
	for _, g := range s.gateways {
		g.Restart()
		g.WaitReady()
	}
}

func (s *seller) reset(key string) {
	s.console.API(http.MethodPost, "/apps/"+app+"/usage/reset", record.UsageReset{Rule: "plan", Key: key, Reason: "goodwill"}, nil)
}

func TestAQuotaOutlivesRedisAndEveryProcess(t *testing.T) {
	t.Parallel()
	for name, terms := range map[string]string{"month": monthlyPlan, "sliding": "scope: cluster, window: 24h"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSeller(t, harness.StartRedis(t), terms)
			if passed := s.try("exact", quota, s.gateways...); passed != quota {
				t.Errorf("with Redis, %d requests passed at once, want %d", passed, quota)
			}
			for _, key := range []string{"emptied", "killed"} {
				s.spend(key, 12, s.gateways...)
				s.waitForUsage(key, 12)
			}
			s.catchUp()

			s.redis.Do("FLUSHALL")
			if passed := s.try("emptied", quota, s.gateways...); passed > quota-12 {
				t.Errorf("after Redis was emptied, %d requests passed, want at most %d", passed, quota-12)
			} else {
				s.wantLeft("emptied", quota-12-passed)
			}

			s.killAll(true)
			if passed := s.try("killed", quota, s.gateways...); passed != quota-12 {
				t.Errorf("after all were killed and lost their folders, %d requests passed, want %d", passed, quota-12)
			}
		})
	}
}

func TestWithoutRedisAQuotaFollowsTheTraffic(t *testing.T) {
	t.Parallel()
	s := newSeller(t, nil, monthlyPlan)
	atOnce := s.try("everywhere", quota, s.gateways...)
	if atOnce > quota {
		t.Errorf("%d requests passed through three gateways at once, want at most %d", atOnce, quota)
	}
	s.spend("sticky", 15, s.gateways[2])
	s.waitForUsage("sticky", 15)

	s.killAll(true)
	s.wantLeft("sticky", quota-15)
	if u, _ := s.usage("sticky"); !strings.HasPrefix(u.Key, "sha256:") || u.Remaining != 0 || u.ResetsAt.UTC().Hour() != 16 {
		t.Errorf("got %+v, want a hashed key with nothing left until midnight in Shanghai", u)
	}
}

func TestWithTheConsoleAwayEachKeepsToItsPartOfWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newSeller(t, nil, monthlyPlan)
	s.spend("alice", 9, s.gateways[0])
	s.waitForUsage("alice", 9)
	s.catchUp()
	s.catchUp() // by when the first gateway has heard that the others spent none

	s.console.Kill()
	passed := s.try("alice", quota, s.gateways...)
	if passed > quota-9 || passed < 15 {
		t.Errorf("with the console away %d requests passed, want about the %d that were left", passed, quota-9)
	}
	for _, g := range s.gateways {
		g.Restart()
		g.WaitReady()
	}
	if more := s.try("alice", quota, s.gateways[1:]...); more != 0 {
		t.Errorf("a restart with the console away let %d more pass", more)
	}
	s.console.Restart()
	s.waitForUsage("alice", int64(9+passed))
	s.wantLeft("alice", quota-9-passed)
}

func TestRedisIsEmptiedWhileTheConsoleIsAway(t *testing.T) {
	t.Parallel()
	s := newSeller(t, harness.StartRedis(t), monthlyPlan)
	s.spend("alice", 9, s.gateways...)
	s.waitForUsage("alice", 9)
	s.catchUp()
	s.console.Kill()
	s.spend("alice", 9, s.gateways...)

	s.redis.Do("FLUSHALL")
	// Each gateway tells Redis of the three that only it knows, and all know of the first nine.
	s.waitForReporters(len(s.gateways))
	s.spend("alice", quota-18, s.gateways...)
	if extra := s.try("alice", 3, s.gateways...); extra != 0 {
		t.Errorf("%d requests passed beyond the quota", extra)
	}
	s.console.Restart()
	s.waitForUsage("alice", quota)
}

// waitForReporters returns when some count in Redis has been told by n instances what they had spent.
func (s *seller) waitForReporters(n int) {
	const mostReporters = `
		local most = 0
		for _, key in ipairs(redis.call('KEYS', 'sluice:*:plan:*')) do
			local _, reporters = cmsgpack.unpack(redis.call('GET', key))
			local count = 0
			for _ in pairs(reporters or {}) do count = count + 1 end
			most = math.max(most, count)
		end
		return tostring(most)`
	harness.WaitUntil(s, "Redis is reminded", func() bool { return strings.TrimSpace(s.redis.Do("EVAL", mostReporters, "0")) == fmt.Sprint(n) })
}

func TestAResetHoldsEverywhere(t *testing.T) {
	t.Parallel()
	for _, withRedis := range []bool{true, false} {
		t.Run(fmt.Sprint("Redis ", withRedis), func(t *testing.T) {
			t.Parallel()
			var redis *harness.Redis
			if withRedis {
				redis = harness.StartRedis(t)
			}
			s := newSeller(t, redis, monthlyPlan)
			s.spend("alice", quota-1, s.gateways...)
			s.waitForUsage("alice", quota-1)
			// One gateway is away with a request that it may not have reported, and one is down with its counts saved.
			away, down := s.gateways[1], s.gateways[2]
			s.spend("alice", 1, away)
			away.Freeze()
			down.Stop()

			s.reset("alice")
			s.spend("alice", 5, s.gateways[0])
			away.Thaw()
			down.Restart()
			down.WaitReady()
			if withRedis {
				redis.Do("FLUSHALL") // which makes every instance remind it
			}
			s.waitForUsage("alice", 5)
			s.spend("alice", 4, away, down)
			s.waitForUsage("alice", 9)
			s.wantLeft("alice", quota-9)
		})
	}
}

func TestAnInstanceThatJoinsFindsAShorterWindowSpent(t *testing.T) {
	t.Parallel()
	s := newSeller(t, nil, "scope: cluster, window: 10m")
	s.spend("alice", quota, s.gateways...)
	for _, g := range s.gateways { // a clean stop sends the last report
		g.Stop()
	}
	s.gateways = nil
	if passed := s.try("alice", quota, s.join()); passed != 0 {
		t.Errorf("a new gateway let %d requests pass beyond a limit that was spent", passed)
	}
}

func TestWhatKeysSpentBeforeALimitBecameClusterCountsEverywhere(t *testing.T) {
	t.Parallel()
	s := newSeller(t, harness.StartRedis(t), "window: 24h")
	s.spend("alice", 14, s.gateways[1:]...)
	s.publish("window: 24h, scope: cluster")
	s.waitForUsage("alice", 14)
	s.catchUp()
	s.wantLeft("alice", quota-14)
}
