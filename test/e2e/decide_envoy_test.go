package e2e

import (
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sluice-gateway/sluice/test/harness"
)

const envoyRules = `limits:
  - name: plans
    desc: What each plan includes
    resource: edge
    descriptor: [user]
    key: ["descriptor:user"]
    tierBy: descriptor:plan
    tiers: {pro: 4}
    threshold: 2
    algorithm: fixed-window
    window: month
    scope: cluster
`

func describing(key, value string) *common.RateLimitDescriptor {
	return &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: key, Value: value}}}
}

func TestEnvoysCallsShareQuotasTiersAndOverridesBetweenInstances(t *testing.T) {
	t.Parallel()
	console, redis := harness.StartConsole(t), harness.StartRedis(t)
	version := console.Publish("edge", envoyRules)
	var clients []rls.RateLimitServiceClient
	for range 2 {
		decide := harness.StartDecide(t, "--app", "edge", "--console", console.URL, "--token", harness.Token, "--redis", redis.URL)
		decide.WaitReady()
		conn, err := grpc.NewClient(decide.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		clients = append(clients, rls.NewRateLimitServiceClient(conn))
	}
	console.WaitApplied("edge", version, 2)

	overridden := describing("user", "cy")
	overridden.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 6, Unit: envoytype.RateLimitUnit_MONTH}
	for want, descriptors := range map[int][]*common.RateLimitDescriptor{
		2: {describing("user", "ann")},
		4: {describing("user", "bob"), describing("plan", "pro")},
		6: {overridden},
	} {
		passed := 0
		for i := range 10 {
			res, err := clients[i%2].ShouldRateLimit(t.Context(), &rls.RateLimitRequest{Domain: "edge", Descriptors: descriptors})
			if err != nil {
				t.Fatal(err)
			}
			if res.GetOverallCode() == rls.RateLimitResponse_OK {
				passed++
			}
		}
		if passed != want {
			t.Errorf("%v: %d passed, want %d", descriptors, passed, want)
		}
	}
	harness.WaitUntil(t, "the console has the refusals and the usage", func() bool {
		var usage struct{ Limits []struct{ Used float64 } }
		console.API("GET", "/apps/edge/usage?key=ann", nil, &usage)
		refusals := console.Call("GET", "/apps/edge/refusals", nil).Body
		return len(usage.Limits) == 1 && usage.Limits[0].Used == 2 && strings.Contains(refusals, `"ann"`) && strings.Contains(refusals, "override")
	})
}
