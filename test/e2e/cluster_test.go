package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

// The tests that measure rates do not run in parallel with others. internal/agent/ledger
// holds the same figures on a simulated clock, where no machine is too busy for them.

var clusterAlgorithms = []string{"sliding-window", "fixed-window", "token-bucket", "leaky-bucket"}

// clusterRules gives each name a route at /name, with a cluster limit that has those fields.
func clusterRules(upstream string, fields map[string]string) string {
	routes, limits := "routes:\n", "limits:\n"
	for name, rest := range fields {
		routes += fmt.Sprintf("- {name: %s, desc: d, match: {paths: [/%[1]s]}, upstreams: [%s]}\n", name, upstream)
		limits += fmt.Sprintf("- {name: %s-limit, desc: d, resource: %[1]s, scope: cluster, %s}\n", name, rest)
	}
	return routes + limits
}

type gatewayFleet struct {
	console  *harness.Console
	gateways []*harness.Gateway
	upstream string
}

func startFleet(t *testing.T, fields map[string]string, args ...string) *gatewayFleet {
	f := &gatewayFleet{console: harness.StartConsole(t), upstream: harness.StartUpstream(t, nil).URL}
	version := f.console.Publish("shop", clusterRules(f.upstream, fields))
	for range 3 {
		f.gateways = append(f.gateways, f.console.StartGateway("shop", args...))
	}
	f.console.WaitApplied("shop", version, 3)
	return f
}

// inTurn sends n requests, to each gateway in turn, and returns how many pass.
func (f *gatewayFleet) inTurn(n int, path string) (passed int) {
	for i := range n {
		if f.gateways[i%len(f.gateways)].Get(path).Status == http.StatusOK {
			passed++
		}
	}
	return passed
}

// shows reports whether the console has every instance in that state, where "" is the ordinary one.
func (f *gatewayFleet) shows(state, detail string) bool {
	return !slices.ContainsFunc(instancesOf(f.console, "shop"), func(in listedInstance) bool {
		if len(in.Rules) == 0 {
			return state != ""
		}
		return in.Rules[0].State != state || !strings.Contains(in.Rules[0].Detail, detail)
	})
}

// passage is a request that was admitted at some instant between two times.
type passage struct{ sent, answered time.Time }

// steadyLoad sends requests at fixed rates, whatever becomes of them.
type steadyLoad struct {
	client   *http.Client
	began    time.Time
	stopped  chan struct{}
	requests sync.WaitGroup

	mu      sync.Mutex
	passed  map[string][]passage
	refused map[string]int
	stalls  int // requests that the machine was too busy to send, or to refuse, on time
}

func (f *gatewayFleet) startLoad(perSecond map[string][3]int) *steadyLoad {
	l := &steadyLoad{
		client: &http.Client{Timeout: harness.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 500, MaxConnsPerHost: 500}},
		began:  time.Now(), stopped: make(chan struct{}), passed: map[string][]passage{}, refused: map[string]int{},
	}
	for name, rates := range perSecond {
		for i, rate := range rates {
			l.requests.Go(func() {
				for sent := 0; ; sent++ {
					due := l.began.Add(time.Duration(3*sent+i) * time.Second / time.Duration(3*rate))
					select {
					case <-l.stopped:
						return
					case <-time.After(time.Until(due)):
						l.requests.Go(func() { l.send(f.gateways[i].URL, name, due) })
					}
				}
			})
		}
	}
	return l
}

func (l *steadyLoad) send(gateway, name string, due time.Time) {
	sent := time.Now()
	response, err := l.client.Get(gateway + "/" + name)
	if err != nil {
		return // the gateway was killed
	}
	_, _ = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent.Sub(due) > 40*time.Millisecond || response.StatusCode != http.StatusOK && time.Since(sent) > 80*time.Millisecond {
		l.stalls++
	}
	if response.StatusCode == http.StatusOK {
		l.passed[name] = append(l.passed[name], passage{sent, time.Now()})
	} else {
		l.refused[name]++
	}
}

func (l *steadyLoad) stop() {
	close(l.stopped)
	l.requests.Wait()
	l.client.CloseIdleConnections()
}

// within counts the requests that were surely admitted in a stretch of time.
func (l *steadyLoad) within(name string, from time.Time, lasts time.Duration) (n float64) {
	for _, p := range l.passed[name] {
		if !p.sent.Before(from) && p.answered.Sub(from) < lasts {
			n++
		}
	}
	return n
}

