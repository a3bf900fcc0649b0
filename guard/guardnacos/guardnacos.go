// Package guardnacos lets a guarded service take its releases from Nacos too, so
// that they arrive while the console is away, and list itself there for lb://
// routes to find. Without Redis, its instances also count one another there, to
// split cluster limits.
package guardnacos

import (
	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/nacos"
)

// Config says how to reach Nacos. Only Addr is required.
type Config struct {
	// Addr lists servers as host:8848 or https://host:8848, with commas between them.
	Addr      string
	Namespace string // an ID
	Group     string // that holds the rules; SENTINEL_GROUP if empty
	Username  string
	Password  string
	GRPCTLS   string // "on" or "off", where the gRPC port differs from what Addr says of the HTTP one

	// Register lists the service under its app's name, from when it has rules until
	// it is drained or closed.
	Register     bool
	Advertise    string // the host:port to list; guard.Config's Address if empty
	ServiceGroup string // DEFAULT_GROUP if empty
}

// Connect keeps trying for as long as the Guard runs. Only a cluster limit with no Redis waits
// for Nacos: a few seconds at most at the start, for the number of instances.
func Connect(cfg Config) guard.Extension {
	var client *nacos.Client
	return guard.Extension{
		Configure: func(instance *agent.Config) (err error) {
			client, err = nacos.Dial(nacos.Config{
				Addr: cfg.Addr, Namespace: cfg.Namespace, Group: cfg.Group,
				Username: cfg.Username, Password: cfg.Password, GRPCTLS: cfg.GRPCTLS,
			})
			instance.Nacos = client
			return err
		},
		Start: func(a *agent.Agent) error {
			if !cfg.Register {
				return nil
			}
			return a.Register(client, cfg.ServiceGroup, cfg.Advertise)
		},
		Stop: func() { client.Close() },
	}
}
