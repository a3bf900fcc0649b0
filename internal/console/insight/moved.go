package insight

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Resources is control's.
func (s *Service) Resources(ctx context.Context, actor record.Actor, name string) ([]record.Resource, error) {
	return s.control.Resources(ctx, actor, name)
}

// SearchAll is control's.
func (s *Service) SearchAll(ctx context.Context, actor record.Actor, text string) (record.Found, error) {
	return s.control.SearchAll(ctx, actor, text)
}

// Reenact is control's.
func (s *Service) Reenact(ctx context.Context, actor record.Actor, name string, p record.Probe, rule string, id wire.KeyID) (control.Reenactment, error) {
	return s.control.Reenact(ctx, actor, name, p, rule, id)
}
