package decide

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/envoy"
)

// Each limit is by the month, so that no test sees a window end.
const edge = `
domain: edge
descriptors:
  - key: user
    rate_limit: {unit: month, requests_per_unit: 2, name: everyone}
  - {key: user, value: ops, rate_limit: {unlimited: true}}
  - {key: user, value: probe}
  - {key: user, value: "bot-*-eu", rate_limit: {unit: month, requests_per_unit: 1}}
  - {key: user, value: "team-*", share_threshold: true, rate_limit: {unit: month, requests_per_unit: 3}}
  - key: plan
    value: pro
    rate_limit: {unit: month, requests_per_unit: 50, replaces: [{name: everyone}]}
    descriptors:
      - {key: plan, shadow_mode: true, rate_limit: {unit: month, requests_per_unit: 1}}
  - key: plan
    descriptors:
      - {key: path, rate_limit: {unit: month, requests_per_unit: 100}}
`

type envoyClient struct {
	t    *testing.T
	conn *grpc.ClientConn
	ctx  context.Context
}

func (r *rig) envoy() *envoyClient {
	conn, err := grpc.NewClient(r.addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return &envoyClient{r.t, conn, r.t.Context()}
}

func startImported(t *testing.T, opts Options) *rig {
	imported, err := envoy.Import([]byte(edge), convert.Options{Desc: "d"})
	must(t, err)
	r := start(t, "", opts)
	must(t, r.Apply(imported.Set))
	return r
}

// call takes each descriptor as "key=value,key=value".
func call(domain string, descriptors ...string) *rls.RateLimitRequest {
	req := &rls.RateLimitRequest{Domain: domain}
	for _, written := range descriptors {
		d := new(common.RateLimitDescriptor)
		for entry := range strings.SplitSeq(written, ",") {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		req.Descriptors = append(req.Descriptors, d)
	}
	return req
}

func (c *envoyClient) try(req *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	return rls.NewRateLimitServiceClient(c.conn).ShouldRateLimit(c.ctx, req)
}

// send gives the answer as its code, and then each status as "code remaining/limit".
func (c *envoyClient) send(req *rls.RateLimitRequest) string {
	c.t.Helper()
	res, err := c.try(req)
	must(c.t, err)
	text := res.GetOverallCode().String()
	for _, s := range res.GetStatuses() {
		text += fmt.Sprintf(", %s %d", s.GetCode(), s.GetLimitRemaining())
		if limit := s.GetCurrentLimit(); limit != nil {
			text += fmt.Sprint("/", limit.GetRequestsPerUnit())
		}
	}
	return strings.ReplaceAll(text, "OVER_LIMIT", "OVER")
}

func (c *envoyClient) should(domain string, descriptors ...string) string {
	c.t.Helper()
	return c.send(call(domain, descriptors...))
}

func (c *envoyClient) expect(req *rls.RateLimitRequest, answers ...string) {
	c.t.Helper()
	for i, want := range answers {
		if got := c.send(req); got != want {
			c.t.Errorf("%v, call %d: got %q, want %q", req, i+1, got, want)
		}
	}
}

func TestDescriptorsFindTheMostSpecificLimit(t *testing.T) {
	r := startImported(t, Options{})
	c := r.envoy()
	for _, step := range []struct{ descriptors, want string }{
		{"user=ann", "OK, OK 1/2"},
		{"user=", "OK, OK 1/2"},
		{"user=ops", "OK, OK 4294967295"},
		{"user=probe", "OK, OK 0"},
		{"user=bot-1-eu", "OK, OK 0/1"},
		{"user=bot-2-eu", "OK, OK 0/1"},
		{"user=bot-eu", "OK, OK 1/2"},
		{"user=team-a", "OK, OK 2/3"},
		{"user=team-b", "OK, OK 1/3"},
		{"user=ann,path=/", "OK, OK 0"},
		{"plan=free", "OK, OK 0"},
		{"plan=free,path=/", "OK, OK 99/100"},
		{"plan=pro,path=/", "OK, OK 0"}, // pro's branch has no path, and no other is tried
		{"plan=pro,plan=a", "OK, OK 0/1"},
		{"plan=pro,plan=a", "OK, OK 0/1"}, // in shadow
		{"user=ann plan=pro", "OK, OK 0, OK 49/50"},
		{"user=cy user=di", "OK, OK 1/2, OK 1/2"},
		{"user=ann user=ann", "OVER, OVER 0/2, OVER 0/2"},
		{"user=ann user=bot-2-eu", "OVER, OK 1/2, OVER 0/1"},
		{"user=ann", "OK, OK 0/2"}, // the refused calls were not charged
	} {
		c.expect(call("edge", strings.Fields(step.descriptors)...), step.want)
	}
	c.expect(call("other", "user=ann"), "OK, OK 0")

	report := r.engine.Drain(0)
	if counts := report.Resources["edge"]; counts.Pass != 18 || counts.Block != 2 || report.Total.Pass != 19 {
		t.Errorf("each call should count once: %+v of %+v", counts, report.Total)
	}
	if last := refusalBy(report, "edge.user_bot-*-eu"); last.Key != "bot-2-eu" || last.Resource != "edge" {
		t.Errorf("the refusal is explained as %+v", last)
	}
	if keys := fmt.Sprint(report.Keys["everyone"].Top); !strings.Contains(keys, "cy") || !strings.Contains(keys, "di") {
		t.Errorf("the busiest keys: %s", keys)
	}
}

func TestHitsAddend(t *testing.T) {
	c := startImported(t, Options{}).envoy()
	costing := func(hits uint64) *rls.RateLimitRequest {
		req := call("edge", "plan=free,path=/chat")
		req.Descriptors[0].HitsAddend = wrapperspb.UInt64(hits)
		return req
	}
	whole := call("edge", "plan=free,path=/chat")
	whole.HitsAddend = 60
	c.expect(whole, "OK, OK 40/100", "OVER, OVER 0/100")
	c.expect(costing(0), "OK, OK 40/100", "OK, OK 40/100")
	// A cost that is reported afterwards takes what is left, or asking with 0 would pass for ever.
	c.expect(costing(500), "OVER, OVER 0/100")
	c.expect(costing(0), "OVER, OVER 0/100")
}

func TestAnOverrideBringsItsOwnLimit(t *testing.T) {
	r := startImported(t, Options{})
	c := r.envoy()
	overridden := func(descriptor string, limit uint32) *rls.RateLimitRequest {
		req := call("edge", descriptor)
		req.Descriptors[0].Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: limit, Unit: envoytype.RateLimitUnit_MONTH}
		return req
	}
	c.expect(overridden("user=ops", 1), "OK, OK 0/1", "OVER, OVER 0/1")
	c.expect(overridden("any=thing", 1), "OK, OK 0/1")
	r.apply("limits: []")
	c.expect(overridden("user=ops", 3), "OK, OK 1/3")
	if key := r.engine.Drain(0).Refusals[0].Key; !strings.HasPrefix(key, "sha256:") {
		t.Errorf("a whole descriptor leaves the instance as %q", key)
	}
}

func TestRulesWrittenByHandApplyToEnvoy(t *testing.T) {
	c := start(t, `
limits:
  - {name: users, desc: d, resource: edge, key: ["descriptor:user"], threshold: 1, window: 1h}
  - {name: paced, desc: d, resource: slow, algorithm: leaky-bucket, threshold: 1, window: 1h, maxWait: 90m}
access:
  - {name: abuse, desc: d, resource: edge, key: [ip], deny: [192.0.2.0/24]}
`, Options{}).envoy()
	c.expect(call("edge", "path=/", "plan=free,user=ann"), "OK, OK 0, OK 0/1", "OVER, OK 0, OVER 0/1")
	c.expect(call("edge", "path=/"), "OK, OK 0", "OK, OK 0")
	c.expect(call("edge", "remote_address=192.0.2.7"), "OVER, OVER 0/0")
	c.expect(call("slow", "a=b"), "OK, OK 0", "OK, OK 0", "OVER, OVER 0/1") // a turn that nobody waits for is still taken
}

func TestEnvoyHeaders(t *testing.T) {
	c := startImported(t, Options{EnvoyHeaders: true}).envoy()
	res, err := c.try(call("edge", "user=ann", "user=bot--eu", "user=ops"))
	must(t, err)
	headers, tightest := res.GetResponseHeadersToAdd(), res.GetStatuses()[1]
	if len(headers) != 3 || headers[0].GetKey() != "RateLimit-Limit" || headers[0].GetValue() != "1" || headers[1].GetValue() != "0" {
		t.Errorf("got %v", headers)
	}
	if tightest.GetCurrentLimit().GetUnit() != rls.RateLimitResponse_RateLimit_MONTH || tightest.GetDurationUntilReset().GetSeconds() == 0 {
		t.Errorf("got %v", tightest)
	}
}

func TestBadCallsOfEnvoysAreErrors(t *testing.T) {
	c := startImported(t, Options{Token: "s3"}).envoy()
	if _, err := c.try(call("edge", "user=ann")); status.Code(err) != codes.Unauthenticated {
		t.Errorf("without the token: %v", err)
	}
	c.ctx = metadata.AppendToOutgoingContext(c.ctx, "authorization", "Bearer s3")
	for req, want := range map[*rls.RateLimitRequest]codes.Code{
		call("edge", "user=ann"): codes.OK,
		call("", "user=ann"):     codes.InvalidArgument,
		call("edge"):             codes.InvalidArgument,
		call("edge", make([]string, maxDescriptors+1)...):     codes.InvalidArgument,
		call("edge", "user="+strings.Repeat("x", maxMessage)): codes.ResourceExhausted,
	} {
		if _, err := c.try(req); status.Code(err) != want {
			t.Errorf("%.60s: got %v, want %s", req, err, want)
		}
	}
}

func TestHealthFollowsRulesAndShutdown(t *testing.T) {
	r := start(t, "", Options{Token: "s3"})
	client := health.NewHealthClient(r.envoy().conn)
	expect := func(want health.HealthCheckResponse_ServingStatus) {
		t.Helper()
		res, err := client.Check(t.Context(), &health.HealthCheckRequest{Service: "ratelimit"})
		if res.GetStatus() != want {
			t.Errorf("got %v, %v; want %s", res, err, want)
		}
	}
	expect(health.HealthCheckResponse_NOT_SERVING)
	r.apply("limits: []")
	expect(health.HealthCheckResponse_SERVING)
	watch, err := client.Watch(t.Context(), &health.HealthCheckRequest{})
	must(t, err)
	_, err = watch.Recv()
	must(t, err)
	r.Retire()
	expect(health.HealthCheckResponse_NOT_SERVING)
	r.stop()
	if last, err := watch.Recv(); last.GetStatus() != health.HealthCheckResponse_NOT_SERVING {
		t.Errorf("a watcher heard %v, %v", last, err)
	}
}

// A connection that stays silent for long goes to net/http, which must then serve gRPC too.
func TestGRPCIsServedOnAConnectionThatOpenedEarly(t *testing.T) {
	r := startImported(t, Options{})
	var once sync.Once
	heard := make(chan struct{})
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return &listeningConn{Conn: conn, pastOpening: func() { once.Do(func() { close(heard) }) }}, err
	}
	conn, err := grpc.NewClient(r.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
	must(t, err)
	defer conn.Close()
	conn.Connect()
	select {
	case <-heard:
	case <-time.After(time.Minute):
		t.Fatal("no server took the connection over")
	}
	(&envoyClient{t, conn, t.Context()}).expect(call("edge", "user=ann"), "OK, OK 1/2")
}

// listeningConn tells when more has arrived than the one empty frame with which a connection is opened.
type listeningConn struct {
	net.Conn
	read        int
	pastOpening func()
}

func (c *listeningConn) Read(p []byte) (int, error) {
	const emptyFrame = 9
	n, err := c.Conn.Read(p)
	c.read += n
	if c.read > emptyFrame {
		c.pastOpening()
	}
	return n, err
}
