package gateway

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// modelServer answers after its latency on average. One call in pollsOneIn, if that is set, is a long poll.
type modelServer struct {
	weight     float64
	latency    time.Duration
	pollsOneIn int
}

// spread plays calls at random under a concurrency limit, and gives the part of them that each server was sent.
func spread(places, perSecond float64, servers ...modelServer) []float64 {
	const calls = 50_000
	type call struct {
		to         *endpoint
		sent, ends time.Duration
	}
	var (
		b              balancer
		waiting        []call
		now, lastHeard time.Duration
	)
	index := map[*endpoint]int{}
	for i, s := range servers {
		e := new(endpoint)
		index[e] = i
		b.add(e, s.weight)
	}
	random, parts := rand.New(rand.NewPCG(1, 1)), make([]float64, len(servers))
	for range calls {
		now += time.Duration(random.ExpFloat64() / perSecond * float64(time.Second))
		for ; len(waiting) > 0 && waiting[0].ends <= now; waiting = waiting[1:] {
			waiting[0].to.silence.answered()
			lastHeard = waiting[0].sent
		}
		taken := float64(len(waiting))
		if taken >= places {
			continue
		}
		e := b.pick(nil, scarcity{limit.PlacesLeft(taken, places), lastHeard})
		e.silence.sent(now)
		parts[index[e]] += 1.0 / calls
		s := servers[index[e]]
		latency := time.Duration((0.5 + random.Float64()) * float64(s.latency))
		if s.pollsOneIn > 0 && random.IntN(s.pollsOneIn) == 0 {
			latency = 10 * time.Second
		}
		at, _ := slices.BinarySearchFunc(waiting, now+latency, func(c call, ends time.Duration) int { return cmp.Compare(c.ends, ends) })
		waiting = slices.Insert(waiting, at, call{e, now, now + latency})
	}
	return parts
}

func TestHealthyServersKeepTheirSharesWhenPlacesAreScarce(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		places, perSecond float64
		servers           []modelServer
		within            float64 // of the last server's share by weight
	}{
		"a slow canary":             {100, 500, []modelServer{{9, 10 * ms, 0}, {1, time.Second, 0}}, 0.01},
		"a slow canary in overload": {20, 1000, []modelServer{{9, 20 * ms, 0}, {1, 200 * ms, 0}}, 0.25},
		"uneven latencies":          {20, 100, []modelServer{{1, 10 * ms, 0}, {1, 50 * ms, 0}, {1, 300 * ms, 0}}, 0.03},
		"long polls":                {150, 100, []modelServer{{3, 10 * ms, 10}, {1, 10 * ms, 10}}, 0.01},
		"an overload":               {20, 5000, []modelServer{{9, 20 * ms, 0}, {1, 20 * ms, 0}}, 0.03},
		"an overload of few places": {5, 5000, []modelServer{{3, 20 * ms, 0}, {1, 20 * ms, 0}}, 0.05},
	} {
		parts := spread(c.places, c.perSecond, c.servers...)
		var admitted, weights float64
		for i, s := range c.servers {
			admitted += parts[i]
			weights += s.weight
		}
		last := len(parts) - 1
		got, want := parts[last]/admitted, c.servers[last].weight/weights
		if math.Abs(got/want-1) > c.within {
			t.Errorf("%s: the last server gets %.3f of the calls, want %.3f", name, got, want)
		}
	}
}

func TestServersThatHangLeavePlacesAtAnyRate(t *testing.T) {
	hung := modelServer{weight: 1, latency: time.Hour}
	for _, places := range []float64{5, 20, 200} {
		for _, perSecond := range []float64{100, 20_000} {
			// It needs a tenth of the places.
			healthy := modelServer{weight: 1, latency: time.Duration(places / 10 / perSecond * float64(time.Second))}
			for _, others := range [][]modelServer{{hung}, {hung, hung}, {{weight: 3, latency: time.Hour}}} {
				served := spread(places, perSecond, append(others, healthy)...)[len(others)]
				if served < 0.6 {
					t.Errorf("with %v places at %v a second, %.2f are served beside %v", places, perSecond, served, others)
				}
			}
		}
	}
}
