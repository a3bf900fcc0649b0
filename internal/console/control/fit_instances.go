package control

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// fitInstances refuses a change that the app's gateways would refuse, and returns the lint that suits its instances.
func (s *Service) fitInstances(ctx context.Context, app record.App, before, after *rules.Set) (func(*rules.Set) rules.Problems, error) {
	if app.ID == 0 { // it is yet to be created
		return rules.Lint, nil
	}
	instances, err := s.store.Instances(ctx, app.ID)
	if err != nil {
		return nil, err
	}
	isLiveGateway := func(i record.Instance) bool { return i.Kind == wire.GatewayKind && i.Presence == record.Live }
	unsent := after.RouteWithoutUpstreams()
	if unsent != nil && before.RouteWithoutUpstreams() == nil && slices.ContainsFunc(instances, isLiveGateway) {
		return nil, fault.Field("upstreams", "route %q needs upstreams, such as http://127.0.0.1:9001, as a gateway serves this app", unsent.Name)
	}
	if slices.ContainsFunc(instances, func(i record.Instance) bool { return i.Kind == wire.DecideKind }) {
		return func(set *rules.Set) rules.Problems { return rules.LintForDecide(set, nil) }, nil
	}
	return rules.Lint, nil
}

// countedApart warns of each cluster limit whose identity p parts from its name, while older instances run.
// Those of the first release count in Redis by name, and say nothing that tells them from the second's.
func (s *Service) countedApart(ctx context.Context, p proposal) (rules.Problems, error) {
	if len(p.renames) == 0 && len(rules.Arriving(p.head.Set, p.set, nil)) == 0 {
		return nil, nil
	}
	instances, err := s.store.Instances(ctx, p.app.ID)
	isOlder := func(i record.Instance) bool {
		return i.Presence == record.Live && i.Kind != record.SentinelKind && i.Source != wire.FromFile && !i.TakesHandovers
	}
	if err != nil || !slices.ContainsFunc(instances, isOlder) {
		return nil, err
	}
	identities, err := s.identitiesAfter(ctx, p, p.head.Version+1)
	var warnings rules.Problems
	for _, l := range p.set.Limits {
		identity := identities.Of(l.Name)
		if l.Scope == rules.Cluster && identity != l.Name && identity != p.head.Identities.Of(l.Name) {
			const text = "instances of an older Sluice may count it apart from the others under this name, and pass its total again; upgrade them first"
			warnings.Add(rules.Problem{Rule: l.Name, Field: "name"}.Stating(text))
		}
	}
	return warnings, err
}
