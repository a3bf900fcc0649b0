// Package guardredis makes a guarded service hold its cluster limits to one total
// with the app's other instances, through Redis or Valkey. Without it, the
// instances split each cluster limit evenly.
package guardredis

import (
	"fmt"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/agent/ledger"
)

// Connect takes the URL that the gateway's --redis does, and does nothing if it
// is empty. A Redis that is away is no error: it is tried for as long as the Guard runs.
func Connect(url string) guard.Extension {
	if url == "" {
		return guard.Extension{}
	}
	var stop func()
	return guard.Extension{
		Configure: func(instance *agent.Config) (err error) {
			instance.RedisInUse, stop, err = ledger.AttachMarked(instance.Engine, url, instance.App)
			if err != nil {
				return fmt.Errorf("the Redis URL: %w", err)
			}
			return nil
		},
		Stop: func() { stop() },
	}
}
