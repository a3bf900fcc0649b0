package decide

import (
	"slices"
	"strconv"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/envoy"
)

// Envoy can send a limit along with a descriptor. Such descriptors are counted by limits that are in no release:
// one for each unit, which joins the rules when it is first needed, and takes its threshold from each call.

const (
	overrideDomain = "(Envoy's overrides)"
	// overrideEntry is named like a secret, so that the console is told only its hash: it is a whole descriptor.
	overrideEntry = "token"
)

func (s *Server) override(domain string, entries []engine.DescriptorEntry, sent *common.RateLimitDescriptor_RateLimitOverride) (
	*engine.Override, error,
) {
	unit, known := envoy.UnitNamed(sent.GetUnit().String())
	if !known {
		return nil, status.Errorf(codes.InvalidArgument, "a descriptor's limit has the unit %s", sent.GetUnit())
	}
	name, err := s.overrideLimit(unit)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	key := strconv.AppendQuote(nil, domain)
	for _, entry := range entries {
		key = strconv.AppendQuote(key, entry.Key)
		key = strconv.AppendQuote(key, entry.Value)
	}
	return &engine.Override{Limit: name, Key: string(key), Threshold: unit.Threshold(float64(sent.GetRequestsPerUnit()))}, nil
}

// overrideLimit sees to it that the unit's limit is in force, and returns its name.
func (s *Server) overrideLimit(unit envoy.Unit) (name string, err error) {
	name = "(Envoy's override for each " + strings.ToLower(unit.Name) + ")"
	isIt := func(l *rules.Limit) bool { return l.Name == name }
	if slices.ContainsFunc(s.live.Load().overrides, isIt) {
		return name, nil
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	next := *s.live.Load()
	if slices.ContainsFunc(next.overrides, isIt) {
		return name, nil
	}
	next.overrides = append(slices.Clip(next.overrides), &rules.Limit{
		Meta:     rules.Meta{Name: name, Desc: "Limits that Envoy sends with its descriptors"},
		Resource: overrideDomain, Descriptor: []string{overrideEntry}, Key: []rules.Key{rules.EntryKey(overrideEntry, 1)},
		Algorithm: rules.FixedWindow, Window: unit.Window, Threshold: 1, Scope: rules.Cluster,
	})
	return name, s.enforce(&next)
}
