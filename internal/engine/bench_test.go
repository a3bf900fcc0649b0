package engine

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-gateway/sluice/internal/request"
)

// busyRequest costs next to nothing to read, so that benchmarks time the engine alone.
type busyRequest struct {
	request.None
	path, user, item string
	client           netip.Addr
}

func (r *busyRequest) Method() string                            { return "GET" }
func (r *busyRequest) Path() string                              { return r.path }
func (r *busyRequest) HeaderValues(_ string, to *request.Values) { to.Add(r.user) }
func (r *busyRequest) QueryValues(_ string, to *request.Values)  { to.Add(r.item) }
func (r *busyRequest) Client() netip.Addr                        { return r.client }

func busyRequests(n int) []busyRequest {
	requests := make([]busyRequest, n)
	for i := range requests {
		requests[i] = busyRequest{
			path: "/api/order/items/42", user: "user-" + strconv.Itoa(i), item: "sku-" + strconv.Itoa(i),
			client: netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}),
		}
	}
	return requests
}

// shop has three keyed limits on its last route, and five on each of the others.
func shop(otherRoutes int, limit string) string {
	var routes, limits strings.Builder
	for i := range otherRoutes {
		fmt.Fprintf(&routes, "- {name: r%d, match: {paths: [/api/service%[1]d/**]}, upstreams: ['http://127.0.0.1:1']}\n", i)
		for j := range 5 {
			fmt.Fprintf(&limits, "- {name: l%d-%d, resource: r%[1]d, key: [ip], threshold: 10}\n", i, j)
		}
	}
	routes.WriteString("- {name: order, match: {paths: [/api/order/**]}, upstreams: ['http://127.0.0.1:1']}\n")
	for i, key := range []string{"ip", "header:X-User-Id", "query:item"} {
		fmt.Fprintf(&limits, "- {name: k%d, resource: order, key: ['%s'], %s}\n", i, key, limit)
	}
	return "routes:\n" + routes.String() + "limits:\n" + limits.String()
}

// BenchmarkDecision routes a request and decides and counts it under three keyed limits, over 10,000 keys each.
func BenchmarkDecision(b *testing.B) {
	for _, bc := range []struct {
		name, limit string
		otherRoutes int
	}{
		{"token-bucket/10-rules", "algorithm: token-bucket, threshold: 1e6", 1},
		{"token-bucket/10000-rules", "algorithm: token-bucket, threshold: 1e6", 2000},
		{"token-bucket/never-idle", "algorithm: token-bucket, threshold: 1, burst: 1e9", 1},
		{"sliding-window", "threshold: 1e6", 1},
		{"fixed-window", "algorithm: fixed-window, threshold: 1e6", 1},
		{"leaky-bucket", "algorithm: leaky-bucket, threshold: 1e6", 1},
		{"refused", "algorithm: token-bucket, threshold: 1, window: 1h", 1},
	} {
		b.Run(bc.name, func(b *testing.B) {
			r, requests, c := newRig(b, shop(bc.otherRoutes, bc.limit)), busyRequests(10_000), new(Call)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				r.Route(c, &requests[i%len(requests)], epoch+int64(i)*1000)
			}
		})
	}
}

// BenchmarkThreeLimits is BenchmarkDecision without finding the route.
func BenchmarkThreeLimits(b *testing.B) {
	const keys = 10_000
	for _, algorithm := range []string{"token-bucket", "sliding-window"} {
		b.Run(algorithm, func(b *testing.B) {
			r, requests, c := newRig(b, shop(1, "algorithm: "+algorithm+", threshold: 1e6")), busyRequests(keys), new(Call)
			b.ReportAllocs()
			for i, now := 0, epoch; b.Loop(); now += 1000 {
				r.Enter(c, &Entry{Resource: "order", Request: &requests[i]}, now)
				i++
				if i == keys {
					i = 0
				}
			}
		})
	}
}

// BenchmarkRouteShapes finds the last of many routes that differ in one way.
func BenchmarkRouteShapes(b *testing.B) {
	for name, match := range map[string]string{
		"variables": "paths: ['/api/{version}/items/%d']",
		"regex":     `regex: ['/api/order/items/%d(/.*)?']`,
		"header":    "paths: [/api/**], headers: {X-Tenant: user-%d}",
	} {
		for _, routes := range []int{3, 2000} {
			b.Run(fmt.Sprint(name, "/", routes), func(b *testing.B) {
				file := "routes:\n"
				for i := routes + 41; i >= 42; i-- {
					file += fmt.Sprintf("- {name: r%d, upstreams: ['http://u'], match: {"+match+"}}\n", i, i)
				}
				r, req, c := newRig(b, file), &busyRequests(43)[42], new(Call)
				for b.Loop() {
					r.Route(c, req, epoch)
					if c.Route() != routes-1 {
						b.Fatal("the wrong route")
					}
				}
			})
		}
	}
}