// overBound looks for a stretch of time in which more was admitted than the algorithm allows.
func (l *steadyLoad) overBound(name, algorithm string, rate float64) error {
	for _, p := range l.passed[name] {
		from, lasts, bound := p.sent, time.Second, rate
		switch algorithm {
		case "fixed-window":
			from = from.Truncate(time.Second)
		case "token-bucket":
			lasts, bound = 3*time.Second, 4*rate
		case "leaky-bucket":
			lasts, bound = 3*time.Second, 3*rate+1
		}
		if n := l.within(name, from, lasts); n > bound {
			return fmt.Errorf("%s admitted %v in %v, over its bound of %v", name, n, lasts, bound)
		}
	}
	return nil
}

// measure judges a run of load. A machine that stalls keeps the load from being
// steady and looks to a gateway like a slow Redis, so the exact figures are asked
// only of a second run, and only if it has no stalls. What must
// hold on any machine, a run checks itself.
func measure(t *testing.T, run func() (l *steadyLoad, inexact error)) {
	t.Helper()
	for attempt := range 2 {
		l, inexact := run()
		if inexact == nil {
			return
		}
		if l.stalls == 0 && attempt > 0 {
			t.Fatal(inexact)
		}
		t.Logf("inexact, with %d requests stalled: %v", l.stalls, inexact)
		time.Sleep(2 * time.Second) // until buckets are full again
	}
}

// wantOneTotal fails unless name was admitted, and at well below what three limits of their own would admit.
func (l *steadyLoad) wantOneTotal(t *testing.T, name string, rate float64) {
	t.Helper()
	if passed, bound := float64(len(l.passed[name])), rate*(time.Since(l.began).Seconds()+1); passed == 0 || passed > 1.25*bound {
		t.Errorf("%s admitted %v, under a bound of %v", name, passed, bound)
	}
}

func TestClusterTotalHolds(t *testing.T) {
	const rate, lasts = 100, 7 * time.Second
	loads := map[string][3]int{"even": {70, 70, 70}, "skewed": {180, 10, 10}, "below": {25, 25, 25}}
	fields, perSecond := map[string]string{}, map[string][3]int{}
	for _, algorithm := range clusterAlgorithms {
		for load, rates := range loads {
			fields[algorithm+"-"+load], perSecond[algorithm+"-"+load] = fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), rates
		}
	}
	f := startFleet(t, fields, "--redis", harness.StartRedis(t).URL)
	measure(t, func() (l *steadyLoad, err error) {
		l = f.startLoad(perSecond)
		time.Sleep(lasts)
		l.stop()
		for _, algorithm := range clusterAlgorithms {
			bound := rate * lasts.Seconds()
			if algorithm == "token-bucket" {
				bound += rate
			}
			for load := range loads {
				name := algorithm + "-" + load
				passed, refused := float64(len(l.passed[name])), float64(l.refused[name])
				if load == "below" && refused > 0.005*passed || load != "below" && passed < 0.95*bound {
					err = errors.Join(err, fmt.Errorf("%s admitted %v and refused %v, under a bound of %v", name, passed, refused, bound))
				}
				err = errors.Join(err, l.overBound(name, algorithm, rate))
				l.wantOneTotal(t, name, rate)
			}
		}
		return l, err
	})
}

func TestClusterLimitsSpareRedis(t *testing.T) {
	redis := harness.StartRedis(t)
	f := startFleet(t, map[string]string{"hot": "threshold: 100000", "spent": "threshold: 1, window: 1h"}, "--redis", redis.URL)
	f.inTurn(3, "/spent")
	measure(t, func() (*steadyLoad, error) {
		l := f.startLoad(map[string][3]int{"hot": {1000, 1000, 1000}, "spent": {100, 100, 100}})
		time.Sleep(time.Second)
		from, before := time.Now(), redis.Stat("cmdstat_evalsha:calls=")
		time.Sleep(2 * time.Second)
		calls, lasted := redis.Stat("cmdstat_evalsha:calls=")-before, time.Since(from)
		l.stop()
		if calls > 500*lasted.Seconds() {
			t.Errorf("%v calls in %v", calls, lasted)
		}
		if admitted := l.within("hot", from, lasted); calls == 0 || admitted/calls < 50 {
			return l, fmt.Errorf("%v calls for %v admitted requests", calls, admitted)
		}
		return l, nil
	})
}

