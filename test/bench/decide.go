package main

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-gateway/sluice/test/harness"
)

var ratelimitBinary = flag.String("ratelimit", "", "the binary of envoyproxy/ratelimit, for the scenario decide to compare with")

const ratelimitConfig = `domain: edge
descriptors:
  - {key: remote_address, rate_limit: {unit: second, requests_per_unit: 10000000}}
  - {key: user, rate_limit: {unit: minute, requests_per_unit: 1000000000}}
  - {key: item, rate_limit: {unit: minute, requests_per_unit: 1000000000}}
`

// coldCalls is how many calls with new keys make one run.
const coldCalls = 20_000

var _ = register("decide", "sluice decide beside a gateway's refusal, and beside the peer that -ratelimit names", func(t harness.T) {
	r := newRig(t)
	gateway, decide := r.sluice("gateway", r.rules()), r.decide("decide", r.rules())
	rows := []string{comparisonHead}
	for _, w := range []struct {
		workload
		bound float64
	}{
		{workload{name: "/auth, refused", path: "/auth", about: refused.path, refused: true}, 1.3},
		{workload{name: "/auth, passed", path: "/auth", about: proxied.path}, 1.3},
		{workload{name: "/check, refused", path: "/check", about: refused.path}, 2},
		{workload{name: "/check, passed", path: "/check", about: proxied.path}, 2},
	} {
		r.warm(gateway, refused)
		r.warm(decide, w.workload)
		rows = append(rows, inTurn(w.name, w.bound, 0,
			timed{"decide", func() float64 { return r.measure(decide, w.workload).cpuMicros }},
			timed{"gateway's refusal", func() float64 { return r.measure(gateway, refused).cpuMicros }}))
	}
	printTable(append(rows, r.envoyRows()...)...)
})

// decide runs a managed sluice decide, as sluice does a gateway.
func (r *rig) decide(app, ruleFile string, args ...string) *subject {
	s := r.sluice(app, ruleFile, args...)
	s.Args[slices.Index(s.Args, "gateway")] = "decide"
	s.Restart()
	return s
}

// timed is a subject, and a run that gives its CPU for each decision in µs.
type timed struct {
	name string
	run  func() float64
}

func inTurn(name string, bound, aim float64, ours, theirs timed) string {
	var as, bs, ratios []float64
	for range *rounds {
		a, b := ours.run(), theirs.run()
		as, bs, ratios = append(as, a), append(bs, b), append(ratios, a/b)
	}
	return comparison(name, ours.name, theirs.name, median(as), median(bs), median(ratios), bound, aim)
}

// rateService is one of Envoy's rate limit services, on a Redis of its own that shares its core and counts in its CPU.
type rateService struct {
	*subject
	redis *harness.Redis
}

func (r *rig) pinnedRedis() *harness.Redis {
	redis := harness.StartRedis(r.t)
	output(r.t, "taskset", "--all-tasks", "-cp", subjectCore, fmt.Sprint(redis.PID()))
	return redis
}

func (r *rig) envoyRows() (rows []string) {
	imported := harness.RunWith(r.t, nil, ratelimitConfig, "import", "--type", "envoy", "--desc", "Never reached", "-")
	ours := rateService{redis: r.pinnedRedis()}
	ours.subject = r.decide("envoy", imported.Stdout, "--redis", ours.redis.URL)
	theirs := rateService{subject: &subject{name: "ratelimit"}}
	if *ratelimitBinary != "" {
		theirs.redis = r.pinnedRedis()
		theirs.Process, theirs.addr = harness.StartRatelimit(r.t, theirs.redis, ratelimitConfig, pinned(subjectCore, *ratelimitBinary)...)
	}
	for _, load := range []struct {
		name       string
		send       func(*rig, rateService) (calls int)
		bound, aim float64
	}{{"Envoy, busy keys", (*rig).sendBusy, 0.33, 0.2}, {"Envoy, new keys", (*rig).sendCold, 1, 0}} {
		timedOn := func(name string, s rateService) timed {
			load.send(r, s)
			return timed{name, func() float64 {
				before := s.cpuSeconds(r.t)
				calls := load.send(r, s)
				return (s.cpuSeconds(r.t) - before) * 1e6 / float64(calls)
			}}
		}
		if theirs.Process == nil {
			rows = append(rows, fmt.Sprintf("%s\tdecide %.1f µs\tno -ratelimit", load.name, timedOn("decide", ours).run()))
		} else {
			rows = append(rows, inTurn(load.name, load.bound, load.aim, timedOn("decide", ours), timedOn("ratelimit", theirs)))
		}
	}
	return rows
}

func (s rateService) cpuSeconds(t harness.T) float64 {
	own, _ := s.usage(t)
	return own + redisUsageOf(s.redis).cpuSeconds
}

func threeDescriptors(value string) *rls.RateLimitRequest {
	req := &rls.RateLimitRequest{Domain: "edge"}
	for _, key := range []string{"remote_address", "user", "item"} {
		entries := []*common.RateLimitDescriptor_Entry{{Key: key, Value: value}}
		req.Descriptors = append(req.Descriptors, &common.RateLimitDescriptor{Entries: entries})
	}
	return req
}

// sendBusy repeats one call. h2load reads no answer, so one more shows that the limits apply.
func (r *rig) sendBusy(s rateService) (calls int) {
	req := threeDescriptors("198.18.0.1")
	message, err := proto.Marshal(req)
	check(r.t, "encode a call", err)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	res := parseResult(r.t, output(r.t, pinned(loadCore, program(r.t, "h2load"),
		"-c", "4", "-m", "16", "-D", fmt.Sprint(int(runTime.Seconds())),
		"-H", "Content-Type: application/grpc", "-H", "TE: trailers", "-d", harness.WriteFile(r.t, "call", string(framed)),
		"http://"+s.addr+rls.RateLimitService_ShouldRateLimit_FullMethodName)...))
	if res.broken > 0 || !passesUnderLimits(r.dial(s), req) {
		r.t.Fatalf("%s: of %d calls %d broke, or one more was not limited as it should be", s.name, res.requests, res.broken)
	}
	return res.requests
}

var newKeys atomic.Int64

func (r *rig) sendCold(s rateService) (calls int) {
	client := r.dial(s)
	var failed atomic.Int64
	spread(coldCalls, connections, 0, func(int) {
		if !passesUnderLimits(client, threeDescriptors(strconv.FormatInt(newKeys.Add(1), 10))) {
			failed.Add(1)
		}
	})
	if failed.Load() > coldCalls/100 {
		r.t.Fatalf("%s: %d of %d calls with new keys did not pass", s.name, failed.Load(), coldCalls)
	}
	return coldCalls
}

func (r *rig) dial(s rateService) rls.RateLimitServiceClient {
	conn, err := grpc.NewClient(s.addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(r.t, "connect", err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return rls.NewRateLimitServiceClient(conn)
}

func passesUnderLimits(client rls.RateLimitServiceClient, req *rls.RateLimitRequest) bool {
	res, err := client.ShouldRateLimit(context.Background(), req)
	unlimited := func(s *rls.RateLimitResponse_DescriptorStatus) bool { return s.GetCurrentLimit() == nil }
	return err == nil && res.GetOverallCode() == rls.RateLimitResponse_OK && !slices.ContainsFunc(res.GetStatuses(), unlimited)
}