func BenchmarkDecisionInParallel(b *testing.B) {
	r, requests := newRig(b, shop(1, "algorithm: token-bucket, threshold: 1e6")), busyRequests(10_000)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		c := new(Call)
		for i := int(Now() % 9973); pb.Next(); i++ {
			r.Route(c, &requests[i%len(requests)], epoch+int64(i)*1000)
		}
	})
}

// BenchmarkOneHotLimit has every core decide under the same limit. With -cpu 1,2 it shows what a second core adds.
// The cases "apart" show what the machine allows: each core has its own engine, and shares nothing, or one cache line for each key.
func BenchmarkOneHotLimit(b *testing.B) {
	const byUser = "header:X-User-Id"
	requests := busyRequests(10_000)
	lines := make([]struct {
		atomic.Int64
		_ [56]byte
	}, len(requests))
	for _, bc := range []struct {
		name, key      string
		apart, oneLine bool
	}{
		{name: "one-count"},
		{name: "10000-keys", key: byUser},
		{name: "apart", key: byUser, apart: true},
		{name: "apart-but-one-line", key: byUser, apart: true, oneLine: true},
	} {
		b.Run(bc.name, func(b *testing.B) {
			file := `
routes: [{name: order, match: {paths: [/api/order/**]}, upstreams: ['http://127.0.0.1:1']}]
limits: [{name: hot, resource: order, key: [` + bc.key + `], algorithm: token-bucket, threshold: 1e9}]`
			rigs := make(chan *rig, runtime.GOMAXPROCS(0))
			for r := newRig(b, file); len(rigs) < cap(rigs); rigs <- r {
				if bc.apart {
					r = newRig(b, file)
				}
			}
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				r, c := <-rigs, new(Call)
				for pb.Next() {
					i := rand.IntN(len(requests))
					if r.Route(c, &requests[i], Now()).Refusal != nil {
						b.Error("refused")
						return
					}
					if bc.oneLine {
						lines[i].Add(1)
					}
					c.Finish(Success, Now())
				}
			})
		})
	}
}

func BenchmarkEnterAndFinish(b *testing.B) {
	r, c := newRig(b, "limits: [{name: l, resource: job, threshold: 1e9}]"), new(Call)
	b.ReportAllocs()
	for now := epoch; b.Loop(); now += 100 {
		r.Enter(c, &job, now)
		c.Finish(Success, now)
	}
}

func BenchmarkAccess(b *testing.B) {
	for _, key := range []string{"ip", "header:X-User-Id"} {
		for _, size := range []int{10, 100_000} {
			b.Run(fmt.Sprintf("%s/%d-entries", key, size), func(b *testing.B) {
				access := "access: [{name: a, resource: order, key: ['" + key + "'], deny: [192.0.2.1]}]"
				set := parse(b, shop(0, "threshold: 1, mode: off")+access)
				for i := range uint32(size) {
					entry, spread := "user-"+strconv.Itoa(int(i)*7), i*2654435761
					if key == "ip" {
						addr := netip.AddrFrom4([4]byte{byte(spread >> 24), byte(spread >> 16), byte(spread >> 8), byte(spread)})
						entry = netip.PrefixFrom(addr, 20+int(i%13)).String()
					}
					set.Access[0].Deny = append(set.Access[0].Deny, entry)
				}
				e, requests, c := New(), busyRequests(10_000), new(Call)
				for i := range requests {
					spread := uint32(i) * 40503 * 40503
					requests[i].client = netip.AddrFrom4([4]byte{byte(spread >> 24), byte(spread >> 16), byte(spread >> 8), byte(spread)})
				}
				if err := e.Apply(set); err != nil {
					b.Fatal(err)
				}
				for i := 0; b.Loop(); i++ {
					e.Route(c, &requests[i%len(requests)], epoch)
				}
			})
		}
	}
}

func BenchmarkApply10000Rules(b *testing.B) {
	e, set := New(), parse(b, shop(2000, "threshold: 10"))
	for b.Loop() {
		if err := e.Apply(set); err != nil {
			b.Fatal(err)
		}
	}
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// flood sends one call for each of n new keys.
func flood(r *rig, n int) {
	c, req := new(Call), new(busyRequest)
	for i := range n {
		req.client = netip.AddrFrom4([4]byte{11, byte(i >> 16), byte(i >> 8), byte(i)})
		r.Enter(c, &Entry{Resource: "job", Request: req}, r.now+int64(i)*100)
	}
}

func BenchmarkKeyMemory(b *testing.B) {
	for _, keys := range []int{1_000_000, 10_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			for b.Loop() {
				before := heapInUse()
				r := newRig(b, "limits: [{name: l, resource: job, key: [ip], algorithm: token-bucket, threshold: 1000, window: 24h}]")
				r.wantBurst(1000, from("192.0.2.1"))
				flood(r, keys)
				b.ReportMetric(heapInUse()-before, "MB")
				r.wantBurst(0, from("192.0.2.1"))
			}
		})
	}
}
