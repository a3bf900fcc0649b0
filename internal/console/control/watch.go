package control

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/alert"
)

// Watch drives alerts until ctx ends.
func Watch(ctx context.Context, alerts *alert.Service) {
	repeat(ctx, "evaluate and send alerts", time.Second, nil, alerts.Tick)
	alerts.Wait()
}
