package agent

import (
	"os"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// podVariable is set in every container that Kubernetes runs.
const podVariable = "KUBERNETES_SERVICE_HOST"

// placement says how the instance stands among the app's others.
func (a *Agent) placement() wire.Placement {
	p := wire.Placement{Pod: os.Getenv(podVariable) != "", Stopping: a.serving.Err() != nil}
	sharesTotals := slices.ContainsFunc(a.Rules().Limits, func(l *rules.Limit) bool { return l.Scope == rules.Cluster })
	if sharesTotals && a.cfg.RedisInUse != nil {
		p.Redis = a.cfg.RedisInUse()
	}
	return p
}
