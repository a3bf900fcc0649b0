package main

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/test/harness"
)

const reasonHeader = "X-RateLimit-Reason"

// A protection is rules for the gateways, or a filter in the order service.
type protection struct {
	name        string
	rules       string
	goal        float64            // the goodput to stay above in every stage; zero for what is only there to compare with
	honestGoals map[string]float64 // the share of honest buyers to serve, by stage
	isEnvoy     bool               // Envoy stands in for each gateway
	inService   func(t harness.T, redis *harness.Redis, next http.HandlerFunc) http.HandlerFunc
}

func protections(l limits) []protection {
	nothing := func(_ harness.T, _ *harness.Redis, next http.HandlerFunc) http.HandlerFunc { return next }
	return []protection{
		{name: "No protection", rules: timeout, inService: nothing},
		{name: "A Redis counter", rules: timeout, inService: l.counter},
		{name: "System protection alone", rules: systemAlone, goal: 0.8, inService: nothing},
		{name: "Sluice", rules: timeout + fmt.Sprintf(sluiceRules, l[0], l[1], l[2], l[3]), goal: 0.9, inService: nothing},
		{
			name: "One adaptive limit", rules: adaptiveAlone, inService: nothing,
			goal: 0.8, honestGoals: map[string]float64{surge: 0.95, databaseSlow: 0.6},
		},
		{name: "Envoy's adaptive concurrency", isEnvoy: true, inService: nothing},
	}
}

// layers name the limits, in their order, and then the rules that only Sluice has.
var layers = []string{"per-ip", "per-user", "per-item", "order-api", "breaker", "system", adaptive}

const adaptive = "adaptive"

// limits are orders a second. The counter and Sluice get the same.
type limits [4]int

func limitsFor(capacity float64) limits {
	return limits{5, 2, int(0.2 * capacity), int(0.98 * capacity)}
}

const route = `
routes:
  - name: orders
    desc: The order service
    match: {paths: ["/order/{item}"]}
    upstreams: ["%s"]
`

// timeout goes on from route, and is just within a buyer's patience.
const timeout = "    timeout: 900ms\n"

// systemAlone leaves the route its default timeout, so buyers leave long before it.
const systemAlone = `
system:
  - {name: system, desc: The only rule, maxLatency: 250ms}
`

// adaptiveAlone has no number, not even a timeout.
const adaptiveAlone = `
limits:
  - {name: adaptive, desc: The only rule, resource: orders, algorithm: adaptive, fairBy: ["header:X-User-Id", ip, "param:item"]}
`

const sluiceRules = `
limits:
  - {name: per-ip, desc: Stops a flood from one address, resource: orders, key: [ip], threshold: %d, scope: cluster}
  - {name: per-user, desc: Stops a scripted account, resource: orders, key: ["header:X-User-Id"], threshold: %d, scope: cluster}
  - {name: per-item, desc: Keeps one item from crowding out the rest, resource: orders, key: ["param:item"], threshold: %d, scope: cluster}
  - {name: order-api, desc: What the pool can take, resource: orders, threshold: %d, scope: cluster, algorithm: leaky-bucket, maxWait: 200ms}
breakers:
  - {name: breaker, desc: Answers at once while the service does not, resource: orders,
     strategy: error-ratio, threshold: 0.5, minRequests: 5, window: 1s, openFor: 500ms}
system:
  - {name: system, desc: Keeps the queue short when the service slows, maxLatency: 150ms}
`

// countScript returns the place of the first key that is spent, from 1, or else counts in all and returns 0.
var countScript = rueidis.NewLuaScript(`
for i, key in ipairs(KEYS) do
  if tonumber(redis.call('GET', key) or 0) >= tonumber(ARGV[i]) then return i end
end
for _, key in ipairs(KEYS) do
  if redis.call('INCR', key) == 1 then redis.call('PEXPIRE', key, 1000) end
end
return 0`)

// counterTimeout is a little longer than a gateway waits for Redis.
const counterTimeout = 50 * time.Millisecond

// counter is the usual limiter: a script call for each request, which passes if Redis does not answer in time.
func (l limits) counter(t harness.T, redis *harness.Redis, next http.HandlerFunc) http.HandlerFunc {
	client := connect(t, redis)
	var thresholds []string
	for _, threshold := range l {
		thresholds = append(thresholds, strconv.Itoa(threshold))
	}
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(context.Background(), counterTimeout)
		defer cancel()
		address, _, _ := strings.Cut(r.Header.Get("X-Forwarded-For"), ",")
		keys := []string{address, r.Header.Get("X-User-Id"), path.Base(r.URL.Path), "all"}
		if spent, err := countScript.Exec(ctx, client, keys, thresholds).AsInt64(); err == nil && spent > 0 {
			w.Header().Set(reasonHeader, layers[spent-1])
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next(w, r)
	}
}

func connect(t harness.T, redis *harness.Redis) rueidis.Client {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{redis.Addr}, DisableCache: true, AlwaysPipelining: true})
	if err != nil {
		t.Fatalf("connect to Redis: %v", err)
	}
	t.Cleanup(client.Close)
	return client
}

// overwhelm holds Redis's one thread for 200 ms at a time. It stands for the rest of a
// real shop's load on Redis, which a small machine has no CPU to make.
func overwhelm(t harness.T, client rueidis.Client, until time.Time) {
	for time.Now().Before(until) {
		if err := client.Do(context.Background(), client.B().Arbitrary("DEBUG", "SLEEP").Args("0.2").Build()).Error(); err != nil {
			t.Fatalf("keep Redis busy: %v", err)
		}
	}
}
