package insight

import (
	"context"
	"net/netip"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Refusals returns an app's recent refusals. A secret key is found by its value or by its hash.
func (s *Service) Refusals(ctx context.Context, actor record.Actor, name string, f record.RefusalFilter) (record.Refusals, error) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return record.Refusals{}, err
	}
	if addr, err := netip.ParseAddr(f.Search); err == nil {
		f.Search = addr.Unmap().String()
	}
	f.Limit = min(f.Limit, control.MaxPage)
	found, err := s.traffic.Refusals(ctx, app.ID, f, engine.HashValue(f.Search))
	if err != nil {
		return found, err
	}
	return found, s.traceToCanaries(ctx, app, found.Refusals)
}

// traceToCanaries gives each refusal by a rule that a canary had changed that rule, in place of the release's stable one.
func (s *Service) traceToCanaries(ctx context.Context, app record.App, refusals []record.Refusal) error {
	type planInRelease struct{ plan, seq int64 }
	known := map[planInRelease]control.PastCanary{}
	for i := range refusals {
		r := &refusals[i]
		if r.Canary == 0 {
			continue
		}
		at := planInRelease{r.Canary, r.Seq}
		canary, isKnown := known[at]
		if !isKnown {
			var err error
			canary, err = s.control.CanaryInRelease(ctx, app, r.Canary, r.Seq)
			if err != nil {
				return err
			}
			known[at] = canary
		}
		rule := canary.Rules.Find(r.Rule)
		if rule == nil || r.Spec != nil && rules.Equal(r.Spec, rule) {
			r.Canary = 0
			continue
		}
		r.Provenance = canary.Provenance
		r.Spec, r.Desc = rule, rule.Head().Desc
	}
	return nil
}
