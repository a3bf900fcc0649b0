package control

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

func (s *Service) snapshot(ctx context.Context, app record.App, version int64) (*store.Snapshot, error) {
	return s.Snapshot(ctx, app, version)
}
