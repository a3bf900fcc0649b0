package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice-gateway/sluice/test/harness"
)

// node is a configuration, or a descriptor in it. It is read here, and not by the importer under test.
type node struct {
	Domain, Key, Value string
	Descriptors        []node
}

// path is a descriptor to send: keys with their values.
type path [][2]string

// paths leads to each descriptor below n, with values that match it and values that miss it, and past its end.
func (n node) paths(above path) (all []path) {
	for _, d := range n.Descriptors {
		values := []string{"one", "two"}
		if d.Value != "" {
			values = []string{strings.ReplaceAll(d.Value, "*", ""), strings.ReplaceAll(d.Value, "*", "x"), "not" + d.Value}
		}
		for _, value := range slices.Compact(values) {
			here := append(slices.Clip(above), [2]string{d.Key, value})
			all = append(all, here, append(slices.Clip(here), [2]string{"further", "x"}))
			all = append(all, d.paths(here)...)
		}
	}
	return all
}

func ask(domain string, hits uint32, paths ...path) *rls.RateLimitRequest {
	req := &rls.RateLimitRequest{Domain: domain, HitsAddend: hits}
	for _, p := range paths {
		d := new(common.RateLimitDescriptor)
		for _, entry := range p {
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: entry[0], Value: entry[1]})
		}
		req.Descriptors = append(req.Descriptors, d)
	}
	return req
}

type replay struct {
	t               harness.T
	ours, theirs    rls.RateLimitServiceClient
	calls, refusals int
	differences     []string
}

// run never has a refusal leave room in a limit, as only the peer would be charged for it.
func (r *replay) run(config []byte) {
	var root node
	check(r.t, yaml.Unmarshal(config, &root))
	paths := root.paths(nil)

	// Together, so that limits replace each other. Asking for no hits charges nothing.
	for _, first := range paths {
		req := ask(root.Domain, 0, append([]path{first}, paths[:min(len(paths), 100)]...)...)
		for _, d := range req.GetDescriptors() {
			d.HitsAddend = wrapperspb.UInt64(0)
		}
		r.sendUnlessClosed(req)
	}
	for _, p := range paths {
		first := r.send(ask(root.Domain, 0, p)).GetStatuses()[0]
		if first.GetCurrentLimit() != nil {
			r.send(ask(root.Domain, first.GetLimitRemaining(), p))
		}
		r.send(ask(root.Domain, 1, p))

		overridden := ask(root.Domain, 2, append(slices.Clip(p), [2]string{"call", fmt.Sprint(r.calls)}))
		overridden.Descriptors[0].Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 4, Unit: envoytype.RateLimitUnit_MINUTE}
		for range 3 {
			r.send(overridden)
		}
	}
}

// sendUnlessClosed leaves out descriptors whose limit is 0: asked for no hits, the peer passes those and Sluice does not.
func (r *replay) sendUnlessClosed(req *rls.RateLimitRequest) {
	res, err := r.theirs.ShouldRateLimit(context.Background(), req)
	check(r.t, err)
	for i, status := range res.GetStatuses() {
		if limit := status.GetCurrentLimit(); limit != nil && limit.GetRequestsPerUnit() == 0 {
			req.Descriptors[i].Entries = []*common.RateLimitDescriptor_Entry{{Key: "closed"}}
		}
	}
	r.send(req)
}

// send returns the peer's answer.
func (r *replay) send(req *rls.RateLimitRequest) *rls.RateLimitResponse {
	awaitMidSecond()
	theirs, err := r.theirs.ShouldRateLimit(context.Background(), req)
	check(r.t, err)
	ours, err := r.ours.ShouldRateLimit(context.Background(), req)
	check(r.t, err)
	r.calls++
	if theirs.GetOverallCode() == rls.RateLimitResponse_OVER_LIMIT {
		r.refusals++
	}
	want, got := describe(theirs), describe(ours)
	for i := range want {
		if want[i] != got[i] {
			about := req.GetDescriptors()[max(i-1, 0)]
			difference := fmt.Sprintf("%v, %d hits: the peer says %s, Sluice %s", about, req.GetHitsAddend(), want[i], got[i])
			r.differences = append(r.differences, difference)
			break
		}
	}
	return theirs
}

// describe gives the answer's code and headers, and then each status. Limits' names differ on purpose, and so does Retry-After.
func describe(res *rls.RateLimitResponse) []string {
	parts := []string{res.GetOverallCode().String()}
	for _, header := range res.GetResponseHeadersToAdd() {
		if header.GetKey() != "Retry-After" {
			parts[0] += " " + header.GetKey() + "=" + header.GetValue()
		}
	}
	for _, s := range res.GetStatuses() {
		limit := s.GetCurrentLimit()
		parts = append(parts, fmt.Sprintf("%s, %d left of %d a %s for %d s",
			s.GetCode(), s.GetLimitRemaining(), limit.GetRequestsPerUnit(), limit.GetUnit(), s.GetDurationUntilReset().GetSeconds()))
	}
	return parts
}
