package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// pushTime is how long others take to hear that an instance has come or gone:
// Nacos holds each push back for half a second.
const pushTime = time.Second

// Source is a config centre, such as Nacos.
type Source interface {
	// Watch returns at once. Until ctx ends it calls changed with the content of
	// dataID, or "" if there is none: when it can first be read, and at each change.
	Watch(ctx context.Context, dataID string, changed func(content string)) error
	// Err says why the source cannot be read just now.
	Err() error
	// Join returns at once, and keeps the instance among the members of service until the source is closed.
	// It calls counted every few seconds and at each change: with the number of members, this one included,
	// or 0 if that cannot be read; with how many others joined as apart; and with an error unless they can count this one too.
	Join(service, label string, isApart bool, counted func(members, apart int, err error)) error
}

// Registry is a naming service, such as Nacos.
type Registry interface {
	// Register returns at once, and keeps address listed until withdraw is called.
	Register(group, service, address string) (withdraw func(), err error)
}

func (a *Agent) watchNacos(ctx context.Context) error {
	dataID := wire.DataID(a.cfg.App)
	return a.cfg.Nacos.Watch(ctx, dataID, func(content string) {
		if content == "" {
			a.setProblem(problemNacos, fmt.Errorf("there is no %s in Nacos", dataID))
			return
		}
		a.setProblem(problemNacos, nil)
		a.renewPeersPatience()
		a.apply(fromNacos, []byte(content))
	})
}

// Register lists the instance under its app's name from when it has rules until
// Drain. An empty address is the one that it listens on.
func (a *Agent) Register(registry Registry, group, address string) error {
	address = cmp.Or(address, a.cfg.Address)
	host, _, _ := net.SplitHostPort(address) // what does not split has no host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("cannot register %q in Nacos: advertise a host:port that callers can reach", address)
	}
	a.registered.Go(func() {
		select {
		case <-a.ready:
		case <-a.serving.Done():
			return
		}
		withdraw, err := registry.Register(group, a.cfg.App, address)
		if err != nil {
			a.log.Error("cannot register in Nacos", "error", err)
			return
		}
		<-a.serving.Done()
		withdraw()
		time.Sleep(pushTime)
	})
	return nil
}