func TestClusterLimitsOutliveFailures(t *testing.T) {
	const rate, stretch = 200, 2 * time.Second
	fields, perSecond := map[string]string{}, map[string][3]int{}
	for _, algorithm := range clusterAlgorithms {
		fields[algorithm], perSecond[algorithm] = fmt.Sprintf("algorithm: %s, threshold: %d", algorithm, rate), [3]int{250, 50, 100}
	}
	redis := harness.StartRedis(t)
	link := harness.StartSlowLink(t, redis.Addr)
	f := startFleet(t, fields, "--redis", link.Addr)
	failures := []struct{ begin, end func() }{
		{func() { redis.Signal(syscall.SIGSTOP) }, func() { redis.Signal(syscall.SIGCONT) }},
		{func() { link.Delay.Store(int64(500 * time.Millisecond)) }, func() { link.Delay.Store(0) }},
		{redis.Kill, redis.Restart},
	}
	t.Cleanup(failures[0].end)
	measure(t, func() (l *steadyLoad, err error) {
		l = f.startLoad(perSecond)
		time.Sleep(stretch)
		for _, failure := range failures {
			failure.begin()
			f.console.WaitUntil("all show as degraded", func() bool { return f.shows(wire.StateDegraded, "Redis is away") })
			failure.end()
			for ended := time.Now(); !f.shows("", ""); time.Sleep(50 * time.Millisecond) {
				if time.Since(ended) > 6*time.Second {
					err = errors.Join(err, errors.New("no recovery under load"))
					break
				}
			}
		}
		f.gateways[2].Kill()
		time.Sleep(stretch)
		end := time.Now()
		l.stop()
		for name, passed := range l.passed {
			l.wantOneTotal(t, name, rate)
			for from := l.began.Add(stretch); end.Sub(from) > stretch; from = from.Add(stretch) {
				n := float64(len(slices.DeleteFunc(slices.Clone(passed), func(p passage) bool {
					return p.answered.Before(from) || p.answered.Sub(from) >= stretch
				})))
				if share := n / rate / stretch.Seconds(); share < 0.7 || share > 1.1 {
					err = errors.Join(err, fmt.Errorf("%s was at %.0f%% of its limit after %v", name, 100*share, from.Sub(l.began)))
				}
			}
		}
		f.gateways[2].Restart()
		f.console.WaitUntil("all have recovered", func() bool { return f.shows("", "") })
		return l, err
	})
}

func TestLowClusterLimitsAreExact(t *testing.T) {
	redis := harness.StartRedis(t)
	f := startFleet(t, map[string]string{"once": "threshold: 1"}, "--redis", redis.URL)
	// A gateway that stalls decides alone, so this starts afresh until none did.
	harness.WaitUntil(t, "1, 10 and then 5 pass", func() bool {
		once, ten := fmt.Sprint("once", time.Now().UnixMilli()), fmt.Sprint("ten", time.Now().UnixMilli())
		publish := func(threshold string) {
			fields := map[string]string{once: "threshold: 1, window: 30s", ten: "window: 1m, threshold: " + threshold}
			f.console.WaitApplied("shop", f.console.Publish("shop", clusterRules(f.upstream, fields)), 3)
		}
		publish("10")
		got := []int{f.inTurn(9, "/"+once), f.inTurn(20, "/"+ten)}
		publish("15")
		got = append(got, f.inTurn(20, "/"+ten))
		t.Logf("%v passed", got)
		return slices.Equal(got, []int{1, 10, 5})
	})
}

func TestClusterLimitWithoutRedisIsSplit(t *testing.T) {
	t.Parallel()
	f := startFleet(t, map[string]string{"first": "threshold: 12, window: 30m", "second": "threshold: 12, key: [query:n]"})
	f.console.WaitUntil("all say that they split it", func() bool { return f.shows(wire.StateSplit, "evenly") })
	f.console.WaitUntil("each knows of all three", func() bool {
		return !slices.ContainsFunc(f.gateways, func(g *harness.Gateway) bool {
			return g.Get(fmt.Sprint("/second?n=", time.Now().UnixNano())).Header.Get("X-RateLimit-Remaining") != "3"
		})
	})
	if got := f.inTurn(30, "/first"); got != 12 {
		t.Errorf("%d passed on three gateways, want 12", got)
	}
	f.gateways[1].Stop()
	f.gateways[2].Stop()
	f.gateways = f.gateways[:1]
	f.console.WaitUntil("the last says that it is alone", func() bool {
		return slices.ContainsFunc(instancesOf(f.console, "shop"), func(in listedInstance) bool {
			return len(in.Rules) > 0 && strings.Contains(in.Rules[0].Detail, "only instance")
		})
	})
	if got := f.inTurn(30, "/first"); got != 0 {
		t.Errorf("%d more passed on the last gateway, after the hour's total was spent", got)
	}
}

func TestABadRedisURLIsNamedButNotRepeated(t *testing.T) {
	t.Parallel()
	got := harness.Run(t, "gateway", "--listen", harness.FreeAddr(t), "--rules", harness.WriteFile(t, "r.yaml", "{}"), "--redis", "redis://:se/cret@127.0.0.1:1")
	if got.Code == 0 || !strings.Contains(got.Stderr, "Redis URL") || strings.Contains(got.Stderr, "cret") {
		t.Errorf("%+v", got)
	}
}
