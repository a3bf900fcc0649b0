package decide

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/envoy"
)

// maxDescriptors bounds the counts that one call can touch.
const maxDescriptors = 256

// clientEntry is where Envoy's remote_address action puts the client's address.
const clientEntry = "remote_address"

type envoyService struct{ *Server }

// envoyCall is one call of Envoy's. It is reused, with its buffers.
type envoyCall struct {
	request.None
	call      engine.Call
	described engine.Described
	entries   []engine.DescriptorEntry // of all its descriptors
}

var envoyCalls = sync.Pool{New: func() any { return new(envoyCall) }}

// Client implements request.Request.
func (c *envoyCall) Client() netip.Addr {
	for _, entry := range c.entries {
		if entry.Key == clientEntry {
			return request.ParseAddr(entry.Value)
		}
	}
	return netip.Addr{}
}

// ShouldRateLimit implements Envoy's rate limit service.
func (s envoyService) ShouldRateLimit(ctx context.Context, req *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	if err := s.checkCall(ctx, req); err != nil {
		return nil, s.logged(err)
	}
	c := envoyCalls.Get().(*envoyCall)
	defer envoyCalls.Put(c)
	if err := s.read(c, req); err != nil {
		return nil, s.logged(err)
	}
	s.unheard.note(req.GetDomain(), rules.Envoy)
	verdict := s.engine.Describe(&c.call, &c.described, engine.Now())
	c.call.LetGo(engine.Now())
	return s.answer(verdict, c.described.Descriptors), nil
}

// logged says what Envoy would not: by default, it lets a request pass whose call fails.
func (s envoyService) logged(err error) error {
	s.warn("cannot decide a call of Envoy's", "why", status.Convert(err).Message())
	return err
}

func (s envoyService) checkCall(ctx context.Context, req *rls.RateLimitRequest) error {
	switch {
	case !s.callHasToken(ctx):
		return status.Error(codes.Unauthenticated, lacksToken)
	case s.live.Load() == nil:
		return status.Error(codes.Unavailable, noRules)
	case req.GetDomain() == "":
		return status.Error(codes.InvalidArgument, "the call names no domain")
	case len(req.GetDescriptors()) == 0:
		return status.Error(codes.InvalidArgument, "the call has no descriptors")
	case len(req.GetDescriptors()) > maxDescriptors:
		return status.Errorf(codes.InvalidArgument, "the call has more than the limit of %d descriptors", maxDescriptors)
	}
	return nil
}

func (s envoyService) read(c *envoyCall, req *rls.RateLimitRequest) error {
	hits := float64(max(req.GetHitsAddend(), 1))
	descriptors := c.described.Descriptors[:0]
	c.entries = c.entries[:0]
	for _, sent := range req.GetDescriptors() {
		if sent.GetIsNegativeHits() { // a refund, which must not be taken for a charge
			descriptors = append(descriptors, engine.Descriptor{})
			continue
		}
		first := len(c.entries)
		for _, entry := range sent.GetEntries() {
			c.entries = append(c.entries, engine.DescriptorEntry{Key: entry.GetKey(), Value: entry.GetValue()})
		}
		d := engine.Descriptor{Entries: c.entries[first:], Hits: hits}
		if own := sent.GetHitsAddend(); own != nil {
			d.Hits = float64(own.GetValue())
			d.Spent = true
		}
		if limit := sent.GetLimit(); limit != nil {
			var err error
			d.Override, err = s.override(req.GetDomain(), d.Entries, limit)
			if err != nil {
				return err
			}
		}
		descriptors = append(descriptors, d)
	}
	c.described = engine.Described{Domain: req.GetDomain(), Hits: hits, Descriptors: descriptors, Request: c}
	return nil
}

// descriptorStatus is one with its parts, so that all of an answer's take one allocation.
type descriptorStatus struct {
	status rls.RateLimitResponse_DescriptorStatus
	limit  rls.RateLimitResponse_RateLimit
	reset  durationpb.Duration
}

func (s envoyService) answer(verdict *engine.Verdict, descriptors []engine.Descriptor) *rls.RateLimitResponse {
	res := &rls.RateLimitResponse{
		OverallCode: rls.RateLimitResponse_OK,
		Statuses:    make([]*rls.RateLimitResponse_DescriptorStatus, len(descriptors)),
	}
	if refusal := verdict.Refusal; refusal != nil {
		res.OverallCode = rls.RateLimitResponse_OVER_LIMIT
		if !slices.ContainsFunc(descriptors, func(d engine.Descriptor) bool { return d.Standing.Over }) {
			// A rule on the whole domain refuses, and some callers read only the statuses.
			descriptors[0].Standing = engine.Standing{Rule: refusal.Rule, Over: true, Threshold: float64(verdict.Limit), Reset: verdict.RetryAfter}
		}
	}
	statuses := make([]descriptorStatus, len(descriptors))
	for i := range descriptors {
		res.Statuses[i] = statuses[i].fill(&descriptors[i].Standing)
	}
	if s.opts.EnvoyHeaders {
		res.ResponseHeadersToAdd = headersFor(verdict, res.Statuses)
	}
	return res
}

func (d *descriptorStatus) fill(standing *engine.Standing) *rls.RateLimitResponse_DescriptorStatus {
	d.status.Code = rls.RateLimitResponse_OK
	if standing.Over {
		d.status.Code = rls.RateLimitResponse_OVER_LIMIT
	}
	switch {
	case standing.Rule == "":
	case rules.IsUnlimited(standing.Threshold):
		d.status.LimitRemaining = math.MaxUint32
	default:
		d.limit.Name = standing.Rule
		d.limit.RequestsPerUnit = uint32(standing.Threshold)
		d.limit.Unit = unitOf(standing.Window)
		d.reset.Seconds = engine.Seconds(standing.Reset)
		d.status.CurrentLimit = &d.limit
		d.status.DurationUntilReset = &d.reset
		d.status.LimitRemaining = uint32(min(standing.Remaining, math.MaxUint32))
	}
	return &d.status
}

func unitOf(window time.Duration) rls.RateLimitResponse_RateLimit_Unit {
	for _, unit := range envoy.Units {
		if unit.Window.Length() == window {
			return rls.RateLimitResponse_RateLimit_Unit(rls.RateLimitResponse_RateLimit_Unit_value[unit.Name])
		}
	}
	return rls.RateLimitResponse_RateLimit_UNKNOWN
}

// headersFor gives the figures of the last descriptor that is over its limit, or else of the one with the least left.
func headersFor(verdict *engine.Verdict, statuses []*rls.RateLimitResponse_DescriptorStatus) (headers []*core.HeaderValue) {
	var shown *rls.RateLimitResponse_DescriptorStatus
	for _, s := range statuses {
		over := s.GetCode() == rls.RateLimitResponse_OVER_LIMIT
		if s.GetCurrentLimit() != nil && (shown == nil || over || s.GetLimitRemaining() < shown.GetLimitRemaining()) {
			shown = s
		}
	}
	add := func(name string, n int64) {
		headers = append(headers, &core.HeaderValue{Key: name, Value: strconv.FormatInt(n, 10)})
	}
	if shown != nil {
		add("RateLimit-Limit", int64(shown.GetCurrentLimit().GetRequestsPerUnit()))
		add("RateLimit-Remaining", int64(shown.GetLimitRemaining()))
		add("RateLimit-Reset", shown.GetDurationUntilReset().GetSeconds())
	}
	if verdict.RetryAfter > 0 {
		add("Retry-After", engine.Seconds(verdict.RetryAfter))
	}
	return headers
}
