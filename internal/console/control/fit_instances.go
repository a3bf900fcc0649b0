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
